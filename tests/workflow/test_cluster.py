"""Through a real, throw-away Slurm. It needs root, and Slurm's daemons on the PATH."""

import re
from pathlib import Path

import pandas as pd

from spikeleak.config.plan import load_plan
from spikeleak.jobs.gather import gather
from tests.helpers import ROOT, run_stages
from tests.workflow.runs import call, configure, needs_slurm, tables

pytestmark = needs_slurm

# An augmentation that changes nothing. On the cluster, it lets training finish one more epoch of 40 records, and then
# holds the first run until its time limit, and has the second preempted and, once it is requeued, cancelled.
MISHAPS = """
import functools, itertools, os, subprocess, time
from pathlib import Path
from spikeleak.cluster import requeue

JOB, calls = os.environ.get("SLURM_JOB_ID"), itertools.count()

@functools.cache
def start():
    number = len(list(Path().glob("start-*")))
    Path(f"start-{number}").touch()
    if number == 0:  # the shortest limit that this machine's speed allows
        used = requeue.seconds(subprocess.check_output(["squeue", "-h", "-j", JOB, "-o", "%M"], text=True).strip())
        minutes = (used + 20) // 60 + 1
        subprocess.run(["scontrol", "update", f"JobId={JOB}", f"TimeLimit={minutes}"], check=True)
        requeue._MARGIN_SECONDS = (60 * minutes - used - 5,) * 2  # so that the job need not idle for long
    return number

def strike(x, rng):
    if JOB and start() < 2 and next(calls) > 50:
        if start() == 1:
            cancel = f"until squeue -h -j {JOB} -t PENDING | grep -q .; do sleep 1; done; scancel {JOB}"
            subprocess.run(["sbatch", "--partition=urgent", "--exclusive", f"--wrap={cancel}"], check=True)
        time.sleep(600)
    return x
"""
# Slurm forgets a job five minutes after its end, so they are listed as the run goes on.
RUN = """
while sleep 30; do scontrol --oneliner show job; done >>jobs.txt 2>&1 &
trap "kill $!" EXIT
timeout -s KILL 1200 snakemake --profile slurm --config results=cluster --retries 1 \
    --default-resources slurm_account="''" gpu_model=v100-32 \
    --slurm-init-seconds-before-status-checks 1 --seconds-between-status-checks 1 --latency-wait 10 &&
scontrol --oneliner show job >>jobs.txt
"""


def weights(results):
    return [path.read_bytes() for path in sorted(Path(results).glob("models/*/weights.safetensors"))]


def test_slurm_gives_the_local_tables_after_a_time_limit_a_preemption_and_a_cancelled_job(here):
    Path("mishaps.py").write_text(MISHAPS)
    network = {"model": "mlp", "kernels": "plain", "width": 0.5, "batch_size": 8}
    # Both lengths are trained by one job, and queried by another.
    configure({"s": network | {"epochs": [4, 6], "augmentation": "mishaps:strike"}})
    gather(run_stages(load_plan(Path("config.yaml"))), partial=False)
    call(str(ROOT / ".ci/one-node-slurm"), "bash", "-c", RUN)

    listed = [job for job in Path("jobs.txt").read_text().splitlines() if "rule_" in job]
    jobs = {job.split()[0]: job for job in listed}.values()  # each one as it was last seen
    trainings = [re.search(r"JobState=(\w+).* Restarts=(\d)", job).groups() for job in jobs if "rule_train" in job]
    assert sorted(trainings) == [("CANCELLED", "2"), ("COMPLETED", "0")]  # only cancelling used a retry
    assert "resuming after epoch 2" in "".join(map(Path.read_text, Path("cluster/logs/train").glob("*.log")))
    assert tables("cluster") == tables("results")
    assert weights("cluster") == weights("results")
    assert pd.read_csv("cluster/tables/summary.csv")["train_accuracy"].max() > 0.6  # silent networks would tie anyway
    asked = {(re.search(r"rule_([a-z]+)", job)[1], "gres:gpu:v100-32" in job, "gres:gpu" in job) for job in jobs}
    assert asked == {
        ("prepare", False, False),
        ("train", True, True),
        ("extract", True, True),
        ("attack", False, False),
    }
