# All of "Membership Privacy Evaluation in Deep Spiking Neural Networks" (arXiv 2409.19413), at its sizes and epochs:
#
#   snakemake --profile slurm --configfile workflow/presets/paper.yaml
#
# All six data sets are downloaded into data/, where Snakemake runs. If that is interrupted, the same command goes on from
# where it stopped. docs/data.md has the hosts, and what to do if one refuses.
# The paper says only that batches hold 2 to 16 records, by input size. The batch sizes here are our choice.

results: results
data: data

# Set these to your cluster's limits. Training that takes longer than max_hours saves, requeues and resumes.
execution:
  max_hours: 24
  # gpu_memory_gb: 16   # with it, a cell that is too large for your cards is refused at once

defaults:
  channels: 3       # the paper feeds MNIST in three channels
  precision: tf32   # uses a GPU's tensor cores; see docs/gpu.md

studies:
  # SNNs, trained directly and converted. Figure 5 follows the CNN on both CIFAR sets through its epochs.
  table_viii:
    - &mnist {dataset: mnist, split: official, model: [cnn, vgg11_standard], strategy: [snn, conversion]}
    - &n_mnist {dataset: n_mnist, split: official, model: [cnn, vgg11_standard]}
    - &cifar10 {dataset: cifar10, split: official, model: [cnn, vgg11_standard, resnet18], strategy: [snn, conversion]}
    - &cifar10_dvs {dataset: cifar10_dvs, test_fraction: 0.1, batch_size: 8, model: [cnn, vgg11_standard, resnet18]}
    - &caltech101
      {dataset: caltech101, test_fraction: 0.1, batch_size: 4, model: [cnn, vgg11_standard, resnet18], strategy: [snn, conversion]}
    - &n_caltech101 {dataset: n_caltech101, test_fraction: 0.1, batch_size: 4, model: [cnn, vgg11_standard, resnet18]}
    - {<<: *cifar10, model: cnn, strategy: snn, track_epochs: true}
    - {<<: *cifar10_dvs, model: cnn, track_epochs: true}

  # ANNs. `<<: *name` copies the grid marked `&name`, and the keys after it override.
  table_ix:
    - {<<: *mnist, strategy: ann}
    - {<<: *n_mnist, strategy: ann}
    - {<<: *cifar10, strategy: ann}
    - {<<: *cifar10_dvs, strategy: ann}
    - {<<: *caltech101, strategy: ann}
    - {<<: *n_caltech101, strategy: ann}
    - {<<: *cifar10, model: cnn, strategy: ann, track_epochs: true}
    - {<<: *cifar10_dvs, model: cnn, strategy: ann, track_epochs: true}

  # Neurons and surrogate gradients.
  table_iii:
    - {<<: *n_mnist, model: cnn, surrogate: &surrogates [atan, piecewise_leaky_relu], neuron: &neurons [lif, eif, izhikevich]}
    - {<<: *cifar10_dvs, model: cnn, surrogate: *surrogates, neuron: *neurons}
    - {<<: *n_caltech101, model: cnn, surrogate: *surrogates, neuron: *neurons}

  # Optimizers and learning rates.
  table_iv:
    - {<<: *cifar10_dvs, model: vgg11_standard, optimizer: [adam, sgd], learning_rate: [0.001, 0.1]}
    - {<<: *n_caltech101, model: vgg11_standard, optimizer: [adam, sgd], learning_rate: [0.001, 0.1]}

  # Time steps.
  table_v:
    - {<<: *n_mnist, model: cnn, time_steps: [4, 8, 16]}
    - {<<: *cifar10_dvs, model: cnn, time_steps: [4, 8, 16]}
    - {<<: *n_caltech101, model: cnn, time_steps: [4, 8, 16]}

  # Augmentation of images.
  table_vi:
    - {<<: *cifar10, model: vgg11_standard, strategy: [ann, snn, conversion], augmentation: [none, basic]}
    - {<<: *caltech101, model: vgg11_standard, strategy: [ann, snn, conversion], augmentation: [none, basic]}

  # Augmentation of events, with EventDrop as its authors' code does it.
  table_vii:
    - {<<: *cifar10_dvs, model: vgg11_standard, strategy: [ann, snn], augmentation: [none, eventdrop_authors, nda]}
    - {<<: *n_caltech101, model: vgg11_standard, strategy: [ann, snn], augmentation: [none, eventdrop_authors, nda]}
