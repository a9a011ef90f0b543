import numpy as np
import pytest

import spikeleak
from spikeleak.auditing.attack_selection import AttackSelection
from spikeleak.auditing.gate import judge
from spikeleak.auditing.results import CellMetrics, Check, Summary
from spikeleak.auditing.verdict import Verdict
from spikeleak.errors import InputError

ROWS = [
    {"attack": "loss", "subset": "all", "auc": 0.5, "auc_high": 0.52, "tpr_at_0.01_high": 0.02},
    {"attack": "lira", "subset": "all", "auc": 0.51, "auc_high": 0.53, "tpr_at_0.01_high": 0.04},
    {"attack": "rmia", "subset": "canaries", "auc": 0.5, "auc_high": 0.58, "tpr_at_0.01_high": 0.03},
]


INVERTED = [*ROWS, ROWS[0] | {"auc": 0.1, "auc_low": 0.08, "auc_high": 0.12}]


def judged(limits, word="leaks", checks=(), rows=ROWS, bound=0, delta=1e-5, **summary):
    audit = AttackSelection(CellMetrics(summary=Summary(status="ok", **summary)), None, delta)
    audit.epsilon = {"epsilon_lower_bound": bound}
    return judge(Verdict(word, list(checks), rows[0] if rows else {}, rows=rows), audit, limits)


@pytest.mark.parametrize(
    ("limits", "more", "why"),
    [
        ({"auc": 0.58, "tpr_at_0.01": 0.04}, {}, None),
        ({"auc": 0.57}, {}, "auc may be up to 0.58 (rmia on the canaries), above 0.57"),
        ({"auc": 0.6, "tpr_at_0.01": 0.03}, {}, "tpr_at_0.01 may be up to 0.04 (lira), above 0.03"),
        ({"tpr_at_0.001": 0.9}, {}, "there are too few non-members to measure tpr_at_0.001"),
        ({"auc": 0.9}, {"word": "unreliable"}, "the audit is unreliable"),
        ({"auc": 0.9}, {"rows": []}, "the audit is unreliable"),
        (
            {"auc": 0.9},
            {"checks": [Check(name="member_list", passed=False, message="")]},
            "the audit is unreliable (failed checks: member_list)",
        ),
        ({"epsilon": 8}, {"epsilon_claimed": 8, "for_release": True}, None),
        ({"epsilon": 8}, {"epsilon_claimed": 8.1, "for_release": True}, "epsilon is 8.1, above 8"),
        ({"epsilon": 8}, {"epsilon_claimed": 1, "for_release": False}, "its epsilon is not for release"),
        ({"epsilon": 8}, {}, "it has no epsilon"),
        ({"auc": 0.9}, {"rows": INVERTED}, "auc may be up to 0.92 (loss reversed), above 0.9"),
        ({"tpr_at_0.01": 0.9}, {"rows": INVERTED}, "loss reversed would find more than was measured"),
        ({"epsilon": 8}, {"epsilon_claimed": 1, "for_release": True, "records_used": 900, "delta": 1e-3}, None),
        (
            {"epsilon": 8},
            {"epsilon_claimed": 1, "for_release": True, "records_used": 1000, "delta": 1e-3},
            "its delta of 0.001 is not below one over the number of records",
        ),
        (
            {"auc": 0.9},
            {"epsilon_claimed": 1, "for_release": True, "bound": 1.5},
            "the canaries show an epsilon of 1.50, above the claimed 1.00",
        ),
    ],
)
def test_every_upper_end_and_every_check_counts(limits, more, why):
    found = judged(limits, **more)
    assert found.passes if why is None else (found.passes, found.why) == (False, why)


def test_the_nearest_candidate_misses_by_degree_and_by_least():
    near, far, without = (judged(limits).distance for limits in ({"auc": 0.57}, {"auc": 0.52}, {"epsilon": 8}))
    assert near == (0, pytest.approx(8 / 7)) and near < far < without


def test_an_audit_of_arrays_passes_only_with_references_and_little_leak():
    rng = np.random.default_rng(0)
    labels, member = np.arange(1000) % 4, rng.random((5, 1000)) < 0.5

    def audited(leak, references=True):
        outputs = rng.normal(size=(5, 1000, 4)) + np.eye(4)[labels] * (2 + leak * member[..., None])
        return spikeleak.audit(outputs[0], labels, member[0], *([outputs[1:], member[1:]] if references else []))

    quiet = audited(0)
    assert quiet.passes({"auc": 0.6}) and not quiet.passes({"auc": 0.51}) and not quiet.passes({"epsilon": 8})
    assert not audited(1).passes({"auc": 0.6})
    assert not audited(0.5, references=False).passes({"auc": 0.99})
    with pytest.raises(InputError, match="limits: unknown metric 'accuracy'"):
        quiet.passes({"accuracy": 0.6})
