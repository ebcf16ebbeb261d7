"""The one way in which the client asks a cluster's Slurm, and the notation for sets of nodes."""
