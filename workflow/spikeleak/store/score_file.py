"""`scores.parquet`: a row for each attack, subset, target and record."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from spikeleak.attacks.catalogue import attack_named
from spikeleak.stats.metrics import FPRS, Scored
from spikeleak.storage import atomic

_ACCUSED = {fpr: f"accused_at_{fpr}" for fpr in FPRS}  # absent in format 1, like `subject`
SCHEMA = pa.schema(
    {
        "attack": pa.string(),
        "subset": pa.string(),
        "target": pa.string(),
        "record": pa.string(),
        "member": pa.bool_(),
        "score": pa.float64(),
        "guess": pa.bool_(),
        **dict.fromkeys(_ACCUSED.values(), pa.bool_()),
        "subject": pa.string(),  # null where the data has no subjects
        "correct": pa.bool_(),  # the target classifies the record rightly; only in the subset `all`
    }
)


@contextmanager
def writer(
    path: Path, targets: list[str], ids: Mapping[str, np.ndarray], correct: np.ndarray | None = None
) -> Iterator[Callable[[str, str, Scored], None]]:
    """Yield a function that appends an attack's scores on a subset.

    `ids` has each subset's records. `correct` is [targets, records of the subset `all`].
    """
    with atomic(path) as temporary, temporary.open("wb") as file, pq.ParquetWriter(file, SCHEMA) as parquet:

        def append(attack: str, subset: str, scored: Scored) -> None:
            records = pa.array(ids[subset], pa.string())
            for row, target in enumerate(targets):
                names = {"attack": attack, "subset": subset, "target": target}
                columns = {key: pa.repeat(name, len(records)) for key, name in names.items()}
                columns |= {"record": records, "subject": pa.nulls(len(records), pa.string())} | scored.columns(row)
                columns["correct"] = pa.nulls(len(records), pa.bool_())
                if correct is not None and subset == "all":
                    columns["correct"] = correct[row].astype(bool)
                parquet.write_table(pa.table(columns, schema=SCHEMA))

        yield append


def _rows(path: Path, columns: Iterable[str], **wanted: str) -> pa.Table:
    """The rows with these values, in those of `columns` that the file has.

    As `writer` makes them, row groups hold one attack, subset and target, so their statistics say which are wanted.
    That is several times as quick as a filter, which is left for files that another program has rewritten.
    """
    with pq.ParquetFile(path) as file:
        names, metadata = file.schema_arrow.names, file.metadata
        present, groups = [name for name in columns if name in names], []
        for group in range(file.num_row_groups):
            found = [metadata.row_group(group).column(names.index(key)).statistics for key in wanted]
            if any(each is None or each.min != each.max for each in found):
                return pq.read_table(path, columns=present, filters=[(key, "=", wanted[key]) for key in wanted])
            if [each.min for each in found] == list(wanted.values()):
                groups.append(group)
        return file.read_row_groups(groups, present, use_threads=False)


def read(path: Path, attack: str, subset: str, targets: int) -> Scored:
    table = _rows(path, ("score", "member", "guess", "subject", *_ACCUSED.values()), attack=attack, subset=subset)

    def by_target(name: str) -> np.ndarray:
        return np.asarray(table[name]).reshape(targets, -1)

    accused = {fpr: by_target(name) for fpr, name in _ACCUSED.items() if name in table.column_names}
    subjects = None
    if "subject" in table.column_names and not table["subject"].null_count:
        subjects = np.asarray(table["subject"][: len(table) // targets])
    scores, member, guess = map(by_target, ("score", "member", "guess"))
    return Scored(scores, member, guess, accused, subjects, attack_named(attack).linked)


def read_correct(path: Path, attack: str, targets: int) -> np.ndarray | None:
    """[targets, records of the subset `all`], as stored beside any attack. None in files of earlier releases."""
    table = _rows(path, ["correct"], attack=attack, subset="all")
    if "correct" not in table.column_names or table["correct"].null_count:
        return None
    return np.asarray(table["correct"]).reshape(targets, -1)


def record_ids(path: Path, subset: str) -> np.ndarray:
    return np.asarray(_rows(path, ["record"], subset=subset)["record"].unique())
