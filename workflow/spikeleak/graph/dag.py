"""The job graph as Snakemake's rules ask for it, through Snakemake's public interface alone.

Whether a file is current is recorded in the file, where Snakemake cannot see it. So a rule's outputs are receipts:
empty files that mirror the results' paths in a folder of this run alone. None exists when a run starts, and input
functions ask only for the receipts of files that must be made. Snakemake therefore runs exactly those jobs, and never
deletes a result.
"""

import atexit
import itertools
import os
import shlex
import shutil
import sys
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, NoReturn

from spikeleak.cluster import resources
from spikeleak.cluster.lost_jobs import watch_slurm
from spikeleak.config.paths import WORKFLOW, Layout
from spikeleak.config.plan import Plan, expand
from spikeleak.config.schema import config_from, read_config
from spikeleak.errors import InputError, located
from spikeleak.estimates.memory_limits import refuse_what_cannot_fit
from spikeleak.graph.bundles import Bundle, bundles
from spikeleak.graph.order import Order, Run, Step
from spikeleak.graph.progress import Progress
from spikeleak.graph.task import Task
from spikeleak.jobs.logs import failure
from spikeleak.store import unused

Wildcards = Any
Inputs = Callable[[Wildcards], list[str]]
_RUNS = Path(".snakemake/spikeleak/runs")
_RUN_JOB = str(Path(__file__).parents[1] / "run_job.py")
_OPENED = itertools.count(1)  # a workflow may use spikeleak as several modules


def _job(rule: str, wildcards: Wildcards) -> str:
    return "-".join([rule, *(value for _, value in sorted(wildcards.items()))])


class Dag:
    """All that a cluster's node needs. Methods that take a rule's name return a function of that rule's wildcards."""

    def __init__(self, workflow: Any, run: Run, variable: str) -> None:
        self.workflow, self.run, self.layout = workflow, run, Layout(run.results)
        self.variable = variable  # in the environment, with the run's folder
        self._read_order = cache(Order.read)

    def receipts(self, paths: Path | Iterable[Path]) -> list[str]:
        listed = [paths] if isinstance(paths, Path) else paths
        return [str(self.run.folder / "made" / path.relative_to(self.layout.root)) for path in listed]

    def _order(self, rule: str, wildcards: Wildcards) -> Order:
        return self._read_order(self.run.order(_job(rule, wildcards)))

    def reads(self, rule: str, made_by: str) -> Inputs:
        """The receipts for those of a job's inputs that the rules `made_by` must still make."""
        return lambda _: []

    def gates(self, rule: str) -> Inputs:
        """The same for all else that a job waits for."""
        return lambda _: []

    def everything(self, _: Wildcards) -> list[str]:
        return []

    def receipt_of_stored(self, wildcards: Wildcards) -> list[str]:
        return []

    def command(self, rule: str) -> Callable[[Wildcards, int], str]:
        def of(wildcards: Wildcards, threads: int) -> str:
            in_conda = any(method.name == "CONDA" for method in self.workflow.deployment_settings.deployment_method)
            executing = self.workflow.execution_settings
            options = {"threads": threads, "log": self._order(rule, wildcards).steps[-1].log, "run": self.run.folder}
            options |= {"latency": executing.latency_wait if executing else 0}
            # By path, so that a conda environment needs only the libraries and runs the very code that planned.
            runner = ["python" if in_conda else sys.executable, "-P", _RUN_JOB]
            order = str(self.run.order(_job(rule, wildcards)))
            return shlex.join([*runner, *(f"--{name}={value}" for name, value in options.items()), order])

        return of

    def environment(self, rule: str) -> Callable[[Wildcards], str]:
        def of(wildcards: Wildcards) -> str:
            name = "networks.yaml" if self._order(rule, wildcards).needs_torch else "analysis.yaml"
            return str(WORKFLOW / "envs" / name)

        return of

    def threads(self, rule: str) -> Callable[[Wildcards], int]:
        return lambda wildcards: self.run.execution.threads or self._order(rule, wildcards).cost.threads

    def resources(self, rule: str) -> dict[str, Any]:
        return resources.resources(rule, partial(self._order, rule), self.run.execution)


class PlannedDag(Dag):
    """In the process that the user started. Snakemake has its command line ready only once it asks for inputs."""

    def __init__(self, workflow: Any, rules: Any, plan: Plan, origin: str, variable: str) -> None:
        config, self.progress, self.started = plan.config, Progress(plan), time.time()
        run = Run(
            folder=_RUNS / uuid.uuid4().hex[:8],
            results=plan.layout.root,
            data=Path(config.data),
            origin=origin,
            execution=config.execution,
            challenge=plan.challenge.id if plan.challenge else None,
            release=bool(plan.candidates),
        )
        super().__init__(workflow, run, variable)
        self.rules, self._receipt = rules, cache(lambda task: self.receipts(task.outputs[0])[0])
        self._named_by: dict[str, set[str]] = defaultdict(set)  # for each rule, the makers of its named inputs
        os.environ[variable] = str(run.folder)
        self._pending = self.progress.to_run()  # here, so that a file that cannot be read is reported in one line
        with located(f"{origin}: "):
            refuse_what_cannot_fit(plan, self._pending)

    @property
    def _executing(self) -> bool:
        """As opposed to describing the whole graph, for --dag, --report or --delete-all-output."""
        return self.workflow.execution_settings is not None

    def _maker(self, path: Path) -> Task | None:
        if path.parent.parent.name == "private":
            path = self.layout.model(path.parent.name) / path.name
        if found := self.progress.maker.get(path) or self.progress.maker.get(path.parent / "artifact.json"):
            return found
        return self.progress.gather if self.layout.is_in_report(path) else None

    def _asked(self, targets: Iterable[str]) -> list[Task]:
        """The tasks behind files and rules on the command line. A module may have renamed the rules."""
        names, ours = set(map(str, targets)), {task.rule for task in self.progress.tasks}
        asked: set[object] = {rule for rule in ours if getattr(self.rules, rule).rule.name in names}
        asked |= {self._maker(Path(name if Path(name).is_absolute() else os.path.relpath(name))) for name in names}
        if "train" in asked:  # whatever changed the references unseen may have changed the audited model's answers
            asked.add("extract_own")
        return [task for task in self.progress.tasks if task in asked or task.rule in asked]

    @cached_property
    def _forced(self) -> list[Task]:
        asked = self.workflow.dag_settings
        if asked.forceall or not self._executing:
            return self.progress.tasks
        return self._asked([*asked.forcerun, *(asked.targets if asked.forcetargets else ())])

    @cached_property
    def _jobs(self) -> dict[Task, Bundle]:
        """Each task runs alone where the user names the files of some."""
        targets = self.workflow.dag_settings.targets
        absent = self._asked(target for target in targets if not Path(target).exists())
        chosen = self.progress.to_run([*self._forced, *absent]) if self._forced or absent else self._pending
        alone = set(self._asked(targets)) - {self.progress.gather, self.progress.tasks[-1]}
        jobs = [Bundle([task]) for task in chosen] if alone else bundles(chosen)
        return {task: job for job in jobs for task in job.tasks}

    @cached_property
    def _orders(self) -> dict[str, tuple[Order, list[Task]]]:
        """Each job's order, and the tasks of this run that it waits for."""
        trained = (task for task in self._forced if task.rule in ("train", "challenge_train"))
        forced = " ".join(path.parent.name for task in trained for path in task.facts)
        first = Step(log=self.layout.log("begin", "run"), arguments=[*self.progress.gather.arguments, forced])
        orders = {"begin": (Order(rule="begin", steps=[first]), list[Task]())}
        for leader, job in self._jobs.items():
            if leader is job.leader:
                makers = {path: task for path in job.job.inputs if (task := self.progress.maker[path]) in self._jobs}
                order = job.order
                order.reads = [path for path, task in makers.items() if not task.gate]
                orders[_job(leader.rule, leader.wildcards)] = order, list(dict.fromkeys(makers.values()))
        atexit.register(shutil.rmtree, self.run.folder.absolute(), ignore_errors=True)
        self.run.write(self.run.folder / "run.json")
        if self._executing and not self.workflow.output_settings.dryrun:
            for name, (order, _) in orders.items():
                order.write(self.run.order(name))
            watch_slurm()
        return orders

    def _order(self, rule: str, wildcards: Wildcards) -> Order:
        return self._orders[_job(rule, wildcards)][0]

    def _receipts_of(self, makers: Iterable[Task]) -> list[str]:
        """Snakemake knows only the last task of a bundle, and whatever reads the others waits for that one."""
        return list(dict.fromkeys(self._receipt(self._jobs[task].leader) for task in makers))

    def _makers(self, rule: str, wildcards: Wildcards) -> list[Task]:
        return self._orders[_job(rule, wildcards)][1]

    def reads(self, rule: str, made_by: str) -> Inputs:
        self._named_by[rule].update(rules := made_by.split())
        return lambda wildcards: self._receipts_of(task for task in self._makers(rule, wildcards) if task.rule in rules)

    def gates(self, rule: str) -> Inputs:
        def of(wildcards: Wildcards) -> list[str]:
            others = [task for task in self._makers(rule, wildcards) if task.rule not in self._named_by[rule]]
            return self._receipts_of(others) or self.receipts(self.layout.begun)

        return of

    @property
    def _newest_file(self) -> str:
        assert self._orders
        return str(self.run.folder / "run.json")

    def everything(self, _: Wildcards) -> list[str]:
        last = self.progress.tasks[-1]
        wanted = self._receipts_of([last]) if last in self._jobs else [self._newest_file]
        # Snakemake does not tell its rules which way of describing the graph was asked for.
        if not self._executing and any(word.startswith(("--report", "--delete-all")) for word in sys.argv):
            wanted += map(str, unused.in_use(self.progress))
        return wanted

    def receipt_of_stored(self, wildcards: Wildcards) -> list[str]:
        maker = self._maker(self.layout.root / wildcards.file)
        if not self._executing or maker is None or maker not in self._jobs:
            return []
        # Snakemake looks for a target's missing inputs only if one that exists is newer than the target.
        return [*self._receipts_of([maker]), self._newest_file]

    def print_failures(self) -> None:
        for log in (self.layout.log("begin", "run"), *(task.log for task in self.progress.tasks)):
            if log.exists() and log.stat().st_mtime >= self.started and (cause := failure(log)):
                print(f"error: {cause}\n  (log: {log})", file=sys.stderr)


def _plan(workflow: Any, config: Mapping[str, Any]) -> tuple[Plan, str]:
    """From the config file and --config, unless another workflow hands over a config, as with `module`."""
    files, asked = workflow.overwrite_configfiles or [Path("config.yaml")], workflow.config_settings
    if len(set(files)) > 1:
        raise InputError("--configfile takes one file, since configs never merge. Put targets before it.")
    file = Path(files[0])
    handed_over = config != asked.overwrite_config
    if handed_over and ("studies" in config or "challenge" in config):
        with located("config: "):
            return expand(config_from({}, config)), "config"
    origin = str(file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file)
    with located(f"{origin}: "):
        return expand(read_config(file, config if handed_over else asked.config)), origin


def _stop(error: InputError) -> NoReturn:
    print(f"error: {error}", file=sys.stderr)
    sys.exit(2)


def open_dag(workflow: Any, config: Mapping[str, Any], rules: Any) -> Dag:
    variable = f"SPIKELEAK_RUN_{next(_OPENED)}"
    if not workflow.is_main_process:
        return Dag(workflow, Run.read(Path(os.environ[variable], "run.json")), variable)
    try:
        return PlannedDag(workflow, rules, *_plan(workflow, config), variable)
    except InputError as error:
        _stop(error)
