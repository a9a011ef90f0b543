"""How often the 95% intervals cover the truth, and how often a leak or an epsilon is claimed from noise.

python -m tests.benchmarks.coverage [FOLDER [WORD ...]]

Whole audits keep their scores in FOLDER, so a stopped run resumes. Empty it after changing an attack.
With WORDs, only the cases whose names hold one of them run.
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np

from spikeleak.attacks.catalogue import ATTACKS
from spikeleak.stats.epsilon import audit, choose_guesses
from spikeleak.stats.intervals import difference
from spikeleak.stats.metrics import Scored
from spikeleak.storage import read_arrays, write_arrays
from tests.auditing.simulated_audits import Case
from tests.auditing.simulation import coverage, one_target, pool, truth

TRIALS = 1000
AUDITS = 300
CASES = [
    *(Case("lira", size, leak) for size in (6, 16) for leak in (0, 1)),
    *(Case("spike_trace", size, leak, records) for size, records in ((6, 200), (16, 32)) for leak in (0, 1)),
    *(Case(attack, 4, leak) for attack in ("loss", "top3") for leak in (0, 1)),
    *(Case("lira", 6, leak, own=True) for leak in (0, 1)),
    Case("spike_trace", 6, own=True),
    *(Case("spike_trace", 4, leak) for leak in (0, 1)),
    *(Case("spike_trace", 2, leak, own=True) for leak in (0, 1)),
    *(Case(attack, 6, records=400, own=True, people=20) for attack in ("loss", "lira")),
    *(Case(attack, 16, records=400, people=20, unit="subject") for attack in ("loss", "lira")),
    *(Case(attack, 6, people=6, unit="subject") for attack in ("loss", "lira")),
    Case("lira", 6, records=400, own=True, people=20, unit="subject"),
]


def show(name, shares):
    print(f"{name:52}", *(f"{metric} {share:.1%}" for metric, share in shares.items()), sep="  ", flush=True)


def stored_audit(case, seed, folder):
    path = folder / case.name / f"{seed}.safetensors"
    if not path.exists():
        arrays = {
            f"{subset}/{part}": np.ascontiguousarray(getattr(scored, part))
            for subset, scored in case.audit(seed).items()
            for part in ("scores", "member", "guess", "subjects")
            if getattr(scored, part) is not None
        }
        write_arrays(path, arrays, {})
    subsets = {}
    for key, array in sorted(read_arrays(path)[0].items()):
        subset, part = key.split("/")
        subsets.setdefault(subset, {})[part] = array
    return {subset: Scored(**parts, linked=ATTACKS[case.attack].linked) for subset, parts in subsets.items()}


def whole_audits(case, folder):
    """With a leak, the truth is the mean over all audits."""
    audits = [stored_audit(case, seed, folder) for seed in range(AUDITS)]
    for subset in audits[0]:
        shares = {}
        for metric in ("balanced_accuracy", "auc"):
            estimates = [getattr(each[subset], metric)() for each in audits]
            value, low, high = np.array([(each.value, each.low, each.high) for each in estimates]).T
            true = value.mean() if case.leak else 0.5
            shares[metric] = np.mean((low <= true) & (true <= high))
        more = {"leaks": np.mean(low > 0.5), "mean auc": value.mean(), "width": np.mean(high - low)}
        show(f"{case.name}, {subset}", shares | more)


def paired_gaps(rng):
    """Two equally good attacks on the same pool, which share most of their noise."""
    shared = pool(rng, 1)
    a, b = (shared.scores + 0.4 * rng.standard_normal(shared.scores.shape) for _ in range(2))
    first, second = (Scored(scores, shared.member, scores > 0).estimates() for scores in (a, b))
    return {name: difference(first[name], second[name], True) for name in first}


def large_pools():
    rng = np.random.default_rng(0)
    for leak in (0, 1):
        for calibrate in (False, True):
            true = truth(leak, calibrate, 10)
            show(
                f"leak {leak}, {'lira' if calibrate else 'raw scores'}",
                coverage(partial(pool, rng, leak, calibrate=calibrate), true, TRIALS),
            )
            if not calibrate:
                single = coverage(lambda leak=leak: one_target(pool(rng, leak, 1, 4000, strengths=[1])), true, TRIALS)
                show(f"leak {leak}, one target", single)
    gaps = [paired_gaps(rng) for _ in range(TRIALS)]
    show("paired difference", {name: np.mean([gap[name][1] <= 0 <= gap[name][2] for gap in gaps]) for name in gaps[0]})
    claims = []
    for _ in range(TRIALS):
        scores, member = rng.standard_normal((16, 200)), rng.random((16, 200)) < 0.5
        guesses = [choose_guesses(scores[8:], member[8:])[:2]] * 8
        claims.append([audit(scores[:n], member[:n], guesses[:n], 1e-5) > 0 for n in (1, 8)])
    show(
        "positive epsilon with no leak", dict(zip(("one target", "largest of eight"), np.mean(claims, 0), strict=True))
    )


def main(folder="results/coverage", *words):
    def wanted(name):
        return not words or any(word in name for word in words)

    for case in CASES:
        if wanted(case.name):
            whole_audits(case, Path(folder))
    if wanted("large-pools"):
        large_pools()


if __name__ == "__main__":
    main(*sys.argv[1:])
