"""One seed of the gallery. `tests.benchmarks.gallery` runs many."""

import pytest

from tests.gallery.audits import Case
from tests.gallery.planted import KINDS

pytestmark = pytest.mark.slow
DECODINGS = {"first_spike": "first_spike", "peak_potential": "peak"}


@pytest.mark.parametrize("kind", KINDS)
def test_each_planted_leak_is_found(kind):
    case = Case(kind, 1)
    verdict, _, decoding = case.through_audit()
    assert case.best_p() < 0.001 and (verdict, decoding) == ("leaks", DECODINGS.get(kind, "mean"))


@pytest.mark.parametrize("kind", ["spike_times", "rounded", "people", "few_members", "most_members"])
def test_twins_are_cleared(kind):
    assert Case(kind, 0, twin=True).through_audit()[0] == "none_found"


def test_the_workflow_finds_the_decoding_too():
    assert Case("first_spike", 0).through_workflow() == ("leaks", "", "first_spike")
