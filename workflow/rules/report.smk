rule gather:
    """Tables, figures and the report."""
    input:
        metrics=dag.reads("gather", made_by="attack attack_epochs"),
        submission=dag.reads("gather", made_by="challenge_submit"),
        gates=dag.gates("gather"),
    output:
        report=made(layout.report),
    log:
        layout.log("gather", "tables"),
    localrule: True
    conda:
        "../../envs/analysis.yaml"
    params:
        command=dag.command("gather"),
    shell:
        RUN


# The next two rules run nothing. They let any result be the target, or the input of a rule of yours.
rule published:
    input:
        dag.receipt_of_stored,
    output:
        report(layout.root / "{file}", category=lambda wildcards: inventory.category(wildcards.file)),
    wildcard_constraints:
        file=inventory.PUBLISHED,


rule stored:
    input:
        dag.receipt_of_stored,
    output:
        layout.root / "{file}",
    wildcard_constraints:
        file=inventory.UNPUBLISHED,
