"""The user's own augmentation. It gets one record at a time, so that it cannot mix records under DP."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from spikeleak.errors import InputError
from spikeleak.hooks import accepted, blamed, load, with_options
from spikeleak.networks.randomness import fill_all, preserved


def augment(name: str, x: Tensor, draws: np.ndarray, options: Mapping[str, Any]) -> Tensor:
    """Records [B, ...], each changed with randomness that follows from its own row of `draws` alone."""
    function, changed = load("augmentation", name), []
    takes_rng = bool(accepted(function, {"rng": None}))
    options = with_options(function, "augmentation", name, {}, options)
    with preserved():
        for record, row in zip(x.cpu(), draws.view(np.uint32), strict=True):
            rng = np.random.default_rng(row)
            fill_all(rng)  # for transforms that use the global generators
            with blamed("augmentation", name):
                returned = function(record.clone(), **{"rng": rng} if takes_rng else {}, **options)
            if not isinstance(returned, Tensor | np.ndarray) or returned.shape != record.shape:
                got = f"shape {list(returned.shape)}" if hasattr(returned, "shape") else type(returned).__name__
                raise InputError(f"augmentation: {name} returned {got}. Return a tensor of shape {list(record.shape)}.")
            changed.append(returned if isinstance(returned, Tensor) else torch.from_numpy(returned.copy()))
    batch = torch.stack([record.to(x.dtype) for record in changed])
    if not batch.isfinite().all():
        raise InputError(f"augmentation: {name} returned NaN or infinite values.")
    return batch.to(x.device)
