"""DP-SGD for a reservoir's readout, on features that are computed once. Without DP, it is the same with no noise."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from spikeleak.data.augmentation import DRAWS
from spikeleak.networks.gpu.precision import arithmetic
from spikeleak.networks.guarantee import Guarantee
from spikeleak.networks.inputs import Inputs
from spikeleak.networks.kernels.fixed_layers import digest
from spikeleak.networks.models.network import Network, Stack
from spikeleak.networks.randomness import fill_all, secret_generator
from spikeleak.networks.training.accounting import centring_epochs
from spikeleak.networks.training.dp_sgd import PrivateStep, Sums, Units, clip_factors
from spikeleak.networks.training.optimizer import Optimizer
from spikeleak.seeds import generator

_KEPT_OF_THE_MEAN = 0.15  # what remains of the features' common direction serves as a bias
_AT_ONCE = 2**24  # values in a block of features, or of its units' gradients
_NEGLIGIBLE = 1e-3  # of the clip. Most records soon have less, and leaving them out nearly halves the work.
_last: dict[object, Tensor] = {}


@torch.no_grad()
def _features(network: Stack, inputs: Inputs, width: int) -> Tensor:
    """[N, copies, D] of length 1, for all of the cell's records. The next model of a pool finds them here."""
    recipe, body = inputs.recipe, network.body
    records = inputs.store.fingerprint, inputs.rows.tobytes(), inputs.device
    key = digest(body[:-1]), records, recipe
    if key not in _last:
        _last.clear()
        unread = Stack([*body[:-1], nn.Identity()], None)
        unread.runner, rng = network.runner, secret_generator() if recipe.secret else generator(recipe.seed, "copies")
        if recipe.own_layers:  # the user's neurons may be random
            fill_all(rng)
        features = torch.empty(len(inputs), recipe.copies, width, device=inputs.device)
        for some in inputs.chunks(np.arange(len(inputs))):
            for copy in range(recipe.copies):
                x, _ = inputs.training_batch(some, rng.random((len(some), DRAWS), np.float32))
                with arithmetic(inputs.device):
                    features[some[0] : some[-1] + 1, copy] = unread(inputs.sequence(x)).mean(0).nan_to_num(0, 0, 0)
        _last[key] = features
    return _last[key]


@dataclass
class _Block:
    """G units with equally many rows. A row is one copy of one record."""

    units: np.ndarray  # [G]
    features: Tensor  # [G, rows, D]
    targets: Tensor  # [G, rows, classes]
    lengths: Tensor  # [G, rows]

    def among(self, chosen: np.ndarray) -> "_Block":
        kept = np.flatnonzero(chosen[self.units])
        return self if len(kept) == len(self.units) else _Block(*(each[kept] for each in vars(self).values()))


def _blocks(features: Tensor, inputs: Inputs, units: Units) -> Iterator[_Block]:
    sizes, (_, copies, width) = units.sizes, features.shape
    for size in np.unique(sizes):
        rows_each = 1 if size * copies == 1 else max(size * copies, inputs.classes)
        alike, most = np.flatnonzero(sizes == size), max(1, _AT_ONCE // (width * rows_each))
        for some in np.split(alike, range(most, len(alike), most)):
            positions = np.stack([units.groups[unit] for unit in some])
            rows = features[inputs.send(positions)].flatten(1, 2)
            targets = inputs.targets(positions.ravel().repeat(copies)).unflatten(0, rows.shape[:2])
            yield _Block(some, rows, targets, rows.norm(dim=2))


class ReadoutStep(PrivateStep):
    """Rates are all positive, so most of a feature vector is what all records share, and it would use up the clip.

    Gradients are therefore taken with that direction shrunk, and are then carried back to the plain features.
    """

    def __init__(self, network: Network, optimizer: Optimizer, inputs: Inputs, plan: Guarantee, units: Units) -> None:
        super().__init__(network, optimizer, inputs, plan, units)
        assert isinstance(network, Stack)
        ((self.name, self.weight),) = self.trained.items()
        self.blocks = list(_blocks(_features(network, inputs, self.weight.shape[1]), inputs, units))
        self.common = torch.zeros_like(self.weight[0])

    def _sampled(self, batch: np.ndarray) -> Iterator[_Block]:
        chosen = np.bincount(batch, minlength=len(self.units)) > 0
        return (block.among(chosen) for block in self.blocks)

    def _scaled(self, rows: Tensor, factor: float) -> Tensor:
        """[..., D] with the common direction times this factor."""
        return torch.addcmul(rows, rows @ self.common[:, None], self.common, value=factor - 1)

    def centre(self, role: str) -> None:
        """Find the common direction, in steps that the accountant counts like the others."""
        mean = torch.zeros_like(self.common)
        for epoch in range(centring_epochs(self.recipe)):
            for batch in self.epoch(f"centring {role}", epoch):
                means = (block.features.mean(1) for block in self._sampled(batch))
                total = sum((clip_factors(each.norm(dim=1), 1.0) @ each for each in means), torch.zeros_like(mean))
                mean += self.noised(total, 1.0)
        self.common = functional.normalize(mean, dim=0)
        for block in self.blocks:
            block.features = self._scaled(block.features, _KEPT_OF_THE_MEAN)
            block.lengths = block.features.norm(dim=2)

    def clipped(self, batch: np.ndarray, rng: np.random.Generator) -> Iterator[tuple[Tensor, Sums]]:
        weight, clip = self._scaled(self.weight.detach(), 1 / _KEPT_OF_THE_MEAN), self.recipe.clip
        for block in self._sampled(batch):
            rows, size = block.features.flatten(0, 1), block.features.shape[1]
            logits = (rows @ weight.T).requires_grad_()
            loss = self.objective.of_outputs(logits[None], block.targets.flatten(0, 1)).sum()
            errors = torch.autograd.grad(loss, logits)[0].nan_to_num(0, 0, 0)
            if size == 1:
                norms = errors.norm(dim=1, keepdim=True) * block.lengths
                errors = (errors * clip_factors(norms, clip)).where(counts := norms > _NEGLIGIBLE * clip, 0)
                kept = counts[:, 0].nonzero()[:, 0] if counts.float().mean() < 0.4 else slice(None)
                total = errors[kept].T @ rows[kept]
            else:
                means = errors.view_as(block.targets).mT @ block.features / size
                total = torch.tensordot(clip_factors(means.norm(dim=(1, 2)), clip), means, 1)
            yield loss.detach() / self.recipe.copies, {self.name: total}

    def gradient(self, total: Tensor) -> Tensor:
        return self._scaled(super().gradient(total), _KEPT_OF_THE_MEAN)
