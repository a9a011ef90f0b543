from math import e, log

import numpy as np
import pytest

from spikeleak.attacks import shadow
from spikeleak.attacks.catalogue import ATTACKS, PAPER_ATTACKS, ClassifierOptions
from spikeleak.auditing.evidence import Evidence, Round
from spikeleak.hooks import resolve
from tests.auditing.synthetic import attack, world

# Of 4 spikes. Smoothed: (0.7, 0.3, 0.1), all 0.1, all 0.9. The label is 0, then 1, then 0.
RATES = [[0.75, 0.25, 0], [0, 0, 0], [1, 1, 1]]
# Probabilities (1/2, 1/4, 1/4), the same, and one that is 1 in floating point.
LOGITS = [[log(2), 0, 0], [log(2), 0, 0], [60, 0, 0]]


def by_target(name, outputs, counts, options=None):
    answers = {"outputs": np.array(outputs, np.float32), "membrane": np.arange(6.0).reshape(3, 2)}
    evidence = Evidence(np.array([0, 1, 0]), 2, counts, lambda *_: answers, "mse" if counts else "cross_entropy")
    round_ = Round(np.array([0]), np.array([1]), np.array([[True, False, True]]), np.ones((1, 3), bool))
    return resolve(ATTACKS[name].score)(evidence, round_, options).scores[0]


@pytest.mark.parametrize(
    ("name", "by_hand"),
    [
        ("loss", [-(0.25**2 + 0.25**2) / 3, -1 / 3, -2 / 3]),
        ("correctness", [1, 0, 1]),
        ("max", [0.75, 0, 1]),
        ("logit", [log(0.7 / 0.4), log(0.1 / 0.2), log(0.9 / 1.8)]),
        (
            "mentr",
            [
                0.3 * log(0.7) + 0.3 * log(0.7) + 0.1 * log(0.9),
                0.9 * log(0.1) + 0.2 * log(0.9),
                0.1 * log(0.9) + 1.8 * log(0.1),
            ],
        ),
    ],
)
def test_on_firing_rates(name, by_hand):
    assert by_target(name, RATES, 4) == pytest.approx(by_hand)


@pytest.mark.parametrize(
    ("name", "by_hand"),
    [
        ("loss", [log(1 / 2), log(1 / 4), -2 * e**-60]),
        ("correctness", [1, 0, 1]),
        ("max", [0, 0, 60 - log(2)]),
        ("logit", [0, log(1 / 3), 60 - log(2)]),
        ("hinge", [log(2), -log(2), 60]),
        (
            "mentr",
            [log(1 / 2) / 2 + log(3 / 4) / 2, 3 / 4 * log(1 / 4) + log(1 / 2) / 2 + log(3 / 4) / 4, -6 * e**-120],
        ),
    ],
)
def test_on_logits(name, by_hand):
    scores = by_target(name, LOGITS, 0)
    assert scores[:2] == pytest.approx(by_hand[:2], abs=1e-7)
    assert scores[2] == pytest.approx(by_hand[2], rel=1e-6, abs=0)


@pytest.mark.parametrize(
    ("name", "outputs", "counts", "expected"),
    [
        ("outputs", RATES, 4, RATES),
        ("outputs", LOGITS, 0, [[0.5, 0.25, 0.25], [0.5, 0.25, 0.25], [1, 0, 0]]),
        ("top3", [[0.25, 1, 0, 0.5]] * 3, 4, [[1, 0.5, 0.25]] * 3),
        ("membrane", RATES, 4, [[0, 1], [2, 3], [4, 5]]),
    ],
)
def test_what_the_classifiers_see(monkeypatch, name, outputs, counts, expected):
    seen = []
    monkeypatch.setattr(shadow, "fit_mlp", lambda *_: lambda rows: seen.append(rows) or np.zeros(len(rows)))
    by_target(name, outputs, counts, ClassifierOptions())
    np.testing.assert_allclose(seen[-1], expected, atol=1e-7)


@pytest.mark.parametrize("counts", [0, 40])
@pytest.mark.parametrize("name", PAPER_ATTACKS)
def test_a_planted_leak_is_found_and_its_absence_is_chance(name, counts):
    found = attack(name, *world(1.5, counts, 4000))[0]["all"].row()
    assert min(found["auc_low"], found["balanced_accuracy_low"]) > 0.55
    # The shadow leaks, so the attack is fitted well. The target trained on neither group.
    blind = attack(name, *world([0, 1.5], counts, 4000))[0]["all"].row()
    assert blind["auc"] == pytest.approx(0.5, abs=0.035)
    assert blind["balanced_accuracy"] == pytest.approx(0.5, abs=0.03)
