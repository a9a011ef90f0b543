"""Attacks that ask each query several times."""

import numpy as np
import pytest

from spikeleak.attacks.catalogue import OUTPUTS, TIMING, Query, choose_attack
from spikeleak.auditing.evidence import Evidence
from spikeleak.auditing.protocol import arrange, run_attack
from spikeleak.errors import InputError
from spikeleak.networks.queries.repeats import mean_answers
from spikeleak.storage import read_arrays
from tests.auditing.synthetic import world
from tests.helpers import SMALL, run_stages, study
from tests.networks.own_code import hook


def test_answers_are_averaged_and_a_steady_model_is_asked_only_twice():
    draws = iter([1.0, 2.0, 6.0])
    assert mean_answers(lambda: {"outputs": np.array([next(draws)])}, 3)["outputs"] == [3.0]
    draws = iter([0.1, 0.1])
    assert mean_answers(lambda: {"outputs": np.array([next(draws)])}, 200)["outputs"] == [0.1]


def test_asking_once_changes_no_query():
    assert choose_attack("loss", {"query_repeats": 1}).queries == [OUTPUTS, TIMING]
    assert choose_attack("spike_trace").queries == [OUTPUTS, TIMING, Query("trace")]
    assert [each.repeats for each in choose_attack("spike_trace", {"query_repeats": 4}).queries] == [4, 4, 4]


def test_a_mean_of_draws_is_not_rounded_to_the_spikes_of_one():
    rates = {1: np.array([[0.5, 0.0]]), 4: np.array([[0.625, 0.125]])}
    evidence = Evidence(np.array([1]), 1, 2, lambda query, _: {"outputs": rates[query.repeats]})
    assert evidence.repeated(4).statistic("margin").item() == -0.5
    assert evidence.repeated(4).statistic("confidence").item() == pytest.approx((1 + 0.5) / (8 + 1))


@pytest.mark.parametrize("name", ["logit", "lira"])
def test_repeats_change_nothing_for_a_model_that_is_not_random(name):
    evidence, membership = world(1, 8, 100, protocol="pool", pool_size=6)
    once, often = (
        run_attack(choose_attack(name, {"query_repeats": times}), evidence, arrange(membership, True))[0]["all"]
        for times in (1, 8)
    )
    np.testing.assert_array_equal(once.scores, often.scores)


@pytest.mark.parametrize("options", [{"loss": {"query_repeats": 0}}, {"gradient_norm": {"query_repeats": 2}}])
def test_repeats_that_cannot_be_are_refused(options):
    with pytest.raises(InputError, match=f"attack_options.{next(iter(options))}"):
        study(attack_options=options)


def test_a_random_encoder_is_asked_afresh_each_time():
    settings = SMALL | {"model": hook("poisson"), "width": 1, "dropout": 0.5, "epochs": 1, "attacks": ["logit"]}
    plan = run_stages(study(**settings, attack_options={"logit": {"query_repeats": 5}}))
    cell = plan.entries[0].cell
    once, mean = (
        read_arrays(plan.layout.features(cell.features(OUTPUTS.repeated(times)), "0a"))[0]["outputs"]
        for times in (1, 5)
    )
    spikes = mean * 5 * SMALL["time_steps"]
    np.testing.assert_allclose(spikes, spikes.round(), atol=1e-4)
    assert (spikes.round() % 5).any()
    assert (spikes.round() >= (once * SMALL["time_steps"]).round()).all()  # the first draw is the plain query's
    assert cell.family == study(**settings).entries[0].cell.family
