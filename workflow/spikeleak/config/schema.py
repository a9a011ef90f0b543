"""Reading a config file."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import yaml
from pydantic import BeforeValidator, PrivateAttr

from spikeleak.auditing.limits import Limits, read_limits
from spikeleak.config import stored_config
from spikeleak.config.execution import Execution
from spikeleak.config.paths import Layout
from spikeleak.data.sources import OwnData, Source
from spikeleak.errors import InputError
from spikeleak.networks.recipe import OPTIONS
from spikeleak.report.options import ReportOptions
from spikeleak.store.checksums import first_spellings
from spikeleak.store.known_data import recognise
from spikeleak.values import Strict, Text, literal, nothing, parse

MAX_BYTES = 100_000
_TOO_LARGE = "is over 100 kB, the limit for a config. Split it, or write lists in place of repeated studies."


def _names(given: Any) -> list[str]:
    return [str(name) for name in (given if isinstance(given, list) else [given])]


def _limits(given: Any) -> Limits | None:
    return None if given in (None, {}) else read_limits(given, "gate")


class Config(Strict):
    results: Text = "results"
    data: Text = "data"
    datasets: dict[str, OwnData] = {}  # noqa: RUF012
    execution: Execution = Execution()
    report: ReportOptions = ReportOptions()
    defaults: dict[str, Any] = {}  # noqa: RUF012
    studies: dict[str, Any] = {}  # noqa: RUF012
    challenge: dict[str, Any] = {}  # noqa: RUF012
    only: Annotated[list[Text], BeforeValidator(_names)] = []  # noqa: RUF012
    override: dict[str, Any] = {}  # noqa: RUF012
    gate: Annotated[Limits | None, BeforeValidator(_limits), nothing()] = None
    release: Annotated[Text | None, nothing()] = None
    _sources: dict[str, Source] = PrivateAttr(default_factory=dict)

    @property
    def layout(self) -> Layout:
        return Layout(Path(self.results).expanduser())

    def model_post_init(self, _: Any) -> None:
        first_spellings.keep_in(self.layout.spellings)

    def store(self) -> None:
        stored_config.store(self.model_dump(mode="json", exclude_defaults=True), self.layout.root)

    def source(self, name: str) -> Source:
        if name not in self._sources:
            self._sources[name] = recognise(
                Source(name=name, own=self.datasets.get(name)), self.layout, Path(self.data)
            )
        return self._sources[name]


class _TextLoader(yaml.SafeLoader):
    """Leaves every scalar as text, for the setting to type. YAML itself reads 1e-3 as text and 010 as eight."""

    yaml_implicit_resolvers = {"<": yaml.SafeLoader.yaml_implicit_resolvers["<"]}  # noqa: RUF012

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        lines: dict[str, int] = {}
        for key, _ in node.value:
            name, line = str(key.value), key.start_mark.line + 1
            if name in lines:
                raise InputError(f"line {line}: the key {name!r} is already on line {lines[name]}. Keep one.")
            lines[name] = line
        return node

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        return mapping | {key.value: self._typed(value) for key, value in node.value if key.value in OPTIONS}

    def _typed(self, node: yaml.Node) -> Any:
        """The user's own options have no declared types. They are typed here, where quotes still show."""
        if isinstance(node, yaml.MappingNode):
            self.flatten_mapping(node)
            return {str(key.value): self._typed(value) for key, value in node.value}
        if isinstance(node, yaml.SequenceNode):
            return [self._typed(each) for each in node.value]
        assert isinstance(node, yaml.ScalarNode)
        return node.value if node.style else literal(node.value)


def read_config(path: Path, overrides: Mapping[str, Any] | None = None) -> Config:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(_TOO_LARGE)
        content = yaml.load(path.read_bytes(), _TextLoader) or {}
    except OSError as error:
        raise InputError(f"{error.strerror}. Name a config file, or make one with `spikeleak init`.") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = "Use ordinary spaces, not tabs or no-break spaces, and check the indentation."
        raise InputError(f"line {line}: not valid YAML: {error.problem}. {hint}") from None
    except yaml.YAMLError:
        raise InputError("is not UTF-8 text. Save it as UTF-8.") from None
    if isinstance(content, dict) and stored_config.is_stored(path):
        content["results"] = os.path.relpath(path.parent)
    return config_from(content, overrides or {})


def _merged(content: Any, given: Any, in_options: bool = False) -> Any:
    """Mappings merge, and anything else is replaced. Snakemake hands over text, so options are typed here."""
    if isinstance(given, list):
        return [_merged(None, each, in_options) for each in given]
    if not isinstance(given, Mapping):
        return literal(given) if in_options else given
    kept = content if isinstance(content, dict) else {}
    return kept | {str(k): _merged(kept.get(str(k)), each, in_options or k in OPTIONS) for k, each in given.items()}


def config_from(content: Any, overrides: Mapping[str, Any]) -> Config:
    if isinstance(content, dict):
        # A section whose lines are all commented out is absent.
        content = {key: value for key, value in _merged(content, overrides).items() if value not in ("", None)}
    config = parse(Config, content, "")
    if len(config.model_dump_json(exclude_defaults=True).encode()) > MAX_BYTES:
        raise InputError(_TOO_LARGE)
    if set(config.results) & set("{}"):
        raise InputError("results: Snakemake reads { and } in a path as a wildcard. Choose another folder name.")
    return config
