import pytest

from spikeleak.errors import InputError
from spikeleak.report import options
from spikeleak.stats.metrics import METRICS
from tests.helpers import plan_of

STUDY = "studies: {s: {dataset: digits}}\n"


def test_report_options_are_read_and_name_no_cell():
    plain = plan_of(STUDY)
    given = plan_of(STUDY + "report: {margins: {AUC: 0.02, tpr_at_0.01: 1e-2}, show_records: no}")
    assert given.config.report.margins == {"auc": 0.02, "tpr_at_0.01": 0.01}
    assert not given.config.report.show_records
    assert (plain.config.report.margins, plain.config.report.show_records) == ({}, None)
    assert list(given.cells) == list(plain.cells)
    assert options.METRICS == METRICS


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ("margins: {auc: 2}", "report.margins: auc must be .* Write 2 points as 0.02"),
        ("margins: {auc: 0}", "report.margins: auc must be above 0"),
        ("margins: {auc: nan}", "report.margins.auc"),
        ("margins: 0.02", "report.margins: expected a margin for each metric"),
        ("margins: {tpr: 0.02}", "report.margins: .*tpr_at_0.01"),
        ("margin: {auc: 0.02}", "report: .*margins"),
        ("show_records: maybe", "report.show_records"),
    ],
)
def test_bad_report_options_are_refused(section, message):
    with pytest.raises(InputError, match=message):
        plan_of(STUDY + f"report: {{{section}}}")
