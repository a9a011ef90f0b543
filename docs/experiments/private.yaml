# An SNN with and without DP-SGD, audited with the same canaries. See docs/attack-strength.md.
defaults:
  dataset: mnist
  records: 24000
  canaries: 400
  width: 0.125
  stages: 2
  dropout: 0
  normalization: group
  time_steps: 2
  dp_noise: seeded   # repeatable, which voids the guarantee: these models are not for release
  attacks: [loss, logit]

studies:
  private:
    - {dp_epsilon: 4, dp_clip: 0.01, batch_size: 256, learning_rate: 0.01, epochs: 8}
    - {epochs: 20, batch_size: 32}
