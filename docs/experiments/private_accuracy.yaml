# The accuracies in docs/privacy.md:  python -m tests.benchmarks.private_accuracy DATA

datasets:
  speech: {path: data/people/spoken_digits.h5, size: [64]}
  heartbeats: {path: data/people/heartbeats.npz, layout: NTC}
  writers: {path: data/people/writers.npz, subjects: subject}
  emg: {path: data/wearables/emg_others.npz, layout: NTC}
  motion: {path: data/wearables/motion.npz, layout: NTC}

defaults: {protocol: pool, pool_size: 4, seed: 7, attacks: [loss]}

studies:
  reservoirs:
    - {model: reservoir, dataset: n_mnist, dp_epsilon: 8}
    - {model: reservoir, dataset: [mnist, cifar10], records: 12000, dp_epsilon: 4}
    - {model: reservoir, dataset: [speech, heartbeats, emg, motion], dp_epsilon: 4}
    - {model: reservoir, dataset: writers, unit: subject, dp_epsilon: 8}
  trainable:
    - {model: mlp, dataset: n_mnist, dp_epsilon: 8}
    - {model: cnn, dataset: cifar10, records: 2000, width: 0.125, time_steps: 4, dp_epsilon: 4}
  undefended:
    - {model: rnn, dataset: [speech, heartbeats, emg, motion]}
