rule attack:
    input:
        dag.records,
        dag.features,
    output:
        layout.scores("{cell}"),
        layout.cell_facts("{cell}"),
    log:
        layout.log("attack", "{cell}"),
    conda:
        "../../envs/analysis.yaml"
    threads: 1
    resources:
        **dag.resources("attack"),
    params:
        run=dag.command,
        cell=dag.settings,
        attacks=dag.attacks,
    shell:
        "{params.run} --log={log:q} attack {params.cell:q} {params.attacks}"


rule attack_epochs:
    input:
        dag.records,
        dag.all_models,
    output:
        layout.epochs("{cell}"),
    log:
        layout.log("attack_epochs", "{cell}"),
    conda:
        "../../envs/analysis.yaml"
    threads: 1
    resources:
        **dag.resources("epochs"),
    params:
        run=dag.command,
        cell=dag.settings,
        attacks=dag.attacks,
    shell:
        "{params.run} --log={log:q} attack_epochs {params.cell:q} {params.attacks}"
