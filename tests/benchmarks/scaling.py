"""How preparation, augmentation, audits and planning grow.

python -m tests.benchmarks.scaling DATA [preparation] [spike_trains] [augmentation] [audit] [planning]
"""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path


def apart(function, *arguments):
    """Seconds and peak MiB of a call in a process of its own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(_with_memory, function, *arguments).result()


def _with_memory(function, *arguments):
    seconds = function(*arguments)
    peak = next(line for line in Path("/proc/self/status").read_text().splitlines() if "VmHWM" in line)
    return f"{seconds:.1f} s, {int(peak.split()[1]) / 1024:.0f} MiB"


def _prepare(folder):
    from spikeleak.data.prepare import prepare
    from spikeleak.data.sources import Source

    start = time.perf_counter()
    prepare(Source(name="own", own={"path": folder, "size": (180, 240)}), Path(), Path("results"), os.cpu_count())
    return time.perf_counter() - start


def preparation(data):
    real = sorted((data / "n_caltech101").glob("*/*/*.bin"))[:5]
    for count in (200, 2000):
        for number in range(count):
            Path(f"{count}/{number % 5}").mkdir(parents=True, exist_ok=True)
            Path(f"{count}/{number % 5}/{number}.bin").symlink_to(real[number % 5])
        print(f"preparing {count} N-Caltech101 recordings: {apart(_prepare, str(count))}")
        shutil.rmtree("results")


def _prepare_trains(path):
    from spikeleak.data.prepare import prepare
    from spikeleak.data.sources import Source

    start = time.process_time()
    prepare(Source(name="own", own={"path": path, "subjects": "extra/speaker"}), Path(), Path("results"))
    return time.process_time() - start


def spike_trains(data):
    import h5py

    with h5py.File(data / "people/spoken_digits.h5") as real:
        arrays = {name: real[name][()] for name in ("spikes/times", "spikes/units", "labels", "extra/speaker")}
    each = len(arrays["labels"])
    for copies in (3, 30):
        with h5py.File("trains.h5", "w") as file:
            for name, values in arrays.items():
                stored = file.create_dataset(name, copies * each, values.dtype)
                for copy in range(copies):
                    stored[copy * each : (copy + 1) * each] = values
        print(f"preparing {copies * each} spike trains, in CPU time: {apart(_prepare_trains, 'trains.h5')}")
        shutil.rmtree("results")


def augmentation(data):
    import numpy as np

    from spikeleak.data.augmentation import DRAWS
    from spikeleak.jobs.context import JobContext
    from spikeleak.networks.training.optimizer import make_optimizer
    from spikeleak.networks.training.step import make_step
    from tests.helpers import CPU, plan_of, prepared

    for dataset, names in (("cifar10", ["none", "basic"]), ("n_mnist", ["none", "eventdrop", "nda"])):
        plan = prepared(plan_of({"data": str(data), "studies": {"s": {"dataset": dataset, "augmentation": names}}}))
        benches, rng, times = [JobContext(e.cell, plan.layout, CPU) for e in plan.entries], np.random.default_rng(0), []
        networks = [bench.network() for bench in benches]
        steps = [
            make_step(net, make_optimizer(net, b.cell.settings, CPU), b.cell.settings, b.inputs.sequence)
            for b, net in zip(benches, networks, strict=True)
        ]
        for _ in range(18):  # interleaved batches of the full-width SNN
            positions, draws = rng.integers(1000, size=16), rng.random((16, DRAWS), np.float32)
            for bench, step in zip(benches, steps, strict=True):
                start = time.perf_counter()
                batch = bench.inputs.training_batch(positions, draws)
                made = time.perf_counter()
                step(*batch)
                times.append((made - start, time.perf_counter() - start))
        making, whole = np.median(np.reshape(times, (-1, len(names), 2))[3:], 0).T
        for name, made, taken in zip(names[1:], making[1:], whole[1:], strict=True):
            print(
                f"{name} on {dataset}: its own work adds {(made - making[0]) / whole[0]:.1%}; "
                f"whole steps take {taken / whole[0] - 1:+.1%}"
            )


def _audit():
    import numpy as np

    import spikeleak
    from tests.api.simulated import arguments

    given = arguments(60_000, 64, classes=10)
    start = time.perf_counter()
    found = spikeleak.audit(
        **given, inputs=np.random.default_rng(0).integers(256, size=(60_000, 28, 28), dtype=np.uint8)
    )
    assert found.verdict == "leaks" and len(found.scores) == 60_000 * len(found.attacks)
    return time.perf_counter() - start


def audit(_):
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    print(f"spikeleak.audit with 64 references, 60,000 records and 10 classes, on one core: {apart(_audit)}")
    os.sched_setaffinity(0, cores)


def planning(_):
    subprocess.run(["spikeleak", "init", "grid"], check=True, capture_output=True)
    for jobs in (500, 5000):  # a cell takes three
        Path("grid/config.yaml").write_text(f"studies: {{s: {{seed: {list(range(jobs // 3))}}}}}")
        start = time.perf_counter()
        subprocess.run(["snakemake", "-n"], cwd="grid", check=True, capture_output=True)
        print(f"dry run of {jobs} jobs: {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for part in (preparation, spike_trains, augmentation, audit, planning):
            if part.__name__ in (sys.argv[2:] or [part.__name__]):
                part(folder)
