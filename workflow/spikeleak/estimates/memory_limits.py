"""Refusing a cell that needs more memory than the config's `execution` section allows, and finding its fix."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from spikeleak.attacks.catalogue import attack_named
from spikeleak.config.cell import Cell
from spikeleak.config.execution import Execution
from spikeleak.config.plan import Entry, Plan
from spikeleak.config.settings import DEFAULTS
from spikeleak.data.kinds import Kind
from spikeleak.errors import InputError
from spikeleak.estimates.cell_cost import Cost, Memory
from spikeleak.estimates.layer_sizes import is_known
from spikeleak.graph.task import Task

# The settings that a message may suggest halving, and the least values that it suggests.
_LEAST = {"width": 0.125, "hidden": 16, "batch_size": 1, "time_steps": 4, "pool_size": 8}
_LARGE_INPUT = 2**20  # values in one step, which is about four VGA frames


@dataclass(frozen=True)
class Need:
    """What one cell asks of its networks."""

    where: str  # in the config
    cell: Cell
    attacks: tuple[str, ...] = ()
    references: int = 0  # that a challenge holds beside each model
    train_records: int | None = None  # where the cell's split does not decide them

    def memory(self) -> Memory:
        """Of its largest job."""
        cell, attacks = self.cell, [attack_named(name) for name in self.attacks]
        held = len(cell.all_slots) if any(attack.aligned for attack in attacks) else 1 + self.references
        gradients = held > 1 or any(attack.access == "weights" for attack in attacks)
        trained = cell.ann if cell.settings.method.converted else cell
        return Memory(*map(max, Cost(trained).training(self.train_records), Cost(cell).querying(held, gradients)))

    def certain_memory(self) -> Memory:
        """Planning does not see the user's own network, so only its inputs can count against it."""
        if is_known(self.cell.settings):
            return self.memory()
        cost, s = Cost(self.cell), self.cell.settings
        inputs = cost.input_mb(1 if s.trainer else min(s.batch_size, self.train_records or cost.train_records))
        return Memory(inputs, inputs)

    def excess(self, limits: Execution) -> tuple[str, float, str] | None:
        """The kind of memory that it needs too much of, the gigabytes needed, and the limit's key."""
        host, gpu = (megabytes / 1000 for megabytes in self.certain_memory())
        if host > limits.max_memory_gb:
            return "memory", host, "max_memory_gb"
        return ("GPU memory", gpu, "gpu_memory_gb") if limits.gpu_memory_gb and gpu > limits.gpu_memory_gb else None

    def changed(self, name: str, value: Any) -> "Need":
        settings = self.cell.settings.model_copy(update={name: value})
        return replace(self, cell=Cell(settings=settings, source=self.cell.source))


def need_of(entry: Entry) -> Need:
    return Need(f"studies.{entry.study}", entry.cell, tuple(entry.attacks))


def needs(plan: Plan) -> Iterator[Need]:
    yield from map(need_of, plan.entries)
    if plan.challenge:
        rules = plan.challenge.rules
        for name, cell in plan.challenge.scenarios.items():
            references = min(rules.references, rules.models.train)
            yield Need(f"challenge.scenarios.{name}", cell, references=references, train_records=rules.training)


def _smaller_values(cell: Cell, name: str) -> Iterator[Any]:
    value = getattr(cell.settings, name)
    if name == "stages" and value:
        yield "auto"  # with too few, the first linear layer is huge
    elif name in _LEAST and value and not (name == "time_steps" and cell.source.facts.frames):
        while (value := value / 2 if name == "width" else value // 2) >= _LEAST[name]:
            yield value - value % 2 if name == "pool_size" else value


def _fixes(need: Need, limits: Execution) -> dict[str, Any]:
    """Each setting that alone can make the cell fit, with its value. Those furthest above their defaults come first."""

    def fits(name: str, value: Any) -> bool:
        return need.changed(name, None if value == "auto" else value).excess(limits) is None

    def times_its_default(name: str) -> float:
        return getattr(need.cell.settings, name) / (DEFAULTS[name] or 1)

    names = (*_LEAST, "stages")
    found = {name: next((v for v in _smaller_values(need.cell, name) if fits(name, v)), None) for name in names}
    return {name: found[name] for name in sorted(filter(found.get, names), key=times_its_default, reverse=True)}


def _smaller_inputs(cell: Cell) -> str:
    kind = cell.source.facts.kind
    if kind is Kind.images and cell.source.own and cell.source.own.location.is_dir():
        return "set a smaller `size: [height, width]`, to which the images are resized"
    if kind and kind.binned:
        return "check that `size` is the sensor's; if it is, scale the recordings' addresses down to a smaller one"
    return "save the records at a lower resolution"


def gigabytes(amount: float) -> str:
    if amount >= 1000:
        return f"{amount / 1000:,.1f} TB"
    if amount < 1:
        return f"{math.ceil(1000 * amount)} MB"
    return f"{amount:.{0 if amount >= 10 else 1}f} GB"


def shape_in_words(shape: tuple[int, ...]) -> str:
    return " x ".join(map(str, shape)) + (" channels" if len(shape) == 1 else " values")


def _refuse(need: Need, limits: Execution) -> None:
    if (excess := need.excess(limits)) is None:
        return
    (memory, amount, limit), s, shape = excess, need.cell.settings, Cost(need.cell).shape
    fixes = _fixes(need, limits)
    advice = [f"set `{name}: {value}`" for name, value in list(fixes.items())[:2]]
    key = f"{need.where}.{next(iter(fixes))}" if fixes else need.where
    if need.cell.source.own and math.prod(shape) > _LARGE_INPUT:
        key, advice = f"datasets.{s.dataset}.size", [_smaller_inputs(need.cell), *advice[:1]]
    fix = ", or ".join(advice) or "lower width, batch_size and time_steps together"
    raise InputError(
        f"{key}: {s.model} at width {s.width:g} on inputs of {shape_in_words(shape)} needs about "
        f"{gigabytes(amount)} of {memory}, and the limit is {getattr(limits, limit):g} GB. "
        f"To fit, {fix}. If your machines have that much, raise execution.{limit}."
    )


def _running_networks(to_run: list[Task]) -> set[str]:
    """The cells that wait for a network's answers. One that is only scored again needs no network."""
    answers = {path for task in to_run if task.rule.startswith(("extract", "align")) for path in task.outputs}
    return {task.cell.id for task in to_run if task.cell and not answers.isdisjoint(task.inputs)}


def refuse_what_cannot_fit(plan: Plan, to_run: Iterable[Task] | None = None) -> None:
    """Given the jobs that must run, cells that are finished pass, so that their results open on any machine."""
    unfinished = None if to_run is None else _running_networks(list(to_run))
    for need in needs(plan):
        known = not Cost(need.cell).data.assumed  # data that is absent has an error of its own
        if known and (unfinished is None or need.cell.id in unfinished):
            _refuse(need, plan.config.execution)
