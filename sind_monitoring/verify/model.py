"""A verdict, as the JSON of `sind verify -o json` and as text. Times are seconds since the epoch."""

import re
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct, field

from sind_monitoring.text import printable, timestamp

SCHEMA_VERSION = 1

Outcome = Literal["pass", "fail", "unknown"]
Status = Literal["violation", "unknown", "expected", "allowed"]
STATUSES: tuple[Status, ...] = ("violation", "unknown", "expected", "allowed")
EXIT_CODES: dict[Outcome, int] = {"pass": 0, "fail": 1, "unknown": 3}
WORDS: dict[Outcome, str] = {"pass": "PASS", "fail": "FAIL", "unknown": "CANNOT TELL"}
HEADINGS: dict[Status, str] = {
    "violation": "Violations",
    "unknown": "Missing data",
    "expected": "Expected",
    "allowed": "Allowed",
}
# A long summary and its evidence are cut at different places.
_ALIKE = 500
_NOT_XML = re.compile("[\ud800-\udfff\ufffe\uffff]")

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
    """Up to three lines or samples that show it."""
    count: int = 1
    reason: str = ""
    """Why it was expected or allowed."""
    unit: str = ""
    """The systemd unit that it is about, if any."""

    @property
    def counted(self) -> str:
        """The summary, and how often if more than once."""
        return f"{self.summary} ({self.count} times)" if self.count > 1 else self.summary

    @property
    def details(self) -> list[str]:
        """The evidence that says more than the summary does."""
        return [line for line in self.evidence if self.summary[:_ALIKE] not in line]

    def rows(self) -> list[str]:
        reason = f" [{self.status}: {self.reason}]" if self.reason else ""
        place = " ".join(filter(None, (self.node or "-", self.unit)))
        head = f"{moment(self.time)} {place} {self.check}: {self.counted}{reason}"
        return [plain(head), *(f"    {plain(line)}" for line in self.details)]


class Check(Struct, frozen=True):
    """A built-in check, or one of the rules file."""

    name: str
    outcome: Outcome


class Verdict(Struct, frozen=True):
    """What a cluster did from `start` to `end`, which are seconds since the epoch."""

    schema_version: int
    realm: str
    cluster: str
    start: float
    end: float
    outcome: Outcome
    checks: tuple[Check, ...]
    findings: tuple[Finding, ...]
    jobs: dict[str, int] = field(default_factory=dict)
    """How many of that time's jobs are in each of Slurm's states."""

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

    @property
    def headline(self) -> str:
        counts = [
            f"{len(findings)} {status}{'s' * (status == 'violation' and len(findings) > 1)}"
            for status in STATUSES
            if (findings := self.having(status))
        ]
        jobs = ", ".join(f"{count} {state.lower().replace('_', ' ')}" for state, count in self.jobs.items())
        found = ", ".join(counts) or "no findings"
        return f'{WORDS[self.outcome]}: cluster "{self.cluster}", {found}; jobs: {plain(jobs) or "none"}'

    @property
    def window(self) -> str:
        return f"from {moment(self.start)[:19]}Z to {moment(self.end)[:19]}Z"

    def text(self, *, everything: bool = False) -> str:
        """Unless `everything` is asked for, what is harmless takes one line for each reason."""
        lines = []
        for status in reversed(STATUSES):
            if everything or status in ("violation", "unknown"):
                rows = [row for finding in self.having(status) for row in finding.rows()]
            else:
                rows = _by_reason(self.having(status))
            if rows:
                lines += [f"{HEADINGS[status]}:", *(f"  {row}" for row in rows), ""]
        return "\n".join([*lines, f"{self.headline} ({self.window})"])

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        return self.text()

    def __repr__(self) -> str:
        return f"<{self.headline}>"


def moment(seconds: float) -> str:
    return timestamp(round(seconds * 1000) * 10**6, 3)


def plain(words: str) -> str:
    """One line, which a terminal, XML and a CI runner all take as text."""
    line = _NOT_XML.sub("\ufffd", printable(words).replace("\n", "\\n"))
    return line.replace("##[", "## [")  # GitHub's runner obeys that anywhere in a line


def _by_reason(findings: Sequence[Finding]) -> list[str]:
    groups: dict[str, list[Finding]] = {}
    for finding in findings:
        groups.setdefault(finding.reason, []).append(finding)
    rows = []
    for reason, group in groups.items():
        effects = [one for one in group if one.summary != reason]
        nodes = ", ".join(sorted({one.node for one in effects} - {""}))
        more = f" ({sum(one.count for one in effects)} on {nodes or 'other nodes'})" if effects else ""
        rows.append(plain(f"{moment(group[0].time)} {reason}{more}"))
    return rows
