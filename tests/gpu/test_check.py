"""`spikeleak check-gpu` on the emulated card, at a tiny size."""

import os
import re
import subprocess
import sys
import threading
from dataclasses import replace

import pytest
import torch

from spikeleak.networks.gpu import check, firing, graphs, workloads

ANN, SNN, _ = (each.with_settings(width=0.03, time_steps=2, batch_size=4) for each in workloads.COMPARED)
NOTHING = check.Scope(compared=[], timed=[], currents=(3, 2, 20), seconds_each=0)


@pytest.mark.slow
def test_it_passes_and_times_every_precision(card, capsys):
    small = replace(SNN, shape=(2, 4, 4))
    assert check.main(replace(NOTHING, compared=[small], timed=[ANN])) == 0
    shown = capsys.readouterr().out
    assert shown.count(" ok\n") == 2 * 11 + 3 + 1 + 2
    assert re.search(r"\nANN +\d+( +\d+ \(\d+\.\d\d\)){3}\n", shown)
    assert set(card.products) == {"float32", "tf32", "bfloat16"}


def test_it_fails_on_a_wrong_kernel_and_on_a_stale_graph(card, capsys, monkeypatch):
    launch = firing._launch
    monkeypatch.setattr(firing, "_launch", lambda name, n, *more: launch(name, n._replace(leak=0.0), *more))
    monkeypatch.setattr(graphs._Recording, "replay", lambda self, *_: self.graph.replay())
    card.capability = 7
    assert check.main(replace(NOTHING, compared=[ANN])) == check.FAILED
    shown = capsys.readouterr()
    failed = [line for line in shown.out.splitlines() if line.endswith("DIFFERS")]
    assert ["leaky" in line for line in failed] == [True] * 5 + [False] and "graphs" in failed[-1]
    assert "differ from the CPU's" in shown.err


def test_timings_give_way_to_the_time_and_memory_that_there_is(card, capsys, monkeypatch):
    def too_large(*_):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(check, "_agrees", lambda *_: True)
    monkeypatch.setattr(check, "records_per_second", too_large)
    assert check.main(replace(NOTHING, timed=[ANN])) == check.main(replace(NOTHING, timed=[ANN], last_start=0)) == 0
    assert re.findall("out of (time|memory)", capsys.readouterr().out) == ["memory"] * 4 + ["time"] * 4


def test_a_check_that_hangs_is_ended(capsys, monkeypatch):
    ended, statuses = threading.Event(), []
    monkeypatch.setattr(os, "_exit", lambda status: (statuses.append(status), ended.set()))
    monkeypatch.setattr(check, "_check", lambda _: ended.wait(30))
    check.main(replace(NOTHING, limit=0.01))
    assert statuses == [check.FAILED]
    assert "did not finish" in capsys.readouterr().err


def test_without_a_gpu_it_says_why_and_needs_neither_snakemake_nor_numba():
    command = [sys.executable, "-X", "importtime", "-m", "spikeleak.networks.gpu.check"]
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == check.NO_GPU
    assert "error: no usable GPU: " in done.stderr
    assert not re.findall(r"\| +(snakemake|numba|opacus)\n", done.stderr)
