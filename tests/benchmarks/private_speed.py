"""A DP-SGD epoch against Opacus on the same SNN, and a pool of 64 reservoirs against one of 4, in CPU time.

    python -m tests.benchmarks.private_speed DATA

Opacus needs the records on the first axis of every layer. So it calls each layer at each step, as SpikingJelly's
single-step mode does. Both sides use ordinary noise, and read the records.
"""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from opacus import GradSampleModule
from opacus.optimizers import DPOptimizer
from spikingjelly.activation_based import functional
from spikingjelly.activation_based.neuron import BaseNode, LIFNode
from torch import nn

from spikeleak.cli import init
from spikeleak.jobs.context import JobContext
from spikeleak.networks.models.building import network_for
from spikeleak.networks.training.accounting import certify
from spikeleak.networks.training.dp_sgd import PrivateStep, Units
from spikeleak.networks.training.optimizer import make_optimizer
from tests.helpers import CPU, plan_of, prepared
from tests.workflow.runs import SNAKEMAKE, environment

RECORDS, BATCH = 256, 64
NETWORKS = {
    "cnn, CIFAR-10": {"dataset": "cifar10", "records": 2000, "width": 0.125, "time_steps": 4},
    "mlp, N-MNIST": {"dataset": "n_mnist", "model": "mlp"},
}
POOLS = {"N-MNIST": {"dataset": "n_mnist"}, "MNIST, 12,000 images": {"dataset": "mnist", "records": 12000}}


def in_torch(layer):
    """Opacus knows layers by their exact type."""
    if isinstance(layer, BaseNode):
        return LIFNode(layer.tau, surrogate_function=layer.surrogate_function, detach_reset=True)
    for kind in (nn.Conv2d, nn.Linear, nn.GroupNorm, nn.MaxPool2d, nn.Flatten):
        if isinstance(layer, kind):
            plain = kind.__new__(kind)
            plain.__dict__ = layer.__dict__
            return plain
    return nn.Identity() if getattr(layer, "p", None) == 0 else layer


def opacus_epoch(context):
    network = network_for(context.inputs, fast=False)
    layers = GradSampleModule(nn.Sequential(*map(in_torch, network.body)))
    adam, inputs = torch.optim.Adam(layers.parameters()), context.inputs
    optimizer = DPOptimizer(adam, noise_multiplier=1.0, max_grad_norm=1.0, expected_batch_size=BATCH)

    def epoch():
        for some in np.arange(RECORDS).reshape(-1, BATCH):
            optimizer.zero_grad()
            logits = sum(map(layers, inputs.batch(some))).unflatten(1, (-1, network.group)).mean(2) / inputs.steps
            nn.functional.cross_entropy(logits, inputs.labels[some]).backward()
            optimizer.step()
            functional.reset_net(layers)

    return epoch


def our_epoch(context):
    network, inputs = context.network(), context.inputs
    plan = certify(inputs.recipe, BATCH)
    step = PrivateStep(network, make_optimizer(network, inputs.recipe, CPU), inputs, plan, Units(np.arange(RECORDS)))
    return lambda: [step(some, np.random.default_rng(0)) for some in np.arange(RECORDS).reshape(-1, BATCH)]


def seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def against_opacus(data):
    for name, settings in NETWORKS.items():
        settings = settings | {"dp_epsilon": 8, "dp_noise": "seeded", "batch_size": BATCH}
        plan = prepared(plan_of({"data": data, "studies": {"s": settings}}))
        context = JobContext(plan.entries[0].cell, plan.layout, CPU)
        epochs = our_epoch(context), opacus_epoch(context)
        ours, theirs = np.median([[seconds(epoch) for epoch in epochs] for _ in range(4)][1:], 0)
        print(f"{name}: {RECORDS / ours:.0f} records/s, {theirs / ours:.1f} times Opacus's", flush=True)


def pools(data):
    for name, settings in POOLS.items():
        taken = []
        for size in (4, 64):
            grid = settings | {"model": "reservoir", "dp_epsilon": 4, "protocol": "pool", "pool_size": size}
            prepared(plan_of({"data": data, "results": f"results {name} {size}", "studies": {"s": grid}}))
            before = os.times()
            subprocess.run([*SNAKEMAKE, "-c1", "--until", "train"], env=environment(), check=True, capture_output=True)
            taken.append(sum(os.times()[2:4]) - sum(before[2:4]))
        print(f"{name}: {taken[0]:.1f} and {taken[1]:.1f} s, a ratio of {taken[1] / taken[0]:.1f}", flush=True)


if __name__ == "__main__":
    torch.set_num_threads(1)
    folder = str(Path(sys.argv[1]).resolve())
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        init(Path())
        against_opacus(folder)
        pools(folder)
