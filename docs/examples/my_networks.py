"""Copy this file into the working folder, and write `model: my_networks:small` in a study."""

from collections.abc import Callable

from torch import nn


def small(
    shape: tuple[int, ...], classes: int, strategy: str, width: float, activation: Callable[[], nn.Module]
) -> nn.Module:
    """One network for both strategies: `activation` makes the cell's spiking neuron, or a ReLU."""
    channels = max(1, round(32 * width))
    return nn.Sequential(
        nn.Conv2d(shape[0], channels, 3, padding=1, bias=False),
        nn.BatchNorm2d(channels),
        activation(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(channels * (shape[1] // 2) * (shape[2] // 2), classes),
        activation() if strategy == "snn" else nn.Identity(),  # firing rates, or logits
    )
