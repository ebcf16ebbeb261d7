"""Reads workload files, and fits their jobs to a cluster. Only `capacity.read` needs one."""
