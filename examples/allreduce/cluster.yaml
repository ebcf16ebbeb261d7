# Three workers that have Open MPI, scraped often enough to watch a job of a minute.
kind: Cluster
monitoring:
  interval: 2s
defaults:
  image: sind-node:mpi
nodes: [controller, worker: 3]
