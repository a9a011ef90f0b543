# From your data to a model that is safe to ship. docs/release.md explains each step.
#
#   snakemake --cores all --configfile workflow/presets/protect.yaml
#
# It audits an undefended model beside private candidates, and writes the best that passes the gate to results/release/.

results: results
data: data

# Name your data here, and write that name after `dataset` below.
# datasets:
#   mine: {path: recordings/}

defaults:
  dataset: digits
  # unit: subject   # if your data declares `subjects`: audit whole people, and give each an epsilon
  protocol: pool
  pool_size: 8      # a larger pool narrows the intervals, and costs a reservoir little
  canaries: 100     # mislabelled records, which show the worst case; with `unit: subject`, use a tenth of the people
  attacks: [loss, lira, rmia, spike_trace]

studies:
  protect:
    # Undefended. Put the model that you would have shipped here.
    - {label: Undefended, width: 0.25, dropout: 0.1, epochs: 15, learning_rate: 3e-3}
    # The candidates. Their batch size, rate and epochs follow from epsilon and the size of the data.
    - {label: Reservoir, model: reservoir, dp_epsilon: [none, 1, 2, 4, 8]}

# Upper limits, which you should fix before you see any result. They hold for ordinary records and for canaries.
gate: {auc: 0.7, epsilon: 8}

release: protect
