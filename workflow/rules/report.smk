rule gather:
    """Tables, figures and the report. It runs where Snakemake does, so that its summary reaches the terminal."""
    input:
        layout.checked,
        dag.results,
    output:
        [layout.table(f"{name}.csv") for name in ("summary", "attacks", "comparisons", "epochs")],
        layout.report,
        directory(layout.figures),
        touch(layout.gathered(dag.plan.id)),
    log:
        layout.log("gather", "tables"),
    localrule: True
    conda:
        "../../envs/analysis.yaml"
    params:
        run=dag.command,
        config=lambda _: dag.config,
    shell:
        "{params.run} --log={log:q} gather {params.config:q}"
