rule attack:
    """Run a cell's attacks on its models' answers, and check and grade them."""
    input:
        records=dag.reads("attack", made_by="prepare"),
        models=dag.reads("attack", made_by="train convert"),
        answers=dag.reads("attack", made_by="extract extract_own"),
        products=dag.reads("attack", made_by="align"),
        gates=dag.gates("attack"),
    output:
        metrics=made(layout.cell_facts("{cell}")),
        scores=made(layout.scores("{cell}")),
    log:
        layout.log("attack", "{cell}"),
    benchmark:
        layout.benchmark("attack", "{cell}")
    conda:
        dag.environment("attack")
    threads: 1
    resources:
        **dag.resources("attack"),
        **WITHOUT_GPU,
    params:
        command=dag.command("attack"),
    shell:
        RUN


rule attack_epochs:
    """The same after each epoch, on the answers that training stored."""
    input:
        records=dag.reads("attack_epochs", made_by="prepare"),
        models=dag.reads("attack_epochs", made_by="train"),
        gates=dag.gates("attack_epochs"),
    output:
        metrics=made(layout.epochs("{cell}")),
    log:
        layout.log("attack_epochs", "{cell}"),
    benchmark:
        layout.benchmark("attack_epochs", "{cell}")
    conda:
        dag.environment("attack_epochs")
    threads: 1
    resources:
        **dag.resources("attack_epochs"),
        **WITHOUT_GPU,
    params:
        command=dag.command("attack_epochs"),
    shell:
        RUN
