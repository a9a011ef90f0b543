"""The downloaded image data sets, as their archives unpack."""

import pickle
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from spikeleak.data.datasets import Dataset
from spikeleak.data.folders import images
from spikeleak.data.listing import IMAGE_SUFFIXES, listing
from spikeleak.data.reading import Read, from_arrays
from spikeleak.errors import InputError

CIFAR10_CLASSES = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")


def _idx(path: Path) -> np.ndarray:
    content = path.read_bytes()
    try:
        return np.frombuffer(content, np.uint8, offset=4 + 4 * content[3]).reshape(
            np.frombuffer(content, ">u4", content[3], 4)
        )
    except (ValueError, IndexError):
        raise InputError(f"{path}: is truncated or not an IDX file. Remove it to download it again.") from None


def mnist(root: Path, _: Dataset) -> Iterator[Read]:
    for prefix, part in (("train", "train"), ("t10k", "test")):
        pixels, labels = (root / "MNIST/raw" / f"{prefix}-{name}-ubyte" for name in ("images-idx3", "labels-idx1"))
        if pixels.exists():
            x, y = _idx(pixels), _idx(labels)
            if x.shape[1:] != (28, 28) or y.shape != x.shape[:1] or y.max(initial=0) > 9:
                raise InputError(
                    f"{pixels}: has shape {x.shape}, with {y.size:,} labels up to {y.max(initial=0)}. MNIST has one "
                    "label from 0 to 9 for each image of 28 x 28. Move the folder away to download it again."
                )
            yield from from_arrays(x[:, None], y, part)


class _ArraysOnly(pickle.Unpickler):
    """CIFAR-10 is published as pickles. This builds their arrays, and runs nothing else."""

    def find_class(self, module: str, name: str) -> Any:
        array = module.split(".")[0] == "numpy" and name in ("_reconstruct", "_frombuffer", "ndarray", "dtype")
        if not array and (module, name) != ("_codecs", "encode"):
            raise pickle.UnpicklingError(f"it asks for {module}.{name}")
        return super().find_class(module.replace("numpy.core", "numpy._core"), name)


def cifar10(root: Path, _: Dataset) -> Iterator[Read]:
    for pattern, part in (("data_batch_[1-5]", "train"), ("test_batch", "test")):
        pixels, labels = [], []
        for path in sorted((root / "cifar-10-batches-py").glob(pattern)):
            try:
                with path.open("rb") as file:
                    batch = _ArraysOnly(file, encoding="latin1").load()
                pixels.append(batch["data"].reshape(-1, 3, 32, 32))
                labels += [CIFAR10_CLASSES[label] for label in batch["labels"]]
            except (pickle.UnpicklingError, EOFError, KeyError, ValueError) as error:
                raise InputError(f"{path}: is truncated or not a CIFAR-10 batch ({error}). Get it again.") from None
        if pixels:
            yield from from_arrays(np.concatenate(pixels), labels, part)


def caltech101(root: Path, data: Dataset) -> Iterator[Read]:
    assert data.shape
    files = listing(root, {root / "101_ObjectCategories": ""}, IMAGE_SUFFIXES, without="BACKGROUND_Google")
    return images(root, files, data.shape[1:])
