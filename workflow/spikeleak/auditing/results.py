"""What an audit measured, in the form in which it is stored."""

from typing import Any

from pydantic import BaseModel, model_validator


class Decision(BaseModel):
    """What was settled on the references, for one round and subset."""

    threshold: float | None  # None without references, unless the attack fixes its own
    thresholds_at: dict[float, float] = {}  # by FPR: the scores that so few of their non-members exceed
    validation_score: float  # how well the attack did on them; it picks the best attack
    guesses: tuple[int, int] | None = None  # how many canaries to call members, and non-members


class RoundResult(BaseModel):
    tuned: dict[str, Any]
    decisions: dict[str, Decision]  # by subset

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, given: Any) -> Any:
        if "decisions" in given:
            return given
        subsets = {name: each for name, each in given.items() if name != "tuned"}
        decisions = {name: each | {"validation_score": each["promise"]} for name, each in subsets.items()}
        return {"tuned": given["tuned"], "decisions": decisions}


class AttackResult(BaseModel):
    access: str | None = None  # what it really saw; absent in format 1
    rows: dict[str, dict[str, int | float]]  # by subset, the columns of attacks.csv
    rounds: list[RoundResult]
    curve: list[float] | None = None


class Summary(BaseModel):
    """What is known of the models, apart from any attack. The names are columns of summary.csv."""

    status: str
    collapsed_targets: int | None = None
    train_accuracy: float | None = None
    test_accuracy: float | None = None
    generalization_gap: float | None = None
    train_records: float | None = None
    records_used: int | None = None
    reference_train_accuracy: float | None = None
    agreement: float | None = None
    source_test_accuracy: float | None = None
    epsilon_claimed: float | None = None
    for_release: bool | None = None
    no_epsilon_because: str | None = None  # why DP-SGD ran, and still no epsilon is claimed
    new_people_accuracy: float | None = None
    decoding: str | None = None  # how outputs were read as a class
    known_people_accuracy: float | None = None  # on other records of the people who were trained on
    # For predicted values, in place of the accuracies: the root mean squared error, over that of the mean.
    train_error: float | None = None
    test_error: float | None = None
    new_people_error: float | None = None
    known_people_error: float | None = None


class Check(BaseModel):
    name: str
    passed: bool
    message: str  # what was measured and, for a failure, what that does to the result and what to do
    measured: dict[str, dict[str, float]] = {}  # by subset, metrics that the verdict compares with the attacks'


class CellMetrics(BaseModel):
    summary: Summary
    checks: list[Check] = []
    attacks: dict[str, AttackResult] = {}
    references_auc: float | None = None  # where they show that a single target's recipe leaks
