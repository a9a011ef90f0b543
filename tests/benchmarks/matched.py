"""How often the intervals of matched.csv and pooled.csv cover the truth, on simulated training curves.

python -m tests.benchmarks.matched [TRIALS [WORD ...]]

With WORDs, only the cases whose names hold one of them run.
"""

import sys
from dataclasses import dataclass, replace

import pandas as pd

from spikeleak.report import groups
from spikeleak.report.matched import MATCHED_ON, matched_rows, matching
from spikeleak.report.measures import Measures
from spikeleak.report.pairs import curve_pairs
from spikeleak.stats.over_seeds import mean, pooled_limits
from tests.report.simulated import Scale, Setting, World, learner

METRICS = ("auc", "tpr_at_0.1", "tpr_at_0.01")
THREE = (0, 1, 2)
SNN, ANN = learner(0.7, 0.8), learner(1.3, 1.4, best=0.83, epochs=(1, 2, 4, 8))


@dataclass(frozen=True)
class Case:
    a: Setting = SNN
    b: Setting = ANN
    scale: Scale = Scale()  # noqa: RUF009
    seeds: tuple = THREE
    other_seeds: tuple | None = None
    cost: int = 1  # it gets this many times fewer trials


CASES = {
    "one seed": Case(seeds=(0,)),
    "three seeds, same records": Case(),
    "three seeds, other records, seeds differ": Case(scale=Scale(population=20_000, seed_luck=0.04)),
    "one target, three seeds": Case(scale=Scale(1, 1000, 20_000)),
    "plateau against a peak": Case(learner(1.5, 0.8), learner(1, 1.5, 0.86, 0.008, epochs=(2, 4, 8, 24)), seeds=(0,)),
    "two points": Case(replace(SNN, epochs=(2, 16)), replace(ANN, epochs=(1, 8)), seeds=(0,)),
    "large pools": Case(scale=Scale(12, 2000, 50_000), cost=5),
    "null: two seeds": Case(SNN, SNN, seeds=(0,), other_seeds=(1,)),
    "null: two seeds, other records": Case(SNN, SNN, Scale(population=20_000), (0,), (1,)),
    "null: same split, other epochs": Case(SNN, replace(SNN, epochs=(1, 3, 6, 12, 24)), seeds=(0,)),
}


def _pooled(case, curve, measures):
    for point in curve.points[1::2] if len(case.seeds) > 1 else ():
        for metric, figure in measures.of(point, "lira", "all").items():
            if metric in METRICS:
                limits = (sum(getattr(each.estimate, end) for each in figure) / len(figure) for end in ("low", "high"))
                low, high = pooled_limits(figure, *limits)
                truth = case.scale.leakage(metric, case.a.shift(point.epochs))
                row = {"matched_on": "pooled", "metric": metric, "difference": mean(figure)}
                yield row | {"low": low, "high": high, "truth": truth}


def trial(case, number):
    """The rows of one simulated study, with the truth beside them."""
    world = World(number, case.scale)
    sides = (("snn", case.a, case.seeds), ("ann", case.b, case.other_seeds or case.seeds))
    results = [
        result
        for name, setting, seeds in sides
        for result in world.results(replace(setting, values={"strategy": name}), seeds, rows=False)
    ]
    measures, (pair,) = Measures(results), curve_pairs(groups.curves(groups.repeats(results)))
    for on in MATCHED_ON:
        for row in matched_rows(matching(pair, on, measures), "lira", "all", measures, {}):
            if row["metric"] in METRICS:
                a, b = (case.scale.truth(side, on, row["level"], row["metric"]) for side in (case.a, case.b))
                yield row | {"truth": a - b}
    yield from _pooled(case, pair.a, measures)


def measure(case, trials):
    rows = pd.DataFrame(row for number in range(trials) for row in trial(case, number))
    return rows.assign(
        covered=(rows["low"] <= rows["truth"]) & (rows["truth"] <= rows["high"]),
        called=rows["verdict"].isin(["more", "less"]),
        width=rows["high"] - rows["low"],
    )


def main(trials="200", *words):
    for name, case in CASES.items():
        if not words or any(word in name for word in words):
            rows = measure(case, int(trials) // case.cost)
            table = rows.groupby(["matched_on", "metric"]).agg(
                rows=("covered", "size"),
                covered=("covered", "mean"),
                called=("called", "mean"),
                width=("width", "mean"),
            )
            print(name, table.round(3).to_string(), sep="\n", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
