kind: Cluster
slurm:
  main: MaxJobCount=500
  files: {slurm.conf.d/note: changed.yaml}
