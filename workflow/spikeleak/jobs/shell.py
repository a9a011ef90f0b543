"""The shell line of every rule."""

import shlex

from spikeleak.cluster.requeue import MAY_REQUEUE
from spikeleak.jobs.failures import KILLED
from spikeleak.jobs.logs import FAILED

_SIGKILL_STATUS = 137


def shell_line(submitted: bool) -> str:
    """`submitted` says that Snakemake sent this job alone to a cluster, as opposed to running in a user's own job.

    Linux kills a process that uses too much memory without warning, so only its shell can write that in the log.
    """
    note_kill = f"[ $status != {_SIGKILL_STATUS} ] || echo {shlex.quote(FAILED + KILLED)} >>{{log:q}}"
    allowed = f"{MAY_REQUEUE}=1 " if submitted else ""
    return f"{allowed}{{params.command}} || (status=$?; {note_kill}; exit $status)"
