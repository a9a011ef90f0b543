"""Cautions about single cells, in plain words."""

from collections.abc import Iterator

from spikeleak.attacks.catalogue import attack_named
from spikeleak.report.results import Result, Run, cell_labels, distinct
from spikeleak.report.verdicts import not_for_release

_STATUSES = {
    "collapsed": "Collapsed: a target does no better than a constant answer, so a failed attack says nothing.",
    "diverged": "Diverged: training gave NaN, so nothing was attacked.",
    "failed": "Failed: see {}.",
    "pending": "Pending: not finished yet.",
}
_NO_ACTIVITY = "No attack on activity ran here. It must be asked for, and needs spiking layers that spikeleak can see."


def _cell_flags(result: Result, beside_an_ann: bool) -> Iterator[str]:
    summary = result.summary
    if result.status in _STATUSES:
        yield _STATUSES[result.status].format(result.log)
    if result.values.get("split") == "official":
        yield "Official split: its parts can differ in writers or subjects, which an attack can read as membership."
    traces = {name for name in result.findings.attacks if name.startswith("spike_trace")}
    if beside_an_ann and traces == {"spike_trace"} and result.findings.access("spike_trace") == "membrane":
        yield "The best attack leaves spike_trace out here, but not for an ANN. To compare, add spike_trace_outputs."
    if reason := not_for_release(result):
        yield f"Not for release. {reason}"
    repeated = any("query_repeats" in each for each in result.attack_options.values())
    if result.values.get("encoding") == "poisson" and not repeated:
        yield "The encoder is random, and no attack repeated its queries. Set query_repeats, which may find more."
    share, theirs = (
        summary.get("train_records", 1) / summary.get("records_used", 2),
        result.values.get("train_fraction"),
    )
    if result.own and theirs and abs(share - theirs) > 0.1 and result.values["unit"] == "record":
        yield (
            f"Your model trained on {share:.0%} of the records and its references on {theirs:.0%}. "
            f"With train_fraction: {share:.2g}, the attacks may find more."
        )


def flags(run: Run) -> dict[str, list[str]]:
    """Each caution, and what it applies to."""
    found: dict[str, list[str]] = {note: [] for note in run.notes}
    cells = distinct(run.results)
    counting = {name for result in run.results for name in result.asked if attack_named(name).access == "activity"}
    with_anns = {result.study for result in run.results if result.values.get("strategy") == "ann"}
    for result, name in zip(cells, cell_labels(cells, "dataset", "strategy"), strict=True):
        for text in _cell_flags(result, result.study in with_anns):
            found.setdefault(text, []).append(name)
        if counting and result.findings.attacks and not counting & {*result.findings.attacks}:
            found.setdefault(_NO_ACTIVITY, []).append(name)
    return found
