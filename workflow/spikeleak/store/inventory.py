"""Every file that spikeleak may write in a results folder. The folder may hold the user's too, as under `results: .`"""

import re
from collections.abc import Iterator
from pathlib import Path

from spikeleak.config.paths import Layout

_NAME = r"[a-z0-9_-]+-[0-9a-f]{10}"
_SLOT = r"(?:-(?:[A-Za-z0-9]+-)?\d+[ab]?|-own|-all)?"
_OF_A_MODEL = r"artifact\.json|history\.csv|(?:weights|membership|checkpoint|epochs/\d+)\.safetensors"
_OF_A_CELL = r"(?:artifact|epochs|epochs\.checkpoint)\.json|(?:scores|records)\.parquet|alignment\.safetensors"
_OF_A_CHALLENGE = r"\w+/\w+/(?:train|dev|final)/model_\d+"
_NAMED = {  # by folder
    "data": rf"{_NAME}/(?:artifact\.json|records\.parquet|values\.bin|fingerprint/[0-9a-f]+)",
    "sources": rf"{_NAME}\.json|spellings/[0-9a-f]{{10}}",
    "models": rf"{_NAME}{_SLOT}/(?:{_OF_A_MODEL})",
    "private": rf"{_NAME}{_SLOT}/(?:{_OF_A_MODEL})",
    "features": rf"{_NAME}/(?:(?:[A-Za-z0-9]+-)?\d+[ab]?|own)\.safetensors",
    "cells": rf"{_NAME}/(?:{_OF_A_CELL})",
    "logs": rf"\w+/{_NAME}{_SLOT}\.(?:log|milestones|running)",
    "benchmarks": rf"\w+/{_NAME}{_SLOT}\.tsv",
    "challenge": rf"models/[0-9a-f]{{10}}/{_OF_A_CHALLENGE}/(?:model\.pt|solution\.csv|seed_[a-z]+)"
    rf"|predictions/{_OF_A_CHALLENGE}/prediction\.csv",
}
_STORED = "|".join(f"{folder}/(?:{pattern})" for folder, pattern in _NAMED.items())
_LEFTOVER = (
    rf"(?:(?:sources|sources/spellings|flags|challenge)/|\w+/{_NAME}{_SLOT}/(?:epochs/)?)?\.partial-\d+-[^/]+"
    rf"|data/{_NAME}/unpacked"
)
# For Snakemake's wildcards. Its own report gets sent on, so the tables that name records and people stay out of it.
PUBLISHED = r"report\.html|tables/(?!exposed_)(?:\w+/)?[^/]+\.(?:csv|md|tex)|figures/[^/]+\.png"
UNPUBLISHED = (
    rf"(?!logs/|benchmarks/)(?:{_STORED})|tables/exposed_\w+\.csv|figures/[^/]+\.pdf|flags/gathered\.json"
    r"|challenge/(?:artifact\.json|submission\.zip|scores\.csv|importance\.csv)"
    r"|release/(?:artifact\.json|weights\.safetensors|MODEL_CARD\.md|model\.nir)"
)


def category(file: str) -> str:
    return {"tables": "Tables", "figures": "Figures"}.get(file.partition("/")[0], "Report")


def _matching(layout: Layout, pattern: str, globs: list[str]) -> Iterator[Path]:
    paths = sorted(path for glob in globs for path in layout.root.glob(glob))
    return (path for path in paths if re.fullmatch(pattern, path.relative_to(layout.root).as_posix()))


def stored(layout: Layout) -> Iterator[Path]:
    """All that is named after a data set, a model or a cell, whichever config it belongs to."""
    depths = {folder: range(1, 8 if folder == "challenge" else 4) for folder in _NAMED}
    return _matching(layout, _STORED, [folder + "/*" * depth for folder in depths for depth in depths[folder]])


def leftovers(layout: Layout) -> Iterator[Path]:
    """The half-written files and folders of jobs that were killed."""
    places = ["", "flags/", *(f"{folder}/{'*/' * depth}" for folder in _NAMED for depth in range(3))]
    return _matching(layout, _LEFTOVER, [*(f"{place}.partial-*" for place in places), "data/*/unpacked"])
