"""The config's `report` section. It shapes the tables and the page, and never what is trained or attacked."""

from pydantic import field_validator

from spikeleak.data.datasets import DATASETS
from spikeleak.values import Strict, choose

# As in `stats.metrics`, which imports SciPy. Reading a config must stay quick.
METRICS = ("balanced_accuracy", "auc", "tpr_at_0.1", "tpr_at_0.01", "tpr_at_0.001")
_WIDEST_MARGIN = 0.25


class ReportOptions(Strict):
    # By metric, the largest difference that counts as none. A metric without one is never called `equivalent`.
    margins: dict[str, float] = {}  # noqa: RUF012
    show_records: bool | None = None  # pictures and ids of records, and names of people, on the page and in figures

    def shows_records_of(self, dataset: str | None) -> bool:
        """Unless the user says otherwise, only built-in data sets are shown: they are public already."""
        return dataset in DATASETS if self.show_records is None else self.show_records

    @field_validator("margins", mode="before")
    @classmethod
    def _by_metric(cls, given: object) -> object:
        if not isinstance(given, dict):
            raise ValueError("expected a margin for each metric, such as {auc: 0.02, tpr_at_0.01: 0.01}.")
        return {choose(metric, METRICS, "metric"): margin for metric, margin in given.items()}

    @field_validator("margins")
    @classmethod
    def _as_shares(cls, margins: dict[str, float]) -> dict[str, float]:
        for metric, margin in margins.items():
            if not 0 < margin <= _WIDEST_MARGIN:
                raise ValueError(
                    f"{metric} must be above 0 and at most {_WIDEST_MARGIN}, not {margin:g}. Write 2 points as 0.02."
                )
        return margins
