# Copy this file and adaptive_lif.py into the working folder, and run:
#   snakemake --cores all --configfile adaptive_lif.yaml
studies:
  neurons:
    dataset: digits
    model: mlp
    time_steps: 4
    neuron: [lif, "adaptive_lif:AdaptiveLIF"]
    neuron_options: {beta: [0.5, 2]}   # `lif` has no such option, so it is trained once
    epochs: [1, 2, 4, 8]               # for the comparison at equal accuracy
    protocol: pool
    pool_size: 6
    attacks: [loss, lira]
