import os
import sys
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ["OMP_NUM_THREADS"] = "1"  # the workers already fill the cores


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: takes many seconds; leave these out with -m 'not slow'")
    import torch

    if not hasattr(torch.jit, "script"):  # torch 2.16 has dropped it, and importing Norse 1.1 needs it
        with mock.patch.object(torch.jit, "script", lambda function: function, create=True):
            import norse.torch  # noqa: F401


@pytest.fixture
def real_data():
    if "SPIKELEAK_TEST_DATA" not in os.environ:
        pytest.skip("set SPIKELEAK_TEST_DATA to a data folder with the real data sets")
    return Path(os.environ["SPIKELEAK_TEST_DATA"]).resolve()


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    """An empty working folder, so that no test writes into the checkout."""
    monkeypatch.chdir(tmp_path)
    yield tmp_path
    # Another test may have a module of the same name in its own folder.
    for name, module in list(sys.modules.items()):
        if str(getattr(module, "__dict__", {}).get("__file__")).startswith(f"{tmp_path}{os.sep}"):
            del sys.modules[name]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The slowest files go first, so that no worker is left with one of them at the end."""
    for item in items:
        if item.path.parent.name == "workflow":  # each starts Snakemake
            item.add_marker(pytest.mark.slow)
    items.sort(key=lambda item: item.path.parent.name not in ("workflow", "report"))
