"""Folders of class folders, of images, recordings, spike trains or arrays."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from spikeleak.data import image_files, layouts, record_files, unread
from spikeleak.data.clocks import without_resets
from spikeleak.data.datasets import Dataset
from spikeleak.data.event_formats import read_recording
from spikeleak.data.events import Columns, pack, pack_train
from spikeleak.data.listing import Listing, listing, part_folders, suffixes_of
from spikeleak.data.reading import Read, Record, spike_train
from spikeleak.errors import InputError

_RESET = "have a clock that was reset; their events were kept in the file's order, with no pause at the reset"
_DEPTH = (
    "its bit depth was chosen from the brightest pixel of all files (save them with 8 bits, or declare `scale: none`)"
)
_SIZE = "its images were resized to their commonest size (declare `size`)"
_POLARITY = (
    "one record alone gives it a second polarity, and so twice the channels (number the channels in x, without p)"
)


def _reads(root: Path, files: Listing, load: Callable[[Path], np.ndarray]) -> Iterator[Read]:
    def read(some: Listing) -> list[Record]:
        return [Record(name, label, part, load(root / name)) for name, label, part in some]

    return (partial(read, files[first : first + 8]) for first in range(0, len(files), 8))


def _own_files(root: Path, data: Dataset) -> tuple[Listing, list[str]]:
    """The records' files, and warnings about all the others."""
    suffixes = suffixes_of(data.kind)
    files = listing(root, part_folders(root), suffixes)
    return files, unread.warnings_for(root, files, suffixes)


def recordings(
    root: Path, files: Listing, data: Dataset, reader: Callable[[Path, tuple[int, ...]], Columns]
) -> Iterator[Read]:
    assert data.shape
    size = data.shape[1:]
    return _reads(root, files, lambda path: pack(reader(path, size), size, str(path)))


def images(root: Path, files: Listing, size: tuple[int, ...]) -> Iterator[Read]:
    return _reads(root, files, lambda path: image_files.pixels(image_files.upright(path), size))


def own_images(root: Path, data: Dataset) -> Iterator[Read | str]:
    files, warnings = _own_files(root, data)
    yield from warnings
    paths = [root / name for name, _, _ in files]
    if data.shape:
        size = data.shape[1:]
    else:
        sizes = Counter(image_files.upright(path).size for path in paths[:: len(paths) // 200 + 1])
        size = sizes.most_common(1)[0][0][::-1]
    depths = image_files.depths(paths, data.as_stored)
    bits = max(depths, default=None)
    if bits and bits < 16 and not data.as_stored:
        yield f"{root}: its 16-bit images use only {bits} bits, so {2**bits - 1:,} is taken for white."
    fixed_depth = data.as_stored or not depths or depths.count(16) > 1

    def read(name: str, label: str, part: str) -> list[Record]:
        image = image_files.upright(root / name)
        inferred = _SIZE if not data.shape and image.size[::-1] != size else "" if fixed_depth else _DEPTH
        full = not data.as_stored and bits == 16 and image_files.depths([root / name], False) == [16]
        pixels = image_files.pixels(image, size, bits, data.as_stored)
        return [Record(name, label, part, pixels, inferred=inferred, settles=((_DEPTH, 16),) if full else ())]

    yield from (partial(read, *file) for file in files)


def own_events(root: Path, data: Dataset) -> Iterator[Read | str]:
    assert data.shape
    size = data.shape[1:]

    def read(name: str, label: str, part: str) -> list[Record]:
        columns = read_recording(root / name, size)
        t = without_resets(columns.t)
        events = pack(columns._replace(t=t), size, str(root / name))
        return [Record(name, label, part, events, caveat=_RESET if (t != columns.t).any() else "")]

    files, warnings = _own_files(root, data)
    yield from warnings
    yield from (partial(read, *file) for file in files)


def own_spike_trains(root: Path, data: Dataset) -> Iterator[Read | str]:
    """Where both polarities occur, each unit has two channels: all the off ones, then all the on ones."""
    files, warnings = _own_files(root, data)
    yield from warnings
    highest = 0
    polarities: Counter[bool] = Counter()  # how many records have each
    for name, _, _ in files:
        _, unit, on = record_files.read_spike_train(root / name)
        highest = max(highest, int(unit.max(initial=0)))
        polarities.update(np.unique(on))
    units = data.shape[0] if data.shape else highest + 1

    def read(name: str, label: str, part: str) -> list[Record]:
        t, unit, on = record_files.read_spike_train(root / name)
        spikes = pack_train(t, unit, units, data.duration, f"{root / name}:")  # checks the units
        if len(polarities) < 2:
            return [spike_train(name, label, part, spikes, units)]
        spikes = pack_train(t, unit.astype(np.int64) + on * units, 2 * units, data.duration, f"{root / name}:")
        inferred = _POLARITY if 1 in polarities.values() else ""
        settles = tuple((_POLARITY, bool(each)) for each in np.unique(on))
        return [spike_train(name, label, part, spikes, 2 * units)._replace(inferred=inferred, settles=settles)]

    yield from (partial(read, *file) for file in files)


def own_arrays(root: Path, data: Dataset) -> Iterator[Read | str]:
    def load(path: Path) -> np.ndarray:
        assert data.kind and data.shape
        stored = record_files.read_array(path)
        layouts.lengths(stored.shape, data.layout, f"{path}:")
        values = layouts.arranged(stored, data.layout, data.kind.axes)
        if values.shape != (data.frames, *data.shape):
            raise InputError(
                f"{path}: has {len(values)} steps of shape {values.shape[1:]}, and another file has {data.frames} of "
                f"shape {data.shape}. Cut or pad all records to one shape."
            )
        return values.astype(np.float32)

    files, warnings = _own_files(root, data)
    yield from warnings
    yield from _reads(root, files, load)
