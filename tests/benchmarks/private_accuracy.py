"""Test accuracy with and without DP, at the default settings, as means over a pool that Snakemake trains.

    python -m tests.benchmarks.private_accuracy DATA [STUDY ...]

The studies are those of docs/experiments/private_accuracy.yaml. No attack is run.
"""

import contextlib
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch

from spikeleak.cli import init
from spikeleak.config.plan import load_plan
from spikeleak.jobs.context import JobContext
from spikeleak.report.labels import label
from spikeleak.store import stored_membership
from tests.helpers import CPU, ROOT
from tests.workflow.runs import SNAKEMAKE, environment


@torch.no_grad()
def accuracies(cell, layout):
    context = JobContext(cell, layout, CPU)
    inputs, held_out = context.inputs, stored_membership.of_cell(cell, layout, context.store).held_out
    for slot, test in zip(cell.slots, held_out, strict=True):
        network = context.network(layout.weights(cell.model(slot)))
        classes = torch.cat([network.answer(inputs.batch(some)) for some in inputs.chunks(np.arange(len(inputs)))])
        yield 100 * (classes.argmax(1) == inputs.labels).numpy()[test].mean()


def main(data, studies):
    config = ROOT / "docs/experiments/private_accuracy.yaml"
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        init(Path())
        Path("data").symlink_to(data)
        for study in studies or load_plan(config).studies:
            command = [*SNAKEMAKE, "-c1", "--until", "train", "--configfile", config, "--config", f"only={study}"]
            subprocess.run(command, env=environment(), check=True, capture_output=True)
            plan = load_plan(config, {"only": study})
            for entry in plan.entries:
                found = list(accuracies(entry.cell, plan.layout))
                name = label(entry, ["dataset", "model", "dp_epsilon", "dp_unit"])
                print(f"{name}: {np.mean(found):.1f} ({min(found):.1f} to {max(found):.1f})", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2:])
