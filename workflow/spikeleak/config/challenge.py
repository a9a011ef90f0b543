"""The `challenge:` section: a MICO challenge to attack, downloaded or trained here."""

import json
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from spikeleak.config.cell import Cell
from spikeleak.config.identity import identity
from spikeleak.config.paths import Layout
from spikeleak.data import files
from spikeleak.data.datasets import DATASETS
from spikeleak.names import digest
from spikeleak.values import Count, Strict, Text, nothing

PHASES = ("train", "dev", "final")
_TRAINING_SIZES = {"cifar10": 50_000, "purchase100": 150_000}
_MODELS = 200  # in each scenario of a download


class Counts(Strict):
    train: Annotated[Count, Field(ge=4, le=1000)] = 100
    dev: Annotated[Count, Field(le=1000)] = 50
    final: Annotated[Count, Field(le=1000)] = 50


class Rules(Strict):
    task: Literal["cifar10", "purchase100"] = "cifar10"
    folder: Annotated[Text | None, nothing()] = None  # holds <task>/; without it the models are trained here
    scenarios: Annotated[dict[Annotated[str, Field(pattern=r"^[A-Za-z0-9]+$")], dict[str, Any]], Field(min_length=1)]
    models: Counts = Counts()
    records: Annotated[Count | None, nothing("all")] = None
    training_size: Count | None = None
    challenge_size: Annotated[Count, Field(ge=10)] = 100  # members, and as many non-members
    references: Annotated[Count, Field(ge=2)] = 25
    variant: Literal["described", "published"] = "described"

    @property
    def pool(self) -> int:
        return self.records or DATASETS[self.task].records or 0

    @property
    def training(self) -> int:
        return self.training_size or _TRAINING_SIZES[self.task]

    def _is_download(self) -> bool:
        """A challenge that was trained here has a solution for every model."""
        models = list((Path(self.folder or "").expanduser() / self.task).glob("*/*/model_*"))
        return len(models) >= _MODELS and not all((model / "solution.csv").exists() for model in models)

    @model_validator(mode="after")
    def _sizes_are_the_folders(self) -> Self:
        """Other sizes turn the same seeds into other records, and `solution.csv` would not show it."""
        sizes = {task: (DATASETS[task].records, training) for task, training in _TRAINING_SIZES.items()}
        written = (self.pool, self.training)
        if self.folder and written != sizes[self.task] and (written in sizes.values() or self._is_download()):
            records, training = sizes[self.task]
            raise ValueError(
                f"MICO's {self.task} models were trained on {training:,} of {records:,} records, and `training_size` "
                f"and `records` say {self.training:,} of {self.pool:,}. Remove both keys."
            )
        return self

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if not self.challenge_size <= self.training <= self.pool - self.challenge_size:
            raise ValueError(
                f"training_size must lie between challenge_size and records - challenge_size "
                f"({self.challenge_size} and {self.pool - self.challenge_size}), and is {self.training}."
            )
        return self


@dataclass
class Challenge:
    rules: Rules
    scenarios: dict[str, Cell]

    def to_json(self) -> str:
        cells = {name: cell.model_dump(exclude_defaults=True) for name, cell in sorted(self.scenarios.items())}
        return json.dumps(self.rules.model_dump(exclude_defaults=True) | {"scenarios": cells}, sort_keys=True)

    @classmethod
    def from_json(cls, text: str) -> Self:
        rules = Rules.model_validate_json(text)
        return cls(rules, {name: Cell(**cell) for name, cell in rules.scenarios.items()})

    def for_training(self, scenario: str) -> "Challenge":
        """Only what affects one scenario's models."""
        r = self.rules
        sizes = {"records": r.pool, "training_size": r.training, "challenge_size": r.challenge_size}
        return Challenge(
            Rules.model_validate({"task": r.task, "scenarios": {"one": {}}, **sizes}), {"one": self.scenarios[scenario]}
        )

    def root(self, layout: Layout) -> Path:
        """The folder that holds <task>/."""
        if self.rules.folder:
            return Path(self.rules.folder).expanduser()
        return layout.challenge / "models" / digest({name: self.family(name) for name in self.scenarios}, self.phases)

    def fingerprint(self, layout: Layout) -> str:
        """Of a downloaded challenge's files; empty where there are none."""
        root = self.root(layout) / self.rules.task
        return files.content_hash(root, files.walk(root)) if self.rules.folder and root.is_dir() else ""

    def family(self, scenario: str) -> str:
        """The name that a scenario's models share when they are trained here."""
        sizes = self.rules.pool, self.rules.training, self.rules.challenge_size
        return identity("models", ["challenge", self.rules.task], self.scenarios[scenario].family, sizes)

    @cached_property
    def id(self) -> str:
        families = {name: self.family(name) for name in self.scenarios}
        rest = self.rules.model_dump(exclude_defaults=True, exclude={"scenarios"})
        if bits := {name: each for name, cell in self.scenarios.items() if (each := cell.settings.weight_bits)}:
            rest["weight_bits"] = bits  # which changes the answers, and not the models
        if self.rules.variant == "described":
            rest["features"] = "standardised"  # answers that were stored without this are on each model's own scale
        return identity("features", ["challenge"], families, rest, self.phases)

    @property
    def submission(self) -> str:
        return identity("scores", ["challenge"], self.id)

    def folder(self, root: Path, scenario: str, number: int) -> Path:
        return root / self.rules.task / f"{self.rules.task}_{scenario}" / self.phases[number] / f"model_{number}"

    @cached_property
    def phases(self) -> dict[int, str]:
        """Each model's number and phase. In a download, a number that is skipped counts as a missing model."""
        found = {}
        if self.rules.folder:
            for path in (Path(self.rules.folder).expanduser() / self.rules.task).glob("*/*/model_*"):
                if path.parent.name in PHASES and re.fullmatch(r"model_\d{1,4}", path.name):
                    found[int(path.name[6:])] = path.parent.name
        if not found:
            return dict(enumerate(phase for phase in PHASES for _ in range(getattr(self.rules.models, phase))))
        return {number: found[min(n for n in found if n >= number)] for number in range(max(found) + 1)}
