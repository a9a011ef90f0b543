"""The files in a folder of class folders."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from spikeleak.data.kinds import Kind
from spikeleak.data.spelling import words
from spikeleak.errors import InputError

IMAGE_SUFFIXES = frozenset({".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"})
IMAGE_SUFFIXES |= {".avif", ".jfif", ".jp2", ".jpe", ".pbm", ".pnm", ".tga"}
ARRAY_SUFFIXES = frozenset({".npy", ".npz"})
EVENT_SUFFIXES = ARRAY_SUFFIXES | {".aedat", ".aedat4", ".bin", ".dat", ".raw"}
PARTS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
PARTS |= dict.fromkeys(("val", "valid", "validation"), "val")
CLUTTER = ("thumbs.db", "desktop.ini")

_PART = re.compile("|".join(sorted(PARTS, key=len, reverse=True)))
_SPLITS = "split|fold|shard|chunk"
_SPLIT = re.compile(rf"({_SPLITS}) (\d+|[a-z])")
# Folders that gather a class's records by where or when they were made: user01, session_b, S3, 2024-05-01, train.
_GROUP = re.compile(
    rf"(.* )?({_SPLITS}|part|set|batch|sess(ion)?|run|trial|take|day|rec(ording)?|cam(era)?|sample|seq|clip|video"
    r"|user|sub(j|ject)?|person|participant|patient|speaker|writer) (\d.*|[a-z])"
    rf"|[sp] \d.*|\d{{3}}[\d ]*|{_PART.pattern}|images?|imgs?|frames|events|labels|masks|annotations|raw"
)

Listing = list[tuple[str, str, str]]  # each file's id, class and part


def suffixes_of(kind: Kind | None) -> frozenset[str]:
    """Of the files that hold such records."""
    if kind is Kind.images:
        return IMAGE_SUFFIXES
    return EVENT_SUFFIXES if kind is Kind.events else ARRAY_SUFFIXES


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    """These know whether they are folders without a call to the file system, which is slow on a cluster."""
    with os.scandir(folder) as entries:
        shown = (entry for entry in entries if not entry.name.startswith((".", "__MACOSX")))
        return sorted(shown, key=lambda entry: entry.name)


def visible(folder: Path) -> list[Path]:
    """A folder's entries in order, without what file managers and archivers leave behind."""
    return [folder / entry.name for entry in _entries(folder)]


def files_under(folder: Path, suffixes: frozenset[str] | None = None) -> Iterator[Path]:
    for entry in _entries(folder):
        path = folder / entry.name
        if entry.is_dir():
            yield from files_under(path, suffixes)
        elif entry.name.lower() not in CLUTTER and (not suffixes or path.suffix.lower() in suffixes):
            yield path


def _folders(folder: Path) -> list[Path]:
    return [folder / entry.name for entry in _entries(folder) if entry.is_dir()]


def _parts_within_names(folders: list[Path]) -> dict[Path, str]:
    """Parts with names such as `gesturesTrain` and `test_set`, if all the folders have one and they differ."""
    alike = len({_PART.sub("", path.name.lower()) for path in folders}) == 1  # trainset and testset
    parts = {}
    for path in folders:
        written = _PART.findall(path.name.lower()) if alike else words(path.name).split()
        if len(named := {PARTS[word] for word in written if word in PARTS}) != 1:
            return {}
        parts[path] = named.pop()
    return parts if len(set(parts.values())) > 1 else {}


def _require_classes(top: Path, is_part: bool) -> None:
    """Refuse folders under `top` that may be splits or people, with the classes one level further down.

    `ana/wave/` and `wave/ana/` have the same shape, so only names can tell. A part's folders are meant as classes.
    """
    folders = _folders(top)
    if len(folders) > 1 and all(_SPLIT.fullmatch(words(path.name)) for path in folders):
        raise InputError(
            f"{top}: {folders[0].name}/ and {folders[1].name}/ would be classes, and are named as parts of a split. "
            "Put each class's files in one folder, or name the parts train/ and test/."
        )
    inner = [path for folder in folders for path in _folders(folder) if not _GROUP.fullmatch(words(path.name))]
    counts = Counter(path.name for path in inner)
    shared = [name for name, count in counts.items() if count > 1]
    groups = all(_GROUP.fullmatch(words(path.name)) for path in folders)
    if len(shared) > 1 and 2 * len(shared) >= len(counts) and (groups or not is_part):
        first, second, *_ = (path.parent.name for path in inner if path.name == shared[0])
        otherwise = "rename them" if groups else f"move them all into {top / 'train'}/"
        raise InputError(
            f"{top}: {first}/ and {second}/ would be classes, but they hold the same folders ({shared[0]}/, "
            f"{shared[1]}/), as parts of a split or people do. If those are the classes, arrange the files as "
            f"{shared[0]}/{first}/, or name the parts train/ and test/. If {first} is a class, {otherwise}."
        )


def part_folders(root: Path) -> dict[Path, str]:
    """The train and test folders under `root`, or `root` itself where class folders come first."""
    parts = _find_parts(root)
    for top, part in parts.items():
        _require_classes(top, bool(part))
    return parts


def _find_parts(root: Path) -> dict[Path, str]:
    folders = _folders(root)
    parts = {path: PARTS[path.name.lower()] for path in folders if path.name.lower() in PARTS}
    others = [path.name for path in folders if path not in parts]
    if parts and not others:
        return parts
    if named := _parts_within_names(folders):
        if not set.intersection(*({path.name for path in _folders(part)} for part in named)):
            raise InputError(
                f"{root}: {folders[0].name}/ and {folders[1].name}/ are named as parts of a split, but have no class "
                "folder in common. Give each class a folder of the same name in every part."
            )
        return named
    if nested := [part.name for part in parts if _folders(part)]:
        raise InputError(
            f"{root}: {nested[0]}/ holds folders, as a part of a split does, but {others[0]}/ is no such part. "
            f"Move {others[0]}/ away or, if they are classes, rename {nested[0]}/."
        )
    return {root: ""}


def class_folders(parts: dict[Path, str]) -> dict[Path, str]:
    """Each class's folder in each part, with that part's name."""
    return {path: part for top, part in parts.items() for path in _folders(top)}


def listing(root: Path, parts: dict[Path, str], suffixes: frozenset[str], without: str = "") -> Listing:
    return [
        (file.relative_to(root).as_posix(), folder.name, part)
        for folder, part in class_folders(parts).items()
        if folder.name != without
        for file in files_under(folder, suffixes)
    ]
