challenge = dag.plan.challenge.id


wildcard_constraints:
    scenario=r"[A-Za-z0-9]+",
    number=r"\d+",


rule challenge_train:
    input:
        dag.inputs("challenge_train"),
    output:
        [path("{family}-{number}") for path in (layout.model_facts, layout.weights)],
    log:
        layout.log("challenge_train", "{family}-{number}"),
    wildcard_constraints:
        family=r"challenge-[^/]+",
    conda:
        "../../envs/networks.yaml"
    threads: dag.threads("challenge_train")
    resources:
        **dag.resources("challenge_train"),
        **WITH_GPU,
    params:
        command=dag.command("challenge_train"),
    shell:
        RUN


rule challenge_folder:
    """Lay out the models trained here as MICO does, and check every model and seed before anything is written."""
    input:
        dag.inputs("challenge_folder"),
    output:
        touch(layout.challenge_verified),
    log:
        layout.log("challenge_folder", challenge),
    conda:
        "../../envs/networks.yaml"
    threads: 1
    resources:
        **dag.resources("challenge_folder"),
        **WITHOUT_GPU,
    params:
        command=dag.command("challenge_folder"),
    shell:
        RUN


rule challenge_extract:
    input:
        dag.inputs("challenge_extract"),
    output:
        layout.features(challenge, "{scenario}-{number}"),
    log:
        layout.log("challenge_extract", f"{challenge}-{{scenario}}-{{number}}"),
    conda:
        "../../envs/networks.yaml"
    threads: dag.threads("challenge_extract")
    resources:
        **dag.resources("challenge_extract"),
        **WITH_GPU,
    params:
        command=dag.command("challenge_extract"),
    shell:
        RUN


rule challenge_submit:
    input:
        dag.inputs("challenge_submit"),
    output:
        layout.submission,
    log:
        layout.log("challenge_submit", challenge),
    conda:
        "../../envs/analysis.yaml"
    threads: 1
    resources:
        **dag.resources("challenge_submit"),
        **WITHOUT_GPU,
    params:
        command=dag.command("challenge_submit"),
    shell:
        RUN
