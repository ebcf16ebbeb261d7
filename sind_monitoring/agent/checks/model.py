"""What the checks' parts share: their places in a node, and the JSON of `sind validate -o json`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from sind_monitoring.records.incident_log import MOUNT

# Of the lines between an agent and its director, and of a worker's settings.
PROTOCOL_VERSION = 1

SETTINGS = "/usr/local/lib/sind/checks.json"
SCRIPTS = "/usr/local/lib/sind/checks"
MAINTENANCE = "/var/lib/sind/fleet/maintenance"
# With periodic checks: each node's socket, and the time of its last check. All nodes see this folder.
MEETING = f"{MOUNT}/checks"
SCHEMA_VERSION = 1

Suite = Literal["quick", "network", "acceptance"]
Outcome = Literal["pass", "fail", "unknown"]
# A check that gave way to a job is abandoned. One that does not apply is skipped.
Status = Literal["passed", "failed", "abandoned", "skipped"]
WORST_FIRST: tuple[Status, ...] = ("failed", "abandoned", "passed", "skipped")


@dataclass(frozen=True)
class Check:
    """`fault` says that it failed through the node's own fault, which makes it an incident."""

    name: str
    status: Status
    detail: str
    fault: bool = False

    @classmethod
    def judged(cls, name: str, problem: str, otherwise: str) -> Check:
        return cls(name, "failed", problem, True) if problem else cls(name, "passed", otherwise)


@dataclass(frozen=True)
class CheckedNode:
    node: str
    status: Status
    checks: tuple[Check, ...]

    @classmethod
    def of(cls, node: str, checks: list[Check]) -> CheckedNode:
        present = [status for status in WORST_FIRST if any(check.status == status for check in checks)]
        return cls(node, present[0] if present else "skipped", tuple(checks))


@dataclass(frozen=True)
class Pair:
    """`loss` and `retransmitted` are shares from 0 to 1. `problem` is empty for a good pair."""

    source: str
    target: str
    problem: str
    loss: float | None = None
    retransmitted: float | None = None
    round_trip_seconds: float | None = None
    bytes_per_second: float | None = None


@dataclass(frozen=True)
class Validation:
    """It is true only if it is a pass. `suspects` are the nodes that the bad pairs share."""

    realm: str
    cluster: str
    suite: Suite
    start: float
    end: float
    nodes: tuple[CheckedNode, ...]
    pairs: tuple[Pair, ...] = ()
    suspects: tuple[str, ...] = ()

    @property
    def outcome(self) -> Outcome:
        statuses = {node.status for node in self.nodes}
        if "failed" in statuses:
            return "fail"
        return "pass" if "passed" in statuses and "abandoned" not in statuses else "unknown"

    @property
    def passed(self) -> bool:
        return self.outcome == "pass"

    @property
    def failures(self) -> list[str]:
        return self.lines("failed")

    def lines(self, status: Status) -> list[str]:
        return [
            f"{node.node}: {check.name}: {check.detail}"
            for node in self.nodes
            for check in node.checks
            if check.status == status
        ]

    @property
    def summary(self) -> str:
        statuses = [node.status for node in self.nodes]
        counts = ", ".join(f"{statuses.count(one)} {one}" for one in WORST_FIRST if one in statuses)
        shared = f"; the bad pairs share {' and '.join(self.suspects)}" if self.suspects else ""
        return f"{self.outcome.upper()}: the {self.suite} suite: {counts}{shared}"

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        return "\n".join([*self.failures, *self.lines("abandoned"), self.summary])
