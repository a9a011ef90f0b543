from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from spikeleak.errors import InputError
from spikeleak.graph.progress import Progress
from spikeleak.jobs.check import check
from spikeleak.jobs.gather import collect
from spikeleak.report import exposure, tables, verdicts
from tests.helpers import plan_of, prepared, run_stages

POOL = {"dataset": "own", "unit": "subject", "protocol": "pool", "pool_size": 4, "attacks": ["loss"]}
SMALL = {"model": "mico_mlp", "strategy": "ann", "epochs": 8, "learning_rate": 0.01, "kernels": "plain"}


def plan(declared=True, people=12, **settings):
    """Each person has a place and a class of their own choosing, and the first has a class that nobody else has."""
    rng, person = np.random.default_rng(0), np.repeat(np.arange(people), 12)
    x = rng.standard_normal((people, 20))[person] + 0.2 * rng.standard_normal((len(person), 20))
    np.savez("own.npz", x=x, y=np.where(person == 0, 3, person % 3), subject=np.char.add("p", person.astype(str)))
    own = {"path": "own.npz"} | ({"subjects": "subject"} if declared else {})
    return plan_of({"datasets": {"own": own}, "studies": {"s": POOL | SMALL | settings}})


def rows(finished):
    """Of the attacks that were asked for, beside which the verdict has its own."""
    asked = {(entry.cell.id, attack) for entry in finished.entries for attack in entry.attacks}
    table = tables.attacks(collect(Progress(run_stages(finished))))
    return table[[pair in asked for pair in zip(table["cell"], table["attack"], strict=True)]].set_index("subset")


def test_a_pool_and_an_own_model_give_their_people_away():
    pool = plan()
    table, cell = rows(pool), pool.entries[0].cell
    assert table["members"].to_dict() == {"all": 72, "subjects": 12, "subjects_unseen": 12}
    assert table["auc"]["subjects_unseen"] > 0.9 and set(table["unit"]) == {"subject"}
    run = collect(Progress(pool))
    people = exposure.exposed_people(run.results).query("subset == 'subjects_unseen'")
    assert set(people["subject"]) == {f"p{number}" for number in range(12)}
    assert people["rank"].mean() == pytest.approx(table["auc"]["subjects_unseen"])
    assert run.results[0].verdict.row["subset"] == "subjects" and "not asked" not in str(verdicts.limits(run.results))
    summary = tables.summary(collect(Progress(pool))).iloc[0]
    assert (
        summary["known_people_accuracy"]
        > 0.9
        > summary["new_people_accuracy"]
        == pytest.approx(summary["test_accuracy"])
    )

    scores = pd.read_parquet(pool.layout.scores(cell.id)).query(f"target == '{cell.model('0a')}' and member")
    for listed, subset, more in (("subject", "subjects", []), ("record", "all", ["subjects_unseen"])):
        Path("members.csv").write_text("\n".join([listed, *scores["record"][scores["subset"] == subset]]))
        own = rows(plan(target_weights=str(pool.layout.weights(cell.model("0a"))), target_members="members.csv"))
        assert own["members"].to_dict() == {"all": 36, "subjects": 6} | dict.fromkeys(more, 6)
        assert own["auc"]["subjects"] > 0.9

    Path("members.csv").write_text("\n".join(["record", *map(str, range(0, 144, 2))]))
    with pytest.raises(InputError, match=r"members\.csv, the model trained on records of 12 of the 12 people"):
        check(plan(target_weights=str(pool.layout.weights(cell.model("0a"))), target_members="members.csv"))


def test_an_audit_of_records_says_that_it_did_not_ask_about_people():
    results = collect(Progress(run_stages(plan(unit="record", epochs=1)))).results
    assert "the question about people was not asked" in " ".join(verdicts.limits(results))


def test_canaries_work_beside_people():
    table = rows(plan(canaries=20, epochs=1))
    assert set(table.index) == {"all", "canaries", "subjects", "subjects_unseen"}
    assert table["members"]["canaries"] == 20


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"declared": False}, "unit: own does not say whose each record is"),
        ({"protocol": "shadow"}, "unit: .*Add `protocol: pool`"),
        ({"people": 3}, "unit: own has 3 people"),
        ({"people": 4, "pool_size": 8}, "pool_size: own has 4 people"),
    ],
)
def test_bad_input_is_named_before_training(changed, message):
    with pytest.raises(InputError, match=message):
        check(prepared(plan(**changed)))


@pytest.mark.slow
def test_every_attack_and_dp_run_on_peoples_time_series():
    rng, person = np.random.default_rng(0), np.repeat(np.arange(8), 8)
    x = 2 * rng.standard_normal((8, 4, 3))[person] + 0.2 * rng.standard_normal((64, 4, 3))
    np.savez("own.npz", x=x, y=person % 2, subject=person)
    shared = POOL | {"width": 0.125, "epochs": 4, "learning_rate": 0.03}
    grids = [
        shared | {"pool_size": 6, "attacks": ["spike_trace", "input_dropout", "gradient_norm"]},
        shared | {"dp_epsilon": 8, "dp_noise": "seeded"},
    ]
    table = rows(
        plan_of(
            {"datasets": {"own": {"path": "own.npz", "layout": "NTC", "subjects": "subject"}}, "studies": {"s": grids}}
        )
    )
    people = table.loc["subjects"].set_index("attack")
    assert set(table["model"]) == {"rnn"} and people["access"]["spike_trace"] == "membrane"
    assert people["auc"]["input_dropout"] > 0.6 and people["epsilon_claimed"]["loss"] <= 8 and len(people) == 4
