"""Replays workloads on clusters, and compares the schedules that they get."""
