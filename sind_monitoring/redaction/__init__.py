"""Takes the secrets out of all that leaves the machine: exports, reports and verdicts."""
