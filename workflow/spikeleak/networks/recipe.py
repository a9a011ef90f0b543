"""How a network is built, fed and trained."""

import json
import math
from collections import ChainMap
from collections.abc import Callable, Iterable
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue

from spikeleak.data.augmentation_catalogue import AUGMENTATIONS, OWN_AUGMENTATION, Augmentation
from spikeleak.hooks import is_hook
from spikeleak.losses import LOSSES
from spikeleak.networks.catalogue import (
    ENCODINGS,
    FACTORY,
    MODELS,
    NEURONS,
    OTHER_SURROGATES,
    READOUT_CLIP,
    READOUTS,
    STRATEGIES,
    SURROGATES,
    Architecture,
    Strategy,
    is_graph,
)
from spikeleak.values import Count, Fraction, Positive, Strict, Text, Whole, among, choose, nothing

HOOKS = ("model", "augmentation", "loss", "trainer", "predict", "neuron", "surrogate")
OPTIONS = ("model_options", "trainer_options", "neuron_options", "loss_options", "augmentation_options")


def _built_in_or_own(
    choices: Iterable[str], what: str = "function", is_own: Callable[[str], bool] = is_hook
) -> AfterValidator:
    def read(value: str) -> str:
        try:
            return value if is_own(value) else choose(value, choices)
        except ValueError as error:
            raise ValueError(f"{error} Or name your own as package.module:{what}.") from None

    return AfterValidator(read)


def _hook(value: str) -> str:
    if not is_hook(value):
        raise ValueError(f"expected package.module:function, such as my_script:train, not {value!r}.")
    return value


def _class_weights(value: object) -> str:
    if value == "balanced":
        return "balanced"
    try:
        weights = [float(word) for word in str(value).replace(",", " ").split()]
    except ValueError:
        weights = []
    if len(weights) < 2 or not all(0 < weight < math.inf for weight in weights):
        raise ValueError(
            f"expected `balanced`, or a positive number for each class, as in `class_weights: 1 5`, not {value!r}."
        )
    return " ".join(f"{weight:.12g}" for weight in weights)


_MODEL = _built_in_or_own(MODELS, "factory, or as a .nir file", lambda value: is_hook(value) or is_graph(value))
Hook = Annotated[Annotated[str, AfterValidator(_hook)] | None, nothing()]


class Recipe(Strict):
    """Identities hash only what differs from these defaults. Add settings freely, but never change a default."""

    framing: Literal["count", "time"] = "count"
    channels: Annotated[Annotated[Count, Field(le=4)] | None, nothing("auto")] = None
    model: Annotated[str, _MODEL] = "cnn"
    width: Annotated[Positive, Field(le=16)] = 1.0
    stages: Annotated[Annotated[Count, Field(le=12)] | None, nothing("auto")] = None
    hidden: Annotated[Annotated[Count, Field(le=65_536)] | None, nothing("auto")] = None
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.5
    normalization: Literal["batch", "group", "none"] = "batch"
    pooling: Literal["max", "avg"] = "max"
    strategy: Literal["snn", "ann", "conversion"] = "snn"
    augmentation: Annotated[str, _built_in_or_own(AUGMENTATIONS)] = "none"
    neuron: Annotated[str, _built_in_or_own(NEURONS, "Class")] = "lif"
    surrogate: Annotated[str, _built_in_or_own([*SURROGATES, *OTHER_SURROGATES], "Class")] = "atan"
    time_steps: Annotated[Count, Field(le=4096)] = 16
    # `auto` waits for the user's network to show what it outputs. `Network.settings` then names the loss.
    loss: Annotated[str, _built_in_or_own(ChainMap[str, Any](LOSSES, {"auto": None}))] = "mse"
    optimizer: Literal["adam", "adamw", "sgd"] = "adam"
    learning_rate: Positive = 0.001
    momentum: Annotated[float, Field(ge=0, lt=1)] = 0.9
    weight_decay: Annotated[float, Field(ge=0)] = 0.0
    lr_decay: Annotated[Positive, Field(le=1)] = 1.0
    epochs: Annotated[Count, Field(le=100_000)] = 30
    batch_size: Count = 16
    seed: Whole = 0
    dp_epsilon: Annotated[Positive | None, nothing("inf", ".inf")] = None
    dp_delta: Fraction = 1e-5
    dp_clip: Positive = 1.0
    dp_noise: Literal["seeded", "secret"] = "seeded"  # as names count it; a config that says nothing gets `secret`
    kernels: Literal["fast", "plain"] = "fast"
    precision: Literal["float32", "tf32", "bfloat16", "cpu_bfloat16"] = "float32"
    tau: Annotated[float, Field(gt=1)] = 2.0
    # None stands for `usual_readout`, which differs between models, so that writing that value changes no name.
    readout: Annotated[Annotated[str, among(READOUTS)] | None, nothing("auto")] = None
    logit_scale: Positive = 1.0
    ann_style: Literal["usual", "as_snn"] = "usual"
    encoding: Annotated[str, among(ENCODINGS)] = "direct"
    weight_bits: Annotated[Annotated[Count, Field(le=32)] | None, nothing()] = None
    public_weights: bool = False  # the user's word that whatever the network starts from saw none of the records
    trainer: Hook = None
    predict: Hook = None
    dp_unit: Literal["record", "subject"] = "record"  # as names count it; a config that says nothing gets its `unit`
    initial_weights: Annotated[Text | None, nothing()] = None
    lr_schedule: Literal["exponential", "cosine"] = "exponential"
    class_weights: Annotated[Annotated[str, BeforeValidator(_class_weights)] | None, nothing()] = None
    auto: tuple[str, ...] = ()  # the settings that wait for `schedule.scheduled`; no config writes this
    model_options: dict[str, JsonValue] = {}  # noqa: RUF012
    trainer_options: dict[str, JsonValue] = {}  # noqa: RUF012
    neuron_options: dict[str, JsonValue] = {}  # noqa: RUF012
    loss_options: dict[str, JsonValue] = {}  # noqa: RUF012
    augmentation_options: dict[str, JsonValue] = {}  # noqa: RUF012

    def __hash__(self) -> int:
        return hash(json.dumps(self.model_dump(), sort_keys=True))

    @property
    def architecture(self) -> Architecture:
        return MODELS.get(self.model, FACTORY)

    @property
    def method(self) -> Strategy:
        return STRATEGIES[self.strategy]

    @property
    def augmenting(self) -> Augmentation:
        return AUGMENTATIONS.get(self.augmentation, OWN_AUGMENTATION)

    @property
    def hooks(self) -> dict[str, str]:
        """The settings that name the user's code."""
        return {name: getattr(self, name) for name in HOOKS if is_hook(getattr(self, name))}

    @property
    def graph(self) -> bool:
        """Whether the architecture is a NIR file's. It is then treated as a factory's."""
        return is_graph(self.model)

    @property
    def own_forward(self) -> bool:
        """Whether the user's code or graph computes the outputs."""
        return self.architecture is FACTORY or self.predict is not None

    @property
    def own_layers(self) -> str | None:
        """The first setting that puts something of the user's inside the network, which DP must then examine."""
        if self.architecture is FACTORY:
            return "model"
        return next((name for name in ("predict", "neuron", "surrogate") if name in self.hooks), None)

    @property
    def trained_on_mean(self) -> bool:
        """Whether the built-in loop trains a built-in network on its mean, so that no other decoding is asked for."""
        return not self.graph and set(self.hooks) <= {"neuron", "surrogate"}

    @property
    def given_class_weights(self) -> list[float]:
        return [] if self.class_weights in (None, "balanced") else list(map(float, str(self.class_weights).split()))

    def rate(self, epoch: int) -> float:
        """The learning rate in an epoch, counted from 1."""
        if self.lr_schedule == "cosine":
            return self.learning_rate * (1 + math.cos(math.pi * (epoch - 1) / self.epochs)) / 2
        return self.learning_rate * self.lr_decay ** (epoch - 1)

    @property
    def usual_readout(self) -> str:
        return "spikes" if self.method.trains_spikes and self.architecture.snn_output_fires else "membrane"

    @property
    def output_fires(self) -> bool:
        """Whether a built-in network ends in spiking neurons."""
        return (self.readout or self.usual_readout) == "spikes"

    @property
    def fed_as_snn(self) -> bool:
        """Whether the network that is trained gets frames unscaled, and one dropout mask and loss for all of them."""
        return self.method.trains_spikes or self.ann_style == "as_snn"

    @property
    def encoded(self) -> bool:
        return self.encoding != "direct"

    @property
    def random(self) -> bool:
        """Whether the trained network is known to answer the same record differently each time."""
        return self.encoding == "poisson"

    @property
    def private(self) -> bool:
        return self.dp_epsilon is not None

    @property
    def secret(self) -> bool:
        return self.private and self.dp_noise == "secret"

    @property
    def clip(self) -> float:
        """A reservoir clips its gradients without DP too."""
        return self.dp_clip if self.private else READOUT_CLIP

    @property
    def copies(self) -> int:
        """How many augmentations of a record share one clipped gradient."""
        return 4 if self.auto and self.augmentation != "none" else 1

    def steps(self, still: bool) -> int:
        """How many inputs a record gives. An image goes once to a `predict`, and to an ANN that has no encoder."""
        seen_once = self.predict or not (self.method.spikes or self.encoded)
        return 1 if still and seen_once else self.time_steps
