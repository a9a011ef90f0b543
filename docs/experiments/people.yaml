# Were these people in the training set? The files are described in docs/findings.md.
datasets:
  heartbeats: {path: data/people/heartbeats.npz, layout: NTC, subjects: subject}
  writers: {path: data/people/writers.npz, subjects: subject}
defaults: {protocol: pool, pool_size: 16, unit: subject, batch_size: 64, attacks: [loss, lira, rmia]}
studies:
  heartbeats: {dataset: heartbeats, time_steps: 32, epochs: 12}
  writers: {dataset: writers, model: mlp, time_steps: 4, epochs: 12}
