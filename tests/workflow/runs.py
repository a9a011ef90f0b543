"""Running Snakemake itself in a working folder."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from spikeleak.cli import init

BIN = Path(sys.executable).parent
SNAKEMAKE = [str(BIN / "snakemake")]
needs_slurm = pytest.mark.skipif(os.geteuid() != 0 or not shutil.which("slurmctld"), reason="needs root and Slurm")


def environment():
    return os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}


def call(*command, succeeds=True, **more):
    done = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=environment() | more
    )
    assert (done.returncode == 0) == succeeds, done.stdout
    return done.stdout


def snakemake(*arguments, **options):
    return call(*SNAKEMAKE, "--cores", "2", *arguments, **options)


def planned(*arguments):
    """The jobs of a dry run, counted by rule."""
    stats = snakemake("-n", *arguments).rpartition("Job stats:")[2]
    return {
        rule: int(count)
        for rule, count in re.findall(r"^(\w+) +(\d+)$", stats, re.MULTILINE)
        if rule not in ("default", "total", "begin")
    }


def save_data(seed=0):
    rng = np.random.default_rng(seed)
    y = np.arange(160) % 2
    np.savez("my wards é.npz", x=rng.random((160, 6, 6)) * (0.6 + 0.4 * y[:, None, None]), y=y)


def configure(studies, results="results"):
    defaults = {"dataset": "Wärds", "width": 0.125, "epochs": 2, "time_steps": 2, "attacks": ["loss"]}
    config = {
        "results": results,
        "datasets": {"Wärds": {"path": "my wards é.npz"}},
        "defaults": defaults,
        "studies": studies,
    }
    if not Path("Snakefile").exists():
        init(Path())
        save_data()
    Path("config.yaml").write_text(yaml.safe_dump(config, sort_keys=False, allow_unicode=True))


def tables(results):
    return {
        name: pd.read_csv(f"{results}/tables/{name}.csv").to_csv() for name in ("summary", "attacks", "comparisons")
    }
