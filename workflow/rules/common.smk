from spikeleak.store import inventory
from spikeleak.cluster import gpu_placement
from spikeleak.jobs.shell import shell_line

# The job's own shell writes its receipts. With touch(), Snakemake would write them for a job that a cluster lost.
RUN = shell_line(submitted=workflow.remote_exec) + " && touch {output:q}"
WITH_GPU = gpu_placement.with_gpu(workflow.resource_settings.default_resources or {})
WITHOUT_GPU = gpu_placement.without_gpu(workflow.resource_settings.default_resources or {})
made = dag.receipts  # a job writes these files itself, and Snakemake sees a receipt for each: graph/dag.py says why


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
