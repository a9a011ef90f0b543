"""From whatever is finished to the tables, the figures and the report."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pandas as pd

from spikeleak.config.paths import Layout
from spikeleak.config.plan import Plan
from spikeleak.errors import InputError
from spikeleak.graph.progress import Progress
from spikeleak.jobs.collect import collect, notes
from spikeleak.report.publish import publish
from spikeleak.report.terminal_summary import print_result
from spikeleak.store import dp_folders
from spikeleak.store.metadata import Gathered
from spikeleak.store.provenance import changed_files


def _refuse_unfinished(progress: Progress, partial: bool) -> None:
    waiting = [task for task in progress.needs(progress.gather) if not task.gate and not progress.reportable(task)]
    if waiting and not partial:
        raise InputError(
            f"{waiting[0].outputs[0].parent.name} is not finished, because its data or code changed during the run. "
            "The tables were left as they were. Run the same command again."
        )
    if progress.layout.report.exists() and (cause := next(lost_inputs(progress), None)):
        raise InputError(f"{cause} So results cannot be matched to it, and the tables were left as they were.")


def lost_inputs(progress: Progress) -> Iterator[str]:
    """What would make finished cells look as if they had never run."""
    for source in progress.plan.sources.values():
        if source.own and source.facts.kind is None:
            yield f"datasets.{source.name}.path: {source.own.path} does not exist."
    for cell in progress.plan.cells.values():
        for name in (name for name, checksum in cell.files.items() if checksum == "absent"):
            yield f"{name}: {getattr(cell.settings, name)} does not exist."
    for path in (path for task in progress.tasks if task.cell and task.cell.hooks for path in task.facts):
        made = progress.freshness.origin(path)
        for name in (name for name in (changed_files(made) if made else ()) if not Path(name).exists()):
            yield f"{name}, which your code read, does not exist."
    yield from (str(version.unreadable) for version in progress.freshness.data.values() if version.unreadable)


def _studies_reported(layout: Layout) -> set[str]:
    try:
        return {
            name.removeprefix("'") for name in pd.read_csv(layout.table("summary.csv"), dtype=str)["study"].dropna()
        }
    except (OSError, ValueError, KeyError):
        return set()


def gather(plan: Plan, partial: bool = True) -> None:
    dp_folders.move_stored(plan.layout)
    layout, progress = plan.layout, Progress(plan)
    _refuse_unfinished(progress, partial)
    run, key = collect(progress), progress.freshness.report_key(progress.finished())
    layout.gathered.unlink(missing_ok=True)
    dropped = _studies_reported(layout) - set(plan.studies)
    written = publish(run, layout.root)
    plan.config.store()
    Gathered(key=key, files=written).write(layout.gathered)
    if dropped:
        print(f"The last report had {', '.join(sorted(dropped))}, and this one has not. Their results are kept.")
    print_result(replace(run, notes=notes(plan, for_page=False)), layout.report)
