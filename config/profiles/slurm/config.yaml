# snakemake --profile config/profiles/slurm [--configfile FILE]; see docs/running.md.
executor: slurm
jobs: 200
# Quick steps, and quick fits, run where Snakemake runs.
local-cores: 2
# Each attempt asks for twice the memory and time of the last.
retries: 2
latency-wait: 60
# If your cluster has no default account or partition:
# default-resources:
#   slurm_account: breeding
#   slurm_partition: compute
