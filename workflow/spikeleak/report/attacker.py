"""What an attacker really finds. The terminal, the page and the tables all take these figures from here."""

from collections.abc import Iterator, Mapping
from typing import Any

from spikeleak.report.formats import percent, with_interval, with_ties
from spikeleak.report.labels import SUBSETS

Row = Mapping[str, Any]
_FPRS = (0.01, 0.1, 0.001)  # the usual one first
_COUNTED = {"subjects": "people", "subjects_unseen": "people", "canaries": "planted test records"}


def counted(row: Row) -> str:
    return _COUNTED.get(row["subset"], "records")


def _beats_guessing(row: Row, fpr: float) -> bool:
    if f"found_at_{fpr}" in row:
        return bool(row[f"found_at_{fpr}_low"] > row[f"accused_at_{fpr}"])
    return bool(row[f"tpr_at_{fpr}_low"] > fpr)


def aim(row: Row) -> float | None:
    """The FPR whose threshold is quoted. It is 1%, unless only another shows the leak."""
    measured = [fpr for fpr in _FPRS if f"found_at_{fpr}" in row] or [fpr for fpr in _FPRS if f"tpr_at_{fpr}" in row]
    return next((fpr for fpr in measured if _beats_guessing(row, fpr)), measured[0] if measured else None)


def shows_the_leak(row: Row) -> bool:
    return (fpr := aim(row)) is not None and _beats_guessing(row, fpr)


def finds_and_accuses(row: Row, fpr: float | None) -> str:
    return (
        f"{percent(row[f'found_at_{fpr}'])} / {percent(row[f'accused_at_{fpr}'])}" if f"found_at_{fpr}" in row else ""
    )


def name(row: Row) -> str:
    subset = row.get("subset", "all")
    return row.get("attack", "").replace("+", " + ") + ("" if subset == "all" else f", on {SUBSETS[subset]}")


def columns(row: Row) -> dict[str, str]:
    """A cell's figure, as every table for people gives it."""
    return {
        "Attack": name(row),
        "AUC": with_interval(row, "auc"),
        "TPR at 1% FPR": with_ties(row, "tpr_at_0.01"),
        "Finds / accuses": finds_and_accuses(row, aim(row)),
    }


def sentences(row: Row) -> Iterator[str]:
    """Few references can set a threshold that is far too strict, so what it misses is said too."""
    if (fpr := aim(row)) is None:
        return
    found, best, units = row.get(f"found_at_{fpr}"), row.get(f"tpr_at_{fpr}"), counted(row)
    if found is None:
        yield (
            f"No threshold could be set in advance. With the best one in hindsight, the attacker finds {percent(best)} "
            f"of every 100 {units} used in training, and wrongly accuses {100 * fpr:g} of every 100 others."
        )
        return
    low, high = (percent(row[f"found_at_{fpr}_{end}"]) for end in ("low", "high"))
    yield (
        f"With a threshold set without knowing the truth, the attacker finds {percent(found)} of every 100 {units} "
        f"used in training (likely {low} to {high}), and wrongly accuses {percent(row[f'accused_at_{fpr}'])} of every "
        "100 others."
    )
    if best is not None and best - found >= 0.005:
        yield f"That is not the most: a better-placed threshold finds {percent(best)}, and accuses {100 * fpr:g}."
    if not _beats_guessing(row, fpr):
        yield "That threshold does not show the leak, which is no sign of safety."
