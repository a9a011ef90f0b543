# A MICO challenge small enough for two cores. See docs/attack-strength.md.
defaults:
  width: 0.125
  optimizer: sgd
  momentum: 0
  lr_decay: 0.96
  epochs: 25
  dp_noise: seeded   # repeatable, which voids the guarantee: these models are not for release

challenge:
  task: cifar10
  scenarios:
    inf: {learning_rate: 0.1, batch_size: 32}
    hi: {learning_rate: 0.5, batch_size: 128, dp_epsilon: 10, dp_clip: 2.6, epochs: 12}
    lo: {learning_rate: 0.5, batch_size: 128, dp_epsilon: 4, dp_clip: 2.6, epochs: 12}
  models: {train: 7, dev: 2, final: 2}
  records: 2000
  training_size: 1000
  references: 6
