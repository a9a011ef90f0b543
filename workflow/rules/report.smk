TABLES = ("summary", "attacks", "comparisons", "pooled", "matched", "epochs", "checks")


rule gather:
    """Tables, figures and the report. They are not its outputs, which Snakemake would delete before it starts."""
    input:
        dag.inputs("gather"),
    output:
        layout.gathered,
    log:
        layout.log("gather", "tables"),
    localrule: True
    conda:
        "../../envs/analysis.yaml"
    params:
        command=dag.command("gather"),
    shell:
        RUN


rule tables:
    """Lets a table or the report be named as the target."""
    input:
        layout.gathered,
    output:
        [layout.table(f"{name}.csv") for name in TABLES],
        layout.report,
    log:
        layout.log("gather", "targets"),
    localrule: True
