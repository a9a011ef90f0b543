"""One figure for each cell, wherever it is read, and pictures that do not flatter it."""

import html
import re
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from matplotlib.collections import PathCollection

from spikeleak.auditing.attack_selection import AttackSelection
from spikeleak.auditing.gate import judge
from spikeleak.auditing.results import CellMetrics, Check, Summary
from spikeleak.auditing.verdict import decide
from spikeleak.report import publish, terminal_summary
from spikeleak.report.figures.tradeoff import tradeoff
from spikeleak.report.hundreds import hundreds
from spikeleak.report.lay_summary import plain
from tests.report import jobs
from tests.report.simulated import Scale, World, learner, run_of


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    monkeypatch.setattr(publish, "draw_all", lambda *_: [])


def with_a_stronger_attack(**values):
    """The verdict rests on `spike_trace`, which the study does not list."""
    weak, strong = (
        World(0, Scale()).results(learner(leak=leak, epochs=(8,), values=values), attacks=[name])[0]
        for name, leak in (("lira", 0.6), ("spike_trace", 2))
    )
    attack = strong.findings.attacks["spike_trace"].model_copy(deep=True)
    attack.rounds[0].decisions["all"] = attack.rounds[0].decisions["all"].model_copy(update={"validation_score": 0.9})
    whole = weak.findings.assessment.model_copy(update={"attacks": weak.findings.attacks | {"spike_trace": attack}})
    audit = replace(weak.findings, assessment=whole)
    return replace(weak, verdict=decide(audit), whole=audit), strong.findings.scored("spike_trace", "all")


def first_row(header, row):
    return dict(zip((name.strip() for name in header), (text.strip() for text in row), strict=True))


def test_the_terminal_the_page_and_the_tables_quote_one_attack(here, capsys):
    result, scored = with_a_stronger_attack()
    publish.publish(run_of([result]), here)
    terminal_summary.print_result(run_of([result]), Path("report.html"))
    terminal, page = capsys.readouterr().out, html.unescape(Path("report.html").read_text())
    lines = [re.split(r"\s{2,}", line.strip()) for line in terminal.splitlines() if line.strip()]
    table = page.partition('id="overview"')[2].partition("</table>")[0]
    rows = [
        first_row(lines[0], lines[2]),
        first_row(*(re.findall(f"<{t}\\b[^>]*>(.*?)</", table) for t in ("th", "td"))),
    ]
    for folder in ("studies", "leakage"):
        header, _, row = Path(f"tables/{folder}/s.md").read_text().splitlines()[:3]
        rows.append(first_row(header.split("|"), row.split("|")))

    above, member = scored.scores > 2.33, scored.member  # the simulated references' threshold
    found, accused = (f"{100 * above[group].mean():.1f}" for group in (member, ~member))
    pairs = [scores[inside][:, None] > scores[~inside] for scores, inside in zip(scored.scores, member, strict=True)]
    auc = f"{100 * sum(each.mean() for each in pairs) / len(pairs):.1f}"
    (quoted,) = {tuple(row[name] for name in ("Attack", "AUC", "TPR at 1% FPR", "Finds / accuses")) for row in rows}
    assert (quoted[0], quoted[1].split()[0], quoted[3]) == ("spike_trace", auc, f"{found} / {accused}")
    for folder in ("studies", "leakage"):
        assert " & ".join(quoted[1:]) in Path(f"tables/{folder}/s.tex").read_text()
    for text in (terminal, page.partition('id="technical"')[0]):
        assert re.findall(r"attacker finds ([\d.]+) of .*? accuses ([\d.]+) of", text) == [(found, accused)]
    assert re.findall(r"<b>([\d.]+)</b>", page) == [found, accused]
    summary = pd.read_csv("tables/summary.csv").iloc[0]
    assert [f"{100 * summary[f'verdict_{name}']:.1f}" for name in ("auc", "found", "accused")] == [auc, found, accused]
    assert summary["attack"] == "lira"  # as documented: the best listed attack on labels or outputs


def test_a_threshold_that_is_too_strict_does_not_read_as_safety():
    result, _ = with_a_stronger_attack()
    row = result.figure | {name: 0.0 for name in result.figure if name.startswith(("found", "accused"))}
    strict = replace(result, verdict=replace(result.verdict, row=row))
    (said,) = plain(run_of([strict])).found
    assert "no sign of safety" in said and f"threshold finds {100 * row['tpr_at_0.01']:.1f}" in said
    assert hundreds(strict.verdict).found == 0 and hundreds(strict.verdict).possible > row["tpr_at_0.01"]
    doubted = replace(strict.verdict, checks=[Check(name="references", passed=False, message="")])
    assert hundreds(doubted).possible == 1


def test_without_references_the_threshold_is_said_to_use_the_truth():
    said = repr(jobs.audit(references=0))
    assert "in hindsight" in said and "without knowing the truth" not in said


def marks(axes):
    (points,) = (each for each in axes.collections if isinstance(each, PathCollection))
    return points


def test_a_cell_is_drawn_above_the_limit_exactly_where_the_gate_fails_it():
    run = jobs.release()
    assert any(r.figure["auc"] < jobs.LIMITS["auc"] and not r.gate.passes for r in run.results)
    figure = tradeoff(run.results, run, "")
    assert [axes.get_title() for axes in figure.axes] == ["Ordinary records", "Canaries"]
    for axes in figure.axes:
        x, y = marks(axes).get_offsets().T
        assert x.tolist() == [result.summary["test_accuracy"] for result in run.results]
        assert (y <= jobs.LIMITS["auc"]).tolist() == [result.gate.passes for result in run.results]
        assert run.results[marks(axes).get_sizes().argmax()] is run.chosen
        assert [jobs.LIMITS["auc"]] * 2 in [list(line.get_ydata()) for line in axes.lines]


def test_the_gates_mark_is_of_the_worst_attack_though_the_verdict_rests_on_another():
    result, _ = with_a_stronger_attack()
    weak, strong = result.verdict.rows
    result.verdict = replace(result.verdict, row=weak)
    result.gate = judge(result.verdict, result.findings, limits := {"auc": 0.7, "tpr_at_0.001": 0.1})
    auc, unmeasured = tradeoff([result], run_of([result], limits=limits), "").axes
    assert weak["auc_high"] < 0.7 < marks(auc).get_offsets()[0, 1] == strong["auc_high"]
    assert marks(unmeasured).get_offsets()[0, 1] == 1


def test_the_first_screen_names_failed_cells_and_releases_nothing(here):
    run = jobs.release()
    lost = AttackSelection(CellMetrics(summary=Summary(status="failed")), None)
    failed = replace(run.results[-1], findings=lost, verdict=None, gate=None, records=None)
    publish.publish(replace(run, results=[*run.results[:-1], failed]), here)
    top = Path("report.html").read_text().partition('id="technical"')[0]
    assert "failed for “Private, dp_epsilon=8.0" in top and "Nothing is released" in top and "Read the logs" in top
