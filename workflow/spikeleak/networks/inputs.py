"""Records as a network takes them."""

import copy
import math

import numpy as np
import torch
from torch import Tensor

from spikeleak.data.augmentation import cutmix
from spikeleak.data.datasets import DATASETS
from spikeleak.data.events import frames
from spikeleak.data.kinds import Kind
from spikeleak.data.records import Records
from spikeleak.hooks import resolve
from spikeleak.networks.gpu import memory
from spikeleak.networks.recipe import Recipe
from spikeleak.networks.user_code.augmentation import augment

_CHANNELS = 128  # of the largest layer of a built-in network, at full width and the input's resolution


class Inputs:
    """Batches [T, B, ...] of records, which are addressed by their position in `rows`."""

    def __init__(
        self, recipe: Recipe, store: Records, rows: np.ndarray, labels: np.ndarray, device: torch.device
    ) -> None:
        self.recipe, self.store, self.rows, self.device = recipe, store, rows, device
        source = store.facts.source
        self.mirror = source.own.mirror if source.own else source.facts.mirror
        self.classes = len(store.classes)
        self.labels = torch.tensor(labels, device=device)
        self.still = store.kind.still
        self.steps = recipe.steps(self.still)
        self.shape = (recipe.channels or store.shape[0], *store.shape[1:])
        self._resident: Tensor | None = None
        self._standard: Tensor | None = None
        published = DATASETS.get(source.name)
        if recipe.architecture.standardize and published and published.mean and self.shape[0] == len(published.mean):
            self._standard = torch.tensor([published.mean, published.std], device=device)[..., None, None]

    def __len__(self) -> int:
        return len(self.rows)

    def under(self, recipe: Recipe) -> "Inputs":
        """For a recipe that feeds them alike. The records are shared, because they may fill a GPU."""
        other = copy.copy(self)
        other.recipe = recipe
        return other

    def keep_on_device(self, budget: int) -> None:
        """Hold all records on the device, if they fit in `budget` bytes."""
        sample = self._read(np.arange(1))
        events = self.store.kind.binned
        if len(self) * (2 * sample.size if events else sample.nbytes) > budget:
            return
        dtype = torch.int16 if events else torch.from_numpy(sample).dtype
        resident = torch.empty(len(self), *sample.shape[1:], dtype=dtype, device=self.device)
        for positions in self.chunks(np.arange(len(self))):
            values = self._read(positions)
            if events and values.max() > np.iinfo(np.int16).max:
                return
            resident[positions[0] : positions[-1] + 1] = torch.from_numpy(values)
        self._resident = resident

    def records_at_once(self, gradients: bool = False) -> int:
        """How many records a pass takes. With `gradients`, it keeps all layers' activations for a backward pass."""
        pixels = self.steps * math.prod(self.shape[1:]) * max(self.recipe.width, 0.25)
        if self.device.type != "cuda":
            return int(np.clip(2**18 // pixels, 1, 256))
        units = self.steps * max(math.prod(self.shape), (self.recipe.hidden or 0) * self.recipe.width)
        values = max(_CHANNELS * pixels, units)
        if self.recipe.own_forward:  # it may be wider than ours, and a `predict` may repeat an image for many steps
            values *= 64 if self.recipe.predict and self.still else 4
        return memory.records_at_once(self.device, values, gradients)

    def chunks(self, positions: np.ndarray, gradients: bool = False) -> list[np.ndarray]:
        """Batches for queries, of a size that bounds memory."""
        size = self.records_at_once(gradients)
        return [positions[first : first + size] for first in range(0, len(positions), size)]

    def send(self, array: np.ndarray) -> Tensor:
        """To the device, without waiting for it."""
        tensor = torch.from_numpy(np.ascontiguousarray(array))
        return tensor.pin_memory().to(self.device, non_blocking=True) if self.device.type == "cuda" else tensor

    def _read(self, positions: np.ndarray) -> np.ndarray:
        return self.store.read(self.rows[positions], self.steps, self.recipe.framing, counts_as=np.float32)

    def raw(self, positions: np.ndarray) -> Tensor:
        """Images [B, C, H, W] from 0 to 1, vectors [B, C], frames [B, T, C, H, W] or sequences [B, T, C]."""
        x = self.send(self._read(positions)) if self._resident is None else self._resident[self.send(positions)]
        pixels = self.store.kind is Kind.images and x.dtype == torch.uint8 and not self.store.as_stored
        x = x / 255 if pixels else x.float()
        if self.shape[0] != self.store.shape[0]:
            x = x.mean(1, keepdim=True).expand(-1, *self.shape)
        return x

    def augmented(self, positions: np.ndarray, draws: np.ndarray) -> Tensor:
        """As `raw`, with each record changed as its row of uniform `draws` says."""
        augmentation, size = self.recipe.augmenting, self.store.sensor
        if augmentation.on_events:
            change, seeds = resolve(augmentation.on_events), draws.view(np.uint32)
            kept = [
                change(self.store.events(row), size, np.random.default_rng(seed))
                for row, seed in zip(self.rows[positions], seeds, strict=True)
            ]
            x = self.send(np.stack([frames(k, self.steps, size, self.recipe.framing) for k in kept], dtype=np.float32))
        else:
            x = self.raw(positions)
        if augmentation.on_batch:
            x = resolve(augmentation.on_batch)(x.flatten(1, -3), self.send(draws), self.mirror).view(x.shape)
        return augment(self.recipe.augmentation, x, draws, self.recipe.augmentation_options) if augmentation.own else x

    def scaled(self, x: Tensor) -> Tensor:
        """Raw records in the range that the network expects. Each is scaled alone, whatever its batch mates."""
        if self._standard is not None:
            return (x - self._standard[0]) / self._standard[1]
        if not self.still and not self.recipe.fed_as_snn and not self.store.as_stored:
            return x / x.abs().amax((1, 2, 3, 4), keepdim=True).clamp(min=1e-12)
        return x

    def sequence(self, x: Tensor) -> Tensor:
        """[B, ...] to [T, B, ...]. An image is the input at every step."""
        return x.expand(self.steps, *x.shape) if self.still else x.transpose(0, 1)

    def batch(self, positions: np.ndarray) -> Tensor:
        return self.sequence(self.scaled(self.raw(positions)))

    def sample(self) -> Tensor:
        """The same few records for every model."""
        return self.batch(np.linspace(0, len(self) - 1, 8).astype(int))

    def targets(self, positions: np.ndarray) -> Tensor:
        """One-hot labels [B, classes]."""
        return (self.labels[self.send(positions), None] == torch.arange(self.classes, device=self.device)).float()

    def training_batch(self, positions: np.ndarray, draws: np.ndarray) -> tuple[Tensor, Tensor]:
        """Augmented and scaled records [B, ...], not yet a sequence, and their targets."""
        x, targets = self.augmented(positions, draws), self.targets(positions)
        if self.recipe.augmenting.cutmix:
            mixed, targets = cutmix(x.flatten(1, -3), targets, self.send(draws))
            x = mixed.view(x.shape)
        return self.scaled(x), targets
