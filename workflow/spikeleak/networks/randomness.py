"""The global generators of torch, NumPy and Python, from which dropout, encoders and the user's code draw."""

import random
import secrets
import ssl
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

_WORDS = 624  # of 32 bits, in a Mersenne Twister
_HEADER_BYTES = 24  # before those words in the state of torch's CPU generator, where each takes 8 bytes
_NORMALS_AT_ONCE = 2**16


def seed_all(seed: int) -> None:
    torch.manual_seed(seed)
    np.random.seed(seed % 2**32)
    random.seed(seed)


def fill_all(rng: np.random.Generator) -> None:
    """Draw the whole state of each CPU generator. Given a seed, torch's would keep only 32 bits of it."""
    words = rng.integers(2**32, size=(3, _WORDS), dtype=np.uint64)
    state = torch.Generator().manual_seed(0).get_state()
    state[_HEADER_BYTES : _HEADER_BYTES + 8 * _WORDS] = torch.from_numpy(words[0].view(np.uint8))
    torch.set_rng_state(state)
    np.random.seed(words[1].astype(np.uint32))
    random.seed(words[2].tobytes())


def fill_gpu(rng: np.random.Generator, device: torch.device) -> None:
    """Both the key and the counter of a GPU's generator."""
    generator = torch.cuda.default_generators[device.index or 0]
    generator.manual_seed(int(rng.integers(2**64, dtype=np.uint64)))
    generator.set_offset(4 * int(rng.integers(2**60)))


def secret_generator() -> np.random.Generator:
    return np.random.default_rng(secrets.randbits(128))


def secret_integers(count: int) -> np.ndarray:
    """Uniform int64 from OpenSSL's cryptographic generator, which is over ten times as fast as asking the system."""
    return np.frombuffer(bytearray(ssl.RAND_bytes(8 * count)), np.int64)


def secret_normal(count: int, device: torch.device) -> torch.Tensor:
    """Standard normal float64 values, each half the sum of four, as under Opacus's `secure_mode`.

    A single draw can take so few of the floats that a noised value may show what was added to it (arXiv:2107.10138).
    """
    parts = []
    for first in range(0, count, _NORMALS_AT_ONCE):
        words = torch.from_numpy(secret_integers(4 * min(_NORMALS_AT_ONCE, count - first))).to(device)
        uniform = ((words >> 10) | 1).double() / 2**53  # odd multiples, so strictly between -1 and 1
        parts.append(uniform.erfinv().view(4, -1).sum(0) / 2**0.5)  # erfinv of a uniform has a variance of 1/2
    return torch.cat(parts) if parts else torch.zeros(0, dtype=torch.float64, device=device)


@contextmanager
def preserved() -> Iterator[None]:
    """Leave the generators as they were found."""
    python, numpy = random.getstate(), np.random.get_state()
    try:
        with torch.random.fork_rng([torch.cuda.current_device()] if torch.cuda.is_initialized() else []):
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    with preserved():
        seed_all(seed)
        yield


@contextmanager
def secretly_seeded(device: torch.device) -> Iterator[None]:
    with preserved():
        fill_all(secret_generator())
        if device.type == "cuda":
            fill_gpu(secret_generator(), device)
        yield
