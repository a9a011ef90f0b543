"""matched.csv and pooled.csv, from simulated curves."""

from dataclasses import replace

import numpy as np
import pytest

from spikeleak.auditing.verdict import Verdict
from spikeleak.report import comparisons, groups, tables
from spikeleak.report.options import ReportOptions
from spikeleak.report.pairs import curve_pairs
from tests.benchmarks.matched import ANN, CASES, SNN, measure
from tests.report.simulated import Scale, World, learner, run_of

SMALL = Scale(4, 200, 200)


def study(sides, seeds=(0,), scale=SMALL, **more):
    world = World(0, scale)
    return [r for setting, values in sides for r in world.results(replace(setting, values=values), seeds, **more)]


def tables_of(results, **options):
    run = run_of(results, options=ReportOptions(**options))
    compared = comparisons.compare(run)
    return {name: getattr(comparisons, name)(run, compared) for name in ("matched", "pooled", "comparisons")}


@pytest.fixture(scope="module")
def results():
    sides = [(ANN, {"strategy": "ann"}), (SNN, {"strategy": "snn"})]
    return study(sides, (0, 1), Scale(6, 600, 600), subsets=("all", "canaries"))


@pytest.fixture(scope="module")
def made(results):
    return tables_of(results, margins={"tpr_at_0.01": 0.2})


@pytest.mark.slow
def test_intervals_cover_a_known_difference_and_seldom_part_two_seeds():
    known, null = measure(CASES["one seed"], 15), measure(CASES["null: two seeds"], 15)
    assert len(known) > 250 and known["covered"].mean() >= 0.93 and known["called"].mean() > 0.1
    assert len(null) > 250 and null["called"].mean() <= 0.07


def test_a_row_is_the_interpolation_of_the_pooled_figures(made):
    matched, pooled = made["matched"], made["pooled"].query("subset == 'all'")
    assert set(zip(matched["setting"], matched["a"], matched["b"], strict=True)) == {("strategy", "snn", "ann")}
    assert set(matched["subset"]) == {"all", "canaries"} and matched["strategy"].isna().all()
    assert set(matched["matched_on"]) == {"test_accuracy", "train_accuracy"}
    for row in matched.query("subset == 'all'").itertuples():
        a, b = (
            np.interp(row.level, side[row.matched_on].astype(float), side[row.metric].astype(float), np.nan, np.nan)
            for side in (pooled.query("strategy == 'snn'"), pooled.query("strategy == 'ann'"))
        )
        assert row.difference == pytest.approx(a - b) and row.low < row.difference < row.high


def test_only_a_metric_with_a_margin_is_equivalent(made):
    verdicts = made["matched"].groupby("metric")["verdict"].agg(set)
    assert verdicts["tpr_at_0.01"] == {"equivalent"} and verdicts["auc"] == {"less", "undecided"}


def test_seeds_are_repeats(results, made):
    assert set(made["comparisons"]["setting"]) == {"strategy", "epochs"} and set(made["comparisons"]["seed"]) == {0, 1}
    attacks, pooled = tables.attacks(run_of(results)), made["pooled"]
    assert set(attacks.filter(regex="^(?!top_ranks)")) - set(pooled) == {"cell", "seed"}
    assert set(pooled["seeds"]) == {2} and len(pooled) == 16
    keys = ["strategy", "epochs", "subset"]
    means = attacks.groupby(keys)[["auc", "auc_low", "auc_high"]].mean()
    pooled = pooled.set_index(keys).loc[means.index]
    assert pooled["auc"].tolist() == pytest.approx(means["auc"].tolist()) and set(pooled["targets"]) == {12}
    assert (pooled["auc_high"] - pooled["auc_low"]).median() < (means["auc_high"] - means["auc_low"]).median()


def test_an_unreliable_audit_decides_nothing(results):
    doubted = [replace(r, verdict=Verdict("unreliable", [])) if r.values["strategy"] == "snn" else r for r in results]
    matched = tables_of(doubted, margins={"auc": 0.25})["matched"]
    assert set(zip(matched["verdict"], matched["caveat"], strict=True)) == {("undecided", "unreliable")}


def test_a_seed_that_is_unfinished_is_left_out_of_its_whole_curve(results):
    kept = [r for r in results if (r.values["strategy"], r.values["seed"]) != ("snn", 1) or r.values["epochs"] == 2]
    matched = tables_of(kept)["matched"]
    assert set(zip(matched["seeds_a"], matched["seeds_b"], matched["paired"], strict=True)) == {(1, 2, False)}


@pytest.mark.parametrize(
    ("other", "reason"),
    [
        (learner(0.1), "They share no accuracy: snn runs from"),
        (learner(epochs=(8,)), "snn has results for one value of `epochs`"),
    ],
)
def test_curves_that_share_no_accuracy_give_no_row(other, reason):
    sides = [(learner(3, epochs=(4, 8)), {"strategy": "ann"}), (other, {"strategy": "snn"})]
    (compared,) = comparisons.compare(run_of(study(sides))).values()
    assert [(each.reason.startswith(reason), rows) for each, rows in compared.matched] == [(True, [])] * 2


def test_which_curves_are_compared():
    tuned = {"learning_rate": 0.01, "batch_size": 64}
    grids = [
        {"strategy": "ann"},
        {"strategy": "snn", "time_steps": 4},
        {"strategy": "snn", "time_steps": 4, "augmentation": "basic"},
        {"strategy": "ann", "dp_epsilon": 8.0, **tuned},
        {"strategy": "snn", "time_steps": 4, "records": 100, "augmentation": "nda"},
    ]
    results = study([(learner(epochs=(1, 2)), grid) for grid in grids], rows=False)
    pairs = curve_pairs(groups.curves(groups.repeats(results)))
    assert [(pair.setting, pair.names["a"], pair.names["b"], pair.also) for pair in pairs] == [
        ("strategy", "snn", "ann", ["time_steps"]),
        ("dp_epsilon", 8.0, "none", ["learning_rate", "batch_size"]),
        ("augmentation", "basic", "none", []),
    ]


def caveats(results, metric="auc"):
    rows = tables_of(results, margins={metric: 0.25})["matched"].query("metric == @metric")
    assert len(rows) and (rows["verdict"][rows["caveat"].notna()] == "undecided").all()
    return set(rows["caveat"].dropna())


@pytest.fixture
def pair():
    return study([(ANN, {"strategy": "ann"}), (SNN, {"strategy": "snn"})], scale=Scale(6, 600, 600))


def test_one_model_a_side_decides_nothing():
    sides = [(ANN, {"strategy": "ann"}), (SNN, {"strategy": "snn"})]
    assert caveats(study(sides, (0,), Scale(1, 2000, 2000))) == {"one target model"}
    assert caveats(study(sides, (0, 1), Scale(1, 2000, 2000))) == set()


def test_a_tpr_that_ties_hold_down_decides_nothing(pair):
    for result in pair[4:]:
        result.findings.rows("lira")["all"]["tpr_at_0.01_ties_broken"] += 0.02
    assert (caveats(pair, "tpr_at_0.01"), caveats(pair)) == ({"tied scores"}, set())


def test_attackers_who_differ_decide_nothing(pair, monkeypatch):
    repeated = [replace(result, attack_options={"lira": {"query_repeats": 8}}) for result in pair[4:]]
    assert caveats(pair[:4] + repeated) == {"different attack options"}
    for result in pair[4:]:
        monkeypatch.setattr(result.findings, "access", lambda _: "membrane")
    assert caveats(pair) == {"different access"}


def test_a_calibrated_attack_is_shown_before_the_loss():
    assert groups.shown_attack(groups.repeats(study([(SNN, {})], attacks=("loss", "rmia")))) == "rmia"


def test_seeds_do_not_narrow_the_interval_of_an_own_model():
    results = [replace(r, own=True) for r in study([(learner(epochs=(8,)), {})], (0, 1, 2), Scale(1, 400, 400))]
    pooled, single = tables_of(results)["pooled"], tables.attacks(run_of(results))
    assert pooled["targets"].item() == 1 and pooled["auc_low"].item() == pytest.approx(single["auc_low"].mean())
