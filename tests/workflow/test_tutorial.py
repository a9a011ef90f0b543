"""The tutorial, followed to the letter."""

import contextlib
import re
from pathlib import Path

import pandas as pd
import torch

import spikeleak
from tests.helpers import ROOT
from tests.workflow.runs import call, planned

PAGE = (ROOT / "docs/tutorial.md").read_text()
BLOCK = re.compile(r"(?:this as `(?P<file>[\w.]+)`:\n\n)?^```(?P<language>\w+)\n(?P<text>.*?)^```$", re.M | re.S)


def script():
    """Every file that the page says to save, and every command, in the page's order."""
    steps = []
    for block in BLOCK.finditer(PAGE):
        if block["file"]:
            steps.append(f"cat > {block['file']} <<'END'\n{block['text']}END\n")
        elif block["language"] == "sh":
            steps.append(block["text"])
    return "".join(steps)


def test_the_tutorial_finds_the_leak_that_it_describes_and_releases_a_model():
    audit, rest = script().split("cat > ship.yaml")
    call("bash", "-e", "-c", audit)
    results = Path("first_audit/results")
    assert pd.read_csv(results / "tables/summary.csv").verdict.tolist() == ["leaks"]
    assert pd.read_csv(results / "tables/checks.csv").passed.all()
    # The noise is secret, so luck may fail one candidate's audit, and with it the gate.
    output = call("bash", "-c", f"cd first_audit\ncat > ship.yaml{rest}")
    assert ") passes: auc may be up to" in output and "The weights are differentially private" in output
    assert spikeleak.load_model(results / "release")(torch.rand(4, 2, 1, 8, 8)).shape == (4, 2, 10)
    with contextlib.chdir("first_audit"):
        assert planned("--configfile", "ship.yaml") == {}
