"""Rough sizes of a cell's work, for what its jobs request and for the plan's estimates."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from spikeleak.config.cell import Cell
from spikeleak.data.extent import Extent, extent
from spikeleak.estimates.layer_sizes import Anatomy, anatomy
from spikeleak.networks.catalogue import SURROGATES
from spikeleak.networks.recipe import Recipe
from spikeleak.networks.schedule import scheduled

_GPU_RATE = 2e12  # operations a second that a job can count on
_LAUNCH_SECONDS = 0.005  # of a batch's forward pass on a GPU, however small the network
_START_MINUTES = 15  # to import, load the records and compile

# Megabytes of a job before it holds a network: Python and torch, CUDA's context, and a chunk of queries.
_HOST_MB, _GPU_MB = 2500, 1500
# Bytes that a backward pass takes for each unit, step and record. On a CPU, see the peaks in docs/performance.md.
_FAST_CPU_BYTES, _FUSED_GPU_BYTES, _PLAIN_BYTES, _ANN_BYTES = 12, 24, 44, 16
_FORWARD_BYTES = 12  # a forward pass holds only one layer at a time
_INPUT_BYTES = 16  # events are counted into integers, and then copied


class Memory(NamedTuple):
    """In megabytes. Planning cannot know whether a job will find a GPU, so `host` is enough to run without one."""

    host: float
    gpu: float


@dataclass(frozen=True)
class Cost:
    cell: Cell

    @cached_property
    def data(self) -> Extent:
        return extent(self.cell.source)

    @cached_property
    def network(self) -> Anatomy:
        return anatomy(self.cell.recipe, self.shape)

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.cell.settings.channels or self.data.shape[0], *self.data.shape[1:])

    @property
    def records(self) -> int:
        return self.cell.settings.records or self.data.records

    @property
    def train_records(self) -> int:
        s = self.cell.settings
        if s.protocol == "pool":
            return round(self.records * s.train_fraction / (2 if s.membership.by_person else 1))
        return round(self.records / 2 * (6 / 7 if s.split == "official" else 1 - s.test_fraction))

    @cached_property
    def schedule(self) -> Recipe:
        """With the batch size and the epochs that training will work out, roughly."""
        return scheduled(self.cell.settings, max(1, self.train_records))

    @property
    def features_mb(self) -> float:
        """A reservoir holds all records' features, a model's share of them, and the answers of its fixed layers."""
        s = self.cell.settings
        return 540 + 2 * self.records * s.copies * 0.013 if s.architecture.fixed_features else 0

    @cached_property
    def still(self) -> bool:
        return self.cell.source.facts.still

    @property
    def steps(self) -> int:
        """A `predict` that encodes images is taken to use the default number."""
        s = self.cell.settings
        return s.time_steps if s.predict and s.method.spikes else s.steps(self.still)

    @property
    def operations(self) -> float:
        """Of one record's forward pass."""
        return self.steps * self.network.operations

    @property
    def threads(self) -> int:
        """Small networks run faster side by side than on shared threads."""
        return 1 if self.operations < 2e8 else 4

    def minutes(self, passes: float) -> float:
        """On a GPU, for this many forward passes of one record. A training step counts as three."""
        seconds = passes * (self.operations / _GPU_RATE + _LAUNCH_SECONDS / min(self.schedule.batch_size, 256))
        return _START_MINUTES + seconds / 60

    def input_mb(self, records: int) -> float:
        distinct_steps = 1 if self.still and not self.cell.settings.encoded else self.steps
        return _INPUT_BYTES * records * distinct_steps * math.prod(self.shape) / 1e6

    def _memory(self, records: int, a_parameter: float, a_unit: float) -> float:
        activations = a_unit * records * self.steps * self.network.units
        return (a_parameter * self.network.parameters + activations) / 1e6

    def training(self, records: int | None = None) -> Memory:
        """Of a model that trains on so many records."""
        s = self.cell.settings
        in_chunks = s.private or s.architecture.fixed_features
        batch = min(16 if in_chunks else s.batch_size, records or self.train_records)
        at_once = 1 if in_chunks else batch
        if not s.method.spikes:
            on_cpu = on_gpu = _ANN_BYTES
        elif s.kernels == "fast" and not s.own_layers and s.surrogate in SURROGATES and not s.private:
            on_cpu, on_gpu = _FAST_CPU_BYTES, _FUSED_GPU_BYTES
        else:
            on_cpu = on_gpu = _PLAIN_BYTES
        # Weights, gradients and Adam's two moments take 16 bytes. Writing a checkpoint copies most of that twice.
        return Memory(
            _HOST_MB + self.features_mb + self.input_mb(batch) + self._memory(at_once, 40, on_cpu),
            _GPU_MB + self.features_mb + self.input_mb(batch) + self._memory(at_once, 20, on_gpu),
        )

    def querying(self, models: int = 1, gradients: bool = False) -> Memory:
        """Of a job that holds so many models at once. Queries shrink their chunks, down to one record."""
        a_parameter = 8 + models * (8 if gradients else 4)
        held = self.input_mb(1) + self._memory(1, a_parameter, _PLAIN_BYTES if gradients else _FORWARD_BYTES)
        return Memory(_HOST_MB + min(self.features_mb, 540) + held, _GPU_MB + held)
