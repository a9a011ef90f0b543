"""`MODEL_CARD.md`: what a released model is, what is promised of it, and what was measured."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from spikeleak import __version__
from spikeleak.report.formats import as_markdown, markdown, percent, with_interval
from spikeleak.report.gate import name_of
from spikeleak.report.results import Result, Run
from spikeleak.report.verdicts import UNITS

_SUBSETS = {
    "all": "Ordinary records",
    "canaries": "Canaries (mislabelled on purpose: a worst case)",
    "subjects": "People, from records that were trained on",
    "subjects_unseen": "People, from other records of theirs",
    "challenge": "The few records given to white-box attacks",
}


@dataclass(frozen=True)
class Released:
    """What the card says of the model itself."""

    trained_on: int  # records, or people where the guarantee is for people
    classes: list[str]
    inputs: str
    graph: str  # how to run model.nir, or why there is none
    guarantee: tuple[float, float] | None  # epsilon and delta
    models_audited: int


def _guarantee(result: Result, model: Released) -> Iterator[str]:
    if model.guarantee is None:
        void = (
            " It was trained with noise, but in a way that voids the guarantee." if result.values["dp_epsilon"] else ""
        )
        yield (
            f"**None.** This model has no differential privacy.{void} Only the audit below speaks for it, and a "
            "stronger attack may find more."
        )
        return
    (epsilon, delta), unit = model.guarantee, UNITS[result.values["dp_unit"]]
    whole = ", with all of their records" if unit == "person" else ""
    yield (
        f"The weights are differentially private, with **epsilon {math.ceil(100 * epsilon - 1e-9) / 100:g}** and delta "
        f"{delta:g}, **for one {unit}**{whole}. Adding or removing one {unit} changes the probability of any "
        "outcome of the training by a factor of at most e to the power of epsilon, plus delta."
    )
    if unit == "record":
        yield "It does not protect a person who has many records."
    yield (
        f"Treated as public: the number of {'people' if unit == 'person' else 'records'}, the classes and their names, "
        "the records' shape and number type, and the settings and code."
    )
    if result.values["public_weights"]:
        yield "The guarantee also rests on the maker's word that the first weights saw none of the records."


def _audit(result: Result, run: Run, model: Released) -> Iterator[str]:
    assert result.verdict and result.gate and run.limits
    summary, rows = result.findings.summary, result.verdict.rows
    if model.guarantee:
        yield "**These figures are outside the guarantee.** They were computed from the records without noise."
    yield (
        f"The released weights were not attacked, since no record was left to compare with. The audit trained "
        f"{model.models_audited} models in the same way, each on about {summary.train_records:,.0f} of "
        f"{summary.records_used:,} records. Their accuracy on records that they had not seen was "
        f"{percent(summary.test_accuracy)}%. A model that trains on more records can leak more, or less."
    )
    worst = [
        max((row for row in rows if row["subset"] == subset), key=lambda row: row["auc_high"])
        for subset in dict.fromkeys(row["subset"] for row in rows)
    ]
    table = [
        {"Asked about": _SUBSETS[row["subset"]], "Attack with the highest upper end": row["attack"]}
        | {"AUC (95% interval)": with_interval(row, "auc"), "TPR at 1% FPR": with_interval(row, "tpr_at_0.01")}
        for row in worst
    ]
    yield markdown(pd.DataFrame(table)).strip()
    attacks = as_markdown(", ".join(dict.fromkeys(row["attack"] for row in rows)))
    yield (
        "AUC is how often in 100 an attack ranks a training record above another one, where guessing gives 50. TPR is "
        f"how many in 100 training records it finds while wrongly accusing 1 in 100 others. The attacks: {attacks}."
    )
    leak = " That is a measurable leak, within the limits that were set." if result.verdict_word == "leaks" else ""
    yield f"The verdict was `{result.verdict_word}`.{leak} The gate was passed: {as_markdown(result.gate.why)}."
    if not any(row["subset"] == "subjects" for row in rows):
        yield "People were not audited. A model can reveal that a person took part even if it hides each record."


def _choice(result: Result, run: Run, model: Released) -> str:
    count = len(run.candidates)
    how = f"the most accurate that passed the gate, among {count} candidates"
    spent = "No epsilon counts that" if model.guarantee else "The audit's figures do not allow for that"
    return (
        f"It is the cell “{as_markdown(name_of(result, run.candidates))}”, "
        f"{how if count > 1 else 'the only candidate, and passed the gate'}. That was decided on the private "
        f"records, without noise. {spent}: the outcome can reveal up to {math.log2(count + 1):.1f} bits about them, "
        "and more if other settings were tried before. The accuracy above may be a little high for the same reason. "
        "Every other model that is handed out, from the audit or from another release, adds its own leakage."
    )


def model_card(run: Run, model: Released) -> str:
    result = run.chosen
    assert result
    by_person = model.guarantee and result.values["dp_unit"] == "subject"
    network = "conventional" if result.values["strategy"] == "ann" else "spiking"
    parts = [
        "# Model card",
        f"A {network} classifier ({as_markdown(result.values['model'])}), trained by spikeleak {__version__} "
        f"on all {'records of the ' if by_person else ''}{model.trained_on:,} {'people' if by_person else 'records'} "
        f"of {as_markdown(result.dataset_title)}. `artifact.json` has its settings.",
        *("## Privacy guarantee", *_guarantee(result, model)),
        *("## What was audited", *_audit(result, run, model)),
        *("## How it was chosen", _choice(result, run, model)),
        "## Using it",
        '```python\nmodel = spikeleak.load_model("release")  # this folder\nclasses = model(x).mean(0).argmax(1)\n```',
        model.inputs,
        f"The classes, in the order of the outputs: {as_markdown(', '.join(model.classes))}.",
        model.graph,
    ]
    return "\n\n".join(parts) + "\n"
