# How much stronger the calibrated attacks are. The figures are in docs/attack-strength.md.
# spike_trace and activity were developed on CIFAR-10 with seed 0.
datasets:
  spoken_digits: {path: data/people/spoken_digits.h5}
  motion: {path: data/wearables/motion.npz, layout: NTC}

defaults:
  seed: 1
  protocol: pool
  pool_size: 16
  dropout: 0
  attacks: [loss, lira, rmia, in_mean, spike_trace, spike_trace_outputs, activity, activity_hidden]

studies:
  # Two stages of 32 channels, and 256 hidden units.
  cifar10: &cnn {dataset: cifar10, records: 2000, epochs: 20, width: 0.25, stages: 2, hidden: 1024, time_steps: 4}
  n_mnist: {<<: *cnn, dataset: n_mnist, records: 1100, epochs: 15}
  spoken_digits: {dataset: spoken_digits, records: 2000, time_steps: 16, batch_size: 32, epochs: 15}
  motion: {dataset: motion, time_steps: 16, batch_size: 32, epochs: 20}
