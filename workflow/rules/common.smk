# Editing a shell: line, even its whitespace, reruns that rule for every user. dag.command may change freely.


wildcard_constraints:
    data=r"[^/]+",
    fingerprint=r"[0-9a-f]+",
    family=r"[^/]+",
    features=r"[^/]+",
    cell=r"[^/]+",
    pair=r"\d+",


# A limit such as --resources gpu=2 is for one machine, and must not throttle a cluster.
resource_scopes:
    gpu="local",


onstart:
    dag.require_files()
    dag.drop_default_rate_limit(workflow.scheduler)


onerror:
    dag.print_failures()
