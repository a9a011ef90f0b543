"""How a cell differs from the experiment in which the paper's figures were measured."""

from spikeleak.config.derived_defaults import complete
from spikeleak.config.plan import Entry
from spikeleak.config.settings import DEFAULTS
from spikeleak.report.published import LISTED

_UNSTATED = ("seed", "batch_size", "kernels", "precision", "dp_noise")


def departures(entry: Entry, records_used: int | None) -> list[str]:
    """The other settings in which the entry is not the paper's experiment."""
    s, data = entry.cell.settings, entry.cell.source.facts
    written = {name: getattr(s, name) for name in (*LISTED, *_UNSTATED)}
    written |= {"split": "official"} if data.official else {"test_fraction": 0.1}
    paper = complete(written | {"channels": 3}, data)
    found = [name for name in DEFAULTS if name not in entry.inert and getattr(s, name) != getattr(paper, name)]
    found += ["model"] * (s.model == "vgg11")  # the paper's is the standard one
    return found + ["partial data"] * (s.records is None and records_used not in (None, data.records))
