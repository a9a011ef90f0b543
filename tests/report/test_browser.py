"""The page of each job, in a real browser."""

import base64

import pandas as pd
import pytest

from spikeleak.report import figure_list
from spikeleak.report.publish import publish
from tests.report import jobs
from tests.report.browser import CHROMIUM, Browser

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="needs chromium")]
JOBS = ("model", "regression", "release", "grid")
SHOWN = "[...document.querySelectorAll('#overview tbody tr')].filter(row => row.checkVisibility())"


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    jobs.audit().save(folder / "model")
    jobs.audit("values").save(folder / "regression")
    publish(jobs.release(), folder / "release")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(figure_list, "MOST_PANELS", 4)  # drawing them all is slow, and lays out the page no differently
        patch.setattr(figure_list, "MOST_BARS", 4)
        patch.setattr(figure_list, "MOST_OF_A_STUDY", 0)
        publish(jobs.grid(), folder / "grid")
    return folder


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    opened = Browser(tmp_path_factory.mktemp("profile"))
    yield opened
    opened.close()


def column(browser, name):
    headers = browser.value("[...document.querySelectorAll('#overview th')].map(each => each.textContent)")
    return browser.value(f"{SHOWN}.map(row => row.cells[{headers.index(name)}].textContent)"), headers.index(name) + 1


@pytest.mark.parametrize("width", [1280, 390])
@pytest.mark.parametrize("job", JOBS)
def test_a_page_opens_with_its_picture_fetches_nothing_and_fits(browser, reports, job, width):
    page = reports / job / "report.html"
    browser.open(page, width)
    picture = browser.value("document.querySelector('.answer').getBoundingClientRect().toJSON()")
    assert picture["top"] < 450 and picture["height"] > 200
    assert browser.value("[...document.images].every(each => each.naturalWidth)")
    assert browser.value("[...document.links].every(each => document.querySelector(each.hash))")
    if width == 1280:
        boxes = "[...document.querySelectorAll('.scroll')].filter(each => each.checkVisibility())"
        assert browser.value(f"{boxes}.filter(each => each.scrollWidth > each.clientWidth).length") == 0
    browser.value("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert browser.value("document.documentElement.scrollWidth - document.documentElement.clientWidth") == 0
    asked = [each["request"]["url"] for each in browser.seen("Network.requestWillBeSent")]
    assert [url for url in asked if not url.startswith("data:")] == [page.resolve().as_uri()]
    assert browser.seen("Runtime.exceptionThrown") == browser.seen("Log.entryAdded") == []


@pytest.mark.parametrize("width", [1280, 390])
def test_a_grid_is_sorted_filtered_and_followed_to_a_cell(browser, reports, width):
    summary = pd.read_csv(reports / "grid/tables/summary.csv")
    browser.open(reports / "grid/report.html", width)
    for ascending in (True, False):
        browser.click(f"#overview th:nth-child({column(browser, 'TPR at 1% FPR')[1]}) button")
        wanted = summary["verdict_tpr_at_0.01"].sort_values(ascending=ascending)  # as text, 10 would come before 9
        assert [text.split()[0] for text in column(browser, "TPR at 1% FPR")[0]] == [f"{100 * v:.1f}" for v in wanted]
    browser.click("#overview input")
    browser.call("Input.insertText", text="LIF mnist")
    names, _ = column(browser, "Cell")
    assert len(names) == 9 and all({"lif", "mnist"} <= set(name.split(", ")) for name in names)
    browser.click("#overview tr:not([hidden]) a")
    assert browser.value("document.querySelector('details[open] > summary').textContent") == names[0]


def test_a_page_reads_without_scripts_and_prints(browser, reports):
    browser.open(reports / "grid/report.html", 1280, scripts=False)
    assert len(column(browser, "AUC")[0]) == 81 and not browser.value("document.querySelector('input, button')")
    browser.open(reports / "release/report.html", 700)  # the width of a sheet of A4
    browser.call("Emulation.setEmulatedMedia", media="print")
    ends = browser.value("[...document.querySelectorAll('table')].map(each => each.getBoundingClientRect().right)")
    assert browser.value("[...document.querySelectorAll('table')].every(each => each.checkVisibility())")
    browser.call("Emulation.setEmulatedMedia", media="")
    assert max(ends) <= 700 and base64.b64decode(browser.call("Page.printToPDF")["data"]).startswith(b"%PDF")


def test_a_label_stays_text(browser, reports):
    browser.open(reports / "release/report.html", 1280)
    browser.click("#overview th button")
    assert jobs.AWKWARD in column(browser, "Cell")[0]
    assert browser.value("[document.title, document.scripts.length]") == ["Membership leakage report", 1]


@pytest.mark.parametrize("job", ["model", "regression"])
def test_one_model_shows_nothing_of_grids_or_the_paper(browser, reports, job):
    browser.open(reports / job / "report.html", 1280)
    words = set(browser.value("document.body.innerText.toLowerCase().split(/\\W+/)"))
    assert "attacker" in words and not words & {"cell", "cells", "grid", "study", "studies", "paper", "arxiv"}
    assert [path.name for path in (reports / job).glob("figures/*.png")] == ["roc-audit.png"]
