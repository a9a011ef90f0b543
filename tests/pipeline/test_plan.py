import csv
import io
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from spikeleak import __version__
from spikeleak.cli import app
from spikeleak.config.paper_departures import departures
from spikeleak.config.plan import load_plan
from spikeleak.report.published import _rows, published
from tests.helpers import ROOT, plan_of, study


def cell(**settings):
    return study(**settings).entries[0].cell


def test_settings_without_effect_collapse(here):
    plan = study(strategy=["snn", "ann"], neuron=["lif", "eif"], time_steps=[4, 8], momentum=[0, 0.5])
    assert [entry.values["strategy"] for entry in plan.entries].count("ann") == 1
    assert len(plan.entries) == 5
    assert plan.entries[-1].values["neuron"] is None


def test_senseless_combinations_are_skipped_with_a_reason(here):
    plan = study(dataset=["digits", "digits_events"], augmentation=["eventdrop", "nda"], dp_epsilon=["none", 4])
    assert len(plan.entries) == 3
    assert sum("holds images" in each.reason for each in plan.skipped) == 4
    assert sum("CutMix" in each.reason for each in plan.skipped) == 1


def test_derived_defaults(here):
    assert (cell(strategy="ann").settings.loss, cell(strategy="snn").settings.loss) == ("cross_entropy", "mse")
    assert [cell(dataset=name).settings.epochs for name in ("mnist", "cifar10_dvs", "caltech101")] == [30, 50, 60]
    assert cell(dp_epsilon=4).settings.normalization == "group"
    assert cell(strategy="conversion", pooling="max").settings.pooling == "avg"


def test_work_is_shared(here):
    assert cell(strategy="conversion", time_steps=64).ann.family == cell(strategy="ann", pooling="avg").family
    assert cell(strategy="conversion", time_steps=64).family == cell(strategy="conversion", time_steps=4).family
    assert cell(protocol="pool", pool_size=8).family == cell(protocol="pool", pool_size=16).family
    assert cell(seed=0, epochs=30, attacks=["loss"]).id == cell(dataset="digits").id
    assert cell(seed=1).family != cell(seed=0).family


def test_identities_are_stable(here):
    """Users' stored results are found by these names."""
    assert cell(dataset="digits").id == "snn-cnn-digits-e51f7834d6"
    assert cell(dataset="cifar10", strategy="conversion", protocol="pool").family == "conversion-cnn-cifar10-e21c754875"


def test_editing_a_factory_changes_the_identity(here):
    Path("nets.py").write_text("WIDTH = 1")
    before = cell(model="nets:make").family
    Path("nets.py").write_text("WIDTH = 2")
    assert cell(model="nets:make").family != before


def test_own_data_is_sniffed(here):
    np.savez("frames.npz", x=np.zeros((8, 10, 2, 6, 6)), y=np.zeros(8))
    np.savez("table.npz", x=np.zeros((8, 5)), y=np.zeros(8))
    datasets = {"frames": {"path": "frames.npz"}, "table": {"path": "table.npz"}}
    plan = plan_of({"datasets": datasets, "studies": {"s": {"dataset": list(datasets)}}})
    assert [(e.values["model"], e.values["time_steps"]) for e in plan.entries] == [("cnn", 10), ("mico_mlp", 16)]


def test_the_paper_preset_has_every_published_row_and_departs_from_none():
    plan = load_plan(ROOT / "workflow/presets/paper.yaml")
    assert len(plan.cells) == 81
    assert sum(entry.tracked for entry in plan.entries) == 4
    matched = [published(entry.values, entry.study.removeprefix("table_").upper()) for entry in plan.entries]
    assert sorted(map(str, matched)) == sorted(map(str, _rows()))
    assert [departures(entry, None) for entry in plan.entries] == [[]] * len(plan.entries)


@pytest.mark.parametrize("name", ["config.yaml", "workflow/presets/audit.yaml", "workflow/presets/mico.yaml"])
def test_shipped_configs_plan(name):
    assert "distinct cells" in CliRunner().invoke(app, ["plan", str(ROOT / name)]).stdout


def test_version():
    done = CliRunner().invoke(app, ["--version"])
    assert (done.exit_code, done.stdout) == (0, f"spikeleak {__version__}\n")


def test_plan_as_csv(here):
    study(strategy=["snn", "ann"], learning_rate="1e-2")
    rows = list(csv.DictReader(io.StringIO(CliRunner().invoke(app, ["plan", "--format", "csv"]).stdout)))
    assert [(row["learning_rate"], row["time_steps"]) for row in rows] == [("0.01", "16"), ("0.01", "")]


def test_a_trial_estimates_more_hours_for_more_epochs(here):
    hours = []
    for epochs in (1, 100_000):
        study(strategy="ann", width=0.125, epochs=epochs)
        hours.append(float(re.search(r"About ([\d.]+) hours", CliRunner().invoke(app, ["plan", "--trial"]).stdout)[1]))
    assert hours[0] < 0.1 < hours[1]


def test_identities_of_users_files_are_stable(here):
    np.savez("own.npz", x=np.zeros((8, 5)), y=np.zeros(8))
    for name in ("nets.py", "w.pt", "m.txt"):
        Path(name).write_text(name)
    grid = {"dataset": "own", "model": "nets:make", "protocol": "pool", "attack_options": {"rmia": {"gamma": 2}}}
    grid |= {"target_weights": "w.pt", "target_members": "m.txt", "loss": "mse"}
    own = plan_of({"datasets": {"own": {"path": "own.npz"}}, "studies": {"s": grid}}).entries[0].cell
    names = [
        own.data,
        own.family,
        own.id,
        own.features(own.query("lira")),
        own.features(own.query("spike_trace"), True),
    ]
    assert names == [
        "own-5c297b2a0b",
        "snn-make-own-4bd60651e6",
        "snn-make-own-81169c990f",
        "outputs-snn-make-own-1bd3f0d48b",
        "trace-snn-make-own-c06748b797",
    ]


def test_check_gpu_passes_on_its_status_and_the_commands_import_no_snakemake(monkeypatch):
    monkeypatch.setattr("spikeleak.networks.gpu.check.main", lambda: 3)
    assert CliRunner().invoke(app, ["check-gpu"]).exit_code == 3
    imported = "import sys, spikeleak.cli; assert not {'snakemake', 'torch'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", imported], check=True)


def test_a_pool_of_four_gets_the_default_attacks_that_it_can_support(here):
    attacks = study(protocol="pool", pool_size=4).entries[0].attacks
    assert {"loss", "spike_trace", "spike_trace_outputs"} <= set(attacks)
    assert "lira" not in attacks and "lira" in study(protocol="pool", pool_size=6).entries[0].attacks
