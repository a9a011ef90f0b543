# The Purchase-100 task of the MICO challenge (github.com/microsoft/MICO), from models to submission zip:
#
#   snakemake --profile slurm --configfile workflow/presets/mico_purchase100.yaml
#
# Purchase-100 is downloaded by hand first; see docs/data.md.

results: results
data: data

defaults:
  optimizer: adam
  learning_rate: 0.001
  lr_decay: 0.979   # an epoch; MICO multiplies by 0.9 after every fifth
  batch_size: 512
  epochs: 30
  dp_noise: seeded   # repeatable, which voids the guarantee: these models are not for release

challenge:
  task: purchase100

  # With the challenge's download, name the folder that holds purchase100/. Without it, the models are trained here.
  # folder: data/mico

  scenarios:
    inf: {dp_epsilon: none, precision: tf32}   # DP-SGD always runs in float32
    hi: {dp_epsilon: 10, dp_clip: 2.6}
    lo: {dp_epsilon: 4, dp_clip: 2.6}
