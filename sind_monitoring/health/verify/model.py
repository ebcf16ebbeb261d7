"""A verdict: the JSON of `sind verify -o json`. Times are seconds since the epoch."""

from typing import Literal

from msgspec import Struct

SCHEMA_VERSION = 1

Outcome = Literal["pass", "fail", "unknown"]
Status = Literal["violation", "unknown", "expected", "allowed"]
STATUSES: tuple[Status, ...] = ("violation", "unknown", "expected", "allowed")
EXIT_CODES: dict[Outcome, int] = {"pass": 0, "fail": 1, "unknown": 3}

ERRORS, DAEMONS, PROBES, OOM, NODES = "errors", "daemons", "probes", "oom", "nodes"
LOGS, METRICS = "logs", "metrics"
# Each built-in check, with the data without which it cannot pass.
BUILT_IN = {
    ERRORS: (LOGS,),
    DAEMONS: (LOGS,),
    PROBES: (METRICS,),
    OOM: (METRICS,),
    NODES: (LOGS, METRICS),
    LOGS: (),
    METRICS: (),
}


class Finding(Struct, frozen=True):
    """Something seen `count` times from `time` to `until`, in seconds since the epoch."""

    check: str
    status: Status
    node: str
    """Empty if it is about no one node."""
    time: float
    until: float
    summary: str
    evidence: tuple[str, ...]
    count: int = 1
    reason: str = ""
    """Why it was expected or allowed."""


class Check(Struct, frozen=True):
    """A built-in check, or one of the rules file."""

    name: str
    outcome: Outcome


class Verdict(Struct, frozen=True):
    """What a cluster did from `start` to `end`. It is true only if it is a pass."""

    schema_version: int
    realm: str
    cluster: str
    start: float
    end: float
    outcome: Outcome
    checks: tuple[Check, ...]
    findings: tuple[Finding, ...]

    @property
    def passed(self) -> bool:
        return self.outcome == "pass"

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.outcome]

    @property
    def violations(self) -> list[Finding]:
        return self.having("violation")

    def having(self, status: Status) -> list[Finding]:
        return [finding for finding in self.findings if finding.status == status]

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        from sind_monitoring.health.verify.formats import text

        return text(self)

    def __repr__(self) -> str:
        from sind_monitoring.health.verify.formats import headline

        return f"<{headline(self)}>"
