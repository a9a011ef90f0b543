"""From the values written at one point of a grid to complete settings, or to the reason there are none."""

from typing import Any

from spikeleak.config.hook_options import require_known_options
from spikeleak.config.settings import DEFAULTS, Settings
from spikeleak.data.datasets import Dataset
from spikeleak.data.kinds import Kind
from spikeleak.errors import InputError
from spikeleak.networks.catalogue import FACTORY, MODELS, STRATEGIES, Architecture, is_graph
from spikeleak.networks.schedule import SCHEDULE

_SHAPING = ("normalization", "pooling", "dropout", "stages", "hidden")
_WEIGHTS = ("target_weights", "initial_weights")
_FOR_SIGNALS = {"framing": "time", "time_steps": 25, "epochs": 20, "lr_decay": 0.95}
_OF_THE_LOOP = (
    *("augmentation", "loss", "optimizer", "learning_rate", "momentum", "weight_decay", "lr_decay", "epochs"),
    *("batch_size", "dp_epsilon", "dp_delta", "dp_clip", "dp_noise", "kernels", "precision", "logit_scale"),
    *("dp_unit", "auto", "lr_schedule", "class_weights", "loss_options", "augmentation_options"),
)


def _usual_model(data: Dataset) -> str:
    if data.kind is None or data.kind.spatial:
        return str(DEFAULTS["model"])
    return "rnn" if data.kind.signal else "mico_mlp"


def _model(written: dict[str, Any], data: Dataset) -> str:
    """A graph's weights come with their architecture."""
    graphs = [written[name] for name in _WEIGHTS if is_graph(written.get(name))]
    return str(written.get("model", graphs[0] if graphs else _usual_model(data)))


def _for_schedule(auto: tuple[str, ...], architecture: Architecture, data: Dataset, fine_tuned: bool) -> dict[str, Any]:
    """The defaults that go with a schedule that is worked out at training."""
    values = {name: DEFAULTS[name] for name in auto} | {"auto": auto, "lr_decay": 1.0, "dropout": 0.0}
    if architecture is FACTORY:
        return values
    fewer_steps = architecture.fixed_features and data.still
    if fewer_steps or (data.kind is Kind.events and not fine_tuned):  # fuller frames stand out against the noise
        values["time_steps"] = 4
    return values | {"readout": "membrane", **architecture.scheduled}  # output neurons would stay silent


def complete(written: dict[str, Any], data: Dataset) -> Settings:
    """Fill in the defaults that depend on other settings."""
    method, model = STRATEGIES[written.get("strategy", DEFAULTS["strategy"])], _model(written, data)
    written = {name: value for name, value in written.items() if value is not None or name not in SCHEDULE}
    private, architecture = written.get("dp_epsilon") and not written.get("trainer"), MODELS.get(model, FACTORY)
    auto = tuple(name for name in SCHEDULE if name not in written and (private or architecture.fixed_features))
    values = {
        "model": model,
        # Naming the readout asks for a fair comparison, so an ANN is then fed and trained as its SNN is.
        "ann_style": "as_snn" if written.get("readout") else "usual",
        "epochs": data.epochs,
        "normalization": "group" if private else "batch",
        "dp_noise": "secret" if private else "seeded",
        **(_FOR_SIGNALS if data.kind and data.kind.signal else {}),
        **({"time_steps": data.frames} if data.frames else {}),
        # A graph's neurons fire once a step at most, and full frames would saturate them.
        **({"time_steps": 64} if is_graph(model) and data.kind is Kind.events else {}),
        **architecture.defaults,
        **(_for_schedule(auto, architecture, data, bool(written.get("initial_weights"))) if auto else {}),
        **({"weight_decay": 0.01} if written.get("optimizer") == "adamw" else {}),  # torch's; at 0 it is Adam
        "dp_unit": written.get("unit", "record"),
        **written,
    }
    if method.converted:
        values["pooling"] = "avg"
    if data.shape and values.get("channels") == data.shape[0] and data.loader != "data.folders:own_images":
        values["channels"] = None
    s = Settings.model_construct(**values)
    derived: dict[str, Any] = {}
    if written.get("loss", "auto") == "auto":
        derived["loss"] = ("auto" if s.own_forward else "mse") if s.output_fires else "cross_entropy"
    if s.readout == s.usual_readout and s.architecture is not FACTORY:
        derived["readout"] = None
    return s.model_copy(update=derived)


def _ann_style_matters(s: Settings, data: Dataset) -> bool:
    if s.method.trains_spikes:
        return False
    if data.still:
        return s.encoded and s.fed_as_snn and not s.method.converted
    rescaled = not (data.as_stored or (data.kind and data.kind.signal))
    drops_out = "dropout" in s.architecture.uses and s.dropout > 0
    loss_on_each_frame = s.architecture.frames_are_samples and not (s.trainer or s.output_fires or "loss" in s.hooks)
    return rescaled or drops_out or loss_on_each_frame


def inert(s: Settings, data: Dataset) -> frozenset[str]:
    """The settings that cannot affect this cell."""
    known = data.kind is not None
    takes_encoder = s.method.spikes or s.fed_as_snn
    has_steps = s.method.spikes or s.output_fires or (s.encoded and takes_encoder)
    chooses_neurons = s.method.trains_spikes or s.output_fires
    own_layers = s.own_forward or (chooses_neurons and s.own_layers)
    conditions = {
        ("framing",): data.kind is not None and not data.kind.binned,
        ("channels",): known and data.kind is not Kind.images,
        ("time_steps",): data.still and (s.predict is not None or not has_steps),
        ("neuron", "surrogate", "neuron_options"): not chooses_neurons,
        ("width", "neuron", "tau"): s.graph,
        ("tau",): not chooses_neurons or s.neuron == "if",
        ("readout",): s.architecture is FACTORY and s.readout is None,
        ("logit_scale",): s.loss == "mse",  # which has no logits
        ("ann_style",): not _ann_style_matters(s, data),
        ("encoding",): not takes_encoder,
        ("momentum",): s.optimizer != "sgd",
        ("lr_decay",): s.lr_schedule == "cosine",
        ("loss_options",): "loss" not in s.hooks,
        ("augmentation_options",): "augmentation" not in s.hooks,
        ("pool_size", "train_fraction"): s.protocol != "pool",
        ("split",): s.protocol == "pool",
        ("test_fraction",): s.protocol == "pool" or s.split == "official",
        ("dp_delta", "dp_clip", "dp_noise", "dp_unit"): s.dp_epsilon is None,
        ("public_weights",): not (s.private and (own_layers or s.initial_weights)) or s.trainer is not None,
        ("width", "precision"): s.architecture.fixed_features,
        ("kernels",): s.own_forward,
        _OF_THE_LOOP: s.trainer is not None,
        ("trainer_options",): s.trainer is None,
        ("model_options",): s.architecture is not FACTORY,
        tuple(name for name in _SHAPING if name not in s.architecture.uses): True,
    }
    return frozenset(name for names, holds in conditions.items() if holds for name in names)


def why_skipped(s: Settings, data: Dataset) -> str | None:
    augmentation, private, converted = s.augmenting, s.private, s.method.converted
    normalization = s.normalization if "normalization" in s.architecture.uses else "none"
    side = min(data.shape[-2:]) if data.shape else s.architecture.min_side
    steps = "rows" if data.kind and data.kind.signal else "frames"
    reasons = [
        (
            data.kind and data.kind not in s.architecture.kinds,
            f"{s.model} does not take {data.kind}; use {_usual_model(data)}",
        ),
        (side < s.architecture.min_side, f"{s.model} needs inputs of at least {s.architecture.min_side} pixels a side"),
        (
            data.kind and data.kind not in augmentation.kinds,
            f"{s.augmentation} is for {' and '.join(augmentation.kinds)}, and {s.dataset} holds {data.kind}",
        ),
        (
            data.kind and s.split == "official" and not data.official,
            f"{s.dataset} has no official train and test parts",
        ),
        (
            data.frames and data.frames % s.time_steps,
            f"{s.dataset} comes in {data.frames} {steps}, which time_steps must divide",
        ),
        (s.graph and not s.method.trains_spikes, "a NIR graph has its own neurons, so it runs under strategy: snn"),
        (converted and not s.architecture.convertible, "conversion is for cnn, vgg11 and resnet18"),
        (
            s.readout and s.architecture is FACTORY,
            f"readout is for built-in models, and {s.model} builds its own output layer",
        ),
        (
            s.output_fires and s.predict and not s.method.spikes,
            "an ANN with output neurons is not called through predict",
        ),
        (converted and s.output_fires, "a converted network's output never fires; use readout: membrane"),
        (
            s.encoded and data.kind and not data.still,
            f"{s.encoding} encoding is for images and vectors, and {s.dataset} holds {data.kind}",
        ),
        (s.encoded and s.architecture.standardize, f"{s.model} takes standardised inputs, which cannot be encoded"),
        (
            s.encoded and (s.predict or (s.trainer and s.own_forward)),
            "your predict or trainer feeds the network itself, so it must do its own encoding",
        ),
        (s.encoding == "latency" and s.time_steps < 2, "latency encoding needs 2 steps, or all values fire at once"),
        (converted and s.encoding == "latency", "a converted network reads rates, which latency encoding lacks"),
        (converted and s.predict, "a converted network is not called through predict"),
        (converted and private, "conversion calibrates on the training records, which would void the DP guarantee"),
        (converted and normalization == "group", "group normalization cannot be folded into a converted network"),
        (converted and s.target_weights, "target_weights are audited as snn or ann, not converted"),
        (
            s.architecture.fixed_features and (s.trainer or s.predict or "loss" in s.hooks or augmentation.cutmix),
            "a reservoir trains its own readout, with no trainer, predict, own loss or CutMix",
        ),
        (
            s.architecture.fixed_features and (s.encoded or s.output_fires),
            "a reservoir has its own front end and a linear readout, so it takes no encoding or output neurons",
        ),
        (
            private and s.class_weights == "balanced",
            "balanced class_weights count the classes without noise, which DP-SGD rules out; give them as numbers",
        ),
        (private and normalization == "batch", "batch normalization mixes records, which DP-SGD rules out"),
        (
            private and augmentation.cutmix,
            f"{s.augmentation} includes CutMix, which mixes records; DP-SGD rules it out",
        ),
    ]
    return next((reason for applies, reason in reasons if applies), None)


def refuse_contradictions(s: Settings, data: Dataset) -> None:
    """Raise for settings that are a mistake. Combinations that merely make no sense are skipped instead."""
    require_known_options(s)
    for name in _WEIGHTS:
        if is_graph(path := getattr(s, name)) and not s.graph:
            raise InputError(f"{name}: {path} is a NIR graph, which brings its architecture. Write `model: {path}`.")
    if s.records and data.records and s.records > data.records:
        raise InputError(f"records: {s.dataset} has {data.records} records, not {s.records}. Lower it, or write `all`.")
    records = s.records or data.records
    if records and s.canaries > records // 2:
        raise InputError(f"canaries: {s.canaries} is too many for {records} records. Use at most {records // 2}.")
    if 0 < s.canaries < 20:
        raise InputError(f"canaries: {s.canaries} are too few to bound anything. Use 0, or at least 20.")
    if s.protocol == "pool" and s.pool_size < 4 and not s.target_weights:
        raise InputError(
            "pool_size: must be at least 4, because each pair of models is attacked with the help of another. "
            "Use 4, not 2. Only a model of your own (target_weights) can do with 2."
        )
    if (s.target_weights is None) != (s.target_members is None):
        raise InputError("target_weights: goes together with target_members. Set both or neither.")
    if s.target_weights and s.protocol != "pool":
        raise InputError("target_weights: your model is attacked against a pool. Add `protocol: pool`.")
    if s.membership.by_person and not data.subjects:
        raise InputError(
            f"unit: {s.dataset} does not say whose each record is. For your own data, set `subjects` under `datasets`."
        )
    if s.dp_unit == "subject" and not data.subjects:
        raise InputError(
            f"dp_unit: {s.dataset} does not say whose each record is. For your own data, set `subjects` under "
            "`datasets`."
        )
    if s.membership.by_person and s.protocol != "pool":
        raise InputError("unit: people are split among the models of a pool. Add `protocol: pool`.")
    if s.target_weights and s.canaries:
        raise InputError("canaries: cannot be planted in a model that is already trained. Remove them.")
