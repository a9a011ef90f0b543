"""An epsilon is claimed only where it holds."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from scipy import stats
from torch import nn

from spikeleak.graph.progress import Progress
from spikeleak.jobs.context import JobContext
from spikeleak.jobs.gather import collect
from spikeleak.networks.models.network import Stack
from spikeleak.networks.randomness import secret_normal
from spikeleak.networks.training.dp_sgd import clipped_sum
from spikeleak.networks.training.loop import Loop
from spikeleak.networks.training.objective import Objective, make_objective
from spikeleak.networks.user_code.trained_start import trained_start
from spikeleak.report import cell_warnings, verdicts
from spikeleak.store.dp_claims import claims
from tests.helpers import CPU, bench_of, plan_of, prepared, run_stages, study
from tests.networks.own_code import hook

TINY = {"strategy": "ann", "records": 40, "epochs": 5, "batch_size": 64, "dp_epsilon": 3, "attacks": ["loss"]}
FACTORY = f"{__name__}:starting"


def starting(how="fresh"):
    model = nn.Sequential(nn.Flatten(), nn.Linear(64, 16), nn.GroupNorm(2, 16), nn.Linear(16, 10))
    weight = model[1].weight.data
    if how == "pickled":
        weight += 1e-3 * torch.load("trained.pt")["weight"]
    elif how == "stepped":
        torch.optim.SGD(model.parameters(), 0.1).step()
    elif how == "configured":
        json.loads(Path("options.json").read_text())
    elif how == "ternary":
        weight.copy_(torch.randint(-1, 2, weight.shape))
    elif how != "fresh":
        stored = load_file("trained.safetensors")["weight"]  # opened outside Python, so only the values can tell
        if how == "whole":
            weight.copy_(stored)
        elif how == "one row":
            weight[3] = stored[3]
        elif how == "perturbed":
            weight += stored
        elif how == "frozen":
            model[1].weight = nn.Parameter(stored, requires_grad=False)
        elif how == "buffer":
            model.register_buffer("means", stored[0, :3], persistent=False)
        elif how == "attribute":
            model.prototypes = stored.numpy()
    return model


@pytest.fixture
def stored_weights():
    state = {"weight": 0.1 * torch.randn(16, 64, generator=torch.Generator().manual_seed(0))}
    torch.save(state, "trained.pt")
    save_file(state, "trained.safetensors")
    Path("options.json").write_text("{}")


def test_a_start_with_a_past_is_told_from_a_fresh_one(stored_weights):
    def suspected(**settings):
        bench = bench_of(width=1, dp_epsilon=3, **settings)
        bench.network()
        return bool(trained_start(bench.inputs))

    past = ["whole", "one row", "perturbed", "frozen", "buffer", "attribute", "pickled", "stepped"]
    every = [*past, "fresh", "configured", "ternary"]
    assert [how for how in every if suspected(strategy="ann", model=FACTORY, model_options={"how": how})] == past
    assert not any(suspected(model=hook(name)) for name in ("spiking", "snntorch_net", "sinabs_net"))


def test_a_trained_start_needs_public_weights_which_trains_nothing(stored_weights, caplog):
    tuned = TINY | {"model": FACTORY, "model_options": {"how": "whole"}}
    summary = collect(Progress(run_stages(study(**tuned)))).results[0].findings.summary
    assert (summary.epsilon_claimed, summary.for_release) == (None, False)
    assert "public_weights: true" in summary.no_epsilon_because and summary.no_epsilon_because in caplog.text
    public = study(**tuned, public_weights=True)
    assert not {"train", "extract"} & {task.rule for task in Progress(public).to_run()}
    summary = collect(Progress(run_stages(public))).results[0].findings.summary
    assert (round(summary.epsilon_claimed), summary.for_release, summary.no_epsilon_because) == (3, True, None)


def _forget(plan, folder, edit):
    folders = [folder, "private"] if folder == "models" else [folder]
    for path in (path for each in folders for path in plan.layout.root.glob(f"{each}/*/artifact.json")):
        facts = json.loads(path.read_text())
        edit(facts)
        path.write_text(json.dumps(facts))


def test_what_was_stored_without_the_checks_gets_no_claim():
    np.savez("x.npz", x=np.random.default_rng(0).random((40, 64)), y=np.arange(40) % 10)
    plan = run_stages(
        plan_of({"datasets": {"x": {"path": "x.npz"}}, "studies": {"s": TINY | {"dataset": "x", "model": FACTORY}}})
    )
    cell = plan.entries[0].cell
    assert claims(cell, plan.layout)["for_release"]
    _forget(plan, "models", lambda facts: facts["privacy"].update(mechanism=2))
    assert "not hardened" in " ".join(verdicts.cautions(collect(Progress(plan))))
    _forget(plan, "models", lambda facts: facts["privacy"].pop("trained_start"))
    assert claims(cell, plan.layout)["epsilon_claimed"] is None
    _forget(plan, "data", lambda facts: facts.pop("inferred"))
    assert "datasets.x: it is not recorded" in claims(cell, plan.layout)["no_epsilon_because"]
    assert {task.rule for task in Progress(plan).to_run()} & {"prepare", "train"} == {"prepare"}
    assert "datasets.x" not in collect(Progress(run_stages(plan))).results[0].findings.summary.no_epsilon_because


def test_a_hot_pixel_costs_the_epsilon_and_seeded_noise_the_release(caplog):
    x = np.random.default_rng(0).integers(256, size=(40, 4, 4)).astype(np.uint16)
    np.savez("plain.npz", x=x, y=np.arange(40) % 2)
    x[0, 0, 0] = 60_000
    np.savez("hot.npz", x=x, y=np.arange(40) % 2)
    config = {
        "datasets": {name: {"path": f"{name}.npz"} for name in ("plain", "hot")},
        "defaults": TINY | {"model": "mico_mlp", "width": 0.05, "kernels": "plain"},
        "studies": {"s": {"dataset": ["plain", "hot"]}, "seeded": {"dataset": "plain", "dp_noise": "seeded"}},
    }
    run = collect(Progress(run_stages(plan_of(config))))
    summaries = [result.findings.summary for result in run.results]
    assert [(bool(each.epsilon_claimed), each.for_release) for each in summaries] == [
        (True, True),
        (False, False),
        (True, False),
    ]
    assert "studies.s will claim no epsilon. datasets.hot:" in caplog.text and "guarantee is void" in caplog.text
    for said in (verdicts.cautions(run), verdicts.limits(run.results), cell_warnings.flags(run)):
        assert all(text in " ".join(said) for text in ("`scale: none`", "guarantee is void"))
    assert "treats as public the number of training records" in " ".join(verdicts.cautions(run))


def test_seeded_models_keep_the_names_that_they_had_as_the_default():
    written = {"batch_size": 16, "epochs": 30, "learning_rate": 0.001}
    assert study(dp_epsilon=4).entries[0].cell.family != "snn-cnn-digits-b13c1437c0"
    names = [study(dp_epsilon=4, **written, **noise).entries[0].cell.family for noise in ({"dp_noise": "seeded"}, {})]
    assert names == ["snn-cnn-digits-52255e11e6", "snn-cnn-digits-b13c1437c0"]


def test_secret_noise_is_normal_and_a_sum_of_four(monkeypatch):
    monkeypatch.setattr("ssl.RAND_bytes", np.random.default_rng(0).bytes)
    assert stats.kstest(secret_normal(100_000, CPU), "norm").pvalue > 0.01
    words = np.array([-(2**63), 2**63 - 1, 2**62, 2**61])  # both ends, and the 75th and 62.5th percentiles
    monkeypatch.setattr("ssl.RAND_bytes", lambda _: words.tobytes())
    assert secret_normal(1, CPU).item() == pytest.approx(stats.norm.ppf([0.75, 0.625]).sum() / 2)


@pytest.mark.parametrize("model", ["mico_mlp", "cnn", FACTORY])
@pytest.mark.parametrize("value", [3e38, float("inf"), float("nan")])
def test_an_overflowing_record_moves_the_sum_by_at_most_the_clip(model, value):
    bench = bench_of(strategy="ann", model=model, dp_epsilon=3, dropout=0, **{"width": 1} if model == FACTORY else {})
    objective, some = make_objective(bench.network(), bench.inputs.recipe), np.arange(4)
    x, targets = bench.inputs.batch(some).clone(), bench.inputs.targets(some)
    x[:, 0] = value
    sums = [clipped_sum(objective, x[:, first:], targets[first:], 1.0)[1] for first in (0, 1)]
    assert torch.cat([(sums[0][name] - sums[1][name]).flatten() for name in sums[0]]).norm() <= 1.001


def test_steps_that_cancel_cannot_slip_past_the_clip():
    network = Stack([nn.Linear(8, 2, bias=False)], None)
    network.body[0].weight.data.zero_()  # so that both steps get the same gradient at the outputs
    objective, targets = Objective(network, "cross_entropy"), torch.eye(2)[:1]
    for seed in range(20):
        x = torch.randn(2, 1, 8, generator=torch.Generator().manual_seed(seed))
        x = 1e6 * torch.stack([x[0], 1e-4 * x[1] - x[0]])
        assert clipped_sum(objective, x, targets, 1.0)[1]["layers.0.weight"].norm() <= 1.01


def test_an_overflowing_record_does_not_end_the_training():
    x = np.random.default_rng(0).random((40, 64))
    x[0] = 3e38
    np.savez("x.npz", x=x, y=np.arange(40) % 10)
    plan = plan_of({"datasets": {"x": {"path": "x.npz"}}, "studies": {"s": TINY | {"dataset": "x", "model": FACTORY}}})
    inputs = JobContext(plan.entries[0].cell, prepared(plan).layout, CPU).inputs
    assert not Loop().fit(inputs, np.arange(8), "0a").diverged


@pytest.mark.parametrize(
    "kept", ["torch.rand(50, 64)", "torch.nn.Linear(64, 8)", "{'x': [torch.rand(50)]}", "[0.5, 2]"]
)
def test_data_or_weights_from_an_import_count_as_a_past(kept):
    name = f"imports_{len(kept)}"
    network = "torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(64, 10))"
    Path(f"{name}.py").write_text(
        f"import torch\nKEPT = {kept}\ndef kept():\n    return KEPT\ndef net():\n    kept()\n    return {network}\n"
    )
    bench = bench_of(width=1, dp_epsilon=3, strategy="ann", model=f"{name}:net")
    bench.network()
    assert ("KEPT" in trained_start(bench.inputs)) == ("torch" in kept)
