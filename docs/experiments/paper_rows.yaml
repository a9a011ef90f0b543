# The CIFAR-10 SNN of the paper's Table VIII, as large as two CPU cores allow. See docs/findings.md.
defaults: {dataset: cifar10, split: official, model: cnn, time_steps: 4}

studies:
  # All 60,000 images and the paper's 50 epochs, with a quarter of its channels and hidden units.
  table_viii: {width: 0.25}
  # The readings of its dense layers. At that width, these are 128, 512 and 2,048 units.
  dense_layers:
    - &small {records: 3600, width: 0.25, hidden: [512, 2048, 8192], epochs: 30, attacks: [loss]}
    - {<<: *small, hidden: 8192, dropout: 0}
