rule train:
    """One pair of models: a target and its shadow, or two of a pool on complementary halves."""
    input:
        admitted=ancient(dag.admitted),
        records=dag.records,
        tracking=dag.tracking,
    output:
        [
            path(f"{{family}}-{{pair}}{side}")
            for side in "ab"
            for path in (layout.weights, layout.model_facts, layout.history)
        ],
    log:
        layout.log("train", "{family}-{pair}"),
    wildcard_constraints:
        family=r"(snn|ann)-[^/]+",
    conda:
        "../../envs/networks.yaml"
    threads: dag.threads
    resources:
        **dag.resources("train"),
    params:
        run=dag.command,
        cell=dag.settings,
    shell:
        "{params.run} --log={log:q} train -- {params.cell:q} {wildcards.pair} {input.tracking:q}"


rule convert:
    input:
        dag.records,
        dag.source_models,
    output:
        [path(f"{{family}}-{{pair}}{side}") for side in "ab" for path in (layout.weights, layout.model_facts)],
    log:
        layout.log("convert", "{family}-{pair}"),
    wildcard_constraints:
        family=r"conversion-[^/]+",
    conda:
        "../../envs/networks.yaml"
    threads: dag.threads
    resources:
        **dag.resources("extract"),
    params:
        run=dag.command,
        cell=dag.settings,
    shell:
        "{params.run} --log={log:q} convert {params.cell:q} {wildcards.pair}"


rule ask_tracking:
    output:
        touch(layout.tracking("{family}")),
    log:
        layout.log("ask_tracking", "{family}"),
    localrule: True
