import numpy as np
import pytest
import torch

from spikeleak.attacks.catalogue import ATTACKS
from spikeleak.graph.bundles import bundles
from spikeleak.graph.progress import Progress
from spikeleak.jobs.collect import collect
from spikeleak.jobs.context import JobContext
from spikeleak.networks.kernels import fixed_layers
from spikeleak.networks.kernels.runner import accelerate
from spikeleak.networks.models.building import build
from spikeleak.networks.recipe import Recipe
from spikeleak.networks.training import dp_sgd, readout
from spikeleak.networks.training.accounting import certify
from spikeleak.networks.training.dp_sgd import Units
from spikeleak.networks.training.loop import Loop
from spikeleak.networks.training.readout import ReadoutStep
from spikeleak.stats.epsilon import audit
from tests.helpers import CPU, plan_of, prepared, run_stages, study

SHAPES = {  # of one step, and whether records are still
    "grey": ((1, 12, 12), True),
    "colour": ((3, 50, 20), True),
    "frames": ((2, 17, 17), False),
    "bands": ((100,), False),
    "series": ((3,), False),
    "vector": ((9,), True),
}


def made_up(kind, **settings):
    (shape, still), recipe = SHAPES[kind], Recipe(model="reservoir", time_steps=6, **settings)
    torch.manual_seed(0)
    network, x = build(recipe, shape, 3, still).eval(), torch.rand(1 if still else 6, 20, *shape) ** 3
    torch.nn.init.normal_(network.body[-1].weight)
    return network, x.expand(recipe.steps(still), -1, *shape)


def context_of(**settings):
    plan = prepared(study(model="reservoir", protocol="pool", pool_size=4, **settings))
    return JobContext(plan.entries[0].cell, plan.layout, CPU)


@pytest.mark.parametrize("strategy", ["snn", "ann"])
@pytest.mark.parametrize("kind", SHAPES)
def test_the_fast_path_and_its_memory_give_the_layers_own_answers(kind, strategy):
    network, x = made_up(kind, strategy=strategy)
    expected, other = network(x), network(x.flip(1))
    assert expected.std(1).min() > 0.01
    assert [name for name, each in network.named_parameters() if each.requires_grad] == [
        f"layers.{len(network.body) - 1}.weight"
    ]
    accelerate(network, CPU)
    for _ in range(2):
        torch.testing.assert_close((network(x), network(x.flip(1))), (expected, other), atol=1e-4, rtol=0)


@pytest.mark.parametrize("kind", SHAPES)
def test_the_unit_of_a_record_and_its_batch_mates_do_not_matter(kind):
    network, x = made_up(kind, strategy="ann")
    factor = np.exp(2 * np.pi)  # a whole turn of the angle that tells a series' size
    torch.testing.assert_close(network(factor * x[:, :2]), network(x)[:, :2], atol=1e-3, rtol=0)


@pytest.mark.parametrize("people", [None, np.array([0, 1, 1, 2, 2, 2, 3, 3])])
def test_the_readouts_step_equals_autograd_on_each_unit(here, people):
    context = context_of(dp_epsilon=4, dp_noise="seeded", records=40, dp_clip=0.4, batch_size=8)
    inputs, network, units = context.inputs, context.network(), Units(np.arange(8), people)
    weight = torch.nn.init.normal_(network.body[-1].weight)
    step = ReadoutStep(
        network, None, inputs, certify(inputs.recipe, 8).model_copy(update={"noise_multiplier": 0}), units
    )
    step.centre("0a")
    with network.plain():
        network.rest()
        features = network.body[:-1](inputs.batch(np.arange(8))).mean(0)
        common = torch.nn.functional.normalize(sum(features[group].mean(0) for group in units.groups), dim=0)
        shrink, expected = torch.eye(len(common)) - 0.85 * torch.outer(common, common), 0
        for group in units.groups[1:]:
            loss = torch.nn.functional.cross_entropy(network(inputs.batch(group)).mean(0), inputs.labels[group])
            gradient = torch.autograd.grad(loss, weight)[0] @ shrink
            expected += gradient * min(1, 0.4 / gradient.norm())
    total = sum(sums[step.name] for _, sums in step.clipped(np.arange(1, len(units)), None))
    torch.testing.assert_close(step.gradient(total), expected @ shrink / 8, atol=1e-6, rtol=1e-3)


def test_every_noised_sum_is_counted_by_the_accountant(here, monkeypatch):
    context, noised, deviations = context_of(dp_epsilon=2, records=100), ReadoutStep.noised, []

    def watch(step, total, clip):
        deviations.append(float(noised(step, torch.zeros(20_000), clip).std()) * 50 / clip)
        return noised(step, total, clip)

    monkeypatch.setattr(ReadoutStep, "noised", watch)
    plan = Loop().fit(context.inputs, np.arange(50), "0a").guarantee
    assert deviations == pytest.approx([plan.noise_multiplier] * plan.steps, rel=0.05)


def planted(records_each, dp_unit):
    """The audited epsilon of a model whose claim is 1, from 200 people with random labels, each taken by a coin."""
    rng = np.random.default_rng(0)
    person, labels, taken = np.arange(200).repeat(records_each), rng.integers(4, size=200), rng.random(200) < 0.5
    x = rng.normal(size=(200, 200))[person] + rng.normal(0, 0.01, (len(person), 200))
    np.savez("planted.npz", x=x, y=labels[person], subject=person)
    settings = {"dataset": "own", "model": "reservoir", "dp_epsilon": 1, "dp_noise": "seeded", "dp_unit": dp_unit}
    settings |= {"epochs": 15, "batch_size": 100, "dp_clip": 0.02, "learning_rate": 0.001}  # gradients just add up
    own = {"path": "planted.npz", "subjects": "subject"}
    plan = prepared(plan_of({"datasets": {"own": own}, "studies": {"s": settings}}))
    inputs = JobContext(plan.entries[0].cell, plan.layout, CPU, pair=None).inputs
    loop = Loop(nominal_units=100, people=person if dp_unit == "subject" else None)
    network, first = loop.fit(inputs, np.flatnonzero(taken[person]), "0a").network, np.arange(200) * records_each
    logits = network.answer(inputs.batch(first)).detach()
    scores = (logits[np.arange(200), labels] - logits.mean(1)).numpy()
    return audit(scores[None], taken[None], [(40, 40)], 1e-5)


@pytest.mark.parametrize(("records_each", "dp_unit"), [(1, "record"), (12, "subject")])
@pytest.mark.parametrize("taken_out", [None, "noise", "clipping"])
def test_canaries_and_planted_people_show_more_than_the_claim_only_where_dp_is_broken(
    here, monkeypatch, records_each, dp_unit, taken_out
):
    if taken_out == "noise":
        monkeypatch.setattr(dp_sgd.PrivateStep, "noised", lambda step, total, _: total / step.plan.expected_batch)
    if taken_out == "clipping":
        monkeypatch.setattr(readout, "clip_factors", lambda norms, _: torch.ones_like(norms))
    bound = planted(records_each, dp_unit)
    assert bound > 2 if taken_out else bound < 1


def test_an_epsilon_for_records_does_not_protect_planted_people(here):
    assert planted(12, "record") > 1


def test_a_pool_puts_each_batch_through_the_fixed_layers_once(here, monkeypatch):
    plan = study(model="reservoir", protocol="pool", pool_size=4, records=60, epochs=2, attacks=["loss"], seed=5)
    jobs = [job.leader.rule for job in bundles(Progress(plan).tasks)]
    assert jobs.count("train") == jobs.count("extract") == 1
    through, passed = fixed_layers._through, []

    def count(layers, x):
        passed.append(x[0].numpy().tobytes())
        return through(layers, x)

    monkeypatch.setattr(fixed_layers, "_through", count)
    run_stages(plan)
    assert len(passed) == len(set(passed)) >= 8


@pytest.mark.slow
def test_every_attack_can_audit_it(here):
    attacks = [name for name in ATTACKS if name not in ("shadow_calibrated", "hinge", "blind", "mico")]
    options = {name: {"epochs": 2} for name in ("outputs", "top3", "membrane")}
    settings = {"protocol": "pool", "pool_size": 6, "records": 120, "attacks": attacks, "attack_options": options}
    (result,) = collect(Progress(run_stages(study(model="reservoir", dp_epsilon=8, **settings)))).results
    assert set(attacks) <= set(result.findings.attacks)
    assert result.summary["test_accuracy"] > 0.5 and result.summary["for_release"]
    assert (result.key["batch_size"], result.key["epochs"], result.key["dp_unit"]) == (60, 60, "record")


@pytest.mark.slow
def test_it_learns_real_recordings_privately(real_data):
    settings = {"dataset": "n_mnist", "model": "reservoir", "dp_epsilon": 8, "dp_noise": "seeded", "protocol": "pool"}
    plan = prepared(plan_of({"data": str(real_data), "studies": {"s": settings}}))
    context = JobContext(plan.entries[0].cell, plan.layout, CPU)
    inputs, (members, others) = context.inputs, map(np.flatnonzero, context.membership.member)
    network = Loop().fit(inputs, members, "0a").network
    assert (network.answer(inputs.batch(others)).argmax(1) == inputs.labels[others]).float().mean() > 0.88
