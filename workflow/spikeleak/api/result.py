"""What `spikeleak.audit` returns."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from spikeleak.auditing.gate import judge
from spikeleak.auditing.limits import read_limits
from spikeleak.report import tables, verdicts
from spikeleak.report.options import ReportOptions
from spikeleak.report.results import Run
from spikeleak.stats.metrics import Scored


class AuditResult:
    """Its tables have the columns of the workflow's, without the settings."""

    def __init__(self, run: Run, scored: dict[tuple[str, str], Scored], ids: dict[str, np.ndarray]) -> None:
        self._run, self._scored, self._ids = run, scored, ids

    @property
    def verdict(self) -> str:
        """`leaks`, `none_found` or `unreliable`."""
        return str(self.summary["verdict"].item())

    def passes(self, limits: Mapping[str, float]) -> bool:
        """Whether the audit is reliable, and every attack's interval ends within these, such as {"auc": 0.55}."""
        (result,) = self._run.results
        assert result.verdict
        return judge(result.verdict, result.findings, read_limits(limits, "limits")).passes

    @cached_property
    def checks(self) -> pd.DataFrame:
        return tables.checks(self._run).infer_objects()

    def __repr__(self) -> str:
        return "\n".join([*verdicts.headline(self._run.results), *verdicts.cautions(self._run)])

    @cached_property
    def summary(self) -> pd.DataFrame:
        return tables.summary(self._run).infer_objects()

    @cached_property
    def attacks(self) -> pd.DataFrame:
        table = tables.attacks(self._run)
        return table[table["attack"].isin(self._run.results[0].asked)].infer_objects()

    @cached_property
    def scores(self) -> pd.DataFrame:
        parts = [
            pd.DataFrame(
                {"attack": attack, "subset": subset, "target": "own", "record": self._ids[subset]} | scored.columns(0)
            )
            for (attack, subset), scored in self._scored.items()
        ]
        table = pd.concat(parts, ignore_index=True)
        # Without references to set thresholds, these are blank, and a column of bool has no room for that.
        return table.astype({name: "boolean" for name in table.filter(regex="guess|accused") if table[name].hasnans})

    def save(self, folder: str | Path, *, show_records: bool = False) -> None:
        """Write `tables/`, `figures/`, `report.html` and `scores.parquet`. Other files in the folder stay.

        Only with `show_records` do the page and the figures show records and name people. The tables always do.
        """
        from spikeleak.report.publish import publish  # plotting takes seconds to import

        publish(
            replace(self._run, options=ReportOptions(show_records=show_records)),
            Path(folder).expanduser(),
            {"scores.parquet": self.scores},
        )
