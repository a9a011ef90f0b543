import shutil
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest

from spikeleak.config.plan import load_plan
from spikeleak.graph.bundles import bundles
from spikeleak.graph.progress import Progress
from tests.helpers import ROOT, run_stages
from tests.workflow.runs import call, configure, planned, save_data, snakemake

RESULTS = "my résults' $HOME"
FAILS_ON_A_FULL_BATCH = """
def fragile(shape, classes):
    def run_out_of_memory(_, inputs):
        if len(inputs[0]) == 16:
            raise MemoryError

    network = small(shape, classes, "ann", 1, nn.ReLU)
    network.register_forward_pre_hook(run_out_of_memory)
    return network
"""


def test_work_is_done_once(here):
    grid = {"strategy": ["snn", "conversion"], "learning_rate": 0.01}
    configure({"<script> 'a'": grid}, RESULTS)
    output = snakemake()
    assert "Verdicts of 2 cells" in output and "wildcards:" not in output
    assert pd.read_csv(f"{RESULTS}/tables/summary.csv")["study"].tolist() == ["<script> 'a'"] * 2
    assert planned() == {}

    tables_only = {"check": 1, "gather": 1}
    configure(
        {"renamed": dict(reversed(grid.items())), "shared": {"strategy": "snn", "learning_rate": "1e-2"}}, RESULTS
    )
    assert planned("--set-resources", "train:mem_mb=9") == tables_only
    configure({"s": grid | {"learning_rate": [0.01, 0.02]}}, RESULTS)
    assert planned() == tables_only | {"train": 2, "convert": 1, "extract": 3, "attack": 2}
    for study, expected in (
        (grid | {"attacks": ["loss", "mentr"]}, {"attack": 2}),
        ([{"strategy": "conversion", "learning_rate": 0.01, "time_steps": 9}, grid], {"extract": 1, "attack": 1}),
    ):
        configure({"s": study}, RESULTS)
        jobs = bundles(Progress(load_plan(Path("config.yaml"))).to_run())
        assert Counter(job.leader.rule for job in jobs) == tables_only | expected

    configure({"<script> 'a'": grid}, RESULTS)
    Path("my wards é.npz").touch()
    shutil.rmtree(".snakemake")
    shutil.copytree(RESULTS, "copied", copy_function=shutil.copyfile)
    for path in Path("copied/data").rglob("*"):
        path.touch()
    assert planned("--config", "results=copied").keys() <= tables_only.keys()
    assert planned("-R", "extract") == tables_only | {"extract": 3, "attack": 2}
    page = Path(RESULTS, "report.html").read_text()
    assert "rule gather" not in snakemake("-p", f"{RESULTS}/report.html")
    assert Path(RESULTS, "report.html").read_text() == page
    save_data(seed=1)
    assert planned()["train"] == 2


def test_growing_a_pool_and_tracking(here):
    pool, shadow = {"strategy": "ann", "protocol": "pool", "pool_size": 4}, {"strategy": "ann"}
    configure({"pool": pool, "shadow": shadow | {"track_epochs": True}})
    run_stages(load_plan(Path("config.yaml")))
    shutil.rmtree(next(Path("results/cells").glob("*/epochs.json")).parent)
    snakemake()
    assert pd.read_csv("results/tables/epochs.csv")["epoch"].tolist() == [1, 2]
    configure({"pool": pool | {"pool_size": 8}, "shadow": shadow})
    assert planned()["train"] == 2


@pytest.mark.parametrize("preset", ["paper", "audit", "mico"])
def test_a_dry_run_needs_no_data_and_no_torch(here, preset):
    configure({"unused": {"seed": 1}})
    Path("blocked").mkdir()
    Path("blocked/torch.py").write_text("raise SystemExit('torch was imported')")
    output = snakemake("-n", "--configfile", f"workflow/presets/{preset}.yaml", PYTHONPATH="blocked")
    assert "total" in output and "wards" not in output
    assert not Path("data").exists() and not Path("results").exists()


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({"epocs": 1}, "error: config.yaml: studies.s: unknown key 'epocs'"),
        ({"dataset": ["Wärds", "dvs_gesture"]}, "DvsGesture.tar.gz"),
        ({"model": ["cnn", "nets:absent"]}, "config.yaml: studies.s.model: importing nets:absent raised"),
    ],
)
def test_bad_input_stops_before_any_training(here, grid, message):
    configure({"s": grid})
    Path("nets.py").touch()
    output = snakemake("--keep-going", succeeds=False)
    assert message in output and "Traceback" not in output
    assert not Path("results/logs/train").exists()


def test_a_failed_cell_costs_only_itself(here):
    network = (ROOT / "docs/examples/my_networks.py").read_text()
    Path("nets.py").write_text(network + FAILS_ON_A_FULL_BATCH)
    configure({"s": {"strategy": "ann", "width": 1, "model": "nets:small"}})
    run_stages(load_plan(Path("config.yaml")))
    shutil.rmtree("results/cells")
    configure({"s": {"strategy": "ann", "width": 1, "model": ["nets:small", "nets:fragile"]}})
    snakemake("--keep-going", succeeds=False)
    status = call("spikeleak", "status")
    assert "1 done, 1 failed, 0 pending" in status and "results/logs/train/ann-fragile" in status
    assert "partial" in call("spikeleak", "report")
    assert pd.read_csv("results/tables/summary.csv")["status"].tolist()[1] == "failed"


def test_lint_is_clean(here):
    call("spikeleak", "init", ".")
    assert "good condition" in snakemake("--lint", "--configfile", "workflow/presets/mico.yaml")
    assert "already has" in call("spikeleak", "init", ".", succeeds=False)


def test_a_results_folder_of_format_1_opens(here):
    shutil.unpack_archive(ROOT / "tests/workflow/format_1.zip")
    stored = {name: pd.read_csv(f"results/tables/{name}.csv") for name in ("summary", "attacks")}
    call("spikeleak", "report")
    for name, before in stored.items():
        pd.testing.assert_frame_equal(pd.read_csv(f"results/tables/{name}.csv")[before.columns], before)
    import spikeleak

    assert [spikeleak.load_model(folder).training for folder in Path("results/models").iterdir()] == [False] * 4


def test_the_snakefile_of_format_1_runs_and_trains_nothing(here):
    shutil.unpack_archive(ROOT / "tests/workflow/format_1_run.zip")
    assert set(planned()) == {"check", "extract", "extract_own", "attack", "attack_epochs", "gather"}
