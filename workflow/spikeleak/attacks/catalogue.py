"""The catalogue of attacks, their options, and the queries that feed them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, ConfigDict, Field, model_validator

from spikeleak.hooks import is_hook
from spikeleak.names import slug
from spikeleak.values import Count, Fraction, Positive, Strict, Whole, literal

ACCESS = ("none", "label", "outputs", "activity", "membrane", "weights")
REPEATS = "query_repeats"  # an option of attacks, and then of their queries


class Query(NamedTuple):
    """One way of questioning a model. Attacks that ask the same share its answers."""

    name: str  # a key of QUERIES, or the function's place in the package
    options: tuple[tuple[str, Any], ...] = ()

    @property
    def function(self) -> str:
        return QUERIES.get(self.name, self.name)

    @property
    def hooks(self) -> tuple[str, ...]:
        """The user's code that its answers depend on."""
        return tuple(value for name, value in self.options if name == "function")

    @property
    def gives_outputs(self) -> bool:
        """Whether the `outputs` among its answers have a value for each class, as opposed to statistics of them."""
        return self.name in ("outputs", "views", "input_dropout", "altered")

    @property
    def slug(self) -> str:
        return slug(self.name.rpartition(":")[2])

    @property
    def repeats(self) -> int:
        """How many times it is asked. The answers are averaged."""
        return int(dict(self.options).get(REPEATS, 1))

    @property
    def arguments(self) -> dict[str, Any]:
        """Of its function."""
        return {name: value for name, value in self.options if name != REPEATS}

    def repeated(self, times: int) -> "Query":
        options = tuple(self.arguments.items())
        return Query(self.name, options if times == 1 else (*options, (REPEATS, times)))


OUTPUTS, TIMING = Query("outputs"), Query("timing")
QUERIES = {
    "activity": "networks.queries.activity:activity",
    "altered": "networks.queries.altered:altered",
    "outputs": "networks.queries.blackbox:outputs",
    "views": "networks.queries.blackbox:views",
    "input_dropout": "networks.queries.blackbox:input_dropout",
    "own": "networks.queries.own:ask",
    "timing": "networks.queries.trace:timing",
    "trace": "networks.queries.trace:trace",
    "whitebox": "networks.queries.whitebox:whitebox",
}


class Options(Strict):
    def query(self, augmented: bool) -> Query:
        return OUTPUTS


class RepeatOptions(Options):
    """Of attacks that only run a model. One with a random encoder answers differently each time."""

    query_repeats: Annotated[Count, Field(le=256)] = 1


class ClassifierOptions(RepeatOptions):
    epochs: Count = 300


class ViewOptions(RepeatOptions):
    views: Annotated[Whole, Field(le=256)] = 8

    def query(self, augmented: bool) -> Query:
        return Query("views", (("views", self.views),)) if augmented and self.views else OUTPUTS


class RmiaOptions(ViewOptions):
    gamma: Positive = 1.0


class DropoutOptions(RepeatOptions):
    probability: Fraction = 0.01
    draws: Annotated[Count, Field(le=1000)] = 10

    def query(self, augmented: bool) -> Query:
        return Query("input_dropout", (("draws", self.draws), ("probability", self.probability)))


class TraceOptions(RepeatOptions):
    def query(self, augmented: bool) -> Query:
        return Query("trace")


class LabelOptions(RepeatOptions):
    def query(self, augmented: bool) -> Query:
        return Query("altered")


class ActivityOptions(RepeatOptions):
    def query(self, augmented: bool) -> Query:
        return Query("activity")


class MicoOptions(Options):
    records: Annotated[Count, Field(ge=20)] = 200
    references: Annotated[Count, Field(ge=2)] = 25
    variant: Literal["described", "published"] = "described"

    def query(self, augmented: bool) -> Query:
        # Answers that were stored as `described` are on each model's own scale.
        features = "published" if self.variant == "published" else "standardised"
        return Query("whitebox", (("records", self.records), ("variant", features)))


def _hook(name: str) -> str:
    if not is_hook(name):
        raise ValueError(f"expected package.module:function, not {name!r}.")
    return name


class OwnOptions(RepeatOptions):
    """Of the user's attack. Any other key is passed to the function."""

    model_config = ConfigDict(extra="allow")
    reads: Literal["outputs", "membrane"] = "outputs"
    ask: Annotated[str, AfterValidator(_hook)] | None = None  # the user's own query

    @model_validator(mode="before")
    @classmethod
    def _typed(cls, given: Any) -> Any:
        return {key: literal(value) for key, value in given.items()} if isinstance(given, dict) else given

    def query(self, augmented: bool) -> Query:
        return Query("own", (("function", self.ask),)) if self.ask else OUTPUTS


@dataclass(frozen=True)
class Attack:
    """An attack declares its needs, so that no other file names it."""

    score: str | Callable[..., Any]  # from Evidence, a Round and its options to an Outcome
    access: str = "outputs"
    options: type[Options] = Options
    ask: str | None = None  # its query, where that is not the one that its options give
    reads: str = "outputs"  # an array of the answers without which it is left out
    subset: str | None = None  # the only records that it scores
    aligned: bool = False  # needs the products of different models' gradients
    strategies: tuple[str, ...] = ("snn", "ann", "conversion")
    min_pool: int = 0  # 0 where one shadow model is enough
    linked: bool = True  # its scores depend on the references' membership, which widens a pool's intervals
    calibrated: bool = False  # compares each answer with other models' answers to the same record
    default: bool = False
    on_values: bool = False  # also attacks regression and forecasts
    beside: tuple[str, ...] = ()  # always reported with it


def _paper(function: str, **needs: Any) -> Attack:
    return Attack(f"attacks.{function}", default=True, **needs)


def _threshold(function: str, **needs: Any) -> Attack:
    return _paper(f"threshold:{function}", options=RepeatOptions, linked=False, **needs)


def _calibrated(function: str, options: type[Options], **needs: Any) -> Attack:
    """It needs three pairs: the target's, a stand-in to tune on, and the stand-in's references."""
    return Attack(f"attacks.{function}", options=options, min_pool=6, calibrated=True, default=True, **needs)


def _learned(function: str, options: type[Options], **needs: Any) -> Attack:
    """It needs two pairs: the target's, and one of references."""
    return Attack(f"attacks.{function}", options=options, min_pool=4, calibrated=True, **needs)


def _activity(reads: str) -> Attack:
    needs = {"access": "activity", "reads": reads, "strategies": ("snn", "conversion")}
    return _learned("activity:activity", ActivityOptions, **needs)


ATTACKS = {
    "outputs": _paper("shadow:outputs", options=ClassifierOptions),
    "loss": _threshold("loss", on_values=True),
    "correctness": _threshold("correctness", access="label"),
    "top3": _paper("shadow:top3", options=ClassifierOptions),
    "max": _threshold("maximum"),
    "logit": _threshold("logit"),
    "mentr": _threshold("mentr"),
    "membrane": _paper(
        "shadow:membrane",
        access="membrane",
        options=ClassifierOptions,
        reads="membrane",
        strategies=("snn", "conversion"),
    ),
    "hinge": _threshold("hinge", strategies=("ann",)),
    "lira": _calibrated("lira:lira", ViewOptions, on_values=True),
    "lira_offline": _calibrated("lira:lira_offline", ViewOptions, on_values=True),
    "rmia": _calibrated("rmia:rmia", RmiaOptions),
    "rmia_offline": _calibrated("rmia:rmia_offline", RmiaOptions),
    "in_mean": _calibrated("lira:in_mean", ViewOptions),
    "input_dropout": _calibrated("lira:input_dropout", DropoutOptions),
    "spike_trace": _learned("spike_trace:spike_trace", TraceOptions, access="membrane", default=True),
    "spike_trace_outputs": _learned("spike_trace:spike_trace_outputs", TraceOptions, default=True),
    "combined": _learned("combined:combined", RepeatOptions, on_values=True),
    "shadow_calibrated": Attack(
        "attacks.combined:shadow_calibrated", "membrane", RepeatOptions, calibrated=True, on_values=True
    ),
    "label_only": Attack("attacks.label_only:label_only", "label", LabelOptions, calibrated=True, default=True),
    "activity": _activity("spike counts"),
    "activity_hidden": _activity("hidden spike counts"),
    "mico": Attack(
        "attacks.mico:mico",
        "weights",
        MicoOptions,
        reads="hinge",
        subset="challenge",
        aligned=True,
        min_pool=8,
        beside=("loss", "lira", "in_mean"),
    ),
    "gradient_norm": Attack(
        "networks.queries.gradient_norm:score",
        "weights",
        ask="networks.queries.gradient_norm:ask",
        reads="norm",
        min_pool=6,
    ),
    # It needs the membership labels, so `assess` supplies its scores, and it is never picked as the best.
    "blind": Attack("", access="none", on_values=True),
}
PAPER_ATTACKS = tuple(name for name, attack in ATTACKS.items() if attack.default and not attack.calibrated)
_OWN = Attack("attacks.user_attack:from_hook", options=OwnOptions)


def attack_named(name: str) -> Attack:
    """A name that is not in the catalogue is the user's function."""
    return ATTACKS.get(name, _OWN)


def for_verdict(references: int, outputs_only: bool = False) -> list[str]:
    """The attacks that run whichever are listed, because finding nothing with weaker ones would mean little."""
    if references < 2:
        return ["loss", "shadow_calibrated"] if references else ["loss"]
    return ["loss", *(["lira", "rmia"] if references >= 4 else []), "combined" if outputs_only else "spike_trace"]


FOR_VERDICTS = {*for_verdict(1), *for_verdict(4), *for_verdict(4, outputs_only=True), "label_only"}


def in_order(names: Iterable[str]) -> list[str]:
    wanted = set(names)
    return [name for name in ATTACKS if name in wanted] + sorted(wanted - set(ATTACKS))


@dataclass(frozen=True)
class Chosen:
    """An attack with its options, and the query that follows from them."""

    name: str
    attack: Attack
    options: Any
    query: Query

    @property
    def queries(self) -> list[Query]:
        """All whose answers it reads. The first two give each model's decoded outputs, and their scale."""
        return list(dict.fromkeys([*(each.repeated(self.query.repeats) for each in (OUTPUTS, TIMING)), self.query]))

    @property
    def needs_torch(self) -> bool:
        """Its scores may be made by the user's code, or by a file that also holds its query."""
        return bool(self.hooks) or str(self.attack.score).startswith("networks.")

    @property
    def hooks(self) -> list[str]:
        """The user's code that its scores depend on."""
        return [*filter(is_hook, [self.name]), *self.query.hooks]


def choose_attack(name: str, given: Mapping[str, Any] | None = None, augmented: bool = False) -> Chosen:
    attack = attack_named(name)
    options = attack.options(**given or {})
    if isinstance(options, OwnOptions):
        reads = "outputs" if options.ask else options.reads
        attack = replace(attack, access="weights" if options.ask else reads, reads=reads)
    query = Query(attack.ask, tuple(sorted(options.model_dump().items()))) if attack.ask else options.query(augmented)
    return Chosen(name, attack, options, query.repeated(getattr(options, REPEATS, 1)))
