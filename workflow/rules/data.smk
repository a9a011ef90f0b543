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
        source=dag.source,
    shell:
        "{RUN} --log={log:q} fetch {params.source:q} {wildcards.fingerprint}"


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
        source=dag.source,
    shell:
        "{RUN} --log={log:q} --threads={threads} prepare {params.source:q}"


rule check:
    """Refuse bad splits, factories and weights. Training takes the output as ancient: it waits, but never reruns."""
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
        config=lambda _: dag.config,
        plan=dag.plan.id,
    shell:
        "{RUN} --log={log:q} check {params.config:q}"
