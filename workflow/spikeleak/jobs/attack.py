"""From a cell's stored answers to its scores and metrics."""

import math
from pathlib import Path

import numpy as np

from spikeleak.attacks.catalogue import OUTPUTS, Chosen, Query
from spikeleak.auditing.assess import Premises, assess
from spikeleak.auditing.checks.input_features import features_in_chunks
from spikeleak.auditing.checks.learned import DIVERGED
from spikeleak.auditing.checks.overlaps import overlapping
from spikeleak.auditing.evidence import Evidence
from spikeleak.auditing.membership import Membership, challenge_positions
from spikeleak.auditing.protocol import GroundTruth
from spikeleak.auditing.results import CellMetrics, Summary
from spikeleak.config.cell import OWN, Cell
from spikeleak.config.paths import Layout
from spikeleak.data.kinds import Kind
from spikeleak.data.records import Records
from spikeleak.errors import InputError
from spikeleak.jobs.ground_truth import ground_truth_of
from spikeleak.storage import atomic, read_arrays
from spikeleak.store import score_file, stored_membership
from spikeleak.store.dp_claims import claims
from spikeleak.store.metadata import POSITIONS, SCORING, AnswerMetadata, CellMetadata, ModelMetadata
from spikeleak.store.provenance import Watch


def _answers_path(cell: Cell, layout: Layout, query: Query, slot: str) -> Path:
    return layout.features(cell.features(query, slot == OWN), slot)


def _agreement(cell: Cell, layout: Layout, evidence: Evidence, ground_truth: GroundTruth) -> dict[str, float]:
    """How a converted network compares with its source ANN on test records."""
    same, right = [], []
    for target, test in zip(ground_truth.targets, ground_truth.held_out, strict=True):
        source = read_arrays(_answers_path(cell.ann, layout, OUTPUTS, cell.slots[target]))[0]["outputs"].argmax(1)
        same.append((source == evidence.signals(target).values.argmax(1))[test].mean())
        right.append((source == evidence.labels)[test].mean())
    return {"agreement": float(np.mean(same)), "source_test_accuracy": float(np.mean(right))}


def _challenge(cell: Cell, attacks: list[Chosen], paths: list[Path], membership: Membership) -> np.ndarray | None:
    """The few records that costly queries asked about, which must be the same for every model."""
    counts = [dict(chosen.query.options)["records"] for chosen in attacks if chosen.attack.subset == "challenge"]
    if not counts:
        return None
    stored = [arrays[POSITIONS] for path in paths if POSITIONS in (arrays := read_arrays(path)[0])]
    if any(not np.array_equal(each, stored[0]) for each in stored):
        raise InputError(
            f"{paths[-1].parent}: the models were asked about different records. Delete it, and run again."
        )
    return stored[0] if stored else challenge_positions(membership, cell.settings.seed, counts[0])


def _evidence(cell: Cell, layout: Layout, attacks: list[Chosen], membership: Membership, counts: int) -> Evidence:
    def read(query: Query, model: int) -> dict[str, np.ndarray]:
        arrays = read_arrays(_answers_path(cell, layout, query, cell.all_slots[model]))[0]
        return {name: array for name, array in arrays.items() if name != POSITIONS}

    evidence = Evidence(membership.labels, len(cell.all_slots), counts, read, cell.settings.loss, cell.settings.seed)
    costly = [chosen.query for chosen in attacks if chosen.attack.subset == "challenge"]
    paths = [_answers_path(cell, layout, query, slot) for query in costly for slot in cell.all_slots]
    if any(chosen.attack.aligned for chosen in attacks):
        evidence.gram = read_arrays(layout.alignment(cell.id))[0]["gram"]
        paths.insert(0, layout.alignment(cell.id))
    evidence.challenge = _challenge(cell, attacks, paths, membership)
    return evidence


def _premises(cell: Cell, records: Records, rows: np.ndarray) -> Premises:
    s = cell.settings
    steps = 1 if records.kind.still else s.time_steps
    values_each = steps * math.prod(records.shape)
    return Premises(
        inputs=features_in_chunks(lambda some: records.read(rows[some], steps, s.framing), len(rows), values_each),
        overlaps=None if records.kind.binned or records.kind is Kind.images else overlapping(records.values, rows),
        subjects=None if records.subjects is None else records.subjects[rows],
        random_split=not cell.audits_own and s.split != "official",
        classes=records.classes,
    )


def _assess(
    cell: Cell, layout: Layout, attacks: list[Chosen], records: Records, membership: Membership, counts: int
) -> CellMetrics:
    s, evidence = cell.settings, _evidence(cell, layout, attacks, membership, counts)
    ground_truth = ground_truth_of(s, records, membership, evidence.challenge)
    if not s.trained_on_mean or cell.audits_own:
        evidence = evidence.decoded(ground_truth.targets, own_loss="loss" in s.hooks)
    targets = [OWN] if cell.audits_own else [cell.model(cell.slots[target]) for target in ground_truth.targets]
    ids = ground_truth.ids(records.ids[membership.rows])
    with atomic(layout.cell_records(cell.id)) as temporary:  # so that the report needs no prepared data
        records.table.iloc[membership.rows[ground_truth.columns["all"]]][["record", "class"]].to_parquet(
            temporary, index=False
        )
    correct = evidence.statistic("correct")[ground_truth.targets][:, ground_truth.columns["all"]]
    with score_file.writer(layout.scores(cell.id), targets, ids, correct) as keep:
        found = assess(evidence, ground_truth, attacks, keep, _premises(cell, records, membership.rows), s.dp_delta)
    if s.strategy == "conversion":
        found.summary = found.summary.model_copy(update=_agreement(cell, layout, evidence, ground_truth))
    return found


def _schedule(cell: Cell, layout: Layout) -> dict[str, int | float]:
    """The values that training found for the settings that were left open."""
    if not cell.settings.auto:
        return {}
    found = ModelMetadata.read(layout.model_facts(cell.model(cell.slots[0]))).settings
    return {name: found[name] for name in cell.settings.auto}


def score_cell(cell: Cell, names: list[str], layout: Layout) -> None:
    attacks, records = [cell.attack(name) for name in names], Records(layout.data(cell.data))
    watch = Watch(cell, [hook for chosen in attacks for hook in chosen.hooks])
    membership = stored_membership.of_cell(cell, layout, records)
    queries = dict.fromkeys([OUTPUTS, *(query for chosen in attacks for query in chosen.queries)])
    paths = [_answers_path(cell, layout, query, slot) for query in queries for slot in cell.all_slots]
    answers = [AnswerMetadata.read(path) for path in paths]
    for path, facts in zip(paths, answers, strict=True):
        watch.require_same_code(facts)
        if facts.records not in (None, membership.records_checksum):
            raise InputError(
                f"{path}: answers for other records than the models trained among. Delete it, and run again."
            )
    layout.cell_facts(cell.id).unlink(missing_ok=True)  # written last, so that it never describes other scores
    if any(facts.diverged for facts in answers):
        with score_file.writer(layout.scores(cell.id), [], {}):
            found = CellMetrics(
                summary=Summary(status="diverged", records_used=len(membership.rows)), checks=[DIVERGED]
            )
    else:
        found = _assess(cell, layout, attacks, records, membership, answers[0].counts)
    found.summary = found.summary.model_copy(update=claims(cell, layout))
    watch.verify()
    CellMetadata(
        cell=cell,
        fingerprint=records.fingerprint,
        code=watch.code,
        models=watch.checksums(layout, map(cell.model, cell.slots)),
        scoring=SCORING,
        asked=names,
        settings=answers[0].settings,
        schedule=_schedule(cell, layout),
        **dict(found),
    ).write(layout.cell_facts(cell.id))
