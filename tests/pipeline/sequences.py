"""Random sequences of what users do to a tiny run. After each step, its tables must equal a fresh run's.

    python -m tests.pipeline.sequences 100
    python -m tests.pipeline.sequences 30 --snakemake

Jobs run in this process, as the job graph orders them. A kill stops them at a random write, and cleans nothing up.
With --snakemake they run through Snakemake itself, and a kill is a SIGKILL. That takes about a minute a sequence.
"""

import contextlib
import importlib
import io
import itertools
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

from spikeleak import cli
from spikeleak.graph.progress import Progress
from spikeleak.jobs.gather import gather
from spikeleak.migrate import before_run
from tests.helpers import plan_of, run_task
from tests.workflow.runs import SNAKEMAKE, environment

NETWORK = """
from torch import nn

def small(classes):
    return nn.Sequential(nn.Linear(6, {0}), nn.Tanh(), nn.Linear({0}, classes))
"""
TABLES = ("summary", "attacks", "comparisons", "exposed_records")


class Killed(BaseException):
    pass


@dataclass(frozen=True)
class Inputs:
    """All that the tables follow from."""

    data: int = 0
    hidden: int = 4
    attacks: tuple = ("loss",)
    pool_size: int = 4


class Study:
    def __init__(self, inputs):
        self.inputs, self.results, self.path, self.trained = inputs, "results", "own.npz", 0
        self.save_data()
        self.save_code()

    def save_data(self, save=np.savez):
        y = np.arange(40) % 2
        save(self.path, x=np.random.default_rng(self.inputs.data).random((40, 6)) + y[:, None] / 2, y=y)

    def save_code(self):
        Path("sequence_nets").mkdir(exist_ok=True)
        Path("sequence_nets/__init__.py").write_text("from .inner import small\n")
        Path("sequence_nets/inner.py").write_text(NETWORK.format(self.inputs.hidden))

    def plan(self):
        for name in [name for name in sys.modules if name.startswith("sequence_nets")]:
            del sys.modules[name]  # as in a new process
        importlib.invalidate_caches()
        shared = {"dataset": "own", "model": "sequence_nets:small", "strategy": "ann", "epochs": 2, "batch_size": 20}
        shared |= {"learning_rate": 0.1, "attacks": list(self.inputs.attacks)}
        studies = {"pool": {"protocol": "pool", "pool_size": self.inputs.pool_size}}
        return plan_of(
            {"results": self.results, "datasets": {"own": {"path": self.path}}, "defaults": shared, "studies": studies}
        )

    def run(self):
        progress = Progress(plan := self.plan())
        chosen = progress.to_run()
        if chosen:
            before_run(progress)
        for task in chosen:
            self.trained += task.rule == "train"
            run_task(plan, task)
        assert not Progress(self.plan()).to_run(), "a finished run has work left"

    def kill(self, writes):
        left, rename = iter(range(writes)), Path.replace

        def rename_or_die(path, target):
            if next(left, None) is None:
                shutil.copy(path, path.with_name(".partial-1-killed"))
                raise Killed
            return rename(path, target)

        with mock.patch.object(Path, "replace", rename_or_die), contextlib.suppress(Killed):
            self.run()

    def tables(self):
        tables = (pd.read_csv(f"{self.results}/tables/{name}.csv") for name in TABLES)
        return [table.drop(columns=["cell", "cell_a", "cell_b"], errors="ignore").to_csv() for table in tables]

    # Steps that must train nothing.

    def copy_results(self, rng):
        name = f"copy {rng.random()}"
        files = [path for path in Path(self.results).rglob("*") if path.is_file()]
        for path in rng.sample(files, len(files)):  # in any order, so that the timestamps say nothing
            (target := name / path.relative_to(self.results)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target)
        self.results = name

    def rename_results(self, rng):
        self.results = str(Path(self.results).rename(f"renamed {rng.random()}"))

    def respell_path(self, rng):
        self.path = rng.choice(["./{}", "sequence_nets/../{}", f"{Path.cwd()}/{{}}"]).format(Path(self.path).name)

    def move_data(self, rng):
        self.path = str(Path(self.path).rename(f"moved {rng.random()}.npz"))

    def save_data_again(self, rng):
        self.save_data(rng.choice([np.savez, np.savez_compressed]))

    def touch_inputs(self, _):
        for name in (self.path, "sequence_nets/inner.py"):
            os.utime(name)

    def delete_by_products(self, rng):
        pattern = rng.choice(
            ["data", "flags", "logs", "tables", "cells", "features", "features/*/0a*", "cells/*/scores*"]
        )
        self._delete([*Path(self.results).glob(pattern), Path(".snakemake")])

    def other_attacks(self, rng):
        self.inputs = replace(self.inputs, attacks=rng.choice([("loss",), ("loss", "mentr"), ("max",)]))

    def report_without_data(self, _):
        before, away = self.tables(), Path(self.path).rename("away")
        gather(self.plan())
        assert self.tables() == before
        away.rename(self.path)

    # Steps that may.

    def edit_data(self, rng):
        self.inputs = replace(self.inputs, data=rng.randrange(2))
        self.save_data()

    def edit_code(self, rng):
        self.inputs = replace(self.inputs, hidden=rng.choice([4, 5]))
        self.save_code()

    def resize_pool(self, rng):
        self.inputs = replace(self.inputs, pool_size=rng.choice([4, 6]))

    def delete_models(self, rng):
        pattern = rng.choice(["models/*-0b", "models/*-1a/weights*", "models/*-0a/artifact.json", "sources"])
        self._delete(Path(self.results).glob(pattern))
        self.damaged = True

    damaged = False  # a later step may have to make again what was deleted

    @staticmethod
    def _delete(paths):
        for path in list(paths):
            shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


class ThroughSnakemake(Study):
    def _start(self):
        self.plan()
        if not Path("Snakefile").exists():
            Path("Snakefile").write_text(cli._SNAKEFILE)
        piped = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen([*SNAKEMAKE, "--cores", "1"], env=environment(), start_new_session=True, **piped)

    def run(self):
        with self._start() as run:
            output = run.stdout.read()
        assert run.returncode == 0, output
        self.trained += output.count("rule train:")
        assert not Progress(self.plan()).to_run(), "a finished run has work left"

    def kill(self, writes):
        with self._start() as run:
            steps = filter(lambda line: "rule " in line and line.endswith(":\n"), run.stdout)
            self.trained += list(itertools.islice(steps, 1 + writes // 4)).count("rule train:\n")
            time.sleep(writes % 4)
            with contextlib.suppress(ProcessLookupError):
                os.killpg(run.pid, signal.SIGKILL)
        shutil.rmtree(".snakemake/locks", ignore_errors=True)  # as --unlock does


HARMLESS = ("copy_results", "rename_results", "respell_path", "move_data", "save_data_again", "touch_inputs")
HARMLESS += ("delete_by_products", "other_attacks", "report_without_data")
HARMFUL = ("edit_data", "edit_code", "resize_pool", "delete_models")
_FRESH = {}


@contextlib.contextmanager
def _new_folder():
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        mock.patch.object(sys, "path", [folder, *sys.path]),
    ):
        yield


def fresh_tables(inputs):
    if inputs not in _FRESH:
        with _new_folder():
            (study := Study(inputs)).run()
            _FRESH[inputs] = study.tables()
    return _FRESH[inputs]


def play(seed, steps=5, kind=Study):
    """The steps that were taken."""
    rng, taken = random.Random(seed), []
    no_figures = mock.patch("spikeleak.report.publish.draw_all", lambda *_: [])
    with _new_folder(), no_figures, contextlib.redirect_stdout(io.StringIO()):
        Study.run(study := kind(Inputs()))
        for _ in range(steps):
            taken.append(step := rng.choice(HARMLESS + 2 * HARMFUL))
            before = study.trained
            getattr(study, step)(rng)
            if rng.random() < 0.4:
                taken.append("kill")
                study.kill(rng.randrange(25))
                if step in HARMFUL and rng.random() < 0.5:  # a change of mind, with the last change half made
                    taken.append(again := rng.choice(HARMFUL[:3]))
                    getattr(study, again)(rng)
            study.run()
            assert study.tables() == fresh_tables(study.inputs), taken
            assert step in HARMFUL or study.damaged or study.trained == before, taken
            assert not list(Path(study.results).rglob(".partial-*")), taken
    return taken


if __name__ == "__main__":
    for number in range(int(sys.argv[1])):
        print(number, *(play(number, 3, ThroughSnakemake) if "--snakemake" in sys.argv else play(number)), flush=True)
