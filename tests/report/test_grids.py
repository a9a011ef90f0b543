"""Labels, and comparisons between the grids of a study, from a config to the tables."""

from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from spikeleak.errors import InputError
from spikeleak.graph.progress import Progress
from spikeleak.jobs.collect import collect
from spikeleak.report import comparisons, paper_tables, publish
from spikeleak.report.overview import cell_names
from tests.helpers import plan_of
from tests.report.jobs import AWKWARD
from tests.report.simulated import Scale, World, learner, run_of

BASE = {"dataset": "digits", "protocol": "pool", "pool_size": 6, "attacks": ["lira"]}
BUILT_IN = {"width": 0.25, "dropout": 0.1}
OWN = {"model": "noisy:cnn", "model_options": {"sigma": [0, 0.5]}}


def planned(*grids):
    Path("noisy.py").write_text("def cnn(shape, classes, sigma=0.3): ...")
    return plan_of({"defaults": BASE, "studies": {"s": list(grids)}})


def finished(*grids, failed=()):
    """The config's own cells with simulated scores. Later grids leak less."""
    world, results = World(0, Scale()), []
    for cell in collect(Progress(planned(*grids))).results:
        (made,) = world.results(learner(leak=3 / (1 + 4 * min(cell.grids)), epochs=(cell.values["epochs"],)))
        scores = {name: getattr(made, name) for name in ("findings", "verdict", "ids", "correct", "membership")}
        results.append(cell if min(cell.grids) in failed else replace(cell, **scores))
    return run_of(results)


def test_a_label_names_cells_and_changes_only_the_tables(here):
    plain, named, renamed = (planned(BUILT_IN, OWN | more) for more in ({}, {"label": "Noisy"}, {"label": "Ours"}))
    assert list(plain.cells) == list(named.cells) and len({plain.id, named.id, renamed.id}) == 3
    names = cell_names(collect(Progress(named)).results)
    assert names[1:] == ["Noisy, model_options.sigma=0", "Noisy, model_options.sigma=0.5"]


@pytest.mark.parametrize("label", [["a", "b"], " ", {"a": 1}])
def test_a_label_is_one_name(here, label):
    with pytest.raises(InputError, match=r"studies\.s\[0\]\.label: expected one name"):
        planned({"label": label})


def test_an_own_network_is_compared_with_the_built_in_one(here, monkeypatch):
    monkeypatch.setattr(publish, "draw_all", lambda *_: [])
    epochs = {"epochs": [2, 4, 16]}
    publish.publish(finished(OWN | epochs | {"label": AWKWARD}, BUILT_IN | epochs | {"label": "Baseline"}), here)
    summary, matched, trained = (pd.read_csv(f"tables/{name}.csv") for name in ("summary", "matched", "comparisons"))
    assert set(summary["label"]) == {f"'{AWKWARD}", "Baseline"}
    wanted = {(f"'{AWKWARD}, model_options.sigma={sigma}", "Baseline") for sigma in (0, 0.5)}
    matched, trained = (table.query("setting == 'grid' and metric == 'auc'") for table in (matched, trained))
    for table in (matched, trained):
        assert set(zip(table["a"], table["b"], strict=True)) == wanted and "width" in table["also_differs"].iloc[0]
    auc = summary.set_index("cell")["auc"]
    assert len(trained) == 6 and "more" in set(matched["verdict"]) and "less" not in set(matched["verdict"])
    assert trained["difference"].tolist() == pytest.approx(auc[trained["cell_a"]].array - auc[trained["cell_b"]].array)
    for folder in ("studies", "leakage", "matched"):
        text = Path(f"tables/{folder}/s.tex").read_text()
        assert "Baseline" in text and r"\textbackslash{}input\{x\}" in text and r"\input" not in text


@pytest.mark.parametrize(
    ("other", "failed", "reason"),
    [
        ({"records": 300}, (), "on other records or in another way (records"),
        ({"attack_options": {"lira": {"views": 2}}, "augmentation": "basic"}, (), "did not meet the same attacker"),
        ({}, (1,), "None of the models of Ours was attacked"),
    ],
)
def test_grids_that_are_not_compared_are_listed_with_the_reason(here, other, failed, reason):
    (found,) = comparisons.compare(finished(BUILT_IN, OWN | other | {"label": "Ours"}, failed=failed)).values()
    (row,) = paper_tables.unmatched(found)
    assert row["Where"] == "grid 1 (width=0.25) and Ours" and reason in row["Why there is no row"]


def test_curves_that_overlap_are_not_said_to_share_no_accuracy():
    world = World(0, Scale(1, 60, 60))
    sides = [learner(best=0.9, epochs=(2, 16), values={"strategy": name}) for name in ("snn", "ann")]
    (found,) = comparisons.compare(run_of([r for side in sides for r in world.results(side)])).values()
    reason = found.matched[0][0].reason
    assert reason.startswith("Both cover") and "More records" in reason and "share no" not in reason
