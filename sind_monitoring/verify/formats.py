"""A verdict as Markdown, JUnit XML and JSON. What a cluster logged stays text in each of them."""

import html
import re
from collections.abc import Sequence
from xml.etree import ElementTree

from sind_monitoring.text import json_text
from sind_monitoring.verify.model import (
    HEADINGS,
    STATUSES,
    WORDS,
    Finding,
    Verdict,
    moment,
    plain,
)

# GitHub drops a step's summary that is larger than 1 MiB.
MOST_ROWS = 30


def markdown(verdict: Verdict) -> str:
    lines = [f"### {verdict.headline}", "", f"Realm `{verdict.realm}`, {verdict.window}.", ""]
    lines += ["| Check | Outcome |", "|---|---|"]
    lines += [f"| {cell(check.name)} | {WORDS[check.outcome]} |" for check in verdict.checks]
    for status in STATUSES:
        if not (found := verdict.having(status)):
            continue
        folded = status in ("expected", "allowed")
        title = f"{HEADINGS[status]} ({len(found)})"
        lines += ["", f"<details><summary>{title}</summary>" if folded else f"#### {title}", ""]
        lines += [
            f"| Time | Node | Check | Finding | {'Reason' if folded else 'Evidence'} |",
            "|---" * 5 + "|",
        ]
        for one in found[:MOST_ROWS]:
            last = cell(one.reason) if folded else "<br>".join(map(cell, one.details or [one.unit]))
            cells = map(cell, (moment(one.time), one.node, one.check, one.counted))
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
        case = ElementTree.SubElement(suite, "testcase", classname=totals["name"], name=plain(check.name))
        own = [finding for finding in verdict.findings if finding.check == check.name]
        if check.outcome != "pass":
            tag, status = ("failure", "violation") if check.outcome == "fail" else ("error", "unknown")
            causes = [one for one in own if one.status == status] or verdict.having("unknown")
            message = plain(": ".join(filter(None, (causes[0].node, causes[0].summary))))
            ElementTree.SubElement(case, tag, type=status, message=message).text = _all(causes)
        if harmless := [one for one in own if one.status in ("expected", "allowed")]:
            ElementTree.SubElement(case, "system-out").text = _all(harmless)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def json(verdict: Verdict) -> str:
    return json_text(verdict) + "\n"


def _all(findings: Sequence[Finding]) -> str:
    return "\n".join(row for finding in findings for row in finding.rows())


def cell(words: str) -> str:
    """In a code element GitHub makes no link or mention, and an entity is never Markdown."""
    escaped = re.sub(
        r"[\\`*_\[\]|~$@:!]", lambda found: f"&#{ord(found[0])};", html.escape(plain(words), False)
    )
    return words if re.fullmatch(r"[-a-zA-Z0-9 ]*|[-0-9T:.Z]+", words) else f"<code>{escaped}</code>"
