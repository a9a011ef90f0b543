"""What all jobs share: arguments, threads, a log, and failures that read well."""

import argparse
import gc
import logging
import os
import sys
import time
from pathlib import Path

from spikeleak.cluster.requeue import requeued_when_due
from spikeleak.jobs.failures import cause
from spikeleak.jobs.logs import FAILED, start_log
from spikeleak.jobs.running import marked_as_running

log = logging.getLogger("spikeleak")
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS")


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("--run", "--log"):
        parser.add_argument(name, type=Path, required=True)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--latency", type=float, default=0, help="seconds to wait for files that other machines wrote")
    parser.add_argument("order", type=Path)
    return parser.parse_args()


def _run(given: argparse.Namespace) -> None:
    from spikeleak.config.paths import Layout
    from spikeleak.graph.order import Order, Run
    from spikeleak.jobs.dispatch import Job

    run, order = Run.read(given.run / "run.json"), Order.read(given.order)
    deadline = time.monotonic() + given.latency
    with marked_as_running(order.logs):
        for path in order.reads:
            while not path.exists() and time.monotonic() < deadline:
                time.sleep(1)
        job = Job(Layout(run.results), run.data, Path(run.origin), given.threads, run.execution.jobs_per_gpu)
        job.carry_out(order, given.order)


def main() -> None:
    given = _arguments()
    # Before numpy or torch loads: one thread too many can double every job's time.
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, str(given.threads)))
    gc.set_threshold(100_000)  # at Python's 700, importing torch searches for garbage hundreds of times
    try:
        start_log(given.log)
        with requeued_when_due(given.log):
            _run(given)
    except KeyboardInterrupt:
        log.info("interrupted; the same command goes on from here")
        sys.exit(130)
    except Exception as error:
        log.error("%s%s", FAILED, " ".join(cause(error).split()))
        sys.exit(1)
    gc.freeze()  # or Python spends most of a second, as it exits, searching torch's modules for garbage
