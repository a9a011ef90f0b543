rule begin:
    """Clear up after killed jobs, bring older results up to date, and store the config."""
    output:
        begun=made(layout.begun),
        lock=layout.lock,
    log:
        layout.log("begin", "run"),
    localrule: True
    conda:
        "../../envs/analysis.yaml"
    params:
        command=dag.command("begin"),
    shell:
        RUN


rule fetch:
    """Download what is absent."""
    input:
        gates=dag.gates("fetch"),
    output:
        files=made(layout.fetched("{data}")),
    log:
        layout.log("fetch", "{data}"),
    localrule: True
    conda:
        "../../envs/analysis.yaml"
    params:
        command=dag.command("fetch"),
    shell:
        RUN


rule prepare:
    """Read a data set's files into the one form that every later rule takes."""
    input:
        files=dag.reads("prepare", made_by="fetch"),
        gates=dag.gates("prepare"),
    output:
        records=made(layout.prepared("{data}")),
    log:
        layout.log("prepare", "{data}"),
    benchmark:
        layout.benchmark("prepare", "{data}")
    conda:
        dag.environment("prepare")
    threads: dag.threads("prepare")
    resources:
        **dag.resources("prepare"),
        **WITHOUT_GPU,
    params:
        command=dag.command("prepare"),
    shell:
        RUN


rule check:
    """Refuse bad splits, networks, hooks and weights. All other work waits for this."""
    input:
        records=dag.reads("check", made_by="prepare"),
        gates=dag.gates("check"),
    output:
        passed=made(layout.checked),
    log:
        layout.log("check", "config"),
    localrule: True
    conda:
        "../../envs/networks.yaml"
    params:
        command=dag.command("check"),
    shell:
        RUN
