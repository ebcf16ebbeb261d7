"""A verdict as text, Markdown, JUnit XML and JSON. What a cluster logged stays text in each of them."""

import html
import re
from collections.abc import Sequence
from xml.etree import ElementTree

from sind_monitoring.health.verify.findings import moment
from sind_monitoring.health.verify.model import STATUSES, Finding, Status, Verdict
from sind_monitoring.text import json_text, printable

# GitHub drops a step's summary that is larger than 1 MiB.
MOST_ROWS = 30

_WORDS = {"pass": "PASS", "fail": "FAIL", "unknown": "CANNOT TELL"}
_HEADINGS: dict[Status, str] = {
    "violation": "Violations",
    "unknown": "Missing data",
    "expected": "Expected",
    "allowed": "Allowed",
}
_NOT_XML = re.compile("[\ud800-\udfff\ufffe\uffff]")


def headline(verdict: Verdict) -> str:
    counts = [
        f"{len(found)} {status}{'s' * (status == 'violation' and len(found) > 1)}"
        for status in STATUSES
        if (found := verdict.having(status))
    ]
    return f'{_WORDS[verdict.outcome]}: cluster "{verdict.cluster}", {", ".join(counts) or "no findings"}'


def text(verdict: Verdict, *, everything: bool = False) -> str:
    """Unless `everything` is asked for, what is harmless takes one line for each reason."""
    lines = []
    for status in reversed(STATUSES):
        found = verdict.having(status)
        if everything or status in ("violation", "unknown"):
            rows = [row for finding in found for row in _described(finding)]
        else:
            rows = _by_reason(found)
        if rows:
            lines += [f"{_HEADINGS[status]}:", *(f"  {row}" for row in rows), ""]
    return "\n".join([*lines, f"{headline(verdict)} ({_window(verdict)})"])


def markdown(verdict: Verdict) -> str:
    lines = [f"### {headline(verdict)}", "", f"Realm `{verdict.realm}`, {_window(verdict)}.", ""]
    lines += ["| Check | Outcome |", "|---|---|"]
    lines += [f"| {cell(check.name)} | {_WORDS[check.outcome]} |" for check in verdict.checks]
    for status in STATUSES:
        if not (found := verdict.having(status)):
            continue
        folded = status in ("expected", "allowed")
        title = f"{_HEADINGS[status]} ({len(found)})"
        lines += ["", f"<details><summary>{title}</summary>" if folded else f"#### {title}", ""]
        lines += [
            f"| Time | Node | Check | Finding | {'Reason' if folded else 'Evidence'} |",
            "|---" * 5 + "|",
        ]
        for one in found[:MOST_ROWS]:
            last = cell(one.reason) if folded else "<br>".join(map(cell, one.evidence))
            cells = map(cell, (moment(one.time), one.node, one.check, one.summary + _times(one)))
            lines.append(f"| {' | '.join(cells)} | {last} |")
        if len(found) > MOST_ROWS:
            lines += ["", f"The other {len(found) - MOST_ROWS} are in the JSON."]
        if folded:
            lines += ["", "</details>"]
    return "\n".join(lines) + "\n"


def junit(verdict: Verdict) -> str:
    """A test case for each check. One that could not tell is an error, since a skip would count as a pass."""
    outcomes = [check.outcome for check in verdict.checks]
    totals = {
        "name": f"sind.{verdict.cluster}",
        "tests": str(len(outcomes)),
        "failures": str(outcomes.count("fail")),
        "errors": str(outcomes.count("unknown")),
    }
    root = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(root, "testsuite", totals, skipped="0", timestamp=moment(verdict.end)[:19])
    for check in verdict.checks:
        case = ElementTree.SubElement(suite, "testcase", classname=totals["name"], name=_plain(check.name))
        own = [finding for finding in verdict.findings if finding.check == check.name]
        if check.outcome != "pass":
            tag, status = ("failure", "violation") if check.outcome == "fail" else ("error", "unknown")
            causes = [one for one in own if one.status == status] or verdict.having("unknown")
            message = _plain(": ".join(filter(None, (causes[0].node, causes[0].summary))))
            ElementTree.SubElement(case, tag, type=status, message=message).text = _all(causes)
        if harmless := [one for one in own if one.status in ("expected", "allowed")]:
            ElementTree.SubElement(case, "system-out").text = _all(harmless)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def json(verdict: Verdict) -> str:
    return json_text(verdict) + "\n"


def _window(verdict: Verdict) -> str:
    return f"from {moment(verdict.start)[:19]}Z to {moment(verdict.end)[:19]}Z"


def _times(finding: Finding) -> str:
    return f" ({finding.count} times)" if finding.count > 1 else ""


def _described(finding: Finding) -> list[str]:
    reason = f" [{finding.status}: {finding.reason}]" if finding.reason else ""
    head = f"{moment(finding.time)} {finding.node or '-'} {finding.check}: {finding.summary}"
    return [_plain(head + _times(finding) + reason), *(f"    {_plain(line)}" for line in finding.evidence)]


def _all(findings: Sequence[Finding]) -> str:
    return "\n".join(row for finding in findings for row in _described(finding))


def _by_reason(findings: Sequence[Finding]) -> list[str]:
    groups: dict[str, list[Finding]] = {}
    for finding in findings:
        groups.setdefault(finding.reason, []).append(finding)
    rows = []
    for reason, group in groups.items():
        effects = [one for one in group if one.summary != reason]
        nodes = ", ".join(sorted({one.node for one in effects} - {""}))
        more = f" ({sum(one.count for one in effects)} on {nodes or 'other nodes'})" if effects else ""
        rows.append(_plain(f"{moment(group[0].time)} {reason}{more}"))
    return rows


def _plain(words: str) -> str:
    """One line, which a terminal, XML and a CI runner all take as text."""
    line = _NOT_XML.sub("\ufffd", printable(words).replace("\n", "\\n"))
    return line.replace("##[", "## [")  # GitHub's runner obeys that anywhere in a line


def cell(words: str) -> str:
    """In a code element GitHub makes no link or mention, and an entity is never Markdown."""
    escaped = re.sub(
        r"[\\`*_\[\]|~$@:!]", lambda found: f"&#{ord(found[0])};", html.escape(_plain(words), False)
    )
    return words if re.fullmatch(r"[-a-zA-Z0-9 ]*|[-0-9T:.Z]+", words) else f"<code>{escaped}</code>"
