# The MICO membership inference challenge (github.com/microsoft/MICO), from models to submission zip:
#
#   snakemake --profile slurm --configfile workflow/presets/mico.yaml

results: results
data: data

defaults:
  optimizer: sgd
  momentum: 0
  lr_decay: 0.96
  epochs: 50
  dp_noise: seeded   # repeatable, which voids the guarantee: these models are not for release

challenge:
  task: cifar10   # for purchase100, which has other sizes and training, use mico_purchase100.yaml

  # With the challenge's download, name the folder that holds cifar10/. Without it, the models are trained here.
  # folder: data/mico

  scenarios:
    inf: {learning_rate: 0.005, batch_size: 32, precision: tf32}   # DP-SGD always runs in float32
    hi: {learning_rate: 0.5, batch_size: 512, dp_epsilon: 10, dp_clip: 2.6}
    lo: {learning_rate: 0.5, batch_size: 512, dp_epsilon: 4, dp_clip: 2.6}

  # The challenge's own sizes. Lower them, and add `width` to the defaults, to train a smaller one.
  models: {train: 100, dev: 50, final: 50}
  records: 60000
  training_size: 50000
  challenge_size: 100   # members a model, and as many non-members
  references: 25
