"""Evaluates the rules that a user wrote on metrics and on logs."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase

from sind_monitoring.errors import InputError
from sind_monitoring.query.model import SECOND, LogLine, Logs, Metrics
from sind_monitoring.render.environment import quoted
from sind_monitoring.verify import scrapes
from sind_monitoring.verify.findings import MOST_EVIDENCE, Findings, cited
from sind_monitoring.verify.model import Finding, moment
from sind_monitoring.verify.rules import LogRule, MetricRule, title
from sind_monitoring.verify.subject import Subject

MOST_STEPS = 10_000  # in one query; Prometheus refuses more than 11,000

_PLAIN_LABELS = ("realm", "cluster", "role", "job", "instance", "__name__")


@dataclass(frozen=True)
class Point:
    labels: Mapping[str, str]
    time: float
    value: float

    def __str__(self) -> str:
        own = ",".join(f"{k}={quoted(v)}" for k, v in sorted(self.labels.items()) if k not in _PLAIN_LABELS)
        return f"{self.labels.get('__name__', '')}{{{own}}} was {self.value:.15g} at {moment(self.time)}"


def last_points(subject: Subject, metrics: Metrics, rule: MetricRule) -> list[Point]:
    """The rule's values at the end of the window. Raises InputError for a query that cannot be used."""
    try:
        data = metrics.instant(_promql(subject, rule), subject.end)
    except InputError as error:
        raise InputError(f"{rule.where}: {error.cause}", error.remedy) from None
    if data["resultType"] not in ("scalar", "vector"):
        raise InputError(f"{rule.where}: the query gives a {data['resultType']}", "make it give numbers")
    rows = data["result"] if data["resultType"] == "vector" else [{"metric": {}, "value": data["result"]}]
    return [Point(row["metric"], subject.end, float(row["value"][1])) for row in rows]


def _promql(subject: Subject, rule: MetricRule) -> str:
    values = {"cluster": subject.cluster, "__range": f"{max(1, math.ceil(subject.end - subject.start))}s"}
    return re.sub(r"\$(cluster|__range)\b", lambda found: values[found[1]], rule.query)


def _points(subject: Subject, metrics: Metrics, rule: MetricRule) -> Iterator[Point]:
    # Two steps to a scrape interval, so that every sample is seen.
    step, start = scrapes.interval(subject) / 2, subject.start
    while rule.when != "end" and start < subject.end:
        until = min(start + step * MOST_STEPS, subject.end)
        try:
            rows = metrics.range(_promql(subject, rule), start, until, step)["result"]
        except InputError as error:
            raise InputError(f"{rule.where}: {error.cause}", error.remedy) from None
        for row in rows:
            yield from (Point(row["metric"], time, float(value)) for time, value in row["values"])
        start = until + step
    yield from last_points(subject, metrics, rule)


def check_metric(
    subject: Subject, metrics: Metrics, rule: MetricRule, findings: Findings, unseen: Findings
) -> None:
    """`unseen` takes the violation that rests on something not having been seen."""
    last = None
    for point in _points(subject, metrics, rule):
        if point.labels.get("cluster", subject.cluster) != subject.cluster or math.isnan(point.value):
            continue
        last = point
        holds = rule.expect.holds(point.value)
        if rule.when == "sometime":
            if holds:
                return
        elif not holds:
            findings.add(_broken(rule, point, f"the value is not {rule.expect}"))
    if last is None:
        summary = "the query has no value; check its names, and put the comparison under expect"
        findings.add(subject.at_end(title(rule), "unknown", "", summary, _promql(subject, rule)))
    elif rule.when == "sometime":
        unseen.add(_broken(rule, last, f"no value was ever {rule.expect}"))


def _broken(rule: MetricRule, point: Point, summary: str) -> Finding:
    node = point.labels.get("node", "")
    return Finding(title(rule), "violation", node, point.time, point.time, summary, (str(point),))


def check_nodes(subject: Subject, rule: LogRule) -> None:
    """A misspelt node would make a rule that forbids lines pass."""
    for pattern in rule.match.nodes:
        if not any(fnmatchcase(node, pattern) for node in subject.nodes):
            raise InputError(
                f"rule {quoted(rule.name)} names the node {quoted(pattern)}, "
                f'which cluster "{subject.cluster}" never had',
                "see sind get nodes",
            )


def check_log(subject: Subject, logs: Logs, rule: LogRule, findings: Findings, unseen: Findings) -> None:
    """`unseen` takes the violation that rests on lines not having been seen."""
    count = 0
    first: list[LogLine] = []
    until = subject.end
    for line in logs.lines(subject.lines(units=rule.match.units, levels=rule.levels)):
        if rule.match.selects(line.node, line.unit, line.message):
            count, until = count + 1, line.time / SECOND
            if len(first) < MOST_EVIDENCE:
                first.append(line)
    if rule.count.holds(count):
        if not count and (silent := sorted(set(rule.match.units) - set(logs.units(subject.lines())))):
            summary = f"{silent[0]} has never logged; check its name"
            findings.add(subject.at_end(title(rule), "unknown", "", summary, f"no line of {silent[0]}"))
        return
    too_many = rule.count.operator in ("<", "<=", "==") and count >= rule.count.limit
    nodes = {line.node for line in first}
    (findings if too_many else unseen).add(
        Finding(
            title(rule),
            "violation",
            nodes.pop() if len(nodes) == 1 else "",
            first[0].time / SECOND if first else subject.start,
            until,
            f"too {'many' if too_many else 'few'} lines match: the count is {count}, not {rule.count}",
            tuple(map(cited, first)) or (f"no line from {moment(subject.start)} to {moment(subject.end)}",),
        )
    )
