"""What the gate decided, in words."""

from spikeleak.report.overview import cell_names
from spikeleak.report.results import Result, Run


def name_of(result: Result, among: list[Result]) -> str:
    return next(name for each, name in zip(among, cell_names(among), strict=True) if each is result)


def lines(run: Run) -> list[str]:
    """One for each cell."""
    said = []
    for result, name in zip(run.results, cell_names(run.results), strict=True):
        gate = result.gate
        outcome = f"{'passes' if gate.passes else 'fails'}: {gate.why}" if gate else "is not finished"
        people = " People were not audited." if gate and gate.passes and result.subjects_unasked else ""
        said.append(f"{result.study} ({name}) {outcome}.{people}")
    return said


def nothing_passes(run: Run) -> str:
    judged = [(result.gate, result) for result in run.candidates if result.gate]
    gate, nearest = min(judged, key=lambda each: each[0].distance)
    return (
        f"No cell of {run.release} passes the gate, so nothing is released. "
        f"The nearest is {name_of(nearest, run.candidates)}: {gate.why}."
    )


def outcome(run: Run) -> list[str]:
    """For the end of a run."""
    judged = [result.gate.passes for result in run.results if result.gate]
    if not judged:
        return []
    said = [f"The gate is passed by {sum(judged)} of {len(run.results)} cells. `spikeleak gate RESULTS` says why."]
    if chosen := run.chosen:
        accuracy = f"{chosen.summary['test_accuracy']:.1%}"
        said.append(f"Chosen for release: {name_of(chosen, run.candidates)}, with a test accuracy of {accuracy}.")
    elif run.candidates and all(result.gate for result in run.candidates):
        said.append(nothing_passes(run))
    return said
