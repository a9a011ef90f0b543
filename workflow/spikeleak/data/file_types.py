"""The types of file that hold a whole data set, and what a file that cannot be read really is."""

import re
from pathlib import Path

HDF5, TORCH, MATLAB = (".h5", ".hdf5", ".hdf"), (".pt", ".pth"), (".mat",)
TABLES = (".csv", ".tsv", ".parquet")
READ = (".npz", *HDF5, *TORCH, *MATLAB, *TABLES)

# A pattern for a file's first bytes, what to call the file, and the endings that it may have. The first match counts.
_STARTS: list[tuple[bytes, str, tuple[str, ...]]] = [
    (rb"PK\x03\x04.{26}[^/]*/data\.pkl|\x80\x02\x8a\nl\xfc", "a PyTorch file", TORCH),
    (rb"PK\x03\x04.{26}(\[Content_Types\]|_rels/|docProps/|xl/|mimetype)|\xd0\xcf\x11\xe0", "an office document", ()),
    (rb"PK\x03\x04.{26}\w+\.npy", "a NumPy .npz file", (".npz",)),
    (rb"PK\x03\x04", "a zip archive", (".npz", *TORCH)),
    (rb"\x89HDF", "an HDF5 file", HDF5),
    (rb"MATLAB \d", "a MATLAB file", MATLAB),
    (rb"PAR1", "a Parquet table", (".parquet",)),
    (rb"\x93NUMPY", "a single NumPy array", ()),
    (rb"\x80[\x02-\x05]", "a Python pickle, which could run code", ()),
    (rb"\x1f\x8b", "a gzip archive", ()),
    (rb"# Created by Octave", "Octave's text, which `save -v7` avoids", ()),
    (rb"version https://git-lfs", "a Git LFS pointer, which `git lfs pull` replaces with the data", ()),
    (rb"(?i)\s*<(!doctype html|html)", "a web page", ()),
    (rb"\Z", "empty", ()),
]


def is_of(path: Path, suffixes: tuple[str, ...]) -> bool:
    return path.suffix.lower() in suffixes


def wrong_type(path: Path) -> str | None:
    """Why a file is not read, if its type or its ending is the cause."""
    with path.open("rb") as file:
        start = file.read(512)
    known = [(what, endings) for pattern, what, endings in _STARTS if re.match(pattern, start, re.DOTALL)]
    what, endings = known[0] if known else (f"a {path.suffix} file" if path.suffix else "without an ending", READ)
    if is_of(path, endings):
        return None
    if what.endswith("archive"):
        fix = "Extract it. "
    else:
        fix = f"Rename it to end in {endings[0]}. " if known and endings else ""
    return f"{path} is {what}. {fix}Give a folder of class folders, or a file of one of the types {', '.join(READ)}."
