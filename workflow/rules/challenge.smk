mico = ChallengeDag(dag, dag.plan.challenge)


wildcard_constraints:
    scenario=r"[A-Za-z0-9]+",
    number=r"\d+",


rule challenge_train:
    input:
        ancient(dag.admitted),
        mico.store,
    output:
        [path("{family}-{number}") for path in (layout.weights, layout.model_facts, layout.history)],
    log:
        layout.log("challenge_train", "{family}-{number}"),
    wildcard_constraints:
        family=r"challenge-[^/]+",
    conda:
        "../../envs/networks.yaml"
    threads: dag.threads
    resources:
        **dag.resources("train"),
    params:
        run=dag.command,
        challenge=mico.for_training,
    shell:
        "{params.run} --log={log:q} challenge_train {params.challenge:q} {wildcards.number}"


rule challenge_folder:
    """Lay out the models trained here as MICO does, and check every model and seed before anything is written."""
    input:
        ancient(mico.admitted),
        mico.store,
        mico.models,
    output:
        touch(layout.challenge_flag("verified", mico.id)),
    log:
        layout.log("challenge_folder", mico.id),
    conda:
        "../../envs/networks.yaml"
    threads: 1
    resources:
        **dag.fixed(megabytes=4000, minutes=60),
    params:
        run=dag.command,
        challenge=lambda _: mico.json,
        fingerprint=mico.fingerprint,
    shell:
        "{params.run} --log={log:q} challenge_folder {params.challenge:q}"


rule challenge_extract:
    input:
        rules.challenge_folder.output,
    output:
        layout.features(mico.id, "{scenario}-{number}"),
    log:
        layout.log("challenge_extract", f"{mico.id}-{{scenario}}-{{number}}"),
    conda:
        "../../envs/networks.yaml"
    threads: dag.threads
    resources:
        **dag.fixed(megabytes=6000, minutes=30),
        gpu=1,
    params:
        run=dag.command,
        challenge=lambda _: mico.json,
    shell:
        "{params.run} --log={log:q} challenge_extract {params.challenge:q} {wildcards.scenario} {wildcards.number}"


rule challenge_submit:
    input:
        mico.features,
    output:
        [layout.challenge / name for name in ("submission.zip", "scores.csv", "importance.csv")],
        touch(layout.challenge_flag("submitted", mico.challenge.submission)),
    log:
        layout.log("challenge_submit", mico.id),
    conda:
        "../../envs/analysis.yaml"
    threads: 1
    resources:
        **dag.fixed(megabytes=4000, minutes=60),
    params:
        run=dag.command,
        challenge=lambda _: mico.json,
    shell:
        "{params.run} --log={log:q} challenge_submit {params.challenge:q}"
