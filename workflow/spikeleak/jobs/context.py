"""What every job that runs a cell's networks needs."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from spikeleak.auditing.membership import everyone
from spikeleak.config.cell import ALL, Cell, slot_name
from spikeleak.config.paths import Layout
from spikeleak.data.records import Records
from spikeleak.networks.encodable import require_encodable
from spikeleak.networks.gpu.memory import for_records
from spikeleak.networks.gpu.precision import arithmetic
from spikeleak.networks.inputs import Inputs
from spikeleak.networks.models.building import network_for
from spikeleak.networks.models.network import Network
from spikeleak.networks.randomness import secretly_seeded, seeded
from spikeleak.networks.training.devices import describe
from spikeleak.seeds import derive
from spikeleak.store import stored_membership
from spikeleak.store.metadata import require_whole
from spikeleak.store.provenance import Watch


@dataclass
class JobContext:
    cell: Cell
    layout: Layout
    device: torch.device
    pair: int | None = 0  # whose membership is the same in a pool of any size; None for the model on all records
    more_hooks: tuple[str, ...] = ()  # the user's code that the job runs, beside the cell's

    def __post_init__(self) -> None:
        self.watch = Watch(self.cell, self.more_hooks)
        self.store = Records(self.layout.data(self.cell.data))
        require_encodable(self.cell.settings.encoding, self.store)
        if self.pair is None:
            self.membership = everyone(self.store.labels)
        else:
            self.membership = stored_membership.for_pair(self.cell, self.layout, self.store, self.pair)
        self.inputs = Inputs(self.cell.recipe, self.store, self.membership.rows, self.membership.labels, self.device)
        if self.device.type == "cuda":
            self.inputs.keep_on_device(for_records(self.device))

    def slot(self, index: int) -> str:
        return ALL if self.pair is None else slot_name(index)

    def network(self, weights: Path | None = None) -> Network:
        """A network of the cell on the device: untrained, or with stored weights."""
        return network_for(self.inputs, weights=weights and require_whole(weights))

    @contextmanager
    def asking(self, *role: str | int) -> Iterator[None]:
        """Seeds a query, and keeps it in float32 on a GPU.

        Each model's random encoder gets draws of its own, as an attacker would find it.
        """
        settings = self.cell.settings
        draws = secretly_seeded(self.device) if settings.secret else seeded(derive(settings.seed, "query", *role))
        with draws, arithmetic(self.device):
            yield

    def facts(self, models: Iterable[str] = ()) -> dict[str, Any]:
        """The fields of `NetworkMetadata`, for an artifact that follows from these models."""
        self.watch.verify()
        models = list(models)
        return {
            "cell": self.cell,
            "fingerprint": self.store.fingerprint,
            "code": self.watch.code if models else self.watch.code_and_named_files,
            "models": self.watch.checksums(self.layout, models),
            "device": describe(self.device),
            "shape": self.inputs.shape,
            "classes": self.inputs.classes,
            "still": self.inputs.still,
        }
