"""The top of the page, for a reader who knows nothing of machine learning. It uses none of the project's terms."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from scipy.special import bdtrc

from spikeleak.auditing.verdict import AT_MOST, LEAKS, NONE_FOUND, UNRELIABLE, Verdict
from spikeleak.report.results import Result, Run, distinct
from spikeleak.report.verdicts import guarantee_broken, largest_leak

INCOMPLETE = "incomplete"
_NETWORKS = {"snn": "a spiking network", "ann": "a conventional network", "conversion": "a converted spiking network"}
_SEES = {
    "label": "only the model's final answers",
    "outputs": "only the model's answers and confidence",
    "activity": "only to see how active the network is",
    "membrane": "the model's inner signals",
    "weights": "the whole model",
}
_UNITS = {"subjects": "people", "subjects_unseen": "people", "canaries": "planted test records"}
_PROBLEMS = {
    "learned": "a model had not learned its task",
    "duplicates": "the data holds copies of the same records, or of parts of them",
    "sample_size": "there was too little data to rule out a leak",
    "top_ranks": "a few records may be exposed, though too few to be sure",
    "distinct": "the models used for comparison are copies, or are mixed up",
    "attacks": "the attacks did not suit the model",
    "class_order": "the model's answers seem to be in another order than expected",
    "references": "the models used for comparison behave unlike yours",
    "calibration": "there were no other models to compare with",
    "member_list": "the list of training records could not be confirmed",
    "blind": "the training records can be told from the others even without the model",
}


@dataclass(frozen=True)
class Plain:
    tone: str  # a verdict, or INCOMPLETE
    title: str
    alerts: list[str]
    tested: str
    found: list[str]
    limits: list[str]


def _listed(names: list[str], most: int = 3) -> str:
    names = list(dict.fromkeys(names))
    names = names if len(names) <= most + 1 else [*names[:most], f"{len(names) - most} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _model(result: Result) -> str:
    if result.own or not result.values:
        return "your model"
    return f"{_NETWORKS.get(result.values['strategy'], 'a network')} trained on {result.dataset_title}"


def _hundreds(share: float) -> str:
    return f"{100 * share:.{1 if 0 < share < 0.0095 or 0.995 <= share < 1 else 0}f}"


def _about(row: dict[str, Any], name: str) -> str:
    value, low, high = (_hundreds(row[name + end]) for end in ("", "_low", "_high"))
    return f"about {value} (likely between {low} and {high})"


def _rates(row: dict[str, Any], fprs: list[float]) -> Iterator[tuple[str, float]]:
    """Columns with the share of members that are found, each with the share of the others that is accused.

    The ROC's comes first. A threshold from few references can be far too strict, and would understate the risk.
    """
    for fpr in fprs:
        if f"tpr_at_{fpr}" in row:
            yield f"tpr_at_{fpr}", fpr
        if f"found_at_{fpr}" in row:
            yield f"found_at_{fpr}", row[f"accused_at_{fpr}"]


def _how_many(verdict: Verdict) -> str:
    """At the strictest threshold at which the attack beats guessing, or else as a plain yes or no."""
    row, units = verdict.row, _UNITS.get(verdict.row["subset"], "records")
    fprs = [0.01, 0.1, *([float(verdict.metric.rpartition("_")[2])] if verdict.metric.startswith("tpr") else [])]
    for name, accused in _rates(row, fprs):
        if row[f"{name}_low"] > accused:
            return (
                f"Such an attacker can pick out {_about(row, name)} of every 100 {units} used in training, "
                f"while wrongly picking {_hundreds(accused)} of every 100 others."
            )
    if row.get("balanced_accuracy_low", 0) > 0.5:
        right = _about(row, "balanced_accuracy")
        asked = f"Asked about 100 {units}, half of them used in training"
        return f"{asked}, such an attacker is right for {right}. A coin gets 50."
    if row["auc_low"] > 0.5:
        return (
            f"Given one of the {units} used in training and one other, such an attacker picks the right one "
            f"{_about(row, 'auc')} times in 100. A coin gets 50."
        )
    return f"Such an attacker picks out a few of the {units} used in training, with more certainty than luck explains."


def _room(verdicts: list[Verdict]) -> str:
    """How large a leak the test could have missed."""
    auc, tpr = (max(verdict.at_most(metric) for verdict in verdicts) for metric in AT_MOST)
    units = _UNITS.get(verdicts[0].row["subset"], "records")
    if tpr < 1:
        return (
            f"The test could have missed a leak that gives away up to {_hundreds(tpr)} of every 100 {units} used in "
            "training, while wrongly picking 1 of every 100 others."
        )
    return (
        f"The test could have missed a leak by which an attacker, given one of the {units} used in training and one "
        f"other, picks the right one up to {_hundreds(auc)} times in 100. A coin gets 50."
    )


def _problems(results: list[Result]) -> str:
    names = [check.name for result in results if result.verdict for check in result.verdict.failed]
    return _listed([_PROBLEMS.get(name, "a check on the test failed") for name in names] or ["a check failed"])


def _could_be_luck(leaks: list[Result], tested: int) -> bool:
    """One sound audit in 30 says `leaks` by luck, so a large grid will hold a few."""
    faint = not any(result.verdict and result.verdict.beyond_luck for result in leaks)
    return faint and bdtrc(len(leaks) - 1, tested, 1 / 30) > 0.05


def _found(judged: list[Result]) -> Iterator[str]:
    by_word = {word: [r for r in judged if r.verdict_word == word] for word in (LEAKS, UNRELIABLE, NONE_FOUND)}

    def among(word: str) -> str:
        return f" in {len(by_word[word])} of the {len(judged)} set-ups" if len(judged) > 1 else ""

    if (worst := largest_leak(judged)) and worst.verdict:
        where = f"A leak was found{among(LEAKS)}. The largest is in {_model(worst)}. " if len(judged) > 1 else ""
        yield f"{where}The attacker needs {_SEES[worst.verdict.row['access']]}. {_how_many(worst.verdict)}"
        if _could_be_luck(by_word[LEAKS], len(judged)):
            yield "With so many set-ups, luck alone can give findings this few and this faint. Repeat them to be sure."
        if worst.verdict.failed:
            yield f"The true figure may differ, because {_problems([worst])}."
    if by_word[UNRELIABLE]:
        yield (
            f"The test did not work{among(UNRELIABLE)}, because {_problems(by_word[UNRELIABLE])}. "
            "That says nothing about privacy: a large leak is still possible."
        )
    if quiet := [result.verdict for result in by_word[NONE_FOUND] if result.verdict]:
        yield f"The attacks did not clearly beat guessing{among(NONE_FOUND)}. {_room(quiet)}"


def _alerts(cells: list[Result], unfinished: int) -> Iterator[str]:
    if unfinished:
        yield f"This run is not finished. Nothing is known about {unfinished} of its {len(cells)} set-ups."
    if any(map(guarantee_broken, cells)):
        yield "A model leaks more than its claimed privacy guarantee allows. Treat that guarantee as broken."
    if any(result.findings.summary.for_release is False for result in cells):
        yield "A model was trained with privacy noise, but its guarantee is void. It is not for release."


def _tested(cells: list[Result]) -> str:
    question = "whether an attacker who holds a record can tell that it was used to train a model"
    if len(cells) == 1:
        return f"The model under test is {_model(cells[0])}. We tested {question}."
    data = _listed([result.dataset_title for result in cells])
    return f"We tested {question}, in {len(cells)} set-ups (ways of building and training one) on {data}."


def _limits(cells: list[Result]) -> Iterator[str]:
    yield "It does not show that any model is safe or anonymous. A stronger attack may find more."
    yield "It does not test whether records can be rebuilt, or other facts about people inferred."
    if not any(result.findings.picks(subset="subjects") for result in cells):
        yield "It counts single records. A person with many records may be easier to find."
    if not any(result.own for result in cells):
        yield "The models were trained for this test. One trained in another way may leak more."


def plain(run: Run) -> Plain | None:
    cells = distinct(run.results)
    if not cells:
        return None
    judged = [result for result in cells if result.verdict]
    counts, unfinished = Counter(result.verdict_word for result in judged), len(cells) - len(judged)
    if counts[LEAKS]:
        tone, title = LEAKS, "A leak was found: an attacker can recognise some of the training data"
    elif unfinished:
        tone, title = INCOMPLETE, "No conclusion: the test is not finished"
    elif counts[UNRELIABLE]:
        tone, title = UNRELIABLE, "No conclusion: the test was unreliable"
    else:
        tone, title = NONE_FOUND, "These attacks found no leak, which does not prove that there is none"
    found = list(_found(judged)) or ["Nothing has been measured yet."]
    return Plain(tone, title, list(_alerts(cells, unfinished)), _tested(cells), found, list(_limits(cells)))
