"""The kernels against SpikingJelly's own layers."""

import copy

import pytest
import torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from spikingjelly.activation_based import layer
from spikingjelly.activation_based.neuron import BaseNode

from spikeleak.networks.catalogue import NEURONS, SURROGATES
from spikeleak.networks.kernels.runner import accelerate
from spikeleak.networks.models.building import build
from spikeleak.networks.models.conversion import activation_scales, convert
from spikeleak.networks.models.network import Stack
from spikeleak.networks.models.neurons import make_neuron, potentials
from spikeleak.networks.recipe import Recipe

CPU = torch.device("cpu")


def closest_call(network, x):
    """How near any neuron comes to its threshold. Nearer than rounding, either answer is right."""
    network, currents = copy.deepcopy(network), []
    for node in network.modules():
        if isinstance(node, BaseNode):
            node.register_forward_pre_hook(lambda node, inputs: currents.append((node, inputs[0].detach())))
    torch.manual_seed(1)
    network(x)
    return min((potentials(node, current) - 1).abs().min() for node, current in currents)


def assert_same(plain, x):
    fast, seen = accelerate(copy.deepcopy(plain), CPU), []
    for network in (plain, fast):
        torch.manual_seed(1)
        response = network.observe(x)
        (response.outputs * torch.randn(response.outputs.shape)).sum().backward()
        seen.append(response)
    torch.testing.assert_close(seen[1].outputs, seen[0].outputs, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(seen[1].potential, seen[0].potential, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(fast.state_dict(), plain.state_dict(), atol=1e-5, rtol=1e-5)
    for ours, theirs in zip(fast.parameters(), plain.parameters(), strict=True):
        torch.testing.assert_close(ours.grad, theirs.grad, rtol=0, atol=3e-4 * max(theirs.grad.abs().max(), 0.1))
    return seen[0]


def inputs(kind, steps, batch, height, width):
    if kind == "image":
        return torch.rand(1, batch, 3, height, width).expand(steps, -1, -1, -1, -1)
    return torch.poisson(torch.full((steps, batch, 2 if kind == "events" else 3, height, width), 0.4))


def lively(network):
    """Fresh weights leave deep layers silent, where a comparison shows nothing."""
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.weight.data.uniform_(1, 2)
            module.bias.data.uniform_(0, 1)
        elif isinstance(module, torch.nn.Conv2d | torch.nn.Linear):
            module.weight.data *= 6
    return network


@pytest.mark.parametrize("pooling", [layer.MaxPool2d, layer.AvgPool2d, None])
@pytest.mark.parametrize("surrogate", SURROGATES)
@pytest.mark.parametrize("neuron", NEURONS)
@settings(max_examples=8)
@given(
    kind=st.sampled_from(["image", "events", "frames"]),
    steps=st.sampled_from([1, 2, 5]),
    batch=st.integers(1, 3),
    size=st.tuples(st.integers(4, 7), st.integers(5, 9)),
    channels=st.sampled_from([3, 16, 35]),
    training=st.booleans(),
    seed=st.integers(0, 10_000),
)
def test_spikes_statistics_and_gradients(
    neuron, surrogate, pooling, kind, steps, batch, size, channels, training, seed
):
    torch.manual_seed(seed)
    x = inputs(kind, steps, batch, *size)
    layers = []
    for width in (x.shape[2], channels):
        layers += [layer.Conv2d(width, channels, 3, padding=1, bias=False, step_mode="m")]
        layers += [layer.BatchNorm2d(channels, step_mode="m"), make_neuron(neuron, surrogate)]
        layers += [pooling(2, step_mode="m")] if pooling else []
    # With no linear layer and no vote, the outputs are the pooled spikes themselves.
    network = lively(Stack([*layers, layer.Flatten(step_mode="m")], None)).train(training)
    assume(closest_call(network, x) > 2e-5)
    assert_same(network, x)


@pytest.mark.parametrize(
    ("kind", "given"),
    [
        ("events", {"model": "cnn", "hidden": 1024}),
        ("image", {"model": "cnn", "width": 0.5, "neuron": "plif", "pooling": "avg"}),
        ("events", {"model": "cnn", "width": 0.1, "normalization": "group"}),
        ("events", {"model": "cnn", "width": 0.1, "normalization": "none", "neuron": "eif"}),
        ("events", {"model": "vgg11", "width": 0.1}),
        ("image", {"model": "resnet18", "width": 0.1}),
        ("image", {"model": "mico_cnn", "width": 0.1}),
        ("image", {"model": "mico_mlp", "width": 0.3}),
        ("events", {"model": "mlp", "width": 0.2, "tau": 3}),
    ],
)
def test_whole_networks(kind, given):
    for seed in range(50):
        torch.manual_seed(seed)
        x = inputs(kind, 3, 2, *((16, 17) if "mico" in given["model"] else (7, 9)))
        network = lively(build(Recipe(**given), x.shape[2:], 4))
        if closest_call(network, x) > 2e-5:
            break
    assert assert_same(network, x).current.std() > 0.01


@pytest.mark.parametrize("model", ["cnn", "vgg11", "resnet18"])
def test_converted_networks(model):
    for seed in range(50):
        torch.manual_seed(seed)
        x = inputs("image", 12, 2, 8, 8)
        ann = lively(build(Recipe(model=model, strategy="conversion", pooling="avg", width=0.1), x.shape[2:], 4))
        # Scales from x itself would put a neuron exactly on its threshold.
        network = convert(ann, activation_scales(ann, [inputs("image", 1, 16, 8, 8)], 16))
        if closest_call(network, x) > 2e-5:
            break
    assert assert_same(network, x).current.std() > 0


@pytest.mark.parametrize("width", [0.03, 0.06, 0.125, 0.25])
def test_narrow_residual_anns_have_the_gradients_of_double_precision(width):
    """Double precision avoids oneDNN, whose strided 1 x 1 convolution fails on few channels stored last."""
    torch.manual_seed(0)
    x = inputs("image", 1, 4, 32, 32)
    exact = build(Recipe(model="resnet18", strategy="ann", width=width), x.shape[2:], 4).eval()
    fast = accelerate(copy.deepcopy(exact), CPU)
    exact.double()(x.double()).square().sum().backward()
    fast(x).square().sum().backward()
    for ours, theirs in zip(fast.parameters(), exact.parameters(), strict=True):
        torch.testing.assert_close(ours.grad.double(), theirs.grad, rtol=0, atol=0.01 * theirs.grad.abs().max())


@pytest.mark.parametrize(
    ("given", "shape"),
    [
        ({"width": 0.25}, (4, 4, 2, 12, 12)),
        ({"model": "rnn"}, (40, 37, 24)),
        ({"model": "rnn", "strategy": "ann"}, (40, 37, 24)),
        ({"model": "mlp"}, (40, 37, 24)),
    ],
)
@pytest.mark.slow
def test_results_do_not_depend_on_threads(given, shape):
    gradients, before = [], torch.get_num_threads()
    for threads in (1, 2):
        torch.set_num_threads(threads)
        torch.manual_seed(0)
        x = torch.poisson(torch.full(shape, 0.3))
        network = accelerate(lively(build(Recipe(**given, dropout=0), x.shape[2:], 4)), CPU)
        network(x).square().sum().backward()
        gradients.append([parameter.grad for parameter in network.parameters()])
    torch.set_num_threads(before)
    assert all(gradient.any() for gradient in gradients[0])
    torch.testing.assert_close(*gradients, rtol=0, atol=0)
