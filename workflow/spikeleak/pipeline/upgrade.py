"""Results folders that were left by killed jobs, or written in format 1, made ready for today's code."""

import re
import shutil
from pathlib import Path

from spikeleak.auditing.results import Check
from spikeleak.errors import InputError
from spikeleak.pipeline import privacy
from spikeleak.pipeline.facts import CellFacts
from spikeleak.pipeline.graph.freshness import State
from spikeleak.pipeline.graph.progress import Progress
from spikeleak.pipeline.known_data import KnownData
from spikeleak.pipeline.user_code import code_checksums
from spikeleak.report.ownership import refuse_others_files
from spikeleak.storage import read_facts, write_facts

_FOLDERS = ("data", "models", "private", "features", "cells")
_NAMED_BY_US = r"[^/]+-[0-9a-f]{10}(-\d+[ab]?)?"
_PARTIAL = r"\.partial-\d+-[^/]+"
# The results folder may hold the user's files too, as under `results: .`.
_LEFTOVER = re.compile(
    rf"((sources|flags|flags/orders|challenge)/|\w+/{_NAMED_BY_US}/(epochs/)?)?{_PARTIAL}|data/{_NAMED_BY_US}/unpacked"
)


def _remove_leftovers(progress: Progress) -> None:
    """Delete the half-written files of killed jobs. Snakemake holds its lock, so no job is running."""
    root = progress.layout.root
    places = ("", "sources/", "flags/**/", "challenge/", "models/*/*/", "private/*/*/", *(f"{f}/*/" for f in _FOLDERS))
    for path in [path for place in places for path in root.glob(f"{place}.partial-*")] + [
        *root.glob("data/*/unpacked")
    ]:
        if not _LEFTOVER.fullmatch(path.relative_to(root).as_posix()):
            continue
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def _record_data(progress: Progress) -> None:
    """Store the prepared records' fingerprints before `prepare` replaces them, to tell later whether they changed.

    A new path of the same data is noted too, so that its results are found even when it is gone from there.
    """
    for name, version in progress.freshness.data.items():
        if version.known and (version.known.source != version.source or not progress.layout.known_data(name).exists()):
            described = {"source": version.source, "description": version.source.facts, "files": version.known.files}
            known = KnownData.model_validate(described | {"fingerprints": version.stored_fingerprints()})
            known.write(progress.layout.known_data(name))


def _record_code(progress: Progress) -> None:
    """Format 1 watched only the factory's own file. What that imports is watched from now on."""
    for task in progress.tasks:
        if task.rule in ("train", "challenge_train") and task.cell and task.cell.hooks:
            for path in task.facts:
                made = progress.freshness.origin(path)
                if made and made.code is None and progress.freshness.state(task) is not State.STALE:
                    write_facts(path, read_facts(path) | {"code": code_checksums(task.cell.hooks)})


def _refuse_others_files(progress: Progress) -> None:
    """Before any work, and before Snakemake deletes a job's outputs."""
    layout = progress.layout
    refuse_others_files(layout.root, ["report.html", "tables/summary.csv"])
    submitted = layout.log("challenge_submit", "*").parent.exists() or progress.freshness.origin(layout.challenge_facts)
    if progress.plan.challenge and not submitted:
        for path in filter(Path.exists, (*layout.submission, layout.challenge / "predictions")):
            raise InputError(f"{path}: spikeleak did not write this, and will not replace it. Move it.")


def before_run(progress: Progress) -> None:
    _refuse_others_files(progress)
    progress.layout.gathered.unlink(missing_ok=True)  # so that a run which is killed is always followed by another
    _remove_leftovers(progress)
    privacy.move_stored(progress.layout)
    _record_data(progress)
    _record_code(progress)


def upgraded(facts: CellFacts) -> CellFacts:
    """Scores of format 1, as a report shows them until a run has scored the cell again."""
    if facts.scoring > 1:
        return facts
    s, attacks = facts.cell.settings, dict(facts.attacks)
    if s.strategy == "ann" and "spike_trace" in attacks:
        attacks["spike_trace"] = attacks["spike_trace"].model_copy(update={"access": "outputs"})
    message = "An earlier spikeleak scored this cell without checks. Run Snakemake again, which trains nothing."
    split_by_others = facts.cell.audits_own or s.split == "official"
    unchecked = Check(name="blind" if split_by_others else "checked", passed=False, message=message)
    return facts.model_copy(update={"attacks": attacks, "checks": [unchecked]})
