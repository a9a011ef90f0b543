rule train:
    """One pair of models: a target and its shadow, or two of a pool on complementary halves."""
    input:
        records=dag.reads("train", made_by="prepare"),
        gates=dag.gates("train"),
    output:
        weights=made([layout.weights(f"{{family}}-{{pair}}{side}") for side in "ab"]),
    log:
        layout.log("train", "{family}-{pair}"),
    benchmark:
        layout.benchmark("train", "{family}-{pair}")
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
    """Turn a pair of ANNs into spiking networks."""
    input:
        records=dag.reads("convert", made_by="prepare"),
        anns=dag.reads("convert", made_by="train"),
        gates=dag.gates("convert"),
    output:
        weights=made([layout.weights(f"{{family}}-{{pair}}{side}") for side in "ab"]),
    log:
        layout.log("convert", "{family}-{pair}"),
    benchmark:
        layout.benchmark("convert", "{family}-{pair}")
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
