"""When finding nothing is an all-clear."""

import pytest

from spikeleak.auditing.verdict import decide
from tests.report.simulated import Scale, World, learner


@pytest.mark.parametrize(
    ("attack", "references_auc", "word", "failed"),
    [
        ("lira", None, "none_found", []),
        ("loss", None, "unreliable", ["attacks"]),
        ("lira", 0.58, "unreliable", ["sample_size"]),
    ],
)
def test_it_takes_a_calibrated_attack_and_a_recipe_that_leaks_nowhere(attack, references_auc, word, failed):
    findings = World(0, Scale()).results(learner(leak=0, epochs=(2,)), attacks=(attack,))[0].findings
    findings.assessment.references_auc = references_auc
    verdict = decide(findings)
    assert (verdict.word, [check.name for check in verdict.failed]) == (word, failed)
