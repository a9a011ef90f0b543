"""Whatever is finished, as the plain values from which reports, the gate and the release work."""

from collections.abc import Callable
from functools import cache

import numpy as np
import pandas as pd

from spikeleak.auditing.attack_selection import AttackSelection
from spikeleak.auditing.gate import judge
from spikeleak.auditing.results import CellMetrics, Summary
from spikeleak.auditing.verdict import decide
from spikeleak.config.cell import Cell
from spikeleak.config.paper_departures import departures
from spikeleak.config.paths import Layout
from spikeleak.config.plan import Entry, Plan
from spikeleak.config.settings import DEFAULTS
from spikeleak.data.kinds import Kind
from spikeleak.data.records import DataMetadata, Records
from spikeleak.graph.progress import Progress
from spikeleak.graph.task import Task
from spikeleak.migrate import upgraded
from spikeleak.names import md5
from spikeleak.report.labels import words
from spikeleak.report.results import Result, Run
from spikeleak.stats.metrics import Scored
from spikeleak.storage import damaged
from spikeleak.store import score_file
from spikeleak.store.dp_claims import can_judge, claims
from spikeleak.store.metadata import SCORING, CellMetadata, EpochMetadata

_RASTER_STEPS = 100
Open = Callable[[str], Records | None]  # a data set by its name, if it is still prepared


def _record_table(layout: Layout, facts: CellMetadata, records: Records | None) -> pd.DataFrame:
    cell = facts.cell
    if layout.cell_records(cell.id).exists():
        return pd.read_parquet(layout.cell_records(cell.id))
    ids = score_file.record_ids(layout.scores(cell.id), "all")  # format 1 kept the classes only with the data
    classes = records.table.set_index("record")["class"][ids].to_numpy() if records else ""
    return pd.DataFrame({"record": ids, "class": classes})


def _picture(records: Records, record: str) -> np.ndarray:
    rows = np.flatnonzero(records.ids == record)
    if records.kind.signal:
        return records.read(rows, _RASTER_STEPS if records.kind.binned else records.facts.shape[0], "time")[0]
    return records.read(rows, 1, "count").reshape(records.shape)


def _findings(layout: Layout, cell: Cell, found: CellMetrics, asked: list[str]) -> AttackSelection:
    def scored(attack: str, subset: str) -> Scored:
        targets = int(found.attacks[attack].rows[subset]["targets"])
        return score_file.read(layout.scores(cell.id), attack, subset, targets)

    attacks = {name: each for name, each in found.attacks.items() if name in asked}
    return AttackSelection(found.model_copy(update={"attacks": attacks}), scored, cell.settings.dp_delta)


def _require_whole(facts: CellMetadata, attack: Task, progress: Progress) -> None:
    tables = {attack.outputs[0].with_name(name): checksum for name, checksum in facts.beside.items()}
    changed = [path for path, checksum in tables.items() if path.exists() and md5(path) != checksum]
    if broken := [*progress.freshness.cut_tables(attack), *changed]:
        raise damaged(broken[0])


def _result(entry: Entry, progress: Progress, open_records: Open) -> Result:
    cell, layout = entry.cell, progress.layout
    facts = upgraded(CellMetadata.read(layout.cell_facts(cell.id))) if progress.attacked(entry) else None
    if facts:
        _require_whole(facts, progress.results_of(entry)[0], progress)
    status, log = ("", None) if facts else progress.unfinished(entry)
    if facts and (facts.scoring < SCORING or can_judge(cell, layout)):  # the stored claim may no longer hold
        facts = facts.model_copy(update={"summary": facts.summary.model_copy(update=claims(cell, layout))})
    findings = _findings(layout, cell, facts or CellMetrics(summary=Summary(status=status)), entry.attacks)
    whole = _findings(layout, cell, facts, progress.plan.attacks[cell.id]) if facts else None
    name, verdict, limits = cell.source.name, decide(whole) if whole else None, progress.plan.config.gate
    result = Result(
        entry.study,
        cell.id,
        findings,
        verdict,
        entry.values | (facts.settings if facts else {}),
        entry.written,
        entry.inert,
        entry.attacks,
        cell.attack_options,
        membership=(cell.settings.membership, cell.files.get("target_members")),
        own=cell.audits_own,
        has_subjects=cell.source.facts.subjects,
        departures=departures(entry, findings.summary.records_used),
        dataset_title=f"{name} (simulated events)" if cell.source.facts.simulated else name,
        log=log,
        schedule=facts.schedule if facts else {},
        whole=whole,
        label=entry.label,
        grids=entry.grids,
    )
    # Older scores lack attacks that a verdict now needs.
    if whole and verdict and limits and progress.usable(layout.cell_facts(cell.id)):
        result.gate = judge(verdict, whole, limits)
    if facts:
        result.ids = lambda subset: score_file.record_ids(layout.scores(cell.id), subset)
        result.correct = lambda attack: score_file.read_correct(
            layout.scores(cell.id), attack, int(facts.attacks[attack].rows["all"]["targets"])
        )
    if facts and cell.settings.membership.pooled:
        records = open_records(cell.data)
        result.records = lambda: _record_table(layout, facts, records)
        result.people = result.ids
        result.picture = (
            (lambda record: _picture(records, record)) if records and records.kind is not Kind.vectors else None
        )
    if facts and entry.tracked and progress.done(entry):
        result.epochs = EpochMetadata.read(layout.epochs(cell.id)).rows
    return result


def notes(plan: Plan, for_page: bool = True) -> list[str]:
    said = []
    for name, source in plan.sources.items():
        if plan.layout.data_facts(name).exists():
            warnings = DataMetadata.read(plan.layout.data_facts(name)).warnings
            options = plan.config.report
            shown = options.shows_records_of(source.name) if for_page else options.show_records is not False
            if warnings and not shown:  # they name files, records and people
                warnings = [f"{source.name}: there are warnings about this data. Read {plan.layout.data_facts(name)}."]
            said += warnings
        if source.facts.simulated:
            said.append(f"{source.name} (simulated events): no camera recorded these.")
    return said


def collect(progress: Progress) -> Run:
    plan, layout = progress.plan, progress.layout

    @cache
    def open_records(data: str) -> Records | None:
        return Records(layout.data(data)) if all(map(progress.usable, layout.prepared(data))) else None

    run = Run(
        [_result(entry, progress, open_records) for entry in plan.entries],
        tuple(DEFAULTS),
        notes(plan),
        [{"Study": each.study, "Settings": words(each.written), "Why": each.reason} for each in plan.skipped],
        {source.name: source.facts.credit for source in plan.sources.values() if source.facts.credit},
        options=plan.config.report,
        limits=plan.config.gate,
        release=plan.config.release,
    )
    if plan.challenge and progress.reportable(progress.maker[layout.challenge_facts]):
        run.challenge_scores, run.challenge_importance = (
            pd.read_csv(layout.challenge / f"{name}.csv", dtype={"scenario": str}) for name in ("scores", "importance")
        )
    return run
