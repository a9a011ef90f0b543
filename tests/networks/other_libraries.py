"""A NIR graph as other libraries run it: the mean over the steps of its outputs, for inputs [T, B, ...]."""

import contextlib
import io

import torch


@torch.no_grad()
def in_norse(graph, x):
    from norse.torch import from_nir

    module, state, outputs = from_nir(graph, dt=float(graph.metadata["dt"])), None, []
    for step in x:
        output, state = module(step, state)
        outputs.append(output)
    return torch.stack(outputs).mean(0)


@torch.no_grad()
def in_snntorch(graph, x):
    from snntorch.import_nir import import_from_nir

    with contextlib.redirect_stdout(io.StringIO()):
        module = import_from_nir(graph)
    return torch.stack([module(step)[0] for step in x]).mean(0)
