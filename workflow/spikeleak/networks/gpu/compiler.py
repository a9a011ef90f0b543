"""Whether Triton can compile kernels on this machine, and how to do without it."""

import logging
import os
import shutil
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

import torch

from spikeleak.networks.gpu.firing import fire
from spikeleak.networks.kernels.equation import Dynamics

log = logging.getLogger(__name__)


def _cache_on_this_node() -> None:
    """Triton's own choice is the home folder. Where nodes share that, jobs read each other's half-written kernels."""
    if "TRITON_CACHE_DIR" in os.environ or not hasattr(os, "getuid"):
        return
    folder = Path(tempfile.gettempdir(), f"spikeleak-triton-{os.getuid()}")
    with suppress(FileExistsError):
        folder.mkdir(0o700)
    found = folder.lstat()
    private = found.st_uid == os.getuid() and not found.st_mode & 0o077  # it holds code that this job will run
    os.environ["TRITON_CACHE_DIR"] = str(folder) if private else tempfile.mkdtemp(prefix="spikeleak-triton-")


def _obstacle(device: torch.device) -> str | None:
    # Triton may get through a trial on what another machine left in its cache, and fail at a later kernel.
    if not (os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")):
        return "there is no C compiler"
    try:
        spikes = fire(torch.full((3, 1), 0.5, device=device), Dynamics(1.0)).flatten().tolist()
    except Exception as error:  # a missing Python.h, libcuda.so or Triton, or an old card: each has its own type
        return f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"
    return None if spikes == [0, 1, 0] else "a trial kernel gave a wrong result"


def _avoid_triton() -> None:
    """Keep SpikingJelly and torch from launching Triton kernels of their own."""
    from spikingjelly._ops import selection

    # Its SJ_*_CUDA_IMPLEMENTATION=torch would raise an error for every surrogate that it does not fuse.
    selection._DEFAULT_CUDA_PRIORITY = ("cuda", "torch")
    if native := getattr(torch.backends, "python_native", None):  # newer versions use it for some matrix products
        native.triton.disable()


@cache
def start_triton(device: torch.device) -> bool:
    """Whether Triton works. If not, warn once and switch everything to torch's own operations."""
    _cache_on_this_node()
    obstacle = _obstacle(device)
    if obstacle:
        _avoid_triton()
        log.warning(
            "warning: Triton cannot compile here (%s), so neurons run unfused: more slowly, and in more memory. "
            "Install gcc and Python's headers on this machine, or set CC to a C compiler.",
            obstacle,
        )
    return obstacle is None
