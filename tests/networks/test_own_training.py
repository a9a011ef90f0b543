"""The user's trainer, options, loss and augmentation, and the examples that show them."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from scipy.special import log_softmax
from typer.testing import CliRunner

import spikeleak
from spikeleak.cli import app
from spikeleak.config.plan import expand
from spikeleak.config.schema import Config
from spikeleak.data.augmentation import DRAWS
from spikeleak.errors import InputError
from spikeleak.graph.progress import Progress
from spikeleak.jobs.gather import collect
from spikeleak.jobs.train import train_pair
from spikeleak.networks.models.activity import with_hidden_spikes
from spikeleak.networks.queries.blackbox import outputs
from spikeleak.networks.training.objective import make_objective
from spikeleak.networks.training.trainer import Trainer
from spikeleak.networks.user_code.smoke_test import try_own_code
from spikeleak.report.comparisons import comparisons
from spikeleak.store.metadata import ModelMetadata
from tests.helpers import CPU, ROOT, bench_of, plan_of, run_stages, study
from tests.networks.own_code import CALLS, hook

OWN = {"model": hook("plain"), "trainer": hook("train"), "strategy": "ann", "width": 1}
SOME = np.arange(8)


def example(name, **smaller):
    shutil.copy(ROOT / f"docs/examples/{name}.py", Path())
    config = yaml.safe_load((ROOT / f"docs/examples/{name}.yaml").read_text())
    next(iter(config["studies"].values())).update(smaller)
    return run_stages(plan_of(config))


def test_a_trainer_gets_only_members_and_a_seed_of_its_own(here):
    bench = bench_of(**OWN, protocol="pool", canaries=20)
    CALLS.clear()
    train_pair(bench, 0)
    calls = list(filter(None, CALLS))
    for (x, labels, _, device), member in zip(calls, bench.membership.member, strict=True):
        np.testing.assert_allclose(x, bench.store.values[bench.membership.rows[member]] / 255, atol=1e-7)
        assert (labels, device) == (bench.membership.labels[member].tolist(), CPU)
    assert calls[0][2] != calls[1][2]
    assert ModelMetadata.read(bench.layout.model_facts(bench.cell.model("0a"))).privacy is None


def test_a_trainer_that_draws_from_all_three_generators_repeats(here):
    inputs = bench_of(**OWN).inputs
    first, again, other = (Trainer(hook("train")).fit(inputs, SOME, role).network for role in ("0a", "0a", "0b"))
    torch.testing.assert_close(first.state_dict(), again.state_dict(), rtol=0, atol=0)
    assert not torch.equal(first.module[1].weight, other.module[1].weight)
    found = outputs(first, inputs, SOME)  # its loss is unknown, and logits call for cross-entropy
    np.testing.assert_allclose(found["loss"], -log_softmax(found["outputs"], 1)[SOME, inputs.labels[SOME]], rtol=1e-5)


def test_a_trainer_that_needs_a_large_batch_passes_the_check(here):
    inputs = bench_of(**OWN, trainer_options={"batch": 100}).inputs
    CALLS.clear()
    try_own_code(inputs, np.arange(120))
    assert [len(call[1]) for call in CALLS if call] == [64, 120]


def test_an_epsilon_is_not_dropped_in_silence_for_a_trainer(here):
    with pytest.raises(InputError, match="your trainer adds no noise"):
        study(**OWN, dp_epsilon=1)
    plan = study(**OWN, dp_epsilon=[None, 1])
    assert (len(plan.entries), len(plan.skipped)) == (1, 1)


def test_settings_that_a_trainer_or_predict_replaces_collapse(here):
    axes = {"epochs": [1, 2], "dp_epsilon": [None, 1], "loss": ["mse", "cross_entropy"], "time_steps": [2, 3]}
    (entry,) = study(**OWN | axes | {"strategy": "snn"}, predict=hook("predict_logits"), track_epochs=True).entries
    assert {entry.values[name] for name in (*axes, "optimizer", "batch_size", "augmentation", "neuron")} == {None}
    assert not entry.tracked
    (built_in,) = study(model_options={"a": [1, 2]}, trainer_options={"b": 1}).entries
    assert built_in.cell == study(dataset="digits").entries[0].cell


OPTIONS = f"""
defaults:
  model_options: {{hidden: 1_000, note: unused}}
studies:
  s:
    model: {hook("plain")}
    strategy: ann
    model_options:
      note: [1e-3, 010, true, No, null, none, "1e-3", 'true', [1, 2.0], {{a: [1, "2"]}}, 1e-3]
"""


def test_options_are_typed_axes_with_columns(here):
    plan = plan_of(OPTIONS)
    notes = [0.001, 10, True, False, None, "none", "1e-3", "true", [1, 2.0], {"a": [1, "2"]}]
    for each in (plan, expand(Config.model_validate_json(plan.config.model_dump_json()))):  # as jobs get it
        cells = [type(cell).model_validate_json(cell.to_json()) for cell in each.cells.values()]
        assert repr([cell.settings.model_options for cell in cells]) == repr(
            [{"hidden": 1000, "note": n} for n in notes]
        )
    header, first, *_ = CliRunner().invoke(app, ["plan", "--format", "csv"]).stdout.splitlines()
    assert "model_options.hidden,model_options.note,attack_options" in header
    assert ",1000,0.001," in first


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model_options": [1]}, "model_options: expected keyword arguments"),
        ({"model_options": {"beta": []}}, "model_options.beta: is an axis without values"),
        ({"trainer_options": {"seed": 1}}, "trainer_options.seed: spikeleak passes that"),
        ({"trainer": "train.py"}, "trainer: expected package.module:function"),
        ({"trainer": "absent:train"}, "trainer: cannot import absent"),
        ({"loss": "hinge"}, "loss: unknown value 'hinge'.*package.module:function"),
    ],
)
def test_misspelt_hooks_and_options_are_named(here, settings, message):
    with pytest.raises(InputError, match=message):
        study(**settings)


@pytest.mark.parametrize("key", ["trainer", "predict", "loss", "augmentation"])
def test_editing_a_hook_names_other_models(here, key):
    names = set()
    for text in ("one = 1", "one = 2"):
        Path("mine.py").write_text(text + " " * len(names))
        names.add(study(**{key: "mine:f"}).entries[0].cell.family)
    assert len(names) == 2


def test_an_own_augmentation_follows_from_each_records_own_draws(here):
    inputs, draws = bench_of(augmentation=hook("jitter")).inputs, np.random.default_rng(0).random((8, DRAWS), "f")
    state, together = torch.get_rng_state(), inputs.augmented(SOME, draws)
    assert torch.equal(together[5:], inputs.augmented(SOME[5:], draws[5:]))
    assert len((together - inputs.raw(SOME))[:, 0, 0, 0].unique()) == 8
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.slow
def test_the_snntorch_example(here):
    quick = {"epochs": 6, "lr": 0.01}
    plan = example(
        "poisson_snn", dataset="digits", records=300, protocol="shadow", attacks=["loss"], trainer_options=quick
    )
    run = collect(Progress(plan))
    assert min(result.findings.summary.train_accuracy for result in run.results) > 0.5
    rows = comparisons(run)
    assert rows[["setting", "a", "b", "trainer_options.lr"]].iloc[0].tolist() == ["model_options.beta", 0.5, 0.9, 0.01]
    network = spikeleak.load_model(plan.layout.weights(plan.entries[0].cell.model("0a")).parent)
    assert (float(network.stored.lif1.beta), network.counts(1)) == (0.5, 8)
    assert network.observe(torch.rand(1, 3, 1, 8, 8)).potential.shape == (8, 3, 10)


def test_the_defence_example(here):
    smaller = {"records": 200, "epochs": 3, "protocol": "shadow", "canaries": 0, "attacks": ["loss"]}
    plan = example("my_defence", **smaller, augmentation="my_defence:erase")
    bench, rates = bench_of(loss="my_defence:sparse_mse", time_steps=4), []
    x, targets = bench.inputs.batch(SOME), bench.inputs.targets(SOME)
    for cell in plan.cells.values():
        network = bench.network(plan.layout.weights(cell.model("0a")))
        steps, spikes = with_hidden_spikes(network, x)
        rates.append(sum(layer.transpose(0, 1).flatten(1).mean(1) for layer in spikes))
    assert [layer.shape[2:] for layer in spikes] == [(16, 8, 8), (16, 4, 4), (64,)]
    assert 0 < rates[1].mean() < 0.9 * rates[0].mean()
    errors = (steps.mean(0) - targets).square().mean(1).detach()
    torch.testing.assert_close(make_objective(network, bench.inputs.recipe)(x, targets), errors + 0.1 * rates[1])
    np.testing.assert_allclose(outputs(network, bench.inputs, SOME)["loss"], errors, rtol=1e-5)  # spikes are hidden


def test_a_trainer_may_wrap_a_part_of_the_network(here):
    bench = bench_of(**OWN | {"trainer": hook("train_in_parallel")})
    train_pair(bench, 0)
    assert bench.layout.weights(bench.cell.model("0b")).exists()
