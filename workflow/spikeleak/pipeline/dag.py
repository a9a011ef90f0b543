"""The job graph as Snakemake's rules ask for it. Snakemake schedules the jobs, and spikeleak decides which must run."""

import shlex
import sys
import time
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NoReturn

from spikeleak.data import files
from spikeleak.errors import InputError, located
from spikeleak.pipeline import chatter
from spikeleak.pipeline.graph import requests
from spikeleak.pipeline.graph.build import tasks
from spikeleak.pipeline.graph.bundles import Bundle, bundles
from spikeleak.pipeline.graph.progress import Progress
from spikeleak.pipeline.graph.task import Task
from spikeleak.pipeline.grid.plan import load_plan
from spikeleak.pipeline.layout import WORKFLOW
from spikeleak.pipeline.limits import refuse_what_cannot_fit
from spikeleak.pipeline.logs import failure
from spikeleak.pipeline.upgrade import before_run

Wildcards = Any


def _stop(error: InputError) -> NoReturn:
    print(f"error: {error}", file=sys.stderr)
    sys.exit(2)


class Dag:
    """Methods that take a rule's name return a function of that rule's wildcards."""

    def __init__(self, workflow: Any, ancient: Callable[[str], Any]) -> None:
        given = workflow.overwrite_configfiles or [Path("config.yaml")]
        self.workflow, self.ancient, self.file, self.started = workflow, ancient, Path(given[0]), time.time()
        if self.file.is_relative_to(Path.cwd()):
            self.file = self.file.relative_to(Path.cwd())
        try:
            if len(set(given)) > 1:
                raise InputError("--configfile takes one file, since configs never merge. Put targets before it.")
            self.plan = load_plan(self.file, dict(workflow.config_settings.config))
            graph = tasks(self.plan)
            self.progress = Progress(self.plan, graph)
            if workflow.is_main_process:
                to_run = self.progress.to_run()  # here, so that a file that cannot be read is reported in one line
                with located(f"{self.file}: "):
                    refuse_what_cannot_fit(self.plan, to_run)
        except InputError as error:
            _stop(error)
        if workflow.is_main_process:
            chatter.shorten(workflow.output_settings)
        self.layout = self.plan.layout
        self._tasks = {(task.rule, frozenset(task.wildcards.items())): task for task in graph}

    def _task(self, rule: str, wildcards: Wildcards) -> Task:
        return self._tasks[rule, frozenset(wildcards.items())]

    def _job(self, rule: str, wildcards: Wildcards) -> Task:
        """The task, with the inputs and the cost of those that run with it."""
        task = self._task(rule, wildcards)
        return self._to_run[task].job if self.workflow.is_main_process and task in self._to_run else task

    def _order(self, task: Task) -> Path:
        return self.layout.order(task.rule, task.log.stem)

    def _bundled(self, chosen: list[Task]) -> list[Bundle]:
        """Each task runs alone where the user names the files of some, or turns off the hook that writes the orders."""
        named = (self.progress.maker.get(Path(path)) for path in self.workflow.dag.targetfiles)
        no_hooks = self.workflow.execution_settings and self.workflow.execution_settings.no_hooks
        if no_hooks or any(task not in (None, self.progress.gather) for task in named):
            return [Bundle([task]) for task in chosen]
        return bundles(chosen)

    @cached_property
    def _to_run(self) -> dict[Task, Bundle]:
        """Hand our decision to Snakemake, in place of its own from timestamps and `.snakemake/`.

        That needs its graph, which exists by the time that it asks for the first job's inputs.
        """
        graph, settings = self.workflow.dag, self.workflow.dag_settings
        rules, paths = {rule.name for rule in graph.forcerules}, set(map(Path, graph.forcefiles))
        if "train" in rules:  # whatever changed the references unseen may have changed the audited model's answers
            rules.add("extract_own")
        forced = [task for task in self.progress.tasks if task.rule in rules or not paths.isdisjoint(task.outputs)]
        chosen = self._bundled(self.progress.to_run(forced))
        graph.forcefiles.update(str(bundle.leader.outputs[0]) for bundle in chosen)
        graph.ignore_incomplete = settings.force_incomplete = True  # every file is written whole or not at all
        settings.rerun_triggers = frozenset()
        return {task: bundle for bundle in chosen for task in bundle.tasks}

    def _waited_for(self, path: Path) -> Path:
        """The file whose arrival tells Snakemake that this one is there."""
        maker = self.progress.maker[path]
        leader = self._to_run[maker].leader if maker in self._to_run else maker
        return path if leader is maker else leader.outputs[0]

    def inputs(self, rule: str) -> Callable[[Wildcards], list[Any]]:
        def of(wildcards: Wildcards) -> list[Any]:
            task = self._task(rule, wildcards)
            if not self.workflow.is_main_process:
                return list(map(str, task.inputs))
            if task in self._to_run:
                return list(dict.fromkeys(str(self._waited_for(path)) for path in self._to_run[task].job.inputs))
            # A finished job must not be drawn in by an input that is newer, or is made again for another's sake.
            kept = (path for path in task.inputs if self.progress.maker[path] not in self._to_run)
            return [self.ancient(str(path)) for path in kept if self.progress.usable(path)]

        return of

    @cached_property
    def _runner(self) -> list[str]:
        in_conda = any(method.name == "CONDA" for method in self.workflow.deployment_settings.deployment_method)
        options: dict[str, object] = {"results": self.layout.root, "data": self.plan.config.data, "origin": self.file}
        options["jobs-per-gpu"] = self.plan.config.execution.jobs_per_gpu
        # By path, so that a conda environment needs only the libraries and runs the very code that planned.
        runner = ["python" if in_conda else sys.executable, "-P", str(Path(__file__).parents[1] / "run_job.py")]
        return [*runner, *(f"--{name}={value}" for name, value in options.items())]

    def command(self, rule: str) -> Callable[[Wildcards, int], str]:
        def of(wildcards: Wildcards, threads: int) -> str:
            task = self._task(rule, wildcards)
            if self.workflow.is_main_process:
                bundled = task in self._to_run and len(self._to_run[task].tasks) > 1
            else:
                bundled = self._order(task).exists()
            job = ["bundle", str(self._order(task))] if bundled else [rule, *task.arguments]
            return shlex.join([*self._runner, f"--threads={threads}", f"--log={task.log}", "--", *job])

        return of

    def environment(self, rule: str) -> Callable[[Wildcards], str]:
        def of(wildcards: Wildcards) -> str:
            return str(
                WORKFLOW / "envs" / ("networks.yaml" if self._task(rule, wildcards).needs_torch else "analysis.yaml")
            )

        return of

    def threads(self, rule: str) -> Callable[[Wildcards], int]:
        return lambda wildcards: self.plan.config.execution.threads or self._job(rule, wildcards).cost.threads

    def resources(self, rule: str) -> dict[str, Any]:
        return requests.resources(rule, partial(self._job, rule), self.plan.config.execution)

    def begin(self) -> None:
        try:
            with located(f"{self.file}: "):
                for source in self.plan.sources.values():
                    files.require(source, Path(self.plan.config.data))
                    if source.own and (table := source.own.subjects_file) and not table.exists():
                        raise InputError(f"datasets.{source.name}.subjects: {table} does not exist.")
            if self.progress.gather in self._to_run:
                before_run(self.progress)
        except InputError as error:
            _stop(error)
        for task, bundle in self._to_run.items():
            if task is bundle.leader and len(bundle.tasks) > 1:
                bundle.order.write(self._order(task))
            else:
                self._order(task).unlink(missing_ok=True)
        # Under a limit, Snakemake starts another endless timer for each finished job, and a long run loses a core.
        limit = getattr(self.workflow.scheduler, "job_rate_limiter", None)
        if limit and (limit.max_jobs, limit.timespan) == (100, 1):
            self.workflow.scheduler.job_rate_limiter = None

    def print_failures(self) -> None:
        for log in (task.log for task in self.progress.tasks if task.log.exists()):
            if log.stat().st_mtime >= self.started and (cause := failure(log)):
                print(f"error: {cause}\n  (log: {log})", file=sys.stderr)
