"""The top of the page, for a reader who knows nothing of machine learning. It uses none of the project's terms."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from scipy.special import bdtrc

from spikeleak.auditing.verdict import AT_MOST, LEAKS, NONE_FOUND, UNRELIABLE, Verdict
from spikeleak.report import attacker, gate
from spikeleak.report.formats import percent
from spikeleak.report.results import Result, Run, cell_labels, distinct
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
    decision: list[str]  # of the gate
    next_steps: list[str]


def _listed(names: list[str], most: int = 3) -> str:
    names = list(dict.fromkeys(names))
    names = names if len(names) <= most + 1 else [*names[:most], f"{len(names) - most} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _model(result: Result) -> str:
    if result.label:
        return f"“{result.label.text}”"
    if result.own or not result.values:
        return "your model"
    return f"{_NETWORKS.get(result.values['strategy'], 'a network')} trained on {result.dataset_title}"


def _how_many(verdict: Verdict) -> str:
    """Where no threshold shows the leak, the ranking or the surest guesses do."""
    row, units = verdict.row, attacker.counted(verdict.row)
    said = list(attacker.sentences(row))
    if attacker.shows_the_leak(row):
        return " ".join(said)
    if row["auc_low"] > 0.5:
        said.append(
            f"Given one of the {units} used in training and one other, the attacker picks the right one "
            f"{percent(row['auc'])} times in 100. A coin gets 50."
        )
    else:
        said.append(f"A few of the {units} used in training stand out, with more certainty than luck explains.")
    return " ".join(said)


def _room(verdicts: list[Verdict]) -> str:
    """How large a leak the test could have missed."""
    auc, tpr = (max(verdict.at_most(metric) for verdict in verdicts) for metric in AT_MOST)
    units = attacker.counted(verdicts[0].row)
    if tpr < 1:
        return (
            f"The test could have missed a leak that gives away up to {percent(tpr)} of every 100 {units} used in "
            "training, while wrongly picking 1 of every 100 others."
        )
    return (
        f"The test could have missed a leak by which an attacker, given one of the {units} used in training and one "
        f"other, picks the right one up to {percent(auc)} times in 100. A coin gets 50."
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
    names = cell_labels(cells, "dataset", "strategy")
    for status in ("failed", "diverged"):
        if lost := [f"“{name}”" for result, name in zip(cells, names, strict=True) if result.status == status]:
            yield f"{'The work failed' if status == 'failed' else 'Training broke down'} for {_listed(lost)}."
    if any(map(guarantee_broken, cells)):
        yield "A model leaks more than its claimed privacy guarantee allows. Treat that guarantee as broken."
    if any(result.findings.summary.for_release is False for result in cells):
        yield "A model was trained with privacy noise, but its guarantee is void. It is not for release."


def _tested(cells: list[Result]) -> str:
    question = "whether an attacker who holds a record can tell that it was used to train a model"
    if len(cells) == 1:
        return f"We tested {question.removesuffix('a model')}{_model(cells[0])}."
    data = _listed([result.dataset_title for result in cells])
    return f"We tested {question}, in {len(cells)} set-ups (ways of building and training one) on {data}."


def _limits(cells: list[Result]) -> Iterator[str]:
    yield "It does not show that any model is safe or anonymous. A stronger attack may find more."
    yield "It does not test whether records can be rebuilt, or other facts about people inferred."
    if not any(result.findings.picks(subset="subjects") for result in cells):
        yield "It counts single records. A person with many records may be easier to find."
    if not any(result.own for result in cells):
        yield "The models were trained for this test. One trained in another way may leak more."


def _decision(run: Run) -> Iterator[str]:
    cells = distinct(run.results)
    if not (judged := [result.gate for result in cells if result.gate]):
        return
    passing = sum(each.passes for each in judged)
    if len(cells) == 1:
        yield f"The model {'passes' if passing else 'fails'} the gate, which holds the limits that were set."
    else:
        yield f"The gate, which holds the limits that were set, is passed by {passing} of the {len(cells)} set-ups."
    if chosen := run.chosen:
        name, right = gate.name_of(chosen, run.candidates), percent(chosen.summary["test_accuracy"])
        leaks = " It still leaks measurably, within those limits." if chosen.verdict_word == LEAKS else ""
        yield f"Chosen for release: “{name}”, which gets {right} of every 100 new records right.{leaks}"
    elif run.candidates:
        yield "Nothing is released."


def _next_steps(run: Run, cells: list[Result]) -> Iterator[str]:
    words, statuses = {result.verdict_word for result in cells}, {result.status for result in cells}
    if statuses & {"failed", "pending"}:
        read = "Read the logs that are named under “Cautions”, and run" if "failed" in statuses else "Run"
        yield f"{read} the same command again. Finished work is kept."
    if "diverged" in statuses:
        yield "Lower the learning rate where training broke down."
    if any(result.verdict and result.verdict.failed for result in cells) or UNRELIABLE in words:
        yield "Mend what the failed checks below name, and test again."
    if run.chosen:
        yield "Read the model card in the folder “release”, once the run has made it. Hand over that folder alone."
    elif any(result.gate and not result.gate.passes for result in cells):
        yield "Do not release a model that fails the gate. Try more privacy noise (a smaller dp_epsilon), or more data."
    elif LEAKS in words and not run.limits:
        yield "Decide how large a leak you can accept, and set that as a gate before you try other models."
        yield "To leak less, train with differential privacy. The preset “protect” compares such models."
    elif NONE_FOUND in words:
        yield "Before you rely on this, test with more records and more models to compare with."
    if any(result.verdict and result.subjects_unasked for result in cells):
        yield "Test whole people too. The data says whose each record is, and that was not asked."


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
    alerts, steps = list(_alerts(cells, unfinished)), list(_next_steps(run, cells))
    steps = steps or ["Keep this report with the model, and test again whenever its data or its training changes."]
    return Plain(tone, title, alerts, _tested(cells), found, list(_limits(cells)), list(_decision(run)), steps)
