"""The paper's own figures."""

import csv
from functools import cache
from pathlib import Path
from typing import Any

LISTED = (
    "dataset",
    "model",
    "strategy",
    "augmentation",
    "neuron",
    "surrogate",
    "optimizer",
    "learning_rate",
    "time_steps",
)


@cache
def _rows() -> list[dict[str, str]]:
    return list(csv.DictReader(Path(__file__).with_name("published.csv").read_text().splitlines()[1:]))


def published(values: dict[str, Any], table: str | None) -> dict[str, str]:
    """The row whose listed settings are the cell's. Tables repeat settings with other results, so `table` decides."""
    if values.get("augmentation") == "eventdrop_authors":  # the paper does not say which EventDrop it ran
        values = values | {"augmentation": "eventdrop"}
    if values.get("model") == "vgg11_standard":
        values = values | {"model": "vgg11"}
    rows = [row for row in _rows() if all(row[name] in ("", str(values.get(name))) for name in LISTED)]
    return next((row for row in rows if row["table"] == table), rows[0] if rows else {})
