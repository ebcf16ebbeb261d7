"""`sind status`: what Docker and Slurm believe of a cluster, beside what its daemons are seen to do."""
