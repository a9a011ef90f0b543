import pytest
import torch

from tests.emulator import emulated


@pytest.fixture(autouse=True)
def same_draws_and_no_scheduler(monkeypatch):
    pytest.importorskip("triton")
    torch.manual_seed(0)
    for name in ("SPIKELEAK_DEVICE", "SLURM_JOB_ID", "SLURM_JOB_GPUS", "SLURM_STEP_GPUS", "TRITON_CACHE_DIR"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def card():
    with emulated() as card:
        yield card
