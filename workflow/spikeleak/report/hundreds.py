"""The picture of one model: of a hundred that it trained on and a hundred others, how many are picked out."""

from dataclasses import dataclass

from spikeleak.auditing.verdict import Verdict
from spikeleak.report import attacker


@dataclass(frozen=True)
class Hundreds:
    """Shares, which the page draws as dots."""

    units: str
    found: float
    accused: float
    possible: float  # what the audit cannot rule out. Without it, a strict threshold or a failed check would look safe.
    fpr: float
    hindsight: bool  # no references could set a threshold


def hundreds(verdict: Verdict) -> Hundreds | None:
    row = verdict.row
    if (fpr := attacker.aim(row)) is None:
        return None
    hindsight = f"found_at_{fpr}" not in row
    found, accused = (row[f"tpr_at_{fpr}"], fpr) if hindsight else (row[f"found_at_{fpr}"], row[f"accused_at_{fpr}"])
    return Hundreds(attacker.counted(row), found, accused, verdict.at_most(f"tpr_at_{fpr}"), fpr, hindsight)
