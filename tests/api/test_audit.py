import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import softmax
from scipy.stats import norm
from sklearn.metrics import roc_auc_score

import spikeleak
from spikeleak.api.arguments import numbers
from tests.api.simulated import arguments, auc
from tests.helpers import ROOT

GIVEN = arguments()


def scores(attack="lira", **changed):
    return spikeleak.audit(**GIVEN | changed, attacks=[attack]).scores.query("attack == @attack")["score"].to_numpy()


def test_lira_equals_one_written_separately():
    def odds(logits):
        p = np.take_along_axis(softmax(logits.astype(float), -1), np.broadcast_to(labels[:, None], logits.shape), -1)
        return np.log(p[..., 0] / (1 - p[..., 0]))

    given = arguments(2000, 16)
    labels, known = given["labels"], given["reference_member"]
    inside, outside = (np.ma.masked_array(odds(given["references"]), hidden) for hidden in (~known, known))
    ratio = [
        norm(side.mean(0), side.var(0, ddof=1).mean() ** 0.5).logpdf(odds(given["outputs"]))
        for side in (inside, outside)
    ]
    assert auc(**given) == pytest.approx(roc_auc_score(given["member"], ratio[0] - ratio[1]), abs=0.01)


@pytest.mark.parametrize("attack", ["lira", "rmia"])
@pytest.mark.parametrize("models", [4, 5, 16])
@pytest.mark.slow
def test_unpaired_references_lose_no_strength(attack, models):
    coins = np.random.default_rng(1).random((models, 4000)) < 0.5
    unpaired, paired = arguments(4000, known=coins), arguments(4000, models - models % 2)
    assert auc(attack, **unpaired) > auc(attack, **paired) - 0.01
    assert auc(attack, **unpaired) > auc("loss", **unpaired) + 0.03


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
def test_no_leak_is_chance_in_any_pattern(share):
    known = np.random.default_rng(1).random((6, 3000)) < share
    known[0], known[1] = True, False
    assert auc(**arguments(3000, leak=0, known=known)) == pytest.approx(0.5, abs=0.035)


def test_the_order_of_references_does_not_matter():
    order = [3, 6, 0, 5, 2, 7, 1, 4]
    shuffled = {name: GIVEN[name][order] for name in ("references", "reference_member")}
    np.testing.assert_allclose(scores(**shuffled), scores(), atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("attack", ["loss", "lira", "rmia", "lira_offline", "rmia_offline", "in_mean"])
def test_member_only_grades(attack):
    assert (scores(attack, member=~GIVEN["member"]) == scores(attack)).all()


@pytest.mark.slow
def test_outputs_however_they_come():
    both = {name: GIVEN[name] for name in ("outputs", "references")}
    probabilities = {name: softmax(values.astype(float), -1) for name, values in both.items()}
    forms = [
        probabilities | {"kind": "probabilities"},
        {name: np.log(values) for name, values in probabilities.items()},
        {name: np.stack([values + 1, values - 1], -2) for name, values in both.items()},
        {
            "outputs": torch.tensor(both["outputs"], requires_grad=True),
            "references": list(torch.tensor(both["references"])),
        },
        {"labels": pd.Series(GIVEN["labels"] * 1.0), "member": GIVEN["member"].astype(int).tolist()},
    ]
    for form in forms:
        np.testing.assert_allclose(scores(**form), scores(), atol=1e-3)
    with pytest.warns(UserWarning, match="sums to 1"):
        np.testing.assert_allclose(scores(**probabilities), scores(), atol=1e-3)


def test_pandas_types_give_what_arrays_give():
    given, rng = arguments(120, 2) | {"references": None, "reference_member": None}, np.random.default_rng(0)
    inputs = np.column_stack([rng.random(120), given["member"], rng.integers(3, size=120), rng.integers(9, size=120)])
    table = pd.DataFrame(inputs).astype({1: bool, 3: "Int64"})
    table[2] = pd.Categorical.from_codes(inputs[:, 2].astype(int), ["north", "east", "west"])
    typed = {
        "outputs": pd.DataFrame(given["outputs"]).astype("Float32"),
        "labels": pd.Series(given["labels"], dtype="category"),
        "member": pd.DataFrame({"member": given["member"]}, dtype="boolean"),
    }
    plain, found = spikeleak.audit(**given, inputs=inputs), spikeleak.audit(**given | typed, inputs=table)
    pd.testing.assert_frame_equal(found.scores, plain.scores)
    assert found.attacks.query("attack == 'blind'")["auc"].item() > 0.99  # it read the bool column
    rows = table.drop(columns=2).to_numpy()
    assert rows.dtype == object and (numbers("inputs", rows) == inputs[:, [0, 1, 3]]).all()


def test_one_logit_or_probability_is_two_classes():
    given = arguments(200, 2, classes=2)
    both = {name: given[name].astype(float) for name in ("outputs", "references")}
    logits = {name: values[..., 1] - values[..., 0] for name, values in both.items()}
    chances = {name: softmax(values, -1)[..., 1] for name, values in both.items()}
    sign = 2 * given["labels"] - 1

    def audited(**changed):
        return spikeleak.audit(**given | changed, attacks="loss")

    with pytest.warns(UserWarning, match="lies from 0 to 1"):
        unnamed = audited(**chances)
    column = {name: values[..., None] for name, values in logits.items()}
    for found in (audited(**logits), audited(**column), audited(**chances, kind="probabilities"), unnamed):
        np.testing.assert_allclose(found.scores["score"], -np.logaddexp(0, -sign * logits["outputs"]), atol=1e-9)
        assert (found.verdict, found.summary["decoding"].item()) == ("leaks", "mean")
    with pytest.raises(spikeleak.InputError, match="a probability must lie from 0 to 1"):
        audited(**logits, kind="probabilities")
    with pytest.raises(spikeleak.InputError, match="one neuron's spikes"):
        audited(outputs=chances["outputs"], references=chances["references"], kind="spikes")


def test_spikes_as_trains_counts_or_rates():
    counts = {name: np.clip(np.round(3 * GIVEN[name]), 0, 12).astype(int) for name in ("outputs", "references")}
    trains = {name: np.arange(12)[:, None] < values[..., None, :] for name, values in counts.items()}
    rates = {name: (values / 12).astype(np.float32) for name, values in counts.items()}
    smoothed, labels = counts["outputs"] + 0.5, GIVEN["labels"]
    true = smoothed[np.arange(len(labels)), labels]
    for form in (counts, trains, rates):
        np.testing.assert_allclose(
            scores("logit", **form, kind="spikes"), np.log(true / (smoothed.sum(1) - true)), atol=1e-9
        )


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"labels": GIVEN["labels"][1:]}, r"labels: has shape \[599\]. Expected \[600\]"),
        ({"labels": GIVEN["labels"] + 1}, "labels: holds 4, and `outputs` has 4 classes"),
        ({"member": np.flatnonzero(GIVEN["member"])}, "member: has shape"),
        ({"member": np.arange(600)}, "member: must hold only True and False"),
        ({"member": np.ones(600, bool)}, "member: has 600 members among 600"),
        ({"member": np.zeros(600, bool)}, "member: has 0 members"),
        ({"reference_member": GIVEN["reference_member"].T}, r"reference_member: has shape \[600, 8\]"),
        ({"reference_member": np.zeros((8, 600))}, "reference_member: has 0 members"),
        ({"references": GIVEN["references"][..., :3]}, r"references: has shape \[8, 600, 3\]"),
        ({"references": [GIVEN["outputs"], GIVEN["outputs"][1:]]}, "references: its parts differ in shape"),
        ({"references": GIVEN["references"][:0]}, "references: .*at least one model"),
        ({"outputs": GIVEN["outputs"][:, 0]}, "outputs: has shape .* one logit .* holds 3"),
        ({"outputs": GIVEN["outputs"][..., None]}, "outputs: has shape .* at least 2 classes"),
        ({"labels": GIVEN["labels"] + 0.5}, 'labels: holds .\\.5, .* kind="values"'),
        ({"labels": np.tile(GIVEN["labels"], (3, 1)).T}, 'labels: has shape .* kind="values"'),
        ({"labels": np.where(np.arange(600) == 3, np.nan, GIVEN["labels"])}, "labels: record 3 holds NaN"),
        ({"labels": GIVEN["outputs"] > 0}, "labels: is multi-label"),
        ({"labels": np.eye(4)[GIVEN["labels"]]}, "labels: is one-hot"),
        ({"labels": pd.Series(list("abc") * 200, dtype="category")}, "labels: holds text"),
        ({"member": pd.Series([True, False, None] * 200, dtype="boolean")}, "member: must hold only True and False"),
        ({"inputs": pd.DataFrame({"age": range(600), "town": "Ulm"})}, "inputs, column 'town': holds text"),
        ({"references": None}, "references: is missing"),
        ({"reference_member": None}, "reference_member: is missing"),
        ({"outputs": np.where(np.arange(600)[:, None] == 7, np.nan, GIVEN["outputs"])}, "outputs: record 7 holds NaN"),
        ({"kind": "probabilities"}, "probabilities must be at least 0 and sum to 1"),
        ({"kind": "spikes"}, "spikes cannot be negative"),
        ({"kind": "logit"}, "kind: .*Did you mean 'logits'"),
        ({"inputs": np.zeros((5, 3))}, "inputs: has shape"),
        ({"subjects": ["a"] * 599 + [None]}, "subjects: record 599 has none"),
        ({"attacks": ["spike_trace"]}, "attacks: spike_trace needs more than outputs"),
        ({"attacks": ["lyra"]}, "attacks: .*Did you mean 'lira'"),
        ({"attacks": [lambda target: target]}, r"returned shape \[600, 4\]"),
        ({"attacks": [lambda target: target[:, 0] * np.nan]}, "returned NaN"),
        ({"attacks": [lambda target, member: member]}, "raised TypeError.*member"),
        (arguments(models=2) | {"attacks": "lira"}, "references: lira needs at least 4 models"),
    ],
)
def test_bad_arguments_are_named(changed, message):
    with pytest.raises(spikeleak.InputError, match=message):
        spikeleak.audit(**GIVEN | changed)


def test_splits_are_complementary_and_can_grow():
    member = spikeleak.splits(101, 6, seed=3)
    assert member.dtype == bool and (member[::2] == ~member[1::2]).all() and set(member.sum(1)) == {50, 51}
    assert (spikeleak.splits(101, 10, seed=3)[:6] == member).all() and (spikeleak.splits(101, 6) != member).any()
    by_person = spikeleak.splits(60, 4, subjects=np.repeat(list("abcdef"), 10)).reshape(4, 6, 10)
    assert (by_person == by_person[..., :1]).all() and (by_person[..., 0].sum(1) == 3).all()
    with pytest.raises(spikeleak.InputError, match="models: must be even"):
        spikeleak.splits(10, 3)


@pytest.mark.slow
def test_the_example_runs_without_torch_or_snakemake(here):
    (here / "audit/figures").mkdir(parents=True)
    (here / "audit/figures/mine.png").touch()
    run = f"import runpy, sys; runpy.run_path({str(ROOT / 'docs/examples/audit_arrays.py')!r}); print(*sys.modules)"
    printed = subprocess.run([sys.executable, "-c", run], capture_output=True, text=True, check=True).stdout.split()
    assert not {"torch", "snakemake", "spikeleak.config"} & set(printed)
    table = pd.read_csv("audit/tables/attacks.csv").set_index("attack")
    scores = pd.read_parquet("audit/scores.parquet").query("attack == 'lira'")
    assert table["auc"]["lira"] == pytest.approx(roc_auc_score(scores["member"], scores["score"]))
    assert table["auc_low"]["lira"] > 0.5
    assert "<img" in (here / "audit/report.html").read_text() and (here / "audit/figures/mine.png").exists()
