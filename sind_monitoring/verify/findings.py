"""Collects findings: applies what the user allows, and folds repeats into one."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from sind_monitoring.query.model import SECOND, LogLine
from sind_monitoring.text import timestamp
from sind_monitoring.verify.model import BUILT_IN, Finding, Status, Verdict
from sind_monitoring.verify.rules import Allowance

MOST_KINDS = 100  # of one check, status and reason; further kinds share a finding
MOST_EVIDENCE = 3
LONGEST = 1000

# A number that is not part of a name, such as worker-1.
_NUMBER = re.compile(r"(?<![-\w])\d+")


def cited(line: LogLine) -> str:
    return f"{timestamp(line.time, 3)} {line.node} {line.unit or '-'} {line.level}: {line.message}"


def published(verdict: Verdict, clean: Callable[[str], str]) -> Verdict:
    checks = tuple(replace(one, name=_cleaned_name(one.name, clean)) for one in verdict.checks)
    return replace(verdict, checks=checks, findings=tuple(cleaned(one, clean) for one in verdict.findings))


def cleaned(finding: Finding, clean: Callable[[str], str]) -> Finding:
    """The finding with its texts cleaned, and only then cut, as half a secret would not be recognised."""

    def text(words: str) -> str:
        words = words and clean(words)
        return words if len(words) <= LONGEST else f"{words[:LONGEST]}..."

    return replace(
        finding,
        check=_cleaned_name(finding.check, clean),
        summary=text(finding.summary),
        evidence=tuple(map(text, finding.evidence)),
        reason=text(finding.reason),
    )


def _cleaned_name(check: str, clean: Callable[[str], str]) -> str:
    return check if check in BUILT_IN else clean(check)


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
        kind = _NUMBER.sub("#", finding.summary[:LONGEST])
        self._fold(replace(finding, status=status, reason=reason, unit=unit), kind)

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
