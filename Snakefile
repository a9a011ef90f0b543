# config.yaml, or the file given with --configfile, is read by spikeleak itself: Snakemake would merge
# the two, and would read 1e-3 as text and keep the last of two equal keys.
from spikeleak.graph.dag import open_dag

dag = open_dag(workflow, config, rules)
layout = dag.layout


include: "workflow/rules/common.smk"
include: "workflow/rules/data.smk"
include: "workflow/rules/training.smk"
include: "workflow/rules/features.smk"
include: "workflow/rules/attacks.smk"
include: "workflow/rules/report.smk"


if dag.run.challenge:

    include: "workflow/rules/challenge.smk"


if dag.run.release:

    include: "workflow/rules/release.smk"


rule all:
    default_target: True
    input:
        dag.everything,
