"""Measure how much spiking neural networks leak about their training records."""

import pkgutil
from typing import Any

from spikeleak.errors import InputError

__version__ = "0.4.0"
__all__ = ["InputError", "audit", "load_model", "splits"]

# Resolved on first use, so that planning and `audit` never import torch.
_LAZY = {
    "audit": "spikeleak.api.audit_outputs:audit",
    "load_model": "spikeleak.store.load_model:load_model",
    "splits": "spikeleak.api.splits:splits",
}


def __getattr__(name: str) -> Any:
    if name in _LAZY:
        return pkgutil.resolve_name(_LAZY[name])
    raise AttributeError(name)
