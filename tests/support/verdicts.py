"""Runs `sind verify` on a real cluster."""

import json


def verify(sind, *arguments, code=0):
    result = sind.run("verify", *arguments, "-o", "json", code=None)
    assert result.stdout, result.stderr
    verdict = json.loads(result.stdout)
    faults = [line for one in verdict["findings"] if not one["reason"] for line in one["evidence"]]
    assert result.returncode == code, "\n".join(faults)
    return verdict


def having(verdict, status):
    return {(one["check"], one["node"]) for one in verdict["findings"] if one["status"] == status}
