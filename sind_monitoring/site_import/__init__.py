"""`sind import`: turns a site's Slurm files into a cluster file. Nothing here needs Docker."""
