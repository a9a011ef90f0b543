"""`results/config.yaml`: a run's whole config, with what the command line added."""

import json
import logging
from pathlib import Path
from typing import Any

import yaml

from spikeleak.names import digest
from spikeleak.networks.recipe import OPTIONS
from spikeleak.storage import write_text

log = logging.getLogger(__name__)
NAME = "config.yaml"
_FIRST_LINE = "# The config of the results in this folder, as spikeleak stored it. Checksum: "


class _Quoted(str):
    """Text among the user's options, where `1e-3` without quotes would be read as a number."""


class _TextDumper(yaml.SafeDumper):
    yaml_implicit_resolvers = {}  # noqa: RUF012


_TextDumper.add_representer(_Quoted, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", text, '"'))


def _as_text(value: Any, in_options: bool = False) -> Any:
    if isinstance(value, dict):
        return {str(key): _as_text(each, in_options or key in OPTIONS) for key, each in value.items()}
    if isinstance(value, list):
        return [_as_text(each, in_options) for each in value]
    if isinstance(value, str):
        return _Quoted(value) if in_options else value
    return json.dumps(value)


def is_stored(path: Path) -> bool:
    """Whether this config lies among its results, wherever they were sent."""
    in_results = any(path.with_name(name).is_dir() for name in ("sources", "cells"))
    return in_results and path.read_bytes().startswith(_FIRST_LINE.encode())


def store(content: dict[str, Any], folder: Path) -> None:
    path, rest = folder / NAME, _as_text({key: value for key, value in content.items() if key != "results"})
    text = path.read_text("utf-8", "replace") if path.is_file() else ""
    first, _, body = text.partition("\n")
    if text and first != _FIRST_LINE + digest(body):
        if folder.resolve() != Path.cwd():
            log.warning("warning: %s was written or edited by hand, so this run's config is not stored there.", path)
        return
    body = yaml.dump(rest, Dumper=_TextDumper, sort_keys=False, allow_unicode=True, default_flow_style=None, width=120)
    write_text(path, f"{_FIRST_LINE}{digest(body)}\n{body}")
