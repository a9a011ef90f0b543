# Quick checks on real data under the paper's protocol. See docs/findings.md.
defaults:
  width: 0.25
  dropout: 0.1
  time_steps: 4

studies:
  n_mnist: {dataset: n_mnist, records: 1100, strategy: [snn, ann], epochs: 15}
  cifar10: {dataset: cifar10, records: 8000, strategy: [snn, ann], stages: 2, hidden: 1024, dropout: 0, epochs: 18}
  conversion:
    - &mnist {dataset: mnist, records: 4000, strategy: conversion, time_steps: [4, 16, 64], epochs: 6, attacks: [loss]}
    - {<<: *mnist, model: [vgg11, resnet18], width: 0.125, records: 2000, time_steps: [16, 64, 256]}
