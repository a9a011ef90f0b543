from spikeleak.pipeline import inventory, placement
from spikeleak.pipeline.jobs.shell import shell_line

RUN = shell_line(submitted=workflow.remote_exec)
WITH_GPU = placement.with_gpu(workflow.resource_settings.default_resources or {})
WITHOUT_GPU = placement.without_gpu(workflow.resource_settings.default_resources or {})


def made(paths):
    """A job writes these files itself. Snakemake gets a receipt for each, as pipeline/dag.py explains."""
    return touch(dag.receipts(paths))


envvars:
    dag.variable,


wildcard_constraints:
    data=r"[^/]+",
    family=r"[^/]+",
    features=r"[^/]+",
    cell=r"[^/]+",
    pair=r"\d+",


# A limit such as --resources gpu=2 is for one machine, and must not throttle a cluster.
resource_scopes:
    gpu="local",


onerror:
    dag.print_failures()
