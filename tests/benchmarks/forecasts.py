"""Audits of forecasters of real heartbeats and motion: their strength beside a separate LiRA, and false alarms.

    python -m tests.benchmarks.forecasts DATA

The attacks were developed on seeds below 100.
"""

import itertools
import sys

import pandas as pd

import spikeleak
from tests.api.forecasters import FILES, arguments, lira_auc, load

UNITS = {"records": False, "people": True}


def strength(data, seeds=range(100, 105)):
    for name, task, unit in itertools.product(FILES, ("window", "value"), UNITS):
        signals = load(data, name, task)
        for seed in seeds:
            given = arguments(signals, seed, UNITS[unit])
            found = spikeleak.audit(**given)
            rows = found.attacks[found.attacks["subset"] == ("subjects" if UNITS[unit] else "all")]
            aucs = dict(rows.set_index("attack")["auc"][["loss", "lira", "combined"]])
            aucs |= {"verdict's": found.summary["verdict_auc"].item(), "separate": lira_auc(**given)}
            shares = {"leaks": found.verdict == "leaks", "no weaker": aucs["verdict's"] >= aucs["separate"] - 1e-9}
            yield {"data": name, "task": task, "unit": unit} | aucs | shares


def false_alarms(data):
    """Audits take turns between the data sets, and forecasters between predicting a window and one value."""
    for tasks, models, audits in ((["class"], 0, 200), (["window", "value"], 0, 100), (["window", "value"], 4, 200)):
        signals = [load(data, name, task) for name in FILES for task in tasks]
        for unit, seed in itertools.product(UNITS, range(1000, 1000 + audits)):
            given = arguments(signals[seed % len(signals)], seed, UNITS[unit], 300, models, leak=False)
            if tasks == ["class"]:
                given |= {"labels": given["labels"].argmax(1), "kind": "logits", "outputs": 5 * given["outputs"]}
            verdict = spikeleak.audit(**given).verdict
            yield {"kind": given["kind"], "references": models, "unit": unit, "verdict": verdict}


def main(data):
    means = pd.DataFrame(strength(data)).groupby(["data", "task", "unit"], sort=False).mean()
    print((100 * means).round(1).to_string(), flush=True)
    print(pd.DataFrame(false_alarms(data)).value_counts(sort=False).unstack(fill_value=0).to_string())


if __name__ == "__main__":
    main(sys.argv[1])
