"""Runs `sind verify` on a real cluster."""

import json

from sind_monitoring.verify.expected_errors import BUSY_HOST


def verify(sind, *arguments, code=0):
    result = sind.run("verify", *arguments, "-o", "json", code=None)
    assert result.stdout, result.stderr
    verdict = json.loads(result.stdout)
    faults = [line for one in verdict["findings"] if not one["reason"] for line in one["evidence"]]
    assert result.returncode == code, "\n".join(faults)
    return verdict


def of_the_cluster(verdict):
    """The findings, but for the one that says only how busy the host was when slurmctld started."""
    return [one for one in verdict["findings"] if (one["status"], one["reason"]) != ("expected", BUSY_HOST)]


def having(verdict, status):
    return {(one["check"], one["node"]) for one in verdict["findings"] if one["status"] == status}
