# Published claims about what protects an SNN, each judged at equal accuracy in tables/matched.csv.
# Fixed before the run: the attack that decides is `lira`, and the margins are those below.
# The undefended models are those of snn_against_ann.yaml with seed 0, and are not trained again.
datasets:
  cifar10_16: {path: data/cifar10_16.npz, mirror: true}   # written by shrink_cifar10.py

report:
  margins: {auc: 0.03, tpr_at_0.01: 0.03}

defaults:
  protocol: pool
  pool_size: 12
  records: 1100
  canaries: 100
  readout: membrane
  dropout: 0
  batch_size: 32
  time_steps: 4
  attacks: [loss, lira]

studies:
  time_steps:
    <<: &cifar10
      dataset: cifar10_16
      width: 0.125
      stages: 2
      hidden: 1024
      pooling: avg
      learning_rate: 0.005
      epochs: [4, 6, 9, 13, 18, 25]
    time_steps: [1, 4, 16]
  quantisation: {<<: *cifar10, weight_bits: [none, 4, 3]}
  encoders:
    <<: *cifar10
    encoding: [direct, poisson, latency]
    attack_options: {lira: {query_repeats: 8}}
  conversion: {<<: *cifar10, strategy: [ann, conversion], time_steps: 32, epochs: [2, 4, 6, 9, 13, 20]}
  image_augmentation:
    - *cifar10
    - {<<: *cifar10, augmentation: basic, epochs: [4, 6, 9, 13, 20, 32]}

  # The paper's pairing on events: an SNN with firing outputs under MSE, and a usual ANN under cross-entropy.
  events:
    - <<: &n_mnist {dataset: n_mnist, model: mlp, width: 0.5, learning_rate: 0.001, epochs: [1, 2, 3, 5, 8]}
      readout: spikes
      epochs: [2, 3, 5, 8, 12]
    - {<<: *n_mnist, strategy: ann, ann_style: usual}
  event_augmentation:
    - {<<: *n_mnist, attack_options: &views {lira: {views: 4}}}
    - {<<: *n_mnist, attack_options: *views, augmentation: [eventdrop, nda], epochs: [1, 2, 4, 7, 12]}
  dp_sgd:
    - {<<: *n_mnist, strategy: [snn, ann]}
    - {<<: *n_mnist, strategy: [snn, ann], dp_epsilon: 8, dp_noise: seeded, batch_size: 128, learning_rate: 0.005, epochs: [4, 8, 14]}
