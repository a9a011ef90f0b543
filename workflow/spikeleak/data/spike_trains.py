"""Spike trains in HDF5 files, laid out as the Heidelberg data sets SHD and SSC are."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from spikeleak.data import containers
from spikeleak.data.datasets import Dataset
from spikeleak.data.events import pack_train
from spikeleak.data.reading import Read, Record, spike_train
from spikeleak.errors import InputError

TIMES, UNITS, LABELS = ARRAYS = "spikes/times", "spikes/units", "labels"
SPEAKERS = "extra/speaker"
_AT_ONCE = 128  # spike trains in one read, which bounds the memory


def _count(path: Path) -> int:
    names = containers.names(path)
    if missing := [name for name in ARRAYS if name not in names]:
        raise InputError(f"{path}: has no {missing[0]}, as files of spike trains do.")
    with containers.hdf5(path) as file:
        times, units = file[TIMES], file[UNITS]
        if not all(each.ndim == 2 or (each.ndim == 1 and each.dtype == object) for each in (times, units)):
            raise InputError(f"{path}: {TIMES} and {UNITS} must each hold one list of spikes for every record.")
        if len(times) != len(units):
            raise InputError(f"{path}: {TIMES} has {len(times)} records and {UNITS} has {len(units)}.")
        return len(times)


def channels_in(path: Path) -> int:
    """The number of channels, taken to be one more than the highest unit that fires."""
    highest, records = 0.0, _count(path)
    for first in range(0, records, _AT_ONCE):
        with containers.hdf5(path) as file:
            units = np.concatenate(list(file[UNITS][first : first + _AT_ONCE]))
        highest = max(highest, float(units[np.isfinite(units)].max(initial=0)))
    return int(highest) + 1


def _trains(path: Path, data: Dataset, part: str = "", speakers: bool = False) -> Iterator[Read]:
    assert data.shape
    records, channels = _count(path), data.shape[0]
    labels = containers.labels(path, LABELS, records)
    subjects = containers.labels(path, SPEAKERS, records, of_classes=False) if speakers else [""] * records

    def read(first: int) -> list[Record]:
        with containers.hdf5(path) as file:  # closed each time, or its cache grows with the file
            times, units = (file[name][first : first + _AT_ONCE] for name in (TIMES, UNITS))
        trains = []
        for row, (t, unit) in enumerate(zip(times, units, strict=True), first):
            spikes = pack_train(t, unit, channels, data.duration, f"{path}: record {row}")
            name = f"{part}/{row}" if part else str(row)
            trains.append(spike_train(name, labels[row], part, spikes, channels)._replace(subject=subjects[row]))
        return trains

    return (partial(read, first) for first in range(0, records, _AT_ONCE))


def own_file(path: Path, data: Dataset) -> Iterator[Read]:
    return _trains(path, data)


def heidelberg(root: Path, data: Dataset) -> Iterator[Read]:
    for name in data.unpacked:
        part = Path(name).stem.partition("_")[2].replace("valid", "val")
        if (root / name).exists():
            yield from _trains(root / name, data, part, speakers=data.subjects)
