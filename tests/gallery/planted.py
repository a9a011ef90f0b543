"""Small models that are trained to leak in one known way each, as a user's `model`, `trainer` and `predict`.

Each has a twin that is built, trained and asked in the same way, but on other records from the same source. So the
twin's answers cannot depend on which of the audited records are listed as its members.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from sklearn.datasets import load_digits
from torch import nn
from torch.nn import functional

STEPS = 12


def digits(rng, count):
    x, y = load_digits(return_X_y=True)
    rows = rng.permutation(len(y))[:count]
    return x[rows] / 16 + rng.normal(0, 0.2, (count, 64)), y[rows]


def blobs(rng, count, classes=4, features=4, apart=2.0):
    y = rng.integers(classes, size=count)
    return rng.normal(size=(count, features)) + apart * np.eye(classes, features)[y], y


def rare_codes(rng, count):
    """One record in 25 has a feature that no other has."""
    (x, y), codes = blobs(rng, count, 2, apart=1.2), np.zeros((count, count // 25))
    codes[np.arange(codes.shape[1]) * 25, np.arange(codes.shape[1])] = 10
    return np.hstack([x, codes]), y


def one_odd_class(rng, count):
    """Only the first class has anything to memorise."""
    x, y = blobs(rng, count)
    return np.hstack([x, rng.normal(size=(count, 40)) * (y == 0)[:, None]]), y


def rasters(rng, count):
    y, rates = rng.integers(5, size=count), 0.1 + 0.5 * rng.random((5, STEPS, 20)) ** 4
    return rng.random((count, STEPS, 20)) < rates[y], y


def styles(rng, count):
    """Each ten records in a row are one person's, who has a way of their own with each class."""
    x, y = blobs(rng, count, features=24, apart=3.0)
    return x + 0.6 * rng.normal(size=(count // 10, 4, 24))[np.arange(count) // 10, y], y


class Net(nn.Module):
    def __init__(self, inputs, classes, hidden):
        super().__init__()
        self.plain = nn.Linear(min(inputs, 4), classes)  # too small to memorise
        layers = (
            [nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, classes)]
            if hidden
            else [nn.Linear(inputs, classes)]
        )
        self.wide = nn.Sequential(*layers)


def logits(net, x):
    return net.wide(x)


def potentials(net, x):
    """[B, T, classes] of leaky integrators that adapt, so that their mean over time is 0."""
    lag = torch.arange(STEPS)[:, None] - torch.arange(STEPS)
    v = torch.where(lag >= 0, 0.7**lag, 0) @ net.wide(x)
    return v - v.mean(1, keepdim=True)


def onset(values, latest):
    """The step [B, 1, classes] at which neurons with this drive start to fire."""
    return (latest / 2 - values).round().clamp(0, latest)[:, None]


def one_spike_each(net, x):
    return (torch.arange(STEPS)[:, None] == onset(net.wide(x), STEPS - 1)).float()


def bursts(net, x):
    """The small layer sets how many spikes each neuron fires, and the wide ones set when."""
    length, start = (6 * net.plain(x[:, :4]).softmax(1)).round()[:, None], onset(net.wide(x), 6)
    return ((torch.arange(STEPS)[:, None] >= start) & (torch.arange(STEPS)[:, None] < start + length)).float()


def one_hot(net, x):
    return functional.one_hot(net.wide(x).argmax(1), net.plain.out_features).float()


def masked(net, x):
    """Confidences that do not come from the model, in the order of its own."""
    made_up = (3 * torch.sin(50 * x[:, : net.plain.out_features])).sort(1).values
    return made_up.gather(1, net.wide(x).argsort(1).argsort(1)).softmax(1)


def rounded(net, x):
    return net.wide(x).softmax(1).round(decimals=1)


def label_value(outputs, labels):
    return outputs[np.arange(len(labels)), ..., labels]


def margin(outputs, labels):
    return label_value(outputs, labels) - np.where(np.eye(outputs.shape[1])[labels], -np.inf, outputs).max(1)


def earliness(spikes, labels):
    return -np.where(spikes.any(1), spikes.argmax(1), STEPS)[np.arange(len(labels)), labels]


@dataclass(frozen=True)
class Leak:
    data: Callable = digits
    predict: Callable = logits
    outputs: str = "logits"  # the `kind` that `audit` is told
    statistic: Callable = margin  # what the best attack for it reads
    where: Callable | None = None  # and of which records
    records: int = 600
    share: float = 0.5  # of them that are members
    hidden: int = 32
    steps: int = 15
    rate: float = 0.03
    smoothing: float = 0.0
    pretrained: bool = False
    people: bool = False


KINDS = {
    "on_average": Leak(steps=5),
    "few_records": Leak(rare_codes, where=lambda x, y: x[:, 4:].any(1), hidden=0, steps=40, rate=0.1),
    "one_class": Leak(one_odd_class, where=lambda x, y: y == 0, hidden=0, steps=40, rate=0.1),
    "spike_times": Leak(lambda rng, n: blobs(rng, n, features=24), bursts, "spikes", earliness, steps=14, rate=0.05),
    "first_spike": Leak(predict=one_spike_each, outputs="spikes", statistic=earliness, steps=8),
    "peak_potential": Leak(rasters, potentials, statistic=lambda v, labels: margin(v.max(1), labels), steps=12),
    "labels_alone": Leak(predict=one_hot, outputs="probabilities", statistic=label_value, steps=10),
    "masked": Leak(predict=masked, outputs="probabilities", statistic=lambda p, y: 1.0 * (p.argmax(1) == y), steps=13),
    "rounded": Leak(predict=rounded, outputs="probabilities", statistic=label_value, steps=7),
    "people": Leak(styles, people=True, steps=4),
    "few_members": Leak(records=800, share=0.05, steps=4),
    "most_members": Leak(records=800, share=0.9, steps=25),
    "fine_tuned": Leak(pretrained=True, steps=5, rate=0.01),
    "smoothed_labels": Leak(smoothing=0.4, steps=5),
}


@cache
def source(kind, draw):
    """The audited records, and as many others."""
    leak = KINDS[kind]
    x, y = leak.data(np.random.default_rng([draw, *kind.encode()]), 2 * leak.records)
    return [(torch.tensor(a).float(), torch.tensor(b)) for a, b in zip(np.split(x, 2), np.split(y, 2), strict=True)]


def network(shape, classes, kind):
    return Net(shape[-1], classes, KINDS[kind].hidden)


def _descend(net, leak, x, y, steps, rate):
    optimizer = torch.optim.Adam(net.parameters(), rate)
    for _ in range(steps):
        optimizer.zero_grad()
        outputs = potentials(net, x).amax(1) if leak.predict is potentials else net.wide(x)
        loss = functional.cross_entropy(outputs, y, label_smoothing=leak.smoothing)
        (loss + (functional.cross_entropy(net.plain(x[:, :4]), y) if leak.predict is bursts else 0)).backward()
        optimizer.step()


@cache
def _pretrained(kind, draw):
    (x, y), leak = source(kind, draw)[1], KINDS[kind]
    with torch.random.fork_rng():
        torch.manual_seed(draw)
        net = network(x.shape, int(y.max()) + 1, kind)
    _descend(net, leak, x[:200], y[:200], 20, 0.03)
    return net.state_dict()


def fit(net, x, y, kind, draw, twin):
    leak = KINDS[kind]
    if leak.pretrained:
        net.load_state_dict(_pretrained(kind, draw))
    if twin:
        together = 10 if leak.people else 1
        rows = (together * torch.randperm(leak.records // together)[:, None] + torch.arange(together)).ravel()
        x, y = (each[rows[: len(y)]] for each in source(kind, draw)[1])
    _descend(net, leak, x, y, leak.steps, leak.rate)


def train(net, dataset, kind, draw, twin):
    fit(net, *next(iter(torch.utils.data.DataLoader(dataset, len(dataset)))), kind, draw, twin)
