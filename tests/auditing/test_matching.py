"""Reading two curves at equal accuracy, against values worked out by hand."""

from dataclasses import replace

import numpy as np
import pytest

from spikeleak.stats.intervals import Design, Estimate, Spread, Z
from spikeleak.stats.matching import Accuracies, Matched, bend, match, shared_levels
from spikeleak.stats.over_seeds import Noise, Repeat, pooled_limits
from tests.auditing.simulation import pool

UNITS = np.arange(4)


def figure(value, error=0.0, unit=0):
    """One seed, whose noise all comes from one record. Figures that name the same record move together."""
    spread = Spread(error * np.eye(4)[unit][None], np.zeros(1), Design())
    return [Repeat(Estimate(value, value - Z * error, value + Z * error, spread), UNITS)]


def curve(values, error=0.0, unit=0):
    return [figure(value, error, unit) for value in values]


def accuracies(*values):
    return Accuracies.of(curve(values))


def test_straight_curves_give_the_exact_difference():
    x, other = np.array([0.2, 0.5, 0.8]), np.array([0.3, 0.5, 0.7, 0.9])
    found = match((accuracies(*x), accuracies(*other)), (curve(0.5 + 0.2 * x), curve(0.5 + 0.1 * other)), True)
    assert [each.level for each in found] == [0.466, 0.633, 0.8]
    for each in found:
        assert (each.low, each.difference, each.high) == pytest.approx([0.1 * each.level] * 3)


@pytest.mark.parametrize(
    ("unit", "paired", "error"),
    [(1, True, np.hypot(0.005, 0.002)), (0, True, 0.003), (0, False, np.hypot(0.005, 0.002))],
)
def test_noise_in_the_accuracy_counts_through_the_slope(unit, paired, error):
    x = np.array([0.2, 0.5, 0.8])
    noisy = Accuracies.of(curve(x, 0.01, 0)), Accuracies.of(curve(x, 0.01, unit))
    found = match(noisy, (curve(0.5 * x), curve(0.2 * x)), paired)
    assert found[-1].level == 0.775  # 2.5 standard errors below the highest accuracy
    assert [each.high - each.low for each in found] == pytest.approx([2 * Z * error] * 3)


def test_the_room_for_a_bend_holds_the_true_curve():
    x = np.array([0.0, 0.3, 0.6, 0.9])
    # At 0.45 the line gives 0.225 and the parabola 0.2025. Both neighbours' continuations give 0.135.
    assert bend(accuracies(*x), x**2, 0.45) == pytest.approx((0.09, 0))
    assert bend(accuracies(*x), 1 - x**2, 0.45) == pytest.approx((0, 0.09))
    assert bend(accuracies(0.2, 0.6), np.array([0.5, 0.7]), 0.3) == pytest.approx((0.05, 0.15))
    leakages = curve(x**2), curve(0.1 * (x + 0.05))
    for each in match((accuracies(*x), accuracies(*x + 0.05)), leakages, True):
        assert each.low - 1e-9 <= each.level**2 - 0.1 * each.level <= each.high + 1e-9


def test_a_curve_is_read_where_it_first_crosses():
    assert accuracies(0.4, 0.8, 0.6).weights(0.7).tolist() == pytest.approx([0.25, 0.75, 0])
    assert shared_levels(accuracies(0.8, 0.82, 0.6), accuracies(0.2, 0.7)) == []  # it only falls through these


def test_levels_are_never_extrapolated_or_saturated():
    assert shared_levels(accuracies(0.2, 0.5), accuracies(0.6, 0.9)) == []
    assert shared_levels(accuracies(1, 1, 1), accuracies(0.9, 1, 1)) == []
    assert max(shared_levels(accuracies(0.5, 1, 1), accuracies(0.9, 1, 1))) == 0.99
    assert shared_levels(Accuracies.of(curve([0.7, 0.72], 0.01)), accuracies(0.2, 0.9)) == []


@pytest.mark.parametrize(
    ("low", "high", "margin", "verdict"),
    [
        (-0.01, 0.01, None, "undecided"),
        (-0.01, 0.01, 0.02, "equivalent"),
        (0.005, 0.01, 0.02, "equivalent"),
        (0.005, 0.03, 0.02, "more"),
        (-0.03, -0.005, 0.02, "less"),
        (-0.03, 0.01, 0.02, "undecided"),
    ],
)
def test_verdicts(low, high, margin, verdict):
    assert Matched(0.5, 0, 0, low, high).verdict(margin) == verdict


def test_seeds_narrow_an_interval_only_where_their_records_are_new():
    (one,) = figure(0.6, 0.02)
    limits = one.estimate.low, one.estimate.high
    assert pooled_limits([one] * 4, *limits) == pytest.approx((0.6 - Z * 0.02, 0.6 + Z * 0.02))
    apart = [replace(one, units=UNITS + 4 * seed) for seed in range(4)]
    assert pooled_limits(apart, *limits) == pytest.approx((0.6 - Z * 0.01, 0.6 + Z * 0.01))


def test_one_seeds_noise_is_that_of_its_own_interval():
    estimate = pool(np.random.default_rng(0), 1, 4, 300, calibrate=True).auc()
    variance = Noise([[Repeat(estimate, np.arange(300))]]).variance(np.ones(1))
    assert 2 * Z * np.sqrt(variance) == pytest.approx(estimate.high - estimate.low)
