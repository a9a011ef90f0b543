"""Results folders that were left by killed jobs, or written in format 1, made ready for today's code."""

import shutil
from collections.abc import Collection
from pathlib import Path

from spikeleak.auditing.results import Check
from spikeleak.config.cell import ALL
from spikeleak.errors import InputError
from spikeleak.graph.freshness import State
from spikeleak.graph.progress import Progress
from spikeleak.report.ownership import refuse_others_files
from spikeleak.storage import read_metadata
from spikeleak.store import dp_folders, inventory, release_folder
from spikeleak.store.checksums import first_spellings
from spikeleak.store.known_data import KnownData
from spikeleak.store.metadata import CellMetadata
from spikeleak.store.provenance import named_files
from spikeleak.store.user_modules import code_checksums


def _remove_leftovers(progress: Progress) -> None:
    """Delete the half-written files of killed jobs. Snakemake holds its lock, so no job is running."""
    for path in inventory.leftovers(progress.layout):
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
            described["prepared"] = version.known.prepared
            known = KnownData.model_validate(described | {"fingerprints": version.stored_fingerprints()})
            known.write(progress.layout.known_data(name))


def _record_code(progress: Progress) -> None:
    """Earlier releases watched less of the user's code, and none of its files. They are watched from now on."""
    layout = progress.layout
    for task in progress.tasks:
        if task.rule in ("train", "challenge_train") and task.cell and task.cell.hooks:
            current = progress.freshness.state(task) is not State.STALE
            for path in (path for path in task.facts if current and progress.freshness.origin(path)):
                model = path.parent.name
                facts = read_metadata(layout.private(model) / path.name if layout.private(model).exists() else path)
                if not facts.get("files_watched"):
                    code = code_checksums(task.cell.hooks) | named_files(task.cell, of_any_kind=True)
                    facts |= {"code": code, "files_watched": True}
                    dp_folders.write_model_facts(layout, model, facts)
    code_checksums({hook for task in progress.tasks if task.cell for hook in (*task.cell.hooks, *task.hooks)})
    first_spellings.store()  # of all that was just read


def _refuse_others_files(progress: Progress) -> None:
    """Before any work is done."""
    layout = progress.layout
    refuse_others_files(layout.root, ["report.html", "tables/summary.csv"])
    if progress.plan.candidates:
        release_folder.finish_swap(layout)
        release_folder.refuse_others_files(layout)
    logs = layout.log("challenge_submit", "*").parent
    if progress.plan.challenge and not (logs.exists() or progress.freshness.origin(layout.challenge_facts)):
        for path in filter(Path.exists, (*layout.submission, layout.challenge / "predictions")):
            raise InputError(f"{path}: spikeleak did not write this, and will not replace it. Move it.")


def before_run(progress: Progress, forced_models: Collection[str] = ()) -> None:
    _refuse_others_files(progress)
    progress.layout.gathered.unlink(missing_ok=True)  # so that a run which is killed is always followed by another
    _remove_leftovers(progress)
    dp_folders.move_stored(progress.layout)
    _record_data(progress)
    _record_code(progress)
    progress.plan.config.store()
    for model in forced_models:  # or it would resume from its last epoch, and train nothing
        progress.layout.checkpoint(model).unlink(missing_ok=True)
    for cell in progress.plan.candidates:  # what is released must be trained as the audited models are
        trained = cell.ann if cell.settings.method.converted else cell
        if trained.model("0a") in forced_models:
            for path in (progress.layout.model_facts, progress.layout.checkpoint):
                path(trained.on_all_records.model(ALL)).unlink(missing_ok=True)


def upgraded(facts: CellMetadata) -> CellMetadata:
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
