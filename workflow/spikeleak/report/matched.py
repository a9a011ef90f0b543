"""`matched.csv`: differences in leakage between two settings, at equal accuracy."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from spikeleak.report.groups import Curve, Repeats
from spikeleak.report.measures import Measures
from spikeleak.report.pairs import Pair
from spikeleak.stats.matching import SATURATED, UNDECIDED, Accuracies, Matched, match, shared_levels

MATCHED_ON = ("test_accuracy", "train_accuracy")


@dataclass
class Matching:
    """Two curves and one kind of accuracy. It has either their accuracies, or the reason why they give no row."""

    pair: Pair[Curve]
    on: str
    accuracies: tuple[Accuracies, Accuracies] | None = None
    reason: str = ""


def _no_level(pair: Pair[Curve], a: Accuracies, b: Accuracies) -> str:
    first, second = pair.titles
    ranges = (
        f"{first} runs from {a.values[0]:.1%} to {a.values.max():.1%}, "
        f"and {second} from {b.values[0]:.1%} to {b.values.max():.1%}."
    )
    start, end = max(a.values[0], b.values[0]), min(a.values.max(), b.values.max())
    if start > end:
        return f"They share no accuracy: {ranges} Add fewer epochs to the better one, or more to the other."
    if start >= SATURATED:
        return f"They share no accuracy below {SATURATED:.0%}, where it no longer shows fit: {ranges} Add fewer epochs."
    low, high = max(a.reached[0], b.reached[0]), min(a.reached[1], b.reached[1])
    return (
        f"Both cover {start:.1%} to {end:.1%}, but their accuracies are measured too roughly to find a level that both "
        f"surely climb through: one may start as high as {min(low, 1):.1%}, and one may end as low as "
        f"{max(high, 0):.1%}. More records or seeds measure them better, and fewer epochs start the curves lower."
    )


def matching(pair: Pair[Curve], on: str, measures: Measures) -> Matching:
    sides = []
    for name, curve in zip(pair.titles, (pair.a, pair.b), strict=True):
        if len(curve.points) < 2:
            reason = f"{name} has results for one value of `epochs`, and a curve needs at least two."
            return Matching(pair, on, reason=reason)
        figures = [figure for point in curve.points if (figure := measures.accuracy(point, on))]
        if len(figures) < len(curve.points):
            return Matching(pair, on, reason="An earlier release stored these scores. Run the workflow again.")
        sides.append(Accuracies.of(figures))
    a, b = sides
    return Matching(pair, on, (a, b)) if shared_levels(a, b) else Matching(pair, on, reason=_no_level(pair, a, b))


def _side(side: str, curve: Curve, weights: np.ndarray, attack: str) -> dict[str, Any]:
    return {
        f"epochs_{side}": round(float(weights @ [point.epochs for point in curve.points]), 2),
        f"seeds_{side}": len(curve.points[0].results),
        f"access_{side}": curve.first.findings.access(attack),
    }


def _tied(point: Repeats, attack: str, subset: str, metric: str) -> bool:
    """Whether records that share a score hold a TPR down, which an attacker who tosses a coin would undo."""
    rows, broken = [result.findings.rows(attack)[subset] for result in point.results], f"{metric}_ties_broken"
    if not all(broken in row for row in rows):
        return False
    return bool(np.mean([row[broken] - row[metric] for row in rows]) > float(metric.rpartition("_")[2]) / 2)


def _caveats(each: Matching, level: float, attack: str, subset: str, metric: str) -> Iterator[str]:
    """Each reason why a difference at this level may have nothing to do with the setting."""
    assert each.accuracies
    a, b = each.pair.a, each.pair.b
    for curve, accuracies in zip((a, b), each.accuracies, strict=True):
        read = [point for point, weight in zip(curve.points, accuracies.weights(level), strict=True) if weight]
        yield from (point.caveat for point in read if point.caveat)
        if sum(result.findings.rows(attack)[subset]["targets"] for result in read[0].results) < 2:
            yield "one target model"  # which shows nothing of the luck of training
        if any(_tied(point, attack, subset, metric) for point in read):
            yield "tied scores"
    if a.first.findings.access(attack) != b.first.findings.access(attack):
        yield "different access"
    if a.first.attack_options.get(attack) != b.first.attack_options.get(attack):
        yield "different attack options"


def _row(each: Matching, found: Matched, attack: str, subset: str, metric: str, margin: float | None) -> dict[str, Any]:
    assert each.accuracies
    row: dict[str, Any] = {"metric": metric, "level": found.level, "value_a": found.a, "value_b": found.b}
    row |= {"difference": found.difference, "low": found.low, "high": found.high}
    for side, curve, accuracies in zip("ab", (each.pair.a, each.pair.b), each.accuracies, strict=True):
        row |= _side(side, curve, accuracies.weights(found.level), attack)
    caveat = next(_caveats(each, found.level, attack, subset, metric), None)
    return row | {"verdict": UNDECIDED if caveat else found.verdict(margin), "margin": margin, "caveat": caveat}


def matched_rows(
    each: Matching, attack: str, subset: str, measures: Measures, margins: Mapping[str, float]
) -> Iterator[dict[str, Any]]:
    pair = each.pair
    if each.accuracies is None or not (pair.a.has(attack, subset) and pair.b.has(attack, subset)):
        return
    a, b = ([measures.of(point, attack, subset) for point in curve.points] for curve in (pair.a, pair.b))
    paired = pair.a.points[0].splits == pair.b.points[0].splits
    shared = pair.values | pair.names | {"matched_on": each.on, "attack": attack, "subset": subset, "paired": paired}
    for metric in (name for name in a[0] if all(name in point for point in (*a, *b))):
        leakages = [point[metric] for point in a], [point[metric] for point in b]
        for found in match(each.accuracies, leakages, paired):
            yield shared | _row(each, found, attack, subset, metric, margins.get(metric))
