"""A cell, and the names of the artifacts that it needs."""

import json
from functools import cached_property
from typing import Any

from spikeleak.attacks.catalogue import Chosen, Query, choose_attack
from spikeleak.config.identity import identity
from spikeleak.config.settings import MEMBERSHIP, Settings
from spikeleak.data.datasets import DATASETS
from spikeleak.data.sources import Source
from spikeleak.networks.recipe import Recipe
from spikeleak.values import Strict

ALL = "all"  # in place of 0a, 0b, ... for the model that trains on all records
START = "initial_weights"
OWN = "own"  # in place of 0a, 0b, ... for a model that the user trained


def _as_named(source: Source) -> Source:
    """The source as it was declared when its results were named, which may be before its files were moved."""
    if source.named_after:
        return Source(name=source.name, own=source.named_after)
    return source


def data_id(source: Source) -> str:
    return identity("data", [source.name], _as_named(source).model_dump(exclude_defaults=True))


def slot_name(index: int) -> str:
    """0a, 0b, 1a, ... Under `shadow`, 0a is the target and 0b the shadow."""
    return f"{index // 2}{'ab'[index % 2]}"


class Cell(Strict):
    """Complete settings, with those that cannot matter at their defaults."""

    settings: Settings
    source: Source
    files: dict[str, str] = {}  # checksums of the files that settings name  # noqa: RUF012
    attack_options: dict[str, dict[str, Any]] = {}  # noqa: RUF012

    def to_json(self) -> str:
        return json.dumps(self.model_dump(exclude_defaults=True), sort_keys=True)

    def _identifying(self) -> str:
        return self.model_copy(update={"source": _as_named(self.source)}).to_json()

    def _name(self, stage: str, *content: Any) -> str:
        s = self.settings
        return identity(stage, [s.strategy, s.model.rpartition(":")[2], s.dataset], *content)

    @cached_property
    def id(self) -> str:
        return self._name("scores", identity("features", [], self.family), self._identifying())

    @cached_property
    def data(self) -> str:
        return data_id(self.source)

    @property
    def recipe(self) -> Recipe:
        """The settings that describe the network.

        A cnn without sizes gets those published for the data set, which are too deep to train from noised gradients.
        """
        s, twin = self.settings, DATASETS.get(self.settings.dataset)
        published = s.model == "cnn" and (s.initial_weights or not s.auto)
        sizes = {"stages": s.stages or twin.stages, "hidden": s.hidden or twin.hidden} if twin and published else {}
        values: dict[str, Any] = {name: getattr(s, name) for name in Recipe.model_fields} | sizes
        return Recipe.model_construct(**values)

    @cached_property
    def trained(self) -> "Cell":
        """This cell without whatever leaves its models' weights as they are."""
        settings = self.settings.reset("pool_size", "target_weights", "target_members", "weight_bits", "public_weights")
        files = {name: checksum for name, checksum in self.files.items() if name in (*settings.hooks, START, "model")}
        return Cell(settings=settings, source=self.source, files=files)

    @property
    def queried(self) -> "Cell":
        """This cell without whatever leaves its models' answers as they are."""
        settings = self.trained.settings.model_copy(update={"weight_bits": self.settings.weight_bits})
        return Cell(settings=settings, source=self.source, files=self.trained.files)

    @cached_property
    def ann(self) -> "Cell":
        """The cell whose models a `conversion` cell converts. That ANN sees an image once, and not encoded."""
        settings = self.trained.settings.reset("encoding").model_copy(update={"strategy": "ann"})
        if self.source.facts.still:
            settings = settings.reset("time_steps")
        return Cell(settings=settings, source=self.source, files=self.trained.files)

    @property
    def of_family(self) -> "Cell":
        """The same for all cells of a family. Converted models of images serve every T and every encoding."""
        settings = self.trained.settings
        if settings.method.converted:
            settings = self.ann.settings.model_copy(update={"strategy": "conversion"})
        return Cell(settings=settings, source=self.source, files=self.trained.files)

    @property
    def of_own_model(self) -> "Cell":
        """The same for all cells that put questions to the same model of the user's."""
        files = {name: checksum for name, checksum in self.files.items() if name != "target_members"}
        return Cell(settings=self.settings.reset("pool_size", "target_members"), source=self.source, files=files)

    @cached_property
    def on_all_records(self) -> "Cell":
        """The cell whose one model is released: trained alike, with no record held out and none mislabelled."""
        settings = self.settings.reset(*(name for name in MEMBERSHIP if name not in ("dataset", "seed")))
        return Cell(settings=settings, source=self.source, files=self.files)

    @cached_property
    def family(self) -> str:
        """The name that the cell's models share."""
        if self.settings.method.converted:
            return self._name("models", self.ann.family)
        return self._name("models", self.data, self.trained._identifying())

    @property
    def pairs(self) -> int:
        return self.settings.pool_size // 2 if self.settings.protocol == "pool" else 1

    @property
    def slots(self) -> list[str]:
        """Each model's place in its family."""
        return [slot_name(index) for index in range(2 * self.pairs)]

    @property
    def all_slots(self) -> list[str]:
        return [*self.slots, OWN] if self.audits_own else self.slots

    @property
    def audits_own(self) -> bool:
        return self.settings.target_weights is not None

    def model(self, slot: str) -> str:
        return f"{self.family}-{slot}"

    @property
    def hooks(self) -> list[str]:
        """The user's code that the cell's models and their answers depend on."""
        return sorted(set(self.settings.hooks.values()))

    def attack(self, name: str) -> Chosen:
        return choose_attack(name, self.attack_options.get(name, {}), self.settings.augmentation != "none")

    def query(self, attack: str) -> Query:
        return self.attack(attack).query

    def features(self, query: Query, own: bool = False) -> str:
        """The name of the folder with the answers to `query` of the cell's models, or of the user's own."""
        s = self.settings
        content: list[Any] = [self.family, s.time_steps, query]
        if own:
            content.append(self.files["target_weights"])
        # Cells with the same models can differ in these.
        if after_training := s.model_dump(include={"encoding", "weight_bits"}, exclude_defaults=True):
            content.append(after_training)
        return f"{query.slug}-{self._name('features', *content)}"
