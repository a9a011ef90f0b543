"""The page, the figures and the tables for a paper, from simulated results."""

import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from spikeleak.auditing.attack_selection import AttackSelection
from spikeleak.auditing.results import CellMetrics, Check, Summary
from spikeleak.auditing.verdict import Verdict
from spikeleak.graph.progress import Progress
from spikeleak.jobs.gather import collect
from spikeleak.report import cell_warnings, comparisons, figure_list, paper_tables, publish, terminal_summary
from spikeleak.report.figures import cells, roc, sheet, studies
from spikeleak.report.latex import latex
from spikeleak.report.lay_summary import plain
from spikeleak.report.options import ReportOptions
from tests.helpers import picture as encoded
from tests.helpers import plan_of, prepared, write
from tests.report.simulated import Scale, World, learner, run_of

AWKWARD = '[é ü ł τ 漢 😀] *a_b* \\input{x} $^~#&% <b>|"`--\t\x07'


def simulated(setting, seeds=(0,), **values):
    return World(0, Scale(6, 400, 400)).results(replace(setting, values=values), seeds)


@pytest.fixture(scope="module")
def curves():
    snn = simulated(learner(0.8, 1), strategy="snn", dataset=AWKWARD)
    return snn + simulated(learner(1, 2.5), strategy="ann", dataset=AWKWARD)


@pytest.fixture(scope="module")
def leaking(curves):
    return replace(curves[-1], picture=lambda _: np.zeros((1, 4, 4)))


@pytest.fixture(scope="module")
def quiet():
    return simulated(learner(leak=0, epochs=(8,)))[0]


def page_of(results, monkeypatch, **options):
    monkeypatch.setattr(publish, "draw_all", lambda *_: [])
    publish.publish(run_of(results, options=ReportOptions(**options)), Path("out"))
    return Path("out/report.html").read_text()


def test_the_first_screen_is_plain_and_counts_in_hundreds(here, monkeypatch, curves):
    top = re.search(r'<section id="plain">(.*?)</section>', page_of(curves, monkeypatch), re.S)[1]
    assert not re.search(r"\b(cells?|AUC|TPR|FPR|members?|epochs|snn|ann)\b", top, re.I) and "<b>" not in top
    row = curves[-1].verdict.row
    assert (
        "A leak was found" in top and "a conventional network" in top and "does not show that any model is safe" in top
    )
    assert f"finds {100 * row['found_at_0.01']:.1f} of every 100" in top and "What to do next" in top


def test_no_result_reads_as_safe(leaking, quiet):
    pending = replace(
        quiet, cell="p", verdict=None, findings=AttackSelection(CellMetrics(summary=Summary(status="pending")), None)
    )
    doubted = replace(quiet, cell="d", verdict=Verdict("unreliable", [Check(name="learned", passed=False, message="")]))
    assert quiet.verdict.word == "none_found" and "does not prove" in plain(run_of([quiet])).title
    for results, tone in (
        ([quiet, pending], "incomplete"),
        ([pending], "incomplete"),
        ([quiet, doubted], "unreliable"),
    ):
        said = plain(run_of(results))
        assert said.tone == tone and said.title.startswith("No conclusion")
    (sentence,) = plain(run_of([doubted])).found
    assert "had not learned" in sentence and "a large leak is still possible" in sentence
    mixed = plain(run_of([quiet, doubted, pending, leaking]))
    assert mixed.tone == "leaks" and "Nothing is known about 1 of its 4" in mixed.alerts[0] and len(mixed.found) == 3


def test_leaks_less_is_said_only_at_equal_accuracy(here, monkeypatch, curves):
    assert "leaks less" in page_of(curves, monkeypatch)
    last = [result for result in curves if result.values["epochs"] == 16]
    page, (a, b) = page_of(last, monkeypatch), (100 * result.summary["test_accuracy"] for result in last)
    assert not re.search("leaks (less|more)", page) and ">lower<" in page and f"{a:.1f} and {b:.1f}" in page
    apart = page_of([*curves[:2], *curves[-2:]], monkeypatch)
    assert "They share no accuracy" in apart and pd.read_csv("out/tables/matched.csv").empty


@pytest.mark.parametrize("status", ["diverged", "failed", "pending"])
def test_a_setting_without_any_result_is_listed_as_not_compared(here, monkeypatch, curves, status):
    def lost(results):
        findings = AttackSelection(CellMetrics(summary=Summary(status=status)), None)
        return [replace(result, findings=findings, verdict=None, records=None) for result in results]

    def listed(results):
        return paper_tables.unmatched(comparisons.compare(run_of(results))["s"])

    snn, ann = curves[:4], curves[4:]
    why = f"None of its models was attacked. Status: {status}."
    assert listed(snn + lost(ann)) == [{"Where": "ann", "Why there is no row": why}]
    assert why in page_of(snn + lost(ann), monkeypatch)
    assert listed(snn + ann[:-1] + lost(ann[-1:])) == []
    assert listed(snn[-1:] + lost(ann[-1:])) == listed(lost(ann)) == []  # nothing would have been matched


def test_the_terminal_is_short_and_ends_with_the_verdict(curves, capsys):
    many = [replace(result, cell=f"{result.cell}-{copy}") for result in curves for copy in range(40)]
    terminal_summary.print_result(run_of(many), Path("report.html"))
    lines = capsys.readouterr().out.splitlines()
    leaks = sum(result.verdict_word == "leaks" for result in many)
    assert len(lines) < 12 and lines[-4].startswith(f"Verdicts of 320 cells: leaks in {leaks}")


def test_records_can_be_left_out_stale_files_included(here, monkeypatch, leaking):
    monkeypatch.setattr(figure_list, "_of_grid", lambda _: [])
    monkeypatch.setattr(figure_list, "_placed", lambda _: [])
    person = replace(leaking, cell="people", records=None)
    people = leaking.records().assign(subject="Ada", study="s", cell="people", subset="subjects")
    people = people.assign(fpr=0.01, found=1, times_member=3, rank=1)
    monkeypatch.setattr(publish.exposure, "exposed_people", lambda _: people)
    monkeypatch.setattr(publish.page.overview, "above_chance", lambda *_: True)
    publish.publish(run_of([leaking, person], options=ReportOptions(show_records=True)), here)
    assert "Ada" in Path("report.html").read_text() and "<img" in Path("report.html").read_text()
    (png,), (pdf,) = (here.glob(f"figures/exposed-*.{suffix}") for suffix in ("png", "pdf"))
    assert Image.open(png).info["dpi"] == pytest.approx((300, 300), abs=0.01)
    assert b"/FontFile2" in pdf.read_bytes() and b"/Type3" not in pdf.read_bytes()
    assert mpl.rcParams["pdf.fonttype"] == mpl.rcParamsDefault["pdf.fonttype"]

    write(here, {f"{publish.STAGING}killed/figures/{png.name}": b"x", "figures/mine.png": b"x"})
    publish.publish(run_of([leaking, person], options=ReportOptions(show_records=False)), here)
    assert not re.search("Ada|record-|<img", Path("report.html").read_text())
    assert [path.name for path in here.rglob("*.p[nd][gf]")] == ["mine.png"]


def test_warnings_that_name_records_are_left_out_too(here):
    image = encoded(np.zeros((8, 8), np.uint8), "PNG")
    write("faces", {f"{label}/{number}.png": image for label in "ab" for number in range(8)} | {"a/Ada.txt": b"x"})
    config = {"datasets": {"faces": {"path": "faces"}}, "studies": {"s": {"dataset": "faces"}}}
    assert "Ada" in str(collect(Progress(prepared(plan_of(config | {"report": {"show_records": True}})))).notes)
    (note,) = collect(Progress(plan_of(config))).notes
    assert "Ada" not in note and "there are warnings" in note


def test_figures_show_the_tables_figures(curves):
    found = comparisons.compare(run_of(curves))["s"]
    pooled = pd.DataFrame(found.pooled).query("strategy == 'snn'")
    with sheet.theme():
        bars = cells.leakage(curves, "").axes[0].patches
        ((_, _, training),) = studies.training_curves("s", found)
        ((_, _, overlay),) = studies.overlaid_rocs("s", found)
    assert {bar.get_x() for bar in bars} == {0.5}
    assert [0.5 + bar.get_width() for bar in bars] == pytest.approx(
        [r.findings.best["balanced_accuracy"] for r in curves]
    )
    np.testing.assert_allclose(training.axes[0].lines[0].get_xydata(), pooled[["test_accuracy", "auc"]])
    np.testing.assert_allclose(
        10 ** overlay.axes[0].lines[1].get_ydata()[-9:], curves[-1].findings.attacks["lira"].curve[-9:]
    )


@pytest.mark.parametrize(
    ("setting", "values", "ticks"),
    [("model_options.beta", (0.9, 0.5), ["0.5", "0.9"]), ("weight_bits", (None, 4), ["4", "none"])],
)
def test_any_numeric_setting_is_an_axis(setting, values, ticks):
    results = [simulated(learner(leak=leak, epochs=(8,)), **{setting: value})[0] for leak, value in enumerate(values)]
    ((_, _, figure),) = studies.numeric_axes("s", comparisons.compare(run_of(results))["s"])
    axes = figure.axes[0]
    assert (axes.get_xlabel(), [text.get_text() for text in axes.get_xticklabels()]) == (setting, ticks)
    assert axes.lines[0].get_ydata().tolist() == [result.findings.best["auc"] for result in results[::-1]]


def test_tables_for_a_paper_name_their_figures(curves):
    table, best = paper_tables.leakage(comparisons.compare(run_of(curves))["s"]), curves[0].findings.best
    assert list(table)[-5:] == ["Training accuracy", "Test accuracy", "AUC", "TPR at 1% FPR", "Finds / accuses"]
    assert table["AUC"][0] == "{:.1f} ({:.1f} to {:.1f})".format(
        *(100 * best[f"auc{end}"] for end in ("", "_low", "_high"))
    )


def test_a_setting_and_an_attack_of_one_name_both_keep_their_column():
    world = World(0, Scale(1, 40, 40))
    grids = [replace(learner(epochs=(8,)), values={"loss": loss}) for loss in ("mse", "cross_entropy")]
    table = publish.study_tables.study_table("s", [world.results(grid, attacks=["loss"])[0] for grid in grids])
    assert table["training loss"].tolist() == ["mse", "cross_entropy"] and table["loss"].astype(float).gt(0).all()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles_with_awkward_text(here, monkeypatch, curves):
    page_of(curves, monkeypatch)
    Path("out/all.tex").write_text(latex(pd.DataFrame({AWKWARD: [AWKWARD, "*", "".join(map(chr, range(1000)))[-60:]]})))
    files = sorted(Path("out").rglob("*.tex"))
    body = "\n\n".join(f"\\input{{{path}}}" for path in files)
    Path("paper.tex").write_text(
        f"\\documentclass{{article}}\\usepackage{{booktabs}}\\begin{{document}}{body}\\end{{document}}"
    )
    done = subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], capture_output=True, stdin=subprocess.DEVNULL)
    assert len(files) == 4 and done.returncode == 0, done.stdout.decode(errors="replace")


def test_one_faint_leak_in_a_large_grid_may_be_luck(leaking, quiet):
    faint = replace(leaking, verdict=Verdict("leaks", [], quiet.verdict.row | {"auc": 0.53, "auc_low": 0.501}))
    others = [replace(quiet, cell=str(number)) for number in range(30)]
    said = [" ".join(plain(run_of(cells)).found) for cells in ([faint, *others], [leaking, *others], [faint])]
    assert ["luck alone" in each for each in said] == [True, False, False]


def test_curves_are_drawn_while_a_seed_lacks_some_epochs():
    results = simulated(learner(), (0, 1))[:-3]
    (found,) = comparisons.compare(run_of(results)).values()
    ((_, _, figure),) = studies.training_curves("s", found)
    assert max(len(line.get_xdata()) for line in figure.axes[0].lines) == 4


def test_the_roc_shows_the_attack_behind_the_verdict_though_it_was_not_listed():
    result = World(0, Scale()).results(learner(), attacks=("lira", "rmia", "loss"))[-1]
    assert result.verdict.row["attack"] == "lira"
    figure = roc.by_cell([replace(result, findings=result.findings.only({"loss"}))], "s")
    assert [text.get_text() for text in figure.legends[0].get_texts()] == ["loss", "lira", "chance"]


@pytest.mark.parametrize(("strategies", "cautioned"), [(["snn"], False), (["snn", "ann"], True)])
def test_potentials_get_a_caution_only_where_an_ann_lacks_them(strategies, cautioned):
    world = World(0, Scale(4, 200, 200))
    settings = [learner(epochs=(8,), values={"strategy": strategy}) for strategy in strategies]
    results = [result for each in settings for result in world.results(each, attacks=("spike_trace",))]
    assert any("spike_trace_outputs" in text for text in cell_warnings.flags(run_of(results))) == cautioned
