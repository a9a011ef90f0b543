# Neuron against loss, conversion and augmentation, at the size that two cores allow. See docs/findings.md.
defaults:
  seed: 2
  protocol: pool
  pool_size: 6
  width: 0.25
  stages: 2
  hidden: 1024
  dropout: 0
  pooling: avg   # conversion needs it, so every cell has it
  time_steps: 4
  attacks: [loss, lira, spike_trace, spike_trace_outputs]

studies:
  cifar10_loss:
    <<: &cifar10 {dataset: cifar10, records: 2000, epochs: 20}
    strategy: [snn, ann]
    loss: [mse, cross_entropy]
  cifar10_conversion: {<<: *cifar10, strategy: [ann, conversion], time_steps: [8, 32, 128], attacks: [loss, lira]}
  # Stopping early also trades accuracy for privacy, and is the yardstick for "at equal accuracy".
  cifar10_augmentation:
    - {<<: *cifar10, augmentation: [none, basic]}
    - {<<: *cifar10, epochs: 6}

  n_mnist_loss:
    <<: &n_mnist {dataset: n_mnist, records: 1100, epochs: 12}
    strategy: [snn, ann]
    loss: [mse, cross_entropy]
  n_mnist_conversion: {<<: *n_mnist, strategy: [ann, conversion], time_steps: 16, epochs: 4, attacks: [loss, lira]}
  n_mnist_augmentation:
    - {<<: *n_mnist, augmentation: [none, eventdrop, nda]}
    - {<<: *n_mnist, epochs: 4}
