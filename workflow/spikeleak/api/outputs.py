"""Outputs of any kind, as the attacks take them: logits, or firing rates with the spikes behind a rate of 1."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from spikeleak.api.arguments import FOR_VALUES, labels_of, numbers, require_finite
from spikeleak.auditing.decoding import best_reading, decoded, hits, reversed_readings, time_statistics
from spikeleak.errors import InputError, unknown

Arrangement = Callable[[np.ndarray], np.ndarray]

KINDS = ("logits", "probabilities", "spikes", "values")
_FINEST = 2**14  # spikes behind a rate of 1, for rates that are no ratio of small whole numbers


def _are_probabilities(values: np.ndarray, tolerance: float) -> bool:
    return bool(values.min() >= 0 and np.abs(values.sum(-1, dtype=np.float64) - 1).max() <= tolerance)


def _precise(values: np.ndarray) -> np.ndarray:
    return values.astype(np.result_type(values.dtype, np.float32), copy=False)


def _over_time(values: np.ndarray) -> np.ndarray:
    """[N, classes] or [N, T, classes] to [N, classes]."""
    return _precise(values).mean(1) if values.ndim == 3 else _precise(values)


def _logits(name: str, values: np.ndarray, kind: str) -> np.ndarray:
    rounding = min(0.1, 0.005 * values.shape[-1])  # of probabilities saved with two decimals
    # Where the smaller ones were masked or rounded to 0, the rest fall short of 1, or round past it.
    partial_rows = values.min() == 0 and values.max() <= 1 and values.sum(-1).max() <= 1.5
    if kind == "probabilities" and not (partial_rows or _are_probabilities(values, rounding)):
        raise InputError(
            f"{name}: probabilities must be at least 0 and sum to 1 over the last axis, and these do not. "
            'For logits or log-probabilities, pass kind="logits".'
        )
    if kind == "logits" and not _are_probabilities(values, 1e-3):
        return _over_time(values)
    if kind == "logits":
        warnings.warn(f'{name}: every row sums to 1, so it is read as kind="probabilities".', stacklevel=2)
    mean = _over_time(values).astype(np.float64)
    # A zero was rounded down from less than the smallest value that was kept.
    return np.log(np.maximum(mean, max(mean[mean > 0].min() / 2, 1e-300)))


def _denominator(values: np.ndarray) -> int:
    """The least whole number that makes all values whole."""
    found = 1
    for value in np.unique(values):
        if abs(value * found - round(value * found)) > 1e-6 * found:
            found = math.lcm(found, Fraction(float(value)).limit_denominator(_FINEST // 8).denominator)
        if found > _FINEST or abs(value * found - round(value * found)) > 1e-6 * found:
            return _FINEST
    return found


def _rates(models: list[tuple[str, np.ndarray]]) -> tuple[list[np.ndarray], int]:
    for name, values in models:
        if values.min() < 0:
            raise InputError(f'{name}: spikes cannot be negative. For potentials or currents, pass kind="logits".')
    # Counts do not say how many spikes were possible, so the highest count stands for a rate of 1.
    top = max(1.0, *(float(values.max()) for _, values in models))
    rates = [_over_time(values / top) for _, values in models]
    return rates, _denominator(np.concatenate([np.unique(each) for each in rates]))


def _is_single(shape: tuple[int, ...]) -> bool:
    return len(shape) == 1 or shape[1:] == (1,)


def _two_classes(name: str, values: np.ndarray, kind: str) -> np.ndarray:
    """[N, 2] from the logit or the probability of class 1, [N] or [N, 1]."""
    values = _precise(values).ravel()
    within = values.min() >= 0 and values.max() <= 1
    if kind == "spikes":
        raise InputError(
            f"{name}: one neuron's spikes do not say where class 1 begins. Give its rate from 0 to 1 with "
            'kind="probabilities", or its count less the threshold with kind="logits".'
        )
    if kind == "probabilities" and not within:
        raise InputError(
            f'{name}: a probability must lie from 0 to 1, and these do not. For logits, pass kind="logits".'
        )
    if kind == "logits" and within:
        warnings.warn(f'{name}: every value lies from 0 to 1, so it is read as kind="probabilities".', stacklevel=2)
    both = np.stack([1 - values if within else np.zeros_like(values), values], 1)
    return _logits(name, both, "probabilities") if kind == "logits" and within else both


def _arrangements(shape: tuple[int, ...], classes: int) -> dict[str, Arrangement]:
    """The ways in which outputs of this shape could hold the classes. Each gives [N, classes] or [N, T, classes]."""
    orders: dict[str, Arrangement] = {"": lambda values: values}
    if len(shape) == 3:
        orders["time last"] = lambda values: values.swapaxes(1, 2)

    def vote(order: Arrangement, groups: tuple[int, int], values: np.ndarray) -> np.ndarray:
        values = _precise(order(values))
        return values.reshape(*values.shape[:-1], *groups).mean(groups.index(-1) - 2)

    found = {}
    for (name, order), width in zip(orders.items(), shape[:0:-1], strict=True):
        if width >= classes:
            found[name] = order
        if width > classes > 1 and width % classes == 0:
            for words, groups in (("neighbouring", (classes, -1)), ("alternating", (-1, classes))):
                voters = f"vote of {width // classes} {words} neurons"
                found[f"{voters}, {name}".rstrip(", ")] = partial(vote, order, groups)
    return found or {"": orders[""]}


def _hits(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """[N], under the decoding that suits these outputs best."""
    mean, timed = _over_time(values), decoded(values) if values.ndim == 3 else {}
    readings = [mean, *reversed_readings(mean).values(), *timed.values()]
    return max((hits(each, labels) for each in readings), key=np.sum)


def _arrangement(target: np.ndarray, labels: np.ndarray) -> tuple[str, Arrangement]:
    """The one that classifies best. Outputs may have more classes than the labels, if they mostly name theirs."""
    classes, shape = int(labels.max()) + 1, list(target.shape)
    ways = _arrangements(target.shape, classes)
    right = {name: _hits(way(target), labels) for name, way in ways.items()}
    name = best_reading(right, labels)
    means = _over_time(ways[name](target))
    if means.shape[1] < classes:
        raise InputError(
            f"labels: holds {classes - 1}, and `outputs` has {shape[-1]} classes. "
            f"Number them from 0 to {shape[-1] - 1}, in the model's order."
        )
    names_others = (means[:, classes:].max(1, initial=-np.inf) > means[:, :classes].max(1)).mean()
    other_order = name.endswith("time last") and shape[-1] < classes and right[name].mean() < 1.5 / classes
    if (min(names_others, 1 - right[name].mean()) > 0.4 and means.shape[1] > classes) or other_order:
        raise InputError(
            f"outputs: has shape {shape}, with {shape[-1]} outputs for {classes} classes, and no way to read them fits "
            f"the labels. Give [N, {classes}] or [N, T, {classes}]: put time before the classes, and add up neurons "
            "that vote for one class."
        )
    return name, ways[name]


@dataclass(frozen=True)
class Outputs:
    answers: list[dict[str, np.ndarray]]  # of each reference and then the target, as the workflow's queries give them
    counts: int  # spikes behind a rate of 1, or 0 for logits
    labels: np.ndarray
    arrangement: str  # in words; empty where the last axis holds the classes


def _timing(values: np.ndarray, labels: np.ndarray, probabilities: bool) -> dict[str, np.ndarray]:
    if values.ndim == 2 or values.shape[1] == 1:
        return {}
    steps = np.log(np.maximum(values, 1e-30, dtype=np.float32)) if probabilities else _precise(values)
    return decoded(steps) | {"output times": time_statistics(steps, labels)}


def _references(given: Any, shape: tuple[int, ...], kind: str) -> list[tuple[str, np.ndarray]]:
    """Each one's name and outputs. `shape` is the target's."""
    if given is None:
        return []
    others = numbers("references", given)
    if _is_single(shape):
        fits = others.shape[1:] in [(shape[0], *width) for width in ((), (1,), (2,))]
    else:
        fits = others.ndim in (3, 4) and (others.shape[1], others.shape[-1]) == (shape[0], shape[-1])
    if not fits or others.size == 0:
        raise InputError(
            f"references: has shape {list(others.shape)}, and `outputs` {list(shape)}. "
            f"Expected [models, {', '.join(map(str, shape))}], with at least one model."
        )
    if kind == "spikes" and others.ndim != len(shape) + 1:
        raise InputError("references: spikes need a time axis both here and in `outputs`, or in neither.")
    return [(f"references[{number}]", each) for number, each in enumerate(others)]


def read_outputs(outputs: Any, references: Any, labels: Any, kind: str) -> Outputs:
    if kind not in KINDS:
        raise InputError(f"kind: {unknown('kind', kind, KINDS)}")
    target = np.atleast_1d(numbers("outputs", outputs))
    labels, single = labels_of(labels, len(target)), _is_single(target.shape)
    if target.size == 0 or not (single or (target.ndim in (2, 3) and target.shape[-1] >= 2)):
        raise InputError(
            f"outputs: has shape {list(target.shape)}. Expected [N, classes] or [N, T, classes] with at least 2 "
            "classes, or [N] for one logit. For one logit z at each step, give [0, z]."
        )
    if single and labels.max() > 1:
        raise InputError(
            f"outputs: has shape {list(target.shape)}, which is one logit for two classes, and `labels` holds "
            f"{labels.max()}. Give an output for each class. {FOR_VALUES}"
        )
    models = [*_references(references, target.shape, kind), ("outputs", target)]
    for name, values in models:
        require_finite(
            name, values, "For a masked logit or a spike that never came, give a finite number beyond all the others."
        )
    models = [(name, _two_classes(name, each, kind) if _is_single(each.shape) else each) for name, each in models]
    words, arrange = _arrangement(models[-1][1], labels)
    if words and models[0][1].shape != target.shape:
        raise InputError(f"references: `outputs` has {words}, so each must have its shape, {list(target.shape)}.")
    models = [(name, arrange(values)) for name, values in models]
    means, counts = _rates(models) if kind == "spikes" else ([_logits(*model, kind) for model in models], 0)
    timed = [_timing(values, labels, kind == "probabilities") for _, values in models]
    if timed[-1] and not timed[0]:
        raise InputError(
            "references: `outputs` has a time axis and these have none, so a leak in its timing could not be found. "
            "Give them their time axis too, or average it in `outputs` if an attacker cannot see it."
        )
    timed = timed if timed[-1] else [{} for _ in timed]
    return Outputs([each | {"outputs": mean} for each, mean in zip(timed, means, strict=True)], counts, labels, words)
