"""What is done to a running cluster's workers: drains, maintenance, rollouts, checks and their health."""
