"""Simulated results for each job that the page is shaped by."""

import itertools
from dataclasses import replace
from functools import cache

import numpy as np

import spikeleak
from spikeleak.auditing.gate import judge
from spikeleak.report.labels import Label
from tests.report.simulated import Scale, World, learner, run_of

AWKWARD = "=</script><script>document.title='run'</script> $x_1$ & 100% \\input{x}"
LIMITS = {"auc": 0.6}


def audit(kind="logits", references=6):
    rng = np.random.default_rng(0)
    member = np.array(spikeleak.splits(600, 8))[[0, *range(2, 2 + references)]]
    if kind == "values":
        labels, missed = rng.normal(size=(2, 600))
        outputs = labels + 0.5 * missed * (1 - 0.5 * member) + 0.1 * rng.normal(size=member.shape)
    else:
        labels = rng.integers(4, size=600)
        lead = rng.normal(2, 1, 600) + 0.8 * member
        outputs = lead[..., None] * np.eye(4)[labels] + 0.5 * rng.normal(size=(*member.shape, 4))
    known = (outputs[1:], member[1:]) if references else ()
    return spikeleak.audit(outputs[0], labels, member[0], *known, attacks="lira" if known else "loss", kind=kind)


@cache
def release():
    """An undefended model, and candidates that are less accurate the less they leak."""
    world, results = World(0, Scale(6, 400, 400)), []
    for epsilon, leak in ((None, 2.5), (1.0, 0), (2.0, 0.1), (4.0, 0.66), (8.0, 1.2)):
        setting = learner(leak=leak, best=0.75 + 0.08 * leak**0.5, epochs=(8,), values={"dp_epsilon": epsilon})
        (result,) = world.results(setting, study="protect", subsets=("all", "canaries"))
        result.label = Label("Private", frozenset(["dp_epsilon"])) if epsilon else Label(AWKWARD)
        result.grids, result.gate = {bool(epsilon)}, judge(result.verdict, result.findings, LIMITS)
        results.append(result)
    return run_of(results, limits=LIMITS, release="protect")


def grid():
    world, results = World(0, Scale(1, 400, 400)), []
    axes = {
        "dataset": ("mnist", "n_mnist", "cifar10"),
        "surrogate": ("atan", "fast_sigmoid", "triangle"),
        "neuron": ("lif", "plif", "eif"),
        "optimizer": ("adam", "sgd", "rmsprop"),
    }
    for point in itertools.product(*axes.values()):
        values = dict(zip(axes, point, strict=True)) | {"protocol": "shadow"}
        leak, best = world.rng.random(2)
        (result,) = world.results(learner(leak=2 * leak, best=0.7 + 0.25 * best, epochs=(8,), values=values))
        results.append(replace(result, records=None))
    return run_of(results)
