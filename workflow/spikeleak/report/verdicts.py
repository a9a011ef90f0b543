"""Verdicts in words. The terminal and the top of the page both take them from here."""

from collections import Counter, defaultdict
from typing import Any

from spikeleak.auditing.verdict import AT_MOST, LEAKS, NONE_FOUND, TOP_RANKS, UNRELIABLE, Verdict
from spikeleak.report import attacker
from spikeleak.report.labels import label, varying
from spikeleak.report.results import Result, Run, distinct

_SEES = {
    "label": "only the predicted label",
    "outputs": "only the outputs",
    "activity": "only how many spikes each layer fires",
    "membrane": "membrane potentials",
    "weights": "the weights",
}
_TELLS = {
    "subjects": "the people whose records were trained on from other people",
    "subjects_unseen": "the people who were trained on from other people, by other records of theirs,",
    "canaries": "the canaries that were trained on from the others",
}
UNITS = {"record": "record", "subject": "person"}  # each `dp_unit` in plain words
_NO_PROOF = "A stronger attack may still succeed."
_MOST_ON_TERMINAL = 5


def _range(row: dict[str, Any], metric: str) -> str:
    return f"{row[metric]:.1%} (95% interval {row[f'{metric}_low']:.1%} to {row[f'{metric}_high']:.1%})"


def _named(results: list[Result]) -> list[tuple[Result, str]]:
    cells = distinct(results)
    names = ["dataset", "strategy", *varying(cells)]
    return [(result, label(result, names)) for result in cells]


def _sign(verdict: Verdict) -> str:
    row = verdict.row
    who = f"An attacker who sees {_SEES[row['access']]} ({row['attack']})"
    if verdict.metric == "epsilon_lower_bound":
        bound = row["epsilon_lower_bound"]
        return f"{who} tells which canaries were trained on, which shows that epsilon is at least {bound:.2f}."
    tells = _TELLS.get(row["subset"], "training records from others")
    text = f"{who} tells {tells} with an AUC of {_range(row, 'auc')}; guessing gives 50%."
    if verdict.metric == TOP_RANKS:
        right, guessed = row["top_ranks_right"], row["top_ranks_guessed"]
        text += f" A few stand out: {right} of its {guessed} surest guesses are right, which luck does not explain."
    elif verdict.metric != "auc":
        fpr = float(verdict.metric.rpartition("_")[2])
        text += f" A few stand out: at a false positive rate of {fpr:.1%} it finds {_range(row, verdict.metric)}."
    return text


def _leak(verdict: Verdict) -> str:
    return " ".join([_sign(verdict), *attacker.sentences(verdict.row)])


def _missed(verdicts: list[Verdict]) -> str:
    """The largest leak that any of these audits could have missed."""
    auc, tpr = (max(verdict.at_most(metric) for verdict in verdicts) for metric in AT_MOST)
    if auc == 1:
        return "A leak of any size could have been missed."
    few = f", or one that exposes up to {tpr:.1%} of the members at 1% false accusations," if tpr < 1 else ""
    return f"A leak with an AUC of up to {auc:.1%}{few} could have been missed. {_NO_PROOF}"


def _reason(verdict: Verdict) -> str:
    row, auc = verdict.row, verdict.at_most("auc")
    if verdict.word == LEAKS:
        return f"{_leak(verdict)} " + (f"These attacks' AUC is at most {auc:.1%}." if auc < 1 else "It may be larger.")
    if verdict.word == NONE_FOUND:
        said = f"{row['attack']} reaches an AUC of {_range(row, 'auc')}; guessing gives 50%."
    elif not verdict.confounded:
        said = "No leak was found, but a failed check could explain that."
    else:
        compared = any(check.name == "blind" and check.measured for check in verdict.checks)
        against = "is not clearly more than" if compared else "has not yet been compared with what"
        said = f"{row['attack']} reaches an AUC of {_range(row, 'auc')}, which {against} can be had without the model."
    return f"{said} {_missed([verdict])}"


def largest_leak(results: list[Result]) -> Result | None:
    """Real records come before canaries, which are made to be found."""

    def size(result: Result) -> tuple[bool, float]:
        assert result.verdict
        return result.verdict.row["subset"] != "canaries", result.verdict.row["auc"]

    return max((result for result in results if result.verdict_word == LEAKS), key=size, default=None)


def guarantee_broken(result: Result) -> bool:
    claimed = result.findings.summary.epsilon_claimed
    return claimed is not None and result.findings.epsilon.get("epsilon_lower_bound", 0) > claimed


def not_for_release(result: Result) -> str | None:
    """Why a cell that was trained with DP-SGD has no guarantee to rely on."""
    summary = result.findings.summary
    if summary.for_release is not False:
        return None
    said = [f"No epsilon is claimed. {summary.no_epsilon_because}"] if summary.no_epsilon_because else []
    if result.values.get("dp_noise") != "secret":
        said.append("The DP noise came from the seed, so the guarantee is void. Remove `dp_noise: seeded`.")
    return " ".join(said) or (
        "An earlier DP-SGD drew noise that was not hardened against attacks on its generator and its rounding. "
        "Delete the cell's folders under models/ and cells/ to train it again."
    )


def headline(results: list[Result]) -> list[str]:
    """The verdicts first, then the largest leak."""
    cells = _named(results)
    statuses, said = Counter(result.status for result, _ in cells), []
    if statuses["failed"] or statuses["pending"]:
        unfinished = f"{statuses['failed']} failed and {statuses['pending']} pending"
        said.append(f"These results are partial: {unfinished}, of {len(cells)} cells.")
    judged = [(result.verdict, name) for result, name in cells if result.verdict]
    if len(judged) == 1:
        return [*said, f"Verdict: {judged[0][0].word}. {_reason(judged[0][0])}"]
    if not judged:
        return [*said, "No cell has been attacked."] if cells else []
    counts = Counter(verdict.word for verdict, _ in judged)
    tally = ", ".join(f"{word} in {counts[word]}" for word in (LEAKS, UNRELIABLE, NONE_FOUND) if counts[word])
    said.append(f"Verdicts of {len(judged)} cells: {tally}.")
    if counts[UNRELIABLE]:
        said[-1] += " An unreliable cell says nothing about privacy, and a leak of any size could have been missed."
    if (worst := largest_leak([result for result, _ in cells])) and worst.verdict:
        name = next(name for result, name in cells if result is worst)
        said.append(f"The largest leak is in {name}. {_leak(worst.verdict)}")
    if quiet := [verdict for verdict, _ in judged if verdict.word == NONE_FOUND]:
        said.append(f"Where none was found: {_missed(quiet).replace('A', 'a', 1)}")
    return said


def failures(results: list[Result]) -> list[str]:
    """Each DP guarantee that the canaries contradict, and each failed check."""
    cells, said = _named(results), []
    for result, name in cells:
        where = f" in {name}" if len(cells) > 1 else ""
        for check in result.verdict.failed if result.verdict else ():
            said.append(f"Check {check.name} failed{where}. {check.message}")
        if guarantee_broken(result):
            said.insert(
                0, f"The audited bound on epsilon is above the claimed one{where}. Treat the guarantee as broken."
            )
    return said


def guarantees(results: list[Result]) -> list[str]:
    """Which cells of DP-SGD are not for release and why, and what the others' epsilon means."""
    cells, void = _named(results), defaultdict(list)
    for result, name in cells:
        if reason := not_for_release(result):
            void[reason].append(name)
    said = []
    for reason, names in void.items():
        which = f" ({names[0] if len(names) == 1 else f'{len(names)} cells'})" if len(cells) > 1 else ""
        said.append(f"Not for release{which}. {reason}")
    claiming = [result for result, _ in cells if result.findings.summary.epsilon_claimed]
    for unit in dict.fromkeys(result.values.get("dp_unit") for result in claiming):
        those = [result for result in claiming if result.values.get("dp_unit") == unit]
        where = "" if len(those) == len(claiming) else f" under dp_unit={unit}"
        if unit == "subject":
            what, counted = "one person, with all their records.", "people"
        else:
            people = " It does not protect a person who has many." if any(each.has_subjects for each in those) else ""
            what, counted = f"one record.{people}", "training records"
        said.append(
            f"The claimed epsilon{where} is for {what} It covers the weights, not these results, and treats as "
            f"public the number of {counted}, the classes, and the records' shape and number type."
        )
    return said


def limits(results: list[Result]) -> list[str]:
    """What the verdicts do not show."""
    judged = [result for result in results if result.verdict]
    if not judged:
        return []
    said = [
        "These figures are what our attacks found. Where one failed, a stronger one may succeed, so nothing here shows "
        "that a model is safe. About 1 audit in 30 is said to leak by luck alone, "
        "and about 1 in 15 of those with canaries."
    ]
    if any(result.values.get("protocol") == "shadow" for result in judged):
        said.append(
            "The shadow protocol has one target model. Its intervals cover the choice of records, "
            "not the luck of training, and one shadow finds less than a pool's many references do."
        )
    return [*guarantees(judged), *said, *_people_unasked(judged)]


def _people_unasked(results: list[Result]) -> list[str]:
    if not any(result.verdict and result.subjects_unasked for result in results):
        return []
    how = (
        "`unit: subject`"
        if results[0].values
        else "pass `subjects` to `splits` too, and leave people out of your model"
    )
    return [
        "People were not audited. The data says whose each record is, but the question about people was not asked: a "
        f"model can reveal that a person took part even if it hides each record. Split whole people ({how}) to ask it."
    ]


def cautions(run: Run) -> list[str]:
    """For the terminal."""
    failed = failures(run.results)
    if len(failed) > _MOST_ON_TERMINAL:
        failed[_MOST_ON_TERMINAL:] = [f"{len(failed) - _MOST_ON_TERMINAL} more failed checks are in tables/checks.csv."]
    return [*failed, *guarantees(run.results), *_people_unasked(run.results), *run.notes]
