rule train:
    """One pair of models: a target and its shadow, or two of a pool on complementary halves."""
    input:
        dag.inputs("train"),
    output:
        [path(f"{{family}}-{{pair}}{side}") for side in "ab" for path in (layout.weights, layout.model_facts)],
    log:
        layout.log("train", "{family}-{pair}"),
    wildcard_constraints:
        family=r"(snn|ann)-[^/]+",
    conda:
        "../../envs/networks.yaml"
    threads: dag.threads("train")
    resources:
        **dag.resources("train"),
        **WITH_GPU,
    params:
        command=dag.command("train"),
    shell:
        RUN


rule convert:
    input:
        dag.inputs("convert"),
    output:
        [path(f"{{family}}-{{pair}}{side}") for side in "ab" for path in (layout.weights, layout.model_facts)],
    log:
        layout.log("convert", "{family}-{pair}"),
    wildcard_constraints:
        family=r"conversion-[^/]+",
    conda:
        "../../envs/networks.yaml"
    threads: dag.threads("convert")
    resources:
        **dag.resources("convert"),
        **WITH_GPU,
    params:
        command=dag.command("convert"),
    shell:
        RUN
