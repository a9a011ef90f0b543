rule extract:
    """Put queries to a pair of models."""
    input:
        records=dag.reads("extract", made_by="prepare"),
        models=dag.reads("extract", made_by="train convert"),
        gates=dag.gates("extract"),
    output:
        answers=made([layout.features("{features}", f"{{pair}}{side}") for side in "ab"]),
    log:
        layout.log("extract", "{features}-{pair}"),
    benchmark:
        layout.benchmark("extract", "{features}-{pair}")
    priority: 1  # it frees the checkpoints' disk space
    conda:
        "../../envs/networks.yaml"
    threads: dag.threads("extract")
    resources:
        **dag.resources("extract"),
        **WITH_GPU,
    params:
        command=dag.command("extract"),
    shell:
        RUN


rule extract_own:
    """The same for a model that the user trained. Its weights' checksum is in the folder's name."""
    input:
        records=dag.reads("extract_own", made_by="prepare"),
        gates=dag.gates("extract_own"),
    output:
        answers=made(layout.features("{features}", "own")),
    log:
        layout.log("extract", "{features}-own"),
    benchmark:
        layout.benchmark("extract", "{features}-own")
    conda:
        "../../envs/networks.yaml"
    threads: dag.threads("extract_own")
    resources:
        **dag.resources("extract_own"),
        **WITH_GPU,
    params:
        command=dag.command("extract_own"),
    shell:
        RUN


rule align:
    """Gradient products between all of a cell's models, for the mico attack."""
    input:
        records=dag.reads("align", made_by="prepare"),
        models=dag.reads("align", made_by="train convert"),
        gates=dag.gates("align"),
    output:
        products=made(layout.alignment("{cell}")),
    log:
        layout.log("align", "{cell}"),
    benchmark:
        layout.benchmark("align", "{cell}")
    conda:
        "../../envs/networks.yaml"
    threads: dag.threads("align")
    resources:
        **dag.resources("align"),
        **WITH_GPU,
    params:
        command=dag.command("align"),
    shell:
        RUN
