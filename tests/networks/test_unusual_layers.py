"""Layers that no built-in model has. The shortcuts must give what plain torch gives, or leave the work to it."""

import pytest
import torch
from spikingjelly.activation_based import layer
from torch import nn
from torch.nn.utils import parametrizations, prune

from spikeleak.networks.kernels.coverage import kernels_cover
from spikeleak.networks.kernels.runner import accelerate
from spikeleak.networks.models.building import build
from spikeleak.networks.models.network import Recurrent, Residual, Stack
from spikeleak.networks.models.neurons import make_neuron
from spikeleak.networks.models.sequences import StepNorm
from spikeleak.networks.queries.activity import _counting
from spikeleak.networks.recipe import Recipe
from spikeleak.networks.training.dp_sgd import clipped_sum
from spikeleak.networks.training.objective import Objective
from spikeleak.networks.training.per_record_gradients import after_own_step, record_gradients

FRAMES, VECTORS, TOKENS = (2, 7, 7), (6,), (5, 6)


class Doubled(layer.Conv2d):
    def forward(self, x):
        return 2 * super().forward(x)


class Twice(nn.Module):
    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def forward(self, x):
        return self.inner(self.inner(x))


def lif(step_mode="m", **changes):
    node = make_neuron("lif", "atan", step_mode)
    for name, value in changes.items():
        setattr(node, name, value)
    return node


def smooth():
    node = lif()
    node.surrogate_function.spiking = False
    return node


def charged():
    node = lif()
    node.set_reset_value("v", 0.7)
    return node


def conv(inputs=4, kind=layer.Conv2d, **options):
    return kind(inputs, 4, 3, **{"padding": 1} | options, step_mode="m")


def dense(units=6):
    return nn.Linear(units, 6)


def frozen(module, *names):
    for name in names:
        getattr(module, name).requires_grad_(False)
    return module


def tied():
    first, second = dense(), dense()
    second.weight = first.weight
    return [first, lif(), second, lif()]


def between(middle):
    return FRAMES, lambda: [conv(2), lif(), *middle(), lif()]


CASES = {
    "dilated first": (FRAMES, lambda: [conv(2, dilation=2, padding=2), lif()]),
    "dilated": between(lambda: [conv(dilation=2, padding=2)]),
    "groups": between(lambda: [conv(groups=2)]),
    "reflected": between(lambda: [conv(padding_mode="reflect")]),
    "same": between(lambda: [conv(padding="same")]),
    "uneven": between(lambda: [conv(padding=(0, 3), stride=(2, 1))]),
    "subclass": between(lambda: [conv(kind=Doubled)]),
    "parametrised": between(lambda: [parametrizations.weight_norm(conv())]),
    "pruned": between(lambda: [prune.l1_unstructured(conv(), "weight", 0.5)]),
    "padded pool": between(lambda: [layer.MaxPool2d(2, padding=1, step_mode="m"), conv()]),
    "ceiling pool": between(lambda: [layer.MaxPool2d(2, ceil_mode=True, step_mode="m"), conv()]),
    "dilated pool": between(lambda: [layer.MaxPool2d(2, dilation=2, step_mode="m"), conv()]),
    "summing pool": between(lambda: [layer.AvgPool2d(2, divisor_override=1, step_mode="m"), conv()]),
    "no affine": between(lambda: [conv(), layer.BatchNorm2d(4, affine=False, step_mode="m")]),
    "no statistics": between(lambda: [conv(), layer.BatchNorm2d(4, track_running_stats=False, step_mode="m")]),
    "no momentum": between(lambda: [conv(), layer.BatchNorm2d(4, momentum=None, step_mode="m")]),
    "groups, no affine": between(lambda: [conv(), layer.GroupNorm(2, 4, affine=False, step_mode="m")]),
    "linear on rows": between(lambda: [nn.Linear(7, 7)]),
    "norm of pixels": between(lambda: [layer.Flatten(step_mode="m"), StepNorm(196)]),
    "frozen first": (FRAMES, lambda: [frozen(conv(2), "weight", "bias"), lif(), frozen(conv(), "bias"), lif()]),
    "frozen weight": (VECTORS, lambda: [frozen(dense(), "weight"), lif(), dense(), lif()]),
    "frozen entry": (VECTORS, lambda: [frozen(dense(), "weight", "bias"), Recurrent(6, lif("s"))]),
    "recurrent branch": (VECTORS, lambda: [dense(), Residual(nn.Sequential(Recurrent(6, lif("s"))), nn.Sequential())]),
    "tied": (VECTORS, tied),
    "listed twice": (VECTORS, lambda: [once := dense(), lif(), once, lif()]),
    "called twice": (VECTORS, lambda: [Twice(dense()), lif()]),
    "neurons twice": (VECTORS, lambda: [dense(), once := lif(), dense(), once]),
    "in place": (VECTORS, lambda: [dense(), nn.ReLU(inplace=True), dense(), lif()]),
    "smooth neurons": (VECTORS, lambda: [dense(), smooth()]),
    "charged neurons": (VECTORS, lambda: [dense(), charged()]),
    "tokens": (TOKENS, lambda: [dense(), lif(), dense(), lif()]),
    "tokens inside": (VECTORS, lambda: [dense(), lif(), nn.Unflatten(2, (2, 3)), dense(3), lif()]),
}


def make(case):
    """The same network at every call, since a pruned layer cannot be copied."""
    torch.manual_seed(0)
    shape, layers = CASES[case]
    x, body = 2 * torch.rand(3, 4, *shape), [*layers(), layer.Flatten(step_mode="m")]
    network = Stack([*body, nn.Linear(Stack(body, None).eval()(x).shape[-1], 3)], None)
    for parameter in list(network.parameters())[:-2]:
        parameter.data *= 4  # so that every layer fires
    return network.eval(), x, torch.eye(3)[[0, 1, 2, 0]]


def trained(network):
    return {name: each for name, each in network.named_parameters() if each.requires_grad}


def gradients_of(network, x, targets):
    loss = Objective(network, "cross_entropy")(x, targets).sum()
    return dict(zip(trained(network), torch.autograd.grad(loss, list(trained(network).values())), strict=True))


@pytest.mark.parametrize("case", CASES)
def test_the_fast_path_equals_plain_torch(case):
    (plain, x, targets), fast = make(case), accelerate(make(case)[0], torch.device("cpu"))
    for training in (False, True):
        ours, theirs = ((each.train(training)(x), gradients_of(each, x, targets)) for each in (fast, plain))
        assert all(gradient.any() for gradient in theirs[1].values())
        torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("case", CASES)
def test_each_records_gradient_equals_a_pass_of_its_own(case):
    network, x, targets = make(case)
    alone = [gradients_of(network, x[:, [i]], targets[[i]]) for i in range(4)]
    norms = [torch.cat([gradient.flatten() for gradient in each.values()]).norm() for each in alone]
    clip, objective = float(min(norms)), Objective(network, "cross_entropy")
    expected = {name: sum(each[name] * clip / n for each, n in zip(alone, norms, strict=True)) for name in alone[0]}
    torch.testing.assert_close(clipped_sum(objective, x, targets, clip)[1], expected, atol=1e-5, rtol=2e-3)

    stepped = after_own_step(network, x, record_gradients(objective, x, targets)[1], 0.05)
    twin = make(case)[0]
    for name, parameter in trained(twin).items():
        parameter.data -= 0.05 * alone[2][name]
    torch.testing.assert_close(stepped[:, [2]], twin(x[:, [2]]).detach(), atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("normalization", ["batch", "group", "none"])
@pytest.mark.parametrize("model", ["cnn", "vgg11", "resnet18", "mico_cnn", "mico_mlp", "mlp", "rnn"])
def test_built_in_models_do_not_fall_back(model, normalization):
    network = build(Recipe(model=model, width=0.02, normalization=normalization), (2, 16, 16), 3)
    assert kernels_cover(network.body, 5)
    with _counting(network):
        assert kernels_cover(network.body, 5)
