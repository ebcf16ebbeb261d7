"""Collects findings: applies what the user allows, and folds repeats into one."""

import re
from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from sind_monitoring.query.model import SECOND, LogLine
from sind_monitoring.text import timestamp
from sind_monitoring.verify.model import Finding, Status
from sind_monitoring.verify.rules import Allowance

MOST_KINDS = 100  # of one check, status and reason; further kinds share a finding
MOST_EVIDENCE = 3
LONGEST = 1000

_STAMP = re.compile(
    r"\[(?:\d{4}-\d\d-\d\dT|[A-Z][a-z]{2} +\d)[^\]]*\] |\d{4}-\d\d-\d\d +\d+:\d\d:\d\d (?:\d+ )?"
)
# A number that is not part of a name, such as worker-1.
_NUMBER = re.compile(r"(?<![-\w])\d+")


def unstamped(message: str) -> str:
    """The message without the time that a daemon put before it."""
    return message[found.end() :] if (found := _STAMP.match(message)) else message


def cited(line: LogLine) -> str:
    return f"{timestamp(line.time, 3)} {line.node} {line.unit or '-'} {line.level}: {_cut(line.message)}"


def _cut(text: str) -> str:
    return text if len(text) <= LONGEST else f"{text[:LONGEST]}..."


class Findings:
    def __init__(self, allow: Sequence[Allowance]) -> None:
        self._allow = allow
        self._found: dict[tuple[str, ...], Finding] = {}
        self._kinds: Counter[tuple[str, ...]] = Counter()

    def all(self) -> list[Finding]:
        return list(self._found.values())

    def add(self, finding: Finding) -> None:
        """Takes a finding as it is: missing data and broken rules cannot be allowed."""
        self._fold(finding, finding.summary)

    def fault(self, finding: Finding, expected: str = "", unit: str = "", message: str = "") -> None:
        """Takes a violation, which may turn out to be allowed. `expected` says why it is none."""
        status: Status = "violation"
        reason = ""
        if expected:
            status, reason = "expected", expected
        else:
            for allowance in self._allow:
                texts = filter(None, (finding.summary, message))
                if any(allowance.match.selects(finding.node, unit, text) for text in texts):
                    status, reason = "allowed", allowance.reason
                    break
        summary = _cut(finding.summary)
        self._fold(replace(finding, status=status, reason=reason, summary=summary), _NUMBER.sub("#", summary))

    def line(self, check: str, line: LogLine, summary: str, expected: str = "", node: str = "") -> None:
        """`node` is the one that the line is about, if that is not the one that logged it."""
        time = line.time / SECOND
        finding = Finding(check, "violation", node or line.node, time, time, summary, (cited(line),))
        self.fault(finding, expected, line.unit, line.message)

    def _fold(self, finding: Finding, kind: str) -> None:
        group = (finding.check, finding.status, finding.reason)
        key: tuple[str, ...] = (*group, finding.node, kind)
        if key not in self._found:
            if self._kinds[group] >= MOST_KINDS:
                key = group
                finding = replace(finding, node="", summary="more of other kinds")
            self._kinds[group] += 1
        if known := self._found.get(key):
            finding = replace(
                known,
                time=min(known.time, finding.time),
                until=max(known.until, finding.until),
                count=known.count + finding.count,
                evidence=(*known.evidence, *finding.evidence)[:MOST_EVIDENCE],
            )
        self._found[key] = finding
