"""An emulated CUDA device that computes real values on the CPU.

Code takes every `device.type == "cuda"` branch, and is refused what CUDA refuses: mixed devices, `.numpy()`, a CPU
generator, and a wait for the device while a graph is captured. Triton kernels run in Triton's interpreter.
It cannot show speed, races between streams, or faults in the driver, cuDNN and compiled kernels.
"""

import importlib
from contextlib import contextmanager, nullcontext
from functools import partial
from types import SimpleNamespace
from unittest import mock

import torch

from spikeleak.networks.gpu import compiler, firing, memory
from tests.emulator import graphs, kernels
from tests.emulator.card import CUDA, Card
from tests.emulator.operations import Functions, Generator, Operations


def _nothing(*_, **__):
    pass


def _cuda_module(card):
    """What takes the place of each function of `torch.cuda`."""
    stream = SimpleNamespace(wait_stream=_nothing)
    return {
        "is_available": lambda: True,
        "device_count": lambda: 1,
        "current_device": lambda: 0,
        "set_device": _nothing,
        "device": lambda _: nullcontext(),
        "get_device_name": lambda *_: "Emulated GPU",
        "get_device_capability": lambda *_: (card.capability, 0),
        "get_device_properties": lambda _: SimpleNamespace(uuid=f"emulated-{id(card)}", major=card.capability),
        "default_generators": [card.generator],
        "mem_get_info": lambda *_: (card.memory - card.allocated, card.memory),
        "memory_reserved": lambda: card.reserved,
        "empty_cache": card.empty_cache,
        "synchronize": lambda *_: card.wait("synchronize"),
        "set_sync_debug_mode": lambda mode: setattr(card, "refuses_waits", mode == "error"),
        "Stream": lambda: stream,
        "current_stream": lambda: stream,
        "stream": lambda _: nullcontext(),
        "CUDAGraph": partial(graphs.Graph, card),
        "graph": graphs.capture,
    }


@contextmanager
def emulated(**properties):
    """Yields the `Card`, which takes these properties and records what runs on it."""
    importlib.import_module("spikingjelly._ops.lif")  # it imports torch's compiler, which the patches would confuse
    card, autocast = Card(**properties), torch.autocast
    group = torch._C._group_tensors_by_device_and_dtype

    def grouped(lists, *more, **named):
        found = group(lists, *more, **named)
        return {(CUDA if card.holds(lists[0][0]) else device, dtype): each for (device, dtype), each in found.items()}

    compiler.start_triton.cache_clear()
    try:
        with (
            mock.patch.multiple(torch.cuda, **_cuda_module(card)),
            mock.patch.object(torch, "Generator", Generator),
            mock.patch.object(torch, "autocast", lambda _, *more, **named: autocast("cpu", *more, **named)),
            mock.patch.object(torch._C, "_group_tensors_by_device_and_dtype", grouped),
            mock.patch.object(torch.optim.Optimizer, "_accelerator_graph_capture_health_check", _nothing, create=True),
            mock.patch.object(torch.nn.RNNBase, "flatten_parameters", _nothing),
            mock.patch.object(firing, "BLOCK", card.block),
            mock.patch.object(memory, "_jobs_per_gpu", 1),
            kernels.interpreted(card),
            Functions(card),
            Operations(card),
        ):
            yield card
    finally:
        compiler.start_triton.cache_clear()
