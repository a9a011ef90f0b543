"""How often each kind of planted leak is found, and how often its twin without the leak is accused.

    python -m tests.benchmarks.gallery audit|workflow FIRST_SEED SEEDS [KIND ...]

A line for each audit goes to stderr, and the table to stdout.
"""

import contextlib
import itertools
import sys
import tempfile

import pandas as pd
import torch

from tests.gallery.audits import Case
from tests.gallery.planted import KINDS


def table(rows):
    found = pd.DataFrame(rows, columns=["kind", "seed", "twin", "p", "verdict", "failed", "decoding"])
    groups = {"shown at p < 0.001": found[~found["twin"] & (found["p"] < 0.001)], "twins": found[found["twin"]]}
    counts = {name: pd.crosstab(each["kind"], each["verdict"], margins=True) for name, each in groups.items()}
    return pd.concat(counts, axis=1).fillna(0).astype(int)


def main(route, first_seed, seeds, *kinds):
    torch.set_num_threads(1)
    rows, seeds = [], range(int(first_seed), int(first_seed) + int(seeds))
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for seed, kind, twin in itertools.product(seeds, kinds or KINDS, (False, True)):
            case = Case(kind, seed, twin)
            rows.append((kind, seed, twin, case.best_p(), *getattr(case, f"through_{route}")()))
            print(*rows[-1], sep="\t", file=sys.stderr, flush=True)
    print(table(rows).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
