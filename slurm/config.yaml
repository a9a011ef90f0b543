# snakemake --profile slurm

# Set your site's values here, and only here. The rules supply GPUs, threads, memory and time.
default-resources:
  slurm_account: ""       # set it where the cluster has accounts: the plugin's guess is unreliable
  # slurm_partition: gpu  # one that has GPUs; docs/clusters.md shows how to send CPU jobs elsewhere
  # gpu_model: a100

executor: slurm
jobs: 200
local-cores: 2
retries: 2                # each attempt doubles memory and time, and training resumes from its last epoch
keep-going: true
rerun-incomplete: true
latency-wait: 60
slurm-status-command: squeue  # sacct hangs where accounting is off
