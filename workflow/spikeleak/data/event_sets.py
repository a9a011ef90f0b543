"""The recorded event data sets, as their archives unpack."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from spikeleak.data.aedat import read_aedat, read_cifar10_dvs
from spikeleak.data.datasets import Dataset
from spikeleak.data.event_formats import read_atis
from spikeleak.data.events import Columns, pack
from spikeleak.data.faery_formats import read_aedat4
from spikeleak.data.folders import recordings
from spikeleak.data.listing import listing
from spikeleak.data.reading import Read, Record
from spikeleak.errors import InputError

_BIN = frozenset({".bin"})


def n_mnist(root: Path, data: Dataset) -> Iterator[Read]:
    parts = {root / name: name.lower() for name in data.unpacked if (root / name).is_dir()}
    return recordings(root, listing(root, parts, _BIN), data, read_atis)


def n_caltech101(root: Path, data: Dataset) -> Iterator[Read]:
    return recordings(root, listing(root, {root / "Caltech101": ""}, _BIN), data, read_atis)


def _read_converted(path: Path, _size: tuple[int, ...]) -> Columns:
    t, x, y, p = read_aedat4(path)
    return Columns(t, y, x, p)  # swapped like the publisher's files


def cifar10_dvs(root: Path, data: Dataset) -> Iterator[Read | str]:
    """The publisher's .aedat files, or else tonic's .aedat4. Both together would hold each recording twice."""
    published, converted = (
        [file for file in listing(root, {root: ""}, frozenset({suffix})) if file[1] in data.unpacked]
        for suffix in (".aedat", ".aedat4")
    )
    if published or not converted:
        yield from recordings(root, published, data, read_cifar10_dvs)
        return
    yield (
        "cifar10_dvs: this copy is in AEDAT 4, as tonic keeps it. x and y are swapped as for the publisher's .aedat "
        "files, but the conversion may have mirrored the picture or its polarity. To audit a model that was trained "
        "through tonic, declare the folder under `datasets` with `size: [128, 128]`, which swaps nothing."
    )
    yield from recordings(root, converted, data, _read_converted)


def _gestures(path: Path, part: str) -> list[Record]:
    """Cut one trial's recording into gestures. Its label file may repeat a class or list classes in any order."""
    table = path.with_name(f"{path.stem}_labels.csv")
    try:
        spans = np.loadtxt(table, np.int64, delimiter=",", skiprows=1, ndmin=2).reshape(-1, 3)
    except (OSError, ValueError) as error:
        raise InputError(f"{table}: expected rows of class, start and end ({error}).") from None
    columns, records = read_aedat(path, (128, 128)), []
    subject = path.stem.partition("_")[0]  # user01_fluorescent_led
    for row, (label, start, end) in enumerate(spans):
        inside, name = (columns.t >= start) & (columns.t < end), f"{path.name}#{row}"
        events = pack(columns.where(inside), (128, 128), str(path.parent / name))
        records.append(Record(name, str(label), part, events, subject))
    return records


def dvs_gesture(root: Path, _: Dataset) -> Iterator[Read]:
    root = root / "DvsGesture"
    for part in ("train", "test"):
        for name in (root / f"trials_to_{part}.txt").read_text(encoding="utf-8-sig").split():
            if (root / name).exists():
                yield partial(_gestures, root / name, part)
