"""The settings of one cell: a recipe, and the records and protocol that it is used with."""

from dataclasses import fields
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from spikeleak.auditing.split import Split
from spikeleak.networks.recipe import OPTIONS, Recipe
from spikeleak.values import Count, Fraction, Text, Whole, nothing


def _even_pool(size: int) -> int:
    if size % 2:
        raise ValueError(f"must be even, because models come in pairs. Use {max(4, size + 1)}, not {size}.")
    return size


class Settings(Recipe):
    """Identities hash only what differs from these defaults. Add settings freely, but never change a default."""

    dataset: Text = "digits"
    records: Annotated[Annotated[Count, Field(ge=8)] | None, nothing("all")] = None
    split: Literal["random", "official"] = "random"
    test_fraction: Fraction = 0.5
    protocol: Literal["shadow", "pool"] = "shadow"
    pool_size: Annotated[Count, Field(le=1024), AfterValidator(_even_pool)] = 16
    canaries: Whole = 0
    target_weights: Annotated[Text | None, nothing()] = None
    target_members: Annotated[Text | None, nothing()] = None
    unit: Literal["record", "subject"] = "record"
    train_fraction: Fraction = 0.5

    __hash__ = Recipe.__hash__

    @property
    def membership(self) -> Split:
        return Split(**{name: getattr(self, name) for name in MEMBERSHIP})

    def shown(self, name: str) -> Any:
        """A setting's value as the tables give it."""
        if name == "readout":
            return self.readout or self.usual_readout
        return None if name in self.auto else getattr(self, name)

    def reset(self, *names: str) -> "Settings":
        return self.model_copy(update={name: _FIELDS[name].default for name in names})


_FIELDS = Settings.model_fields
# The tables' first columns, in an order that users rely on. Any other setting follows them.
_FIRST = """
    dataset records split test_fraction framing channels model width stages hidden dropout normalization pooling
    strategy augmentation neuron surrogate time_steps loss optimizer learning_rate momentum weight_decay lr_decay
    epochs batch_size seed protocol pool_size canaries dp_epsilon dp_delta dp_clip dp_noise kernels precision
    target_weights target_members tau trainer predict unit
"""
DEFAULTS = {name: _FIELDS[name].default for name in (*_FIRST.split(), *_FIELDS) if name not in (*OPTIONS, "auto")}

# Cells that agree on these share their membership, so their results can be paired.
MEMBERSHIP = tuple(field.name for field in fields(Split))
