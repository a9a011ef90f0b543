# Do SNNs leak more than ANNs, once the loss is matched and the attacks are calibrated?
#
#   snakemake --profile slurm --configfile workflow/presets/audit.yaml
#
# Sized for a cluster. For a laptop, add `records: 4000`, `width: 0.25` and `epochs: 25` to the defaults.

results: results
data: data

defaults:
  dataset: cifar10
  protocol: pool
  pool_size: 16   # raising it later keeps the models already trained

studies:
  # The paper trains SNNs with MSE and ANNs with cross-entropy, so it cannot tell neuron from loss. This crosses them.
  audit:
    strategy: [snn, ann, conversion]
    loss: [mse, cross_entropy]
    pooling: avg    # conversion needs it, so all three get it, and conversion reuses the ANNs
    time_steps: [4, 16, 64]
