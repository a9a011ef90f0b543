"""What jobs ask of Slurm."""

from types import SimpleNamespace

import pytest
from snakemake.iocontainers import ResourceList
from snakemake.resources import Resources
from snakemake_executor_plugin_slurm.utils import set_gres_string

from spikeleak.cluster import gpu_placement
from spikeleak.cluster.resources import resources
from spikeleak.config.execution import Execution
from spikeleak.config.plan import load_plan
from spikeleak.estimates import forecast
from spikeleak.graph.build import tasks
from spikeleak.graph.task import Work
from tests.helpers import ROOT


def submitted(choose, defaults):
    """A job's resources as Snakemake merges them, and the GPU options that the Slurm plugin makes of them."""
    merged = Resources.parse(defaults, allow_expressions=True)
    merged.update(choose(merged))
    job = {"input": [], "attempt": 1, "threads": 1, "rulename": "any", "async_run": None}
    values = {name: resource.evaluate(None, **job).value for name, resource in merged.items()}
    values = {name: value for name, value in values.items() if value is not None}
    return values, set_gres_string(SimpleNamespace(resources=ResourceList(fromdict=values))).strip()


@pytest.mark.parametrize(
    ("defaults", "with_gpu", "without"),
    [
        ([], "--gpus=1", ""),
        (["gpu_model=a100", "gpu_manufacturer=nvidia"], "--gpus=a100:1", ""),
        (["gpu_model=v100-32"], "--gpus=v100-32:1", ""),
        (["gpu_model='v100-32'", "gres=scratch:10G"], "--gres=scratch:10G --gpus=v100-32:1", "--gres=scratch:10G"),
        (["gres=gpu:a100-sxm4:1"], "--gpus=a100-sxm4:1", ""),
        (["gpu=1"], "--gpus=1", ""),
        (["gres=gpu:a100:1"], "--gres=gpu:a100:1", ""),
        (["gres=scratch:10G"], "--gres=scratch:10G --gpus=1", "--gres=scratch:10G"),
        (["gpu=0", "gpu_model=a100"], "", ""),
    ],
)
def test_only_gpu_jobs_ask_for_a_gpu(defaults, with_gpu, without):
    assert submitted(gpu_placement.with_gpu, defaults)[1] == with_gpu
    assert submitted(gpu_placement.without_gpu, defaults)[1] == without


def test_gpu_jobs_have_their_own_partition_and_constraint():
    defaults = ["slurm_partition=short", "gpu_partition=gpu-long", "gpu_constraint='a100|h100'"]
    on_gpu = submitted(gpu_placement.with_gpu, defaults)[0]
    assert (on_gpu["slurm_partition"], on_gpu["constraint"]) == ("gpu-long", "a100|h100")
    assert submitted(gpu_placement.without_gpu, defaults)[0] == {"slurm_partition": "short", "mpi": 0}


def test_retries_double_up_to_the_maximum():
    task = SimpleNamespace(cost=Work(megabytes=8000, minutes=500))
    asked = resources("train", lambda _: task, Execution(max_memory_gb=32))
    assert [asked["runtime"](None, attempt) for attempt in (1, 2, 3, 9)] == [500, 1000, 1440, 1440]
    assert [asked["mem_mb"](None, attempt) for attempt in (1, 2, 3, 9)] == [10_000, 20_000, 32_000, 32_000]
    assert resources("train", lambda _: task, Execution(max_hours=2))["runtime"](None, 1) == 120


def test_the_paper_preset_fits_a_partition_of_24_hours():
    plan = load_plan(ROOT / "workflow/presets/paper.yaml")
    graph = tasks(plan)
    asked = resources("any", lambda task: task, plan.config.execution)
    assert max(asked["runtime"](task, 3) for task in graph) == 24 * 60
    for task in graph:
        between_saves = task.cost.minutes / (task.cell.settings.epochs if forecast.resumes(task) else 1)
        assert between_saves < 12 * 60
    # The classifiers of CIFAR-10's 50 epochs: 3 attacks, each fitted on 10,000 rows twice, at a fifth of 117 s.
    assert max(task.cost.minutes for task in graph if task.rule == "attack_epochs") > 50 * 3 * 2 * 117 / 5 / 60
