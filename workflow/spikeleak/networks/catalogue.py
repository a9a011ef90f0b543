"""The values of each axis: a name, what it supports, and where its code is."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from spikeleak.data.kinds import ALL_KINDS, SPATIAL, Kind


@dataclass(frozen=True)
class Architecture:
    builder: str
    uses: tuple[str, ...]  # the settings that shape it, besides `width`
    kinds: tuple[Kind, ...] = SPATIAL
    convertible: bool = True
    standardize: bool = False  # expects inputs standardised with the data set's published mean and deviation
    min_side: int = 1
    clip_norm: float | None = None  # of a batch's gradient, which can explode through a recurrence
    defaults: Mapping[str, Any] = field(default_factory=dict)  # in place of the usual ones
    scheduled: Mapping[str, Any] = field(default_factory=dict)  # likewise, where DP's schedule is worked out
    frames_are_samples: bool = True  # its ANN usually takes a loss on each frame, not one on their mean
    snn_output_fires: bool = True  # its SNN usually ends in spiking neurons
    fixed_features: bool = False  # only its last layer is trained


def cnn_size(stages: int | None, hidden: int | None, height: int, width: int) -> tuple[int, int]:
    """The cnn's stages, and its hidden units at full width, unless they are given."""
    stages = stages or max(2, int(math.log2(min(height, width))) - 3)
    pixels = max(1, height >> stages) * max(1, width >> stages)
    return stages, hidden or min(2048, max(512, 32 * pixels))


DENSE_UNITS = 128
READOUT_CLIP = 0.1  # for features of length 1


def _dense(name: str) -> Architecture:
    return Architecture(
        f"networks.models.sequences:{name}",
        ("normalization", "dropout", "hidden"),
        ALL_KINDS,
        convertible=False,
        clip_norm=1.0,
        defaults={"dropout": 0.0, "learning_rate": 0.003, "batch_size": 32},
        scheduled={"dp_clip": 5.0},
        frames_are_samples=False,
        snn_output_fires=False,
    )


MODELS = {
    "cnn": Architecture(
        "networks.models.architectures:cnn",
        ("normalization", "pooling", "dropout", "stages", "hidden"),
        scheduled={"logit_scale": 4.0},
    ),
    "vgg11": Architecture("networks.models.architectures:vgg11", ("normalization", "pooling")),
    "vgg11_standard": Architecture(
        "networks.models.architectures:vgg11_standard", ("normalization", "pooling", "dropout")
    ),
    "resnet18": Architecture("networks.models.architectures:resnet18", ("normalization", "pooling")),
    "mico_cnn": Architecture(
        "networks.models.architectures:mico_cnn", (), convertible=False, standardize=True, min_side=16
    ),
    "mico_mlp": Architecture("networks.models.architectures:mico_mlp", (), ALL_KINDS, convertible=False),
    "mlp": _dense("mlp"),
    "rnn": _dense("rnn"),
    "reservoir": Architecture(
        "networks.models.reservoir:reservoir",
        (),
        ALL_KINDS,
        convertible=False,
        defaults={"optimizer": "sgd", "dp_clip": READOUT_CLIP},
        frames_are_samples=False,
        snn_output_fires=False,
        fixed_features=True,
    ),
}
FACTORY = Architecture("networks.user_code.factory:from_factory", (), ALL_KINDS, convertible=False)
# The factory's argument that carries each setting. A factory without it would ignore the setting unnoticed.
CARRIED_BY = {"width": "width"} | dict.fromkeys(("neuron", "surrogate", "tau", "neuron_options"), "activation")


def is_graph(path: str | Path | None) -> bool:
    """Whether a setting names a NIR file."""
    return str(path).lower().endswith(".nir")


@dataclass(frozen=True)
class Strategy:
    spikes: bool  # the audited network does
    converted: bool = False  # from a trained ANN

    @property
    def trains_spikes(self) -> bool:
        return self.spikes and not self.converted


STRATEGIES = {"snn": Strategy(spikes=True), "ann": Strategy(spikes=False), "conversion": Strategy(True, converted=True)}

READOUTS = ("spikes", "membrane")
ENCODINGS = {
    "direct": None,
    "poisson": "networks.models.encoders:poisson",
    "latency": "networks.models.encoders:latency",
}
NEURONS = {
    "lif": "networks.models.neurons:lif",
    "eif": "networks.models.neurons:eif",
    "izhikevich": "networks.models.neurons:izhikevich",
    "plif": "networks.models.neurons:plif",
    "if": "networks.models.neurons:integrate_and_fire",
}
SURROGATES = {
    "atan": "networks.models.neurons:atan",
    "piecewise_leaky_relu": "networks.models.neurons:piecewise_leaky_relu",
}
# SpikingJelly's classes, at their default constants. No kernel covers them.
OTHER_SURROGATES = {
    "sigmoid": "Sigmoid",
    "soft_sign": "SoftSign",
    "super_spike": "SuperSpike",
    "erf": "Erf",
    "rect": "Rect",
    "piecewise_quadratic": "PiecewiseQuadratic",
    "piecewise_exp": "PiecewiseExp",
    "nonzero_sign_log_abs": "NonzeroSignLogAbs",
    "squarewave_fourier_series": "SquarewaveFourierSeries",
    "s2nn": "S2NN",
    "q_pseudo_spike": "QPseudoSpike",
    "leaky_k_relu": "LeakyKReLU",
    "fake_numerical_gradient": "FakeNumericalGradient",
    "log_tailed_relu": "LogTailedReLU",
    "deterministic_pass": "DeterministicPass",
}
