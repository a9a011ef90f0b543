"""The sentences in which `spikeleak plan` says what a run will take."""

import shutil
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from spikeleak.config.plan import Plan
from spikeleak.data.extent import extent
from spikeleak.estimates import memory_limits, totals
from spikeleak.estimates.layer_sizes import is_known
from spikeleak.graph.task import Task


def _data(plan: Plan) -> Iterator[str]:
    for source in (source for source in plan.sources.values() if source.own):
        found = extent(source)
        size = f"{found.records:,} records of {memory_limits.shape_in_words(found.shape)}"
        if found.assumed:
            yield f"{source.name} is not on this machine, so the estimates assume {size}."
        else:
            yield f"{source.name} has {size}, about {memory_limits.gigabytes(found.bytes / 1e9)} once prepared."


def _disk(plan: Plan, graph: list[Task]) -> Iterator[str]:
    needed, root = totals.disk_bytes(graph) / 1e9, plan.layout.root
    yield (
        f"{len(plan.cells)} distinct cells with {totals.models(graph)} models. "
        f"About {needed:.{2 if needed < 10 else 0}f} GB under {root}."
    )
    existing = next(folder for folder in (root, *root.parents, Path()) if folder.exists())
    if needed > (free := shutil.disk_usage(existing).free / 1e9):
        yield f"That disk has only {memory_limits.gigabytes(free)} free."


def _shared_training(graph: list[Task], steps: list[Task]) -> Iterator[str]:
    models, runs = (2 * sum(task.rule == "train" for task in tasks) for tasks in (graph, steps))
    if runs < models:
        yield f"Models that differ only in `epochs` are trained together: {runs} runs of training make {models} models."


def _memory(plan: Plan) -> Iterator[str]:
    needs = list(memory_limits.needs(plan))
    host, gpu = (
        memory_limits.gigabytes(max(each) / 1000) for each in zip(*(need.memory() for need in needs), strict=True)
    )
    yield f"The largest network needs about {gpu} of GPU memory, or {host} of memory on a CPU."
    if not all(is_known(need.cell.settings) for need in needs):
        yield "For your own networks that is a guess, because planning does not run your code."


def resumes(task: Task) -> bool:
    """Whether the job saves its work as it goes. A user's trainer has no checkpoints."""
    if task.rule in ("train", "challenge_train"):
        return not (task.cell and task.cell.settings.trainer)
    return task.rule in ("attack_epochs", "release")


def _long_jobs(plan: Plan, steps: list[Task]) -> Iterator[str]:
    execution = plan.config.execution
    long = Counter((task.rule, resumes(task)) for task in steps if task.cost.minutes > execution.max_minutes)
    for (rule, resumable), count in long.items():
        outcome = "Such a job saves, requeues and resumes." if resumable else "Such a job cannot resume, so raise it."
        jobs = f"{count} {rule} {'job' if count == 1 else 'jobs'}"
        yield f"On a cluster, {jobs} may outlast execution.max_hours, which is {execution.max_hours:g}. {outcome}"


def sentences(plan: Plan, graph: list[Task]) -> list[str]:
    steps = totals.steps(graph)
    return [
        *_data(plan),
        *_disk(plan, graph),
        *_shared_training(graph, steps),
        *_memory(plan),
        *_long_jobs(plan, steps),
    ]
