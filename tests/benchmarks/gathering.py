"""The CPU time of writing the tables, the figures and the page, on simulated scores that are already in memory.

python -m tests.benchmarks.gathering FOLDER [CONFIG]

With a config, its cells get simulated results. Without one, a study of 120 pools of 12 models is simulated.
"""

import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from spikeleak.config.plan import load_plan
from spikeleak.stats.metrics import Scored
from tests.report.simulated import Scale, World, learner, result_of, run_of


def of_config(path):
    results = []
    for number, entry in enumerate(load_plan(Path(path), {"results": "absent"}).entries):
        pooled = entry.values["protocol"] == "pool"
        world = World(number, Scale(6, 400, 400) if pooled else Scale(1, 2000, 2000))
        ((_, scores, correct),) = world.training(learner(leak=world.rng.random(), epochs=(10,)), 0)
        scored = Scored(scores, world.split(0)[1], scores > 0.3)
        result = result_of(entry.study, entry.values, scored, correct, entry.attacks, ["all"])
        result = replace(result, cell=entry.cell.id, written=entry.written, inert=entry.inert, records=None)
        results.append(result)
    return results


def large_study():
    world, results = World(0, Scale(12, 2000, 50_000)), []
    grids = [
        {"strategy": "ann", "time_steps": None},
        *({"strategy": "snn", "time_steps": steps} for steps in (2, 4, 16)),
    ]
    for number, grid in enumerate(grids):
        for bits, share in ((None, 1), (4, 0.9)):
            setting = learner(1.2 - 0.15 * number, share * (1.4 - 0.2 * number), epochs=(1, 2, 4, 8, 16))
            values = grid | {"weight_bits": bits}
            results += world.results(replace(setting, values=values), range(3), "curves", ("loss", "lira"))
    for result in results:
        result.inert = {"time_steps"} if result.values["strategy"] == "ann" else set()
        result.picture = lambda _: np.random.default_rng(0).random((3, 16, 16))
    return results


def main(folder, config=None):
    run = run_of(of_config(config) if config else large_study())
    start = time.process_time()
    from spikeleak.report.publish import publish  # its imports count too

    files = publish(run, Path(folder))
    figures = sum(name.endswith(".png") for name in files)
    print(f"{len(run.results)} cells, {figures} figures: {time.process_time() - start:.1f} CPU seconds")


if __name__ == "__main__":
    main(*sys.argv[1:])
