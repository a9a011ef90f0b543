"""Claiming a device, on machines with and without what a GPU needs."""

import os
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch

from spikeleak.errors import InputError
from spikeleak.networks.gpu import memory, usable
from spikeleak.networks.training.devices import claim_device
from spikeleak.networks.training.loop import Loop
from spikeleak.store.metadata import ModelMetadata
from tests.emulator import emulated
from tests.helpers import SMALL, bench_of, run_stages, study

TINY = {"width": 0.03, "time_steps": 2, "records": 60, "epochs": 1}
OLD_DRIVER = "The NVIDIA driver on your system is too old (found version 12040). Please update your GPU driver by ..."


@pytest.fixture
def machine(monkeypatch, here):
    """A machine on which torch finds no GPU. Call it with the job's environment."""

    def set_up(error=OLD_DRIVER, has_card=False, **environment):
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr(usable, "_DEVICE_FILES", here)
        monkeypatch.setattr(torch.version, "cuda", error and "13.0")
        monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
        monkeypatch.setattr(torch.cuda, "init", mock.Mock(side_effect=RuntimeError(error)))
        if has_card:
            Path("nvidia0").touch()

    return set_up


def claimed():
    with claim_device() as device:
        return device.type


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"SLURM_JOB_GPUS": "0"}, r"SLURM_JOB_GPUS=0.*too old \(found version 12040\)\. Update it"),
        ({"SLURM_STEP_GPUS": "3", "error": None}, "built without CUDA. Install"),
        ({"SLURM_JOB_ID": "7", "CUDA_VISIBLE_DEVICES": "0", "error": "Found no NVIDIA driver"}, "no NVIDIA.*--nv"),
        ({"CUDA_VISIBLE_DEVICES": "1", "has_card": True}, "CUDA_VISIBLE_DEVICES=1.*SPIKELEAK_DEVICE=cpu"),
        ({"SPIKELEAK_DEVICE": "gpu"}, "expected auto or cpu"),
    ],
    ids=str,
)
def test_a_job_that_was_given_an_unusable_gpu_fails(machine, given, words):
    machine(**given)
    with pytest.raises(InputError, match=words):
        claimed()


@pytest.mark.parametrize(
    "given",
    [
        {},
        {"SLURM_JOB_ID": "7"},
        {"SLURM_JOB_ID": "7", "CUDA_VISIBLE_DEVICES": "NoDevFiles", "has_card": True},
        {"CUDA_VISIBLE_DEVICES": "0"},
        {"CUDA_VISIBLE_DEVICES": "", "has_card": True},
        {"SLURM_JOB_GPUS": "0", "SPIKELEAK_DEVICE": "cpu"},
    ],
    ids=str,
)
def test_a_job_without_a_gpu_uses_the_cpu_quietly(machine, caplog, given):
    machine(**given)
    assert claimed() == "cpu"
    assert not caplog.text


def test_a_workstation_with_an_unusable_card_is_warned(machine, caplog):
    machine(has_card=True)
    assert claimed() == "cpu"
    assert "running on the CPU" in caplog.text and "too old" in caplog.text


@pytest.mark.parametrize(
    ("error", "words"),
    [
        (
            "CUDA error: no kernel image is available for execution on the device\nMore.",
            "is sm_60, and torch .* built for",
        ),
        ("CUDA error: CUDA-capable device(s) is/are busy or unavailable\nMore.", "busy or unavailable. See in"),
    ],
)
def test_a_card_that_torch_sees_and_cannot_run_on_is_refused(monkeypatch, error, words):
    monkeypatch.setenv("SLURM_JOB_GPUS", "0")
    with (
        emulated(capability=6),
        mock.patch.object(torch, "ones", side_effect=RuntimeError(error)),
        pytest.raises(InputError, match=words),
    ):
        claimed()


@pytest.mark.parametrize(("kernels", "missing"), [("fast", "compiler"), ("plain", "compiler"), ("fast", "headers")])
def test_a_node_where_triton_cannot_compile_trains_with_one_warning(monkeypatch, caplog, kernels, missing):
    own_triton = mock.Mock()
    monkeypatch.setattr(torch.backends, "python_native", own_triton, raising=False)
    with emulated(compiles=False) as card:
        if missing == "compiler":
            monkeypatch.setenv("PATH", "")
            monkeypatch.setenv("CC", "")
        with claim_device() as device:
            for neuron, surrogate in (("lif", "piecewise_leaky_relu"), ("plif", "atan")):
                bench = bench_of(device, **TINY, kernels=kernels, neuron=neuron, surrogate=surrogate)
                assert not Loop().fit(bench.inputs, np.arange(4), "0a").diverged
        monkeypatch.undo()
    assert card.stock_kernels == ["torch"] * 4
    assert caplog.text.count("neurons run unfused") == 1
    assert own_triton.triton.disable.called


def test_jobs_train_convert_and_query_on_the_card(card):
    settings = {"strategy": "conversion", "batch_size": 5, "epochs": 2, "precision": "tf32", "attacks": ["loss"]}
    plan = run_stages(study(**SMALL | TINY | settings))
    facts = ModelMetadata.read(plan.layout.model_facts(plan.entries[0].cell.model("0a")))
    assert (facts.device, facts.diverged) == ("Emulated GPU", False)
    assert {"graph", "triton.forward"} <= set(card.launches)
    assert set(card.products) == {"tf32", "float32"}


def test_jobs_that_share_a_card_share_its_room_for_records():
    with emulated(memory=2**30, interprets=False), claim_device(jobs_per_gpu=8) as device:
        assert 8 * memory.for_records(device) == 2**30 // 4


@pytest.mark.parametrize("mode", [0o700, 0o777])
def test_triton_compiles_into_a_private_folder_on_the_node(here, monkeypatch, mode):
    from triton.runtime.cache import get_cache_manager

    monkeypatch.setattr("tempfile.tempdir", str(here))
    usual = here / f"spikeleak-triton-{os.getuid()}"
    usual.mkdir()
    usual.chmod(mode)
    with mock.patch.dict(os.environ), emulated(interprets=False), claim_device():
        folder = Path(get_cache_manager("00").cache_dir).parent
    assert (folder.parent, folder.stat().st_mode & 0o777, folder == usual) == (here, 0o700, mode == 0o700)
