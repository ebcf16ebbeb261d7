"""`sind apply`: brings a running cluster's Slurm files, QOS and accounts to a cluster file."""
