"""The white-box features of the MICO CNN with 25 references, against the one-record-at-a-time version.

python -m tests.benchmarks.whitebox DATA
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from spikeleak.config.plan import expand
from spikeleak.config.schema import Config
from spikeleak.data.prepare import prepare
from spikeleak.jobs.context import JobContext
from spikeleak.jobs.train import train_model
from spikeleak.networks.queries.alignment import against
from spikeleak.networks.queries.whitebox import whitebox
from spikeleak.networks.training.loop import Loop
from tests.benchmarks.speed import matrix_peak
from tests.networks import one_at_a_time


def main(data, scratch):
    settings = {
        "dataset": "cifar10",
        "model": "mico_cnn",
        "strategy": "ann",
        "epochs": 2,
        "optimizer": "sgd",
        "learning_rate": 0.005,
    }
    plan, device = (
        expand(Config(results=scratch, studies={"s": settings})),
        torch.device("cuda" if torch.cuda.is_available() else "cpu"),
    )
    prepare(plan.entries[0].cell.source, data, plan.layout.data(plan.entries[0].cell.data))
    bench = JobContext(plan.entries[0].cell, plan.layout, device)
    # The length of a blind walk depends on training. The cost of a reference does not.
    target = train_model(bench, "target", np.arange(1000), "target", Loop()).eval()
    references, calls = [bench.network().eval() for _ in range(25)], []

    def batched(positions):
        whitebox(target, bench.inputs, positions, "described")
        against(bench.inputs, target, references, positions, "described")

    def plain(positions, **options):
        for position in positions:
            one_at_a_time.features(bench.inputs, target, references, position, **options)

    def seconds(work, count, **options):
        start = time.perf_counter()
        work(np.arange(count) * (32 // count) + 5000, **options)
        return (time.perf_counter() - start) / count

    batched(np.arange(2))
    with target.register_forward_pre_hook(lambda _, inputs: calls.append(inputs[0].shape[1])):
        ours = seconds(batched, 32)
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        target(bench.inputs.batch(np.arange(1)))
    # A backward pass costs two forward passes with weight gradients, and one without.
    passes = sum(calls) / 32 + 3 * len(references) + 2 * 2 + 20 + 1
    limit = passes * counter.get_total_flops() / matrix_peak(device)
    print(
        f"batched: {ours:.3f} s a record; its {passes:.0f} forward passes' worth takes {limit:.3f} s at the matrix peak"
    )
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        seconds(batched, 32)
    spent = {event.key: event.self_cpu_time_total for event in profile.key_averages()}
    for name in sorted(spent, key=spent.get, reverse=True)[:5]:
        print(f"    {name}: {spent[name] / sum(spent.values()):.0%}")
    for name, taken in (
        ("walks ending early", seconds(plain, 8)),
        ("all 100 steps, as the entry does", seconds(plain, 2, stop_early=False)),
    ):
        print(f"one at a time, {name}: {taken:.3f} s a record, {taken / ours:.1f} times as long")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), folder)
