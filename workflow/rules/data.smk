rule fetch:
    """Download what is absent. The output is named after the content, so changed files rerun all that follows."""
    output:
        layout.fingerprint("{data}", "{fingerprint}"),
    log:
        layout.log("fetch", "{data}-{fingerprint}"),
    localrule: True
    conda:
        "../../envs/analysis.yaml"
    params:
        run=dag.command,
        source=dag.source,
    shell:
        "{params.run} --log={log:q} fetch {params.source:q} {wildcards.fingerprint}"


rule prepare:
    input:
        dag.fingerprint,
    output:
        layout.data_facts("{data}"),
        layout.records("{data}"),
        layout.values("{data}"),
    log:
        layout.log("prepare", "{data}"),
    conda:
        "../../envs/analysis.yaml"
    threads: dag.reading_threads
    resources:
        **dag.fixed(megabytes=4000, minutes=120),
    params:
        run=dag.command,
        source=dag.source,
    shell:
        "{params.run} --log={log:q} prepare {params.source:q}"


rule check:
    """Refuse bad splits, factories and weights."""
    input:
        dag.stores,
    output:
        touch(layout.checked),
    log:
        layout.log("check", "config"),
    localrule: True
    conda:
        "../../envs/networks.yaml"
    params:
        run=dag.command,
        config=lambda _: dag.config,
        plan=dag.plan.id,
    shell:
        "{params.run} --log={log:q} check {params.config:q}"


rule admit:
    """New work waits for the check. Admitted work must not match: Snakemake misses changes below a job that runs."""
    input:
        layout.checked,
    output:
        touch(layout.admitted("{work}")),
    log:
        layout.log("admit", "{work}"),
    wildcard_constraints:
        work=dag.not_admitted,
    localrule: True
