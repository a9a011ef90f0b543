"""What planning can tell about a user's file of arrays, table or spike trains."""

import math
from dataclasses import replace

from spikeleak.data import containers, file_types, layouts, spike_trains, table_columns, table_files
from spikeleak.data.datasets import Dataset
from spikeleak.data.kinds import Kind
from spikeleak.data.own_data import OwnData
from spikeleak.errors import InputError, located, unknown


def _arrays(key: str, own: OwnData, stored: tuple[int, ...], labels: tuple[int, ...]) -> Dataset:
    """From the shapes of x and y."""
    what = f"{own.path}: x"
    if not own.layout and len(stored) > 1 and labels[:1] == stored[-1:] != stored[:1]:  # as MATLAB's users store them
        example = {2: "CN", 3: "HWN or TCN", 4: "HWCN"}.get(len(stored), "HWCTN")
        raise InputError(
            f"{key}.layout: {what} has shape {stored} and y has {labels[0]} labels, so the records seem to be on "
            f"the last axis. Name the axes with `layout`, such as {example}."
        )
    layout = own.layout or layouts.guess(stored, own.channels, what)
    if "N" not in layout:
        raise InputError(f"{key}.layout: {layout} has no N. Name the axis of records in {own.path}, as in N{layout}.")
    length, kind = layouts.lengths(stored, layout, what), layouts.kind_of(layout)
    assert kind
    if own.layout and labels[:1] != (length["N"],):
        raise InputError(
            f"{key}.layout: as {layout}, x of shape {stored} in {own.path} has {length['N']} records, "
            f"and y has shape {labels}. N must stand at the axis that has one entry for each label."
        )
    shape = tuple(length[letter] for letter in kind.axes.removeprefix("T"))
    if own.size and own.size != shape[-2:]:
        raise InputError(f"{key}.size: {own.path} holds records of shape {shape}. Remove `size`.")
    return Dataset(
        kind, "data.arrays:arrays", shape, length["N"], frames=length.get("T"), layout=layout, guessed=not own.layout
    )


def _table(key: str, own: OwnData) -> Dataset:
    if own.layout not in (None, "NC", "NT"):
        raise InputError(
            f"{key}.layout: {own.path} is a table with a record in each row. Write NC or NT, or remove it."
        )
    subject = "" if own.subjects_file else own.subjects or ""
    with located(f"{key}.path: "):
        table = table_files.open_table(own.location)
    with located(f"{key}.subjects: "):
        if subject:
            table_columns.position(table, subject)
    with located(f"{key}.path: "):
        columns = table_columns.columns_of(table, subject)
        if not (records := len(table_files.cells(table, [columns.label]))):
            raise InputError(f"{own.path} has no row with a label below its header.")
    found = _arrays(key, own, (records, len(columns.features)), (records,))
    return replace(found, loader="data.arrays:table", subject_column=subject)


def _spike_trains(key: str, own: OwnData) -> Dataset:
    if own.layout not in (None, "NTC"):
        raise InputError(f"{key}.layout: {own.path} holds spike times, which have no axes. Remove `layout`.")
    channels = math.prod(own.size) if own.size else spike_trains.channels_in(own.location)
    records = containers.shape(own.location, spike_trains.TIMES)[0]
    return Dataset(Kind.spike_trains, "data.spike_trains:own_file", (channels,), records)


def _container(key: str, own: OwnData) -> Dataset:
    names = containers.names(own.location)
    if own.subjects and not own.subjects_file and own.subjects.lstrip("/") not in names:
        raise InputError(f"{key}.subjects: in {own.path}, {unknown('array', own.subjects, names)} Or name a .csv file.")
    if set(pair := containers.x_and_y(own.location)) <= set(names):
        return _arrays(key, own, *(containers.shape(own.location, name) for name in pair))
    wanted = "x and y"
    if containers.is_hdf5(own.location):
        if set(spike_trains.ARRAYS) <= set(names):
            return _spike_trains(key, own)
        wanted += f", or else {', '.join(spike_trains.ARRAYS)}"
    raise InputError(f"{own.path}: needs the arrays {wanted}, and has {', '.join(names[:12]) or 'none'}.")


def describe_file(key: str, own: OwnData) -> Dataset:
    """Describe the records in a file. `key` is the data set's place in the config, for errors."""
    try:
        return _table(key, own) if file_types.is_of(own.location, file_types.TABLES) else _container(key, own)
    except InputError:
        if cause := file_types.wrong_type(own.location):
            raise InputError(f"{key}.path: {cause}") from None
        raise
