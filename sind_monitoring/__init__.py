"""Real Slurm clusters in Docker, with metrics, logs and dashboards."""

__version__ = "0.2.0"
