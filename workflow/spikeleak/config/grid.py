"""One grid as it is written: its axes, and the keys that are not axes."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from spikeleak.attacks.catalogue import ATTACKS, attack_named
from spikeleak.config.hook_options import read_options
from spikeleak.config.settings import DEFAULTS, Settings
from spikeleak.errors import InputError, unknown
from spikeleak.hooks import is_hook
from spikeleak.networks.recipe import OPTIONS
from spikeleak.networks.schedule import SCHEDULE
from spikeleak.values import Strict, choose, parse

NOT_AXES = ("attacks", "attack_options", "track_epochs", "label")


class _Switches(Strict):
    track_epochs: bool


@dataclass(frozen=True)
class Grid:
    where: str
    axes: dict[str, list[Any]]
    attacks: list[str] | None = None
    attack_options: dict[str, dict[str, Any]] | None = None
    track_epochs: bool = False
    label: str | None = None

    @property
    def size(self) -> int:
        return math.prod(len(values) for values in self.axes.values())

    def points(self) -> Iterator[dict[str, Any]]:
        for values in itertools.product(*self.axes.values()):
            yield dict(zip(self.axes, values, strict=True))


def _listed(given: Any, where: str) -> list[Any]:
    if given in ([], ""):
        raise InputError(f"{where}: is empty. Give at least one value, or remove the key.")
    values = given if isinstance(given, list) else [given]
    if any(isinstance(value, list | dict) for value in values):
        raise InputError(f"{where}: expected a value or a flat list of values.")
    return values


def _named(value: Any, choices: Any, what: str, where: str) -> str:
    try:
        return choose(value, choices, what)
    except ValueError as error:
        raise InputError(f"{where}: {error}") from None


def _attack(value: Any, where: str) -> str:
    if is_hook(value):
        return str(value)
    try:
        return _named(value, ATTACKS, "attack", where)
    except InputError as error:
        raise InputError(f"{error} Or name your own as package.module:function.") from None


def _attack_options(given: Any, where: str) -> dict[str, dict[str, Any]]:
    if not isinstance(given, dict):
        raise InputError(f"{where}: expected {{attack: {{option: value}}}}.")
    options = {}
    for key, values in given.items():
        name = _attack(key, where)
        if not attack_named(name).options.model_fields:
            raise InputError(f"{where}.{name}: this attack has no options.")
        options[name] = parse(attack_named(name).options, values, f"{where}.{name}").model_dump(exclude_defaults=True)
    return options


def _label(given: Any, where: str) -> str:
    if isinstance(given, list | dict) or not str(given).strip():
        raise InputError(f'{where}: expected one name for the whole grid, such as "Noisy neuron".')
    return " ".join(str(given).split())


def _value(key: str, given: Any, where: str) -> Any:
    if key in SCHEDULE and str(given).strip().lower() == "auto":  # undoes a value under `defaults`
        return None
    return getattr(parse(Settings, {key: given}, where), key)


def read_keys(given: Any, where: str, datasets: list[str]) -> dict[str, Any]:
    """Check and type every key of a grid. Axes come back as lists without repeats."""
    if not isinstance(given, dict):
        raise InputError(f"{where}: expected settings as `key: value` lines.")
    typed: dict[str, Any] = {}
    options: dict[str, list[Any]] = {}
    for key, value in given.items():
        at = f"{where}.{key}"
        if key == "attacks":
            typed[key] = [_attack(name, at) for name in _listed(value, at)]
        elif key == "attack_options":
            typed[key] = _attack_options(value, at)
        elif key in OPTIONS:
            options |= read_options(key, value or {}, at)
        elif key == "track_epochs":
            typed[key] = parse(_Switches, {key: value}, where).track_epochs
        elif key == "label":
            typed[key] = _label(value, at)
        elif key == "dataset":
            typed[key] = [_named(name, datasets, "data set", at) for name in _listed(value, at)]
        elif key in DEFAULTS:
            typed[key] = [_value(key, each, where) for each in _listed(value, at)]
        else:
            raise InputError(f"{where}: {unknown('key', key, [*DEFAULTS, *OPTIONS, *NOT_AXES])}")
    typed = {key: list(dict.fromkeys(value)) if isinstance(value, list) else value for key, value in typed.items()}
    return typed | options


def read_grids(
    study: Any, where: str, defaults: dict[str, Any], datasets: list[str], override: dict[str, Any] | None = None
) -> list[Grid]:
    """A study's grids: one, or a list whose union it is."""
    written = study if isinstance(study, list) else [study]
    if not written or not all(written):
        raise InputError(f"{where}: is empty. Give it at least one setting, such as `dataset: digits`.")
    grids = []
    for number, given in enumerate(written):
        at = f"{where}[{number}]" if isinstance(study, list) else where
        keys = defaults | read_keys(given, at, datasets) | (override or {})
        options = sorted(key for key in keys if key.startswith(OPTIONS))
        axes = {key: keys[key] for key in (*DEFAULTS, *options) if key in keys}  # in one order, however written
        grids.append(Grid(at, axes, **{key: keys[key] for key in NOT_AXES if key in keys}))
    return grids
