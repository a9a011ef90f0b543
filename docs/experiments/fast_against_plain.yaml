# The fast path in a real run, against SpikingJelly's own layers. See docs/performance.md.
studies:
  speed: {dataset: n_mnist, records: 1100, epochs: 3, attacks: [loss], kernels: [fast, plain]}
  accuracy: {dataset: digits, width: 0.25, dropout: 0.1, time_steps: 4, epochs: 10, seed: [0, 1, 2, 3], attacks: [loss], kernels: [fast, plain]}
