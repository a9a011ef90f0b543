rule release:
    """Train the most accurate cell that passes the gate on all records, and write its weights, graph and card."""
    input:
        records=dag.reads("release", made_by="prepare"),
        report=dag.reads("release", made_by="gather"),
        gates=dag.gates("release"),
    output:
        model=made(layout.released),
    log:
        layout.log("release", "model"),
    benchmark:
        layout.benchmark("release", "model")
    conda:
        "../../envs/networks.yaml"
    threads: dag.threads("release")
    resources:
        **dag.resources("release"),
        **WITH_GPU,
    params:
        command=dag.command("release"),
    shell:
        RUN
