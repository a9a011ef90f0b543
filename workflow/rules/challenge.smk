challenge = dag.run.challenge


wildcard_constraints:
    scenario=r"[A-Za-z0-9]+",
    number=r"\d+",


rule challenge_train:
    input:
        records=dag.reads("challenge_train", made_by="prepare"),
        gates=dag.gates("challenge_train"),
    output:
        facts=made(layout.model_facts("{family}-{number}")),
        weights=made(layout.weights("{family}-{number}")),
    log:
        layout.log("challenge_train", "{family}-{number}"),
    benchmark:
        layout.benchmark("challenge_train", "{family}-{number}")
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
        records=dag.reads("challenge_folder", made_by="prepare"),
        models=dag.reads("challenge_folder", made_by="challenge_train"),
        gates=dag.gates("challenge_folder"),
    output:
        verified=made(layout.challenge_verified),
    log:
        layout.log("challenge_folder", challenge),
    benchmark:
        layout.benchmark("challenge_folder", challenge)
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
        models=dag.reads("challenge_extract", made_by="challenge_folder"),
        gates=dag.gates("challenge_extract"),
    output:
        answers=made(layout.features(challenge, "{scenario}-{number}")),
    log:
        layout.log("challenge_extract", f"{challenge}-{{scenario}}-{{number}}"),
    benchmark:
        layout.benchmark("challenge_extract", f"{challenge}-{{scenario}}-{{number}}")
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
        answers=dag.reads("challenge_submit", made_by="challenge_extract"),
        gates=dag.gates("challenge_submit"),
    output:
        submission=made(layout.submission),
    log:
        layout.log("challenge_submit", challenge),
    benchmark:
        layout.benchmark("challenge_submit", challenge)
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
