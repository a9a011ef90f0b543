"""All reservoirs of a pool have the same fixed layers, so one process puts each input through them only once."""

import hashlib
import random

import torch
from cachetools import RRCache
from spikingjelly.activation_based.neuron import BaseNode
from torch import Tensor, nn

from spikeleak.networks.kernels.coverage import kernels_cover
from spikeleak.networks.queries.activity import SpikeCounter

# Models ask in the same order, so evicting the oldest entry would lose each one just before it is needed.
_KEPT: RRCache[bytes, Tensor] = RRCache(2**29, random.Random(0).choice, lambda kept: kept.nbytes)


def digest(layers: nn.Sequential, *more: Tensor) -> bytes:
    found = hashlib.sha256(f"{layers} {[each.shape for each in more]}".encode())
    for tensor in (*layers.state_dict().values(), *more):
        found.update(tensor.detach().cpu().contiguous().numpy().data)
    return found.digest()


def _through(layers: nn.Sequential, x: Tensor) -> Tensor:
    """The kernels take a convolution and its neurons. torch pools their spikes where they lie, channels last."""
    neurons = next((number for number, each in enumerate(layers) if isinstance(each, BaseNode)), None)
    if neurons is None or not kernels_cover(layers[neurons - 1 : neurons + 1], x.dim()):
        return layers(x)
    from spikeleak.networks.kernels.layers import through_kernels  # numba is slow to import

    shrunk = layers[: neurons - 1](x[:1])
    spikes = through_kernels(layers[neurons - 1 : neurons + 1], shrunk.expand(len(x), *shrunk.shape[1:]))
    return layers[neurons + 1 :](spikes.transpose(0, 1)).transpose(0, 1) if x.dim() == 5 else spikes


def run_reservoir(layers: nn.Sequential, x: Tensor) -> Tensor:
    """What `layers(x)` gives from rest. They end in the scaling and the readout."""
    if x.requires_grad or x.dtype != torch.float32 or any(isinstance(each, SpikeCounter) for each in layers):
        return layers(x)
    fixed, pictures = layers[1:-2], layers[0](x)
    key = digest(fixed, pictures[0], torch.tensor(len(pictures)))
    if (features := _KEPT.get(key)) is None:
        features = _through(fixed, pictures)
        small = features.to(torch.uint8)  # counts of spikes
        kept = small if torch.equal(small.float(), features) else features
        if kept.nbytes <= _KEPT.maxsize:
            _KEPT[key] = kept
    return layers[-2:](features.float())
