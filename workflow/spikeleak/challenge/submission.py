"""From every model's features to predictions, the submission zip and the challenge's score."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from spikeleak.attacks.catalogue import ATTACKS, choose_attack
from spikeleak.attacks.mico_classifier import (
    Table,
    alignment_table,
    described_table,
    matrix,
    published_table,
    require_standardised,
    search,
)
from spikeleak.auditing.evidence import Evidence, Round
from spikeleak.auditing.protocol import attack_round
from spikeleak.challenge.splits import read_solution
from spikeleak.config.challenge import Challenge
from spikeleak.config.paths import Layout
from spikeleak.data.records import Records
from spikeleak.report.formats import write_csv
from spikeleak.seeds import derive
from spikeleak.stats.intervals import difference
from spikeleak.stats.metrics import Scored
from spikeleak.storage import atomic, read_arrays, write_text
from spikeleak.store.metadata import SCORING, ScoreMetadata

FPR = 0.1
LEAD = ("mico_lead", "mico_lead_low", "mico_lead_high")


def _read(path: Path, challenge: Challenge, loss: str) -> tuple[Table, Table]:
    """A model's feature table, and the scores of the black-box attacks."""
    arrays, facts = read_arrays(path)
    table = {name.removeprefix("whitebox/"): array for name, array in arrays.items() if name.startswith("whitebox/")}
    table |= alignment_table(
        arrays["dots"], arrays["squares"], arrays["own"], arrays["inside"], challenge.rules.variant
    )
    if challenge.rules.variant == "published":
        table = published_table(table)
    else:
        table = described_table(require_standardised(table), arrays["losses"], arrays["inside"])
    outputs, models = arrays["outputs"], np.arange(len(arrays["outputs"]))  # the target, then its references
    evidence = Evidence(arrays["labels"], len(models), facts["counts"], lambda _, m: {"outputs": outputs[m]}, loss)
    round_ = Round.of(models[:1], models[1:], arrays["inside"])
    return table, {
        name: attack_round(choose_attack(name), evidence, round_).scores[0] for name in ATTACKS["mico"].beside
    }


def _score(scores: dict[str, np.ndarray], truth: np.ndarray) -> list[dict[str, Any]]:
    """Models pooled, as MICO does. The intervals treat the pooled records as independent."""
    pooled = {
        name: Scored(each.reshape(1, -1), truth.reshape(1, -1), truth.reshape(1, -1)) for name, each in scores.items()
    }
    strictly = FPR - 1e-6 / truth.size  # MICO takes FPRs strictly below its limit
    rates = {name: each.tpr(strictly) for name, each in pooled.items()}
    return [
        {"attack": name, "models": len(truth), "score": rate.value, "score_low": rate.low, "score_high": rate.high}
        | {"auc": pooled[name].auc().value}
        | ({} if name == "mico" else dict(zip(LEAD, difference(rates["mico"], rate, True), strict=True)))
        for name, rate in rates.items()
    ]


def submit(challenge: Challenge, layout: Layout) -> None:
    root = challenge.root(layout)
    numbers, phases = np.array(list(challenge.phases)), np.array(list(challenge.phases.values()))
    rows, importances, predictions = [], [], {}
    for scenario, cell in challenge.scenarios.items():
        paths = (layout.features(challenge.id, f"{scenario}-{number}") for number in numbers)
        tables, baselines = zip(*(_read(path, challenge, cell.settings.loss) for path in paths), strict=True)
        folders = [challenge.folder(root, scenario, number) for number in numbers]
        truth = {i: read_solution(challenge.rules, f) for i, f in enumerate(folders) if (f / "solution.csv").exists()}
        x, train = matrix(list(tables)), np.flatnonzero(phases == "train").tolist()
        member, seed = np.stack([truth[i] for i in train]), derive(cell.settings.seed, "mico")
        found = search(x[train], member, numbers[train], seed, sorted(tables[0]))
        scores = {"mico": found.predict(x)} | {
            name: np.stack([each[name] for each in baselines]) for name in baselines[0]
        }
        scores["mico"][train] = found.held_out
        for i in np.flatnonzero(phases != "train"):
            predictions[folders[i].relative_to(root) / "prediction.csv"] = scores["mico"][i]
        for phase, among in (
            ("train", ["train"]),
            ("dev", ["dev"]),
            ("final", ["final"]),
            ("dev+final", ["dev", "final"]),
        ):
            chosen = np.flatnonzero(np.isin(phases, among)).tolist()
            if chosen and all(i in truth for i in chosen):
                measured = _score(
                    {name: each[chosen] for name, each in scores.items()}, np.stack([truth[i] for i in chosen])
                )
                rows += [{"scenario": scenario, "phase": phase, "classifier": found.name} | row for row in measured]
        for feature, drops in zip(sorted(tables[0]), found.importance, strict=True):
            importances += [{"scenario": scenario, "feature": feature, "auc_drop": drop} for drop in drops]
    layout.challenge_facts.unlink(missing_ok=True)
    for old in layout.challenge.glob("predictions/*/*/*/model_*/prediction.csv"):
        old.unlink()
    with atomic(layout.challenge / "submission.zip") as temporary, zipfile.ZipFile(temporary, "w") as archive:
        for name, values in predictions.items():
            write_text(layout.challenge / "predictions" / name, ",".join(map(repr, values.tolist())) + "\n")
            archive.write(layout.challenge / "predictions" / name, name)
    table = pd.DataFrame(rows)
    means = (
        table.groupby(["phase", "attack"], sort=False, as_index=False)[["score", "auc"]].mean().assign(scenario="mean")
    )
    write_csv(layout.challenge / "scores.csv", pd.concat([table, means]))
    write_csv(layout.challenge / "importance.csv", pd.DataFrame(importances))
    ScoreMetadata(
        fingerprint=Records(layout.data(cell.data)).fingerprint,
        folder=challenge.fingerprint(layout),
        submission=challenge.submission,
        scoring=SCORING,
    ).write(layout.challenge_facts)
