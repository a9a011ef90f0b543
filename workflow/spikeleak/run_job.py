"""Runs one job with the package that this file lies in, whether or not the environment has it installed."""

import importlib
import importlib.util
import sys
from pathlib import Path

if __name__ == "__main__":
    spec = importlib.util.spec_from_file_location("spikeleak", Path(__file__).with_name("__init__.py"))
    assert spec and spec.loader
    sys.modules["spikeleak"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["spikeleak"])
    importlib.import_module("spikeleak.jobs.main").main()
