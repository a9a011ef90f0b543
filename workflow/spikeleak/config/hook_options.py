"""`model_options` and `trainer_options`: keyword arguments for the user's code. Each is a setting of its own."""

import json
from collections.abc import Mapping
from typing import Any

from spikeleak.errors import InputError
from spikeleak.networks.recipe import OPTIONS

_RESERVED = {"model_options": ("shape", "classes", "strategy", "activation"), "trainer_options": ("seed", "device")}


def read_options(key: str, given: Any, where: str) -> dict[str, list[Any]]:
    """An axis such as `model_options.beta` for each option."""
    if not isinstance(given, dict):
        raise InputError(f"{where}: expected keyword arguments as `name: value` lines.")
    axes = {}
    for name, written in given.items():
        if not str(name).isidentifier():
            raise InputError(f"{where}: {name!r} cannot be the name of a keyword argument.")
        if name in _RESERVED[key]:
            raise InputError(f"{where}.{name}: spikeleak passes that argument itself. Remove or rename the option.")
        if written == []:
            raise InputError(f"{where}.{name}: is an axis without values. For an empty list as the value, write [[]].")
        values = written if isinstance(written, list) else [written]
        axes[f"{key}.{name}"] = list({json.dumps(value, sort_keys=True): value for value in values}.values())
    return axes


def nested(written: Mapping[str, Any]) -> dict[str, Any]:
    """One point of a grid, with its options gathered into their mappings."""
    values: dict[str, Any] = {}
    for name, value in written.items():
        key, dot, option = name.partition(".")
        values[key] = values.get(key, {}) | {option: value} if dot else value
    return values


def columns(settings: Any) -> dict[str, Any]:
    """Each option as a table shows it. A blank means that it was not given, so None is spelt out."""

    def shown(value: Any) -> Any:
        plain = isinstance(value, str | int | float) and not isinstance(value, bool)
        return value if plain else json.dumps(value, sort_keys=True, ensure_ascii=False)

    return {f"{key}.{name}": shown(value) for key in OPTIONS for name, value in sorted(getattr(settings, key).items())}
