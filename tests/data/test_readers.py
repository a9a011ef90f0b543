"""What the cameras' readers need of a machine."""

import sys
import tomllib
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from packaging.requirements import Requirement

from spikeleak.data.event_formats import read_recording
from spikeleak.data.event_sets import dvs_gesture
from spikeleak.errors import InputError
from tests.helpers import ROOT, aedat3, random_events, write


def test_a_gesture_trial_is_read_in_a_few_times_its_size():
    t, x, y, p = random_events(np.random.default_rng(0), (128, 128), 300_000)
    header, end, _ = aedat3(t, x, y, p).partition(b"END-HEADER\r\n")
    pieces = zip(*(np.array_split(column, 100) for column in (t, x, y, p)), strict=True)
    content = header + end + b"".join(aedat3(*piece).partition(end)[2] for piece in pieces)
    spans = "".join(f"\n{n},{25_000 * n},{25_000 * (n + 1)}" for n in range(12))
    lists = {"trials_to_train.txt": b"user01.aedat", "trials_to_test.txt": b""}
    write("DvsGesture", lists | {"user01.aedat": content, "user01_labels.csv": f"class,start,end{spans}".encode()})
    (read,) = dvs_gesture(Path(), None)
    tracemalloc.start()
    records = read()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3.5 * len(content)
    assert (np.concatenate([record.values["address"] for record in records]) == (p * 128 + y) * 128 + x).all()


def test_a_format_that_needs_faery_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "faery", None)
    Path("a.aedat4").touch()
    with pytest.raises(InputError, match=r"a\.aedat4: .*Rust.*pip install 'faery"):
        read_recording(Path("a.aedat4"), (8, 8))


@pytest.mark.parametrize(
    ("system", "machine", "kernel", "python", "has_wheel"),
    [
        ("linux", "x86_64", "#1 SMP", "3.11", True),
        ("linux", "aarch64", "#1 SMP", "3.14", True),
        ("linux", "x86_64", "#1 SMP", "3.15", False),
        ("linux", "ppc64le", "#1 SMP", "3.11", False),
        ("darwin", "arm64", "Darwin Kernel Version 23.6.0", "3.12", False),
        ("darwin", "arm64", "Darwin Kernel Version 24.1.0", "3.12", True),
        ("darwin", "arm64", "Darwin Kernel Version 24.1.0", "3.14", False),
        ("darwin", "arm64", "Darwin Kernel Version 25.0.0", "3.14", True),
    ],
)
def test_faery_is_installed_only_where_it_has_a_wheel(system, machine, kernel, python, has_wheel):
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    (faery,) = (each for each in map(Requirement, listed) if each.name == "faery")
    given = {"sys_platform": system, "platform_machine": machine, "platform_version": kernel, "python_version": python}
    assert faery.marker.evaluate(given) == has_wheel
