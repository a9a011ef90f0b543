"""Every random draw comes from the cell's seed and the role that the draw plays."""

import hashlib

import numpy as np


def derive(seed: int, *role: str | int) -> int:
    """A 63-bit seed that is independent of the seed of any other role."""
    text = "/".join(str(part) for part in (seed, *role))
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8]) >> 1


def generator(seed: int, *role: str | int) -> np.random.Generator:
    return np.random.default_rng(derive(seed, *role))
