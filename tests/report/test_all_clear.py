"""Cells that must not be cleared, whichever attacks they list."""

import numpy as np
import pytest

from spikeleak.data.records import Records
from spikeleak.errors import InputError
from spikeleak.graph.progress import Progress
from spikeleak.jobs.gather import collect
from spikeleak.store import stored_membership
from tests.helpers import run_stages, study

pytestmark = pytest.mark.slow
SMALL = {"strategy": "ann", "model": "mlp", "kernels": "plain", "width": 0.5, "epochs": 15, "records": 400}


def result_of(**settings):
    (result,) = collect(Progress(run_stages(study(**settings)))).results
    return result


def test_a_recipe_that_leaks_in_a_pool_is_not_cleared_by_one_shadow():
    recipe = {"width": 0.25, "dropout": 0.1, "time_steps": 8, "epochs": 12, "learning_rate": 3e-3}
    result = result_of(dataset="digits_events", augmentation="nda", attacks=["loss"], **recipe)
    assert result.findings.rows("loss")["all"]["auc_low"] < 0.5
    assert result.verdict.word != "none_found" and result.verdict.row["attack"] == "shadow_calibrated"


def test_labels_of_altered_copies_show_more_than_the_records_own():
    result = result_of(**SMALL, protocol="pool", pool_size=6, attacks=["correctness", "label_only"])
    plain, altered = (result.findings.rows(name)["all"] for name in ("correctness", "label_only"))
    assert altered["auc"] > plain["auc"] + 0.02 and result.findings.access("label_only") == "label"
    assert {row["attack"] for row in result.verdict.rows} >= {"loss", "lira", "rmia", "spike_trace"}


def test_a_pool_trains_on_its_fraction_and_no_pair_tells_of_another():
    plan = run_stages(study(**SMALL | {"epochs": 1}, protocol="pool", pool_size=4, train_fraction=0.8, attacks="loss"))
    cell = plan.entries[0].cell
    member = stored_membership.of_cell(cell, plan.layout, Records(plan.layout.data(cell.data))).member
    assert (member.sum(1) == 320).all() and (member[0] | member[1]).all()
    assert abs(np.corrcoef(member)[:2, 2:]).max() < 0.15
    assert collect(Progress(plan)).results[0].summary["train_records"] == 320


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"attacks": "shadow_calibrated"}, "shadow_calibrated is for `protocol: shadow`"),
        ({"train_fraction": 90}, "train_fraction: must be less than 1"),
        ({"train_fraction": 0.999}, "train_fraction: 0.999 of 400 records leaves 1 on one side"),
    ],
)
def test_bad_settings_are_named_before_training(here, settings, message):
    with pytest.raises(InputError, match=message):
        run_stages(study(**SMALL | settings, protocol="pool"))
    assert not (here / "results/models").exists()
