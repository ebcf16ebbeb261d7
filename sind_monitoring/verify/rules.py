"""A user's rules: what is allowed, and what else must hold."""

import math
import operator
import re
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Literal, Self

from sind_monitoring.config.document import Field, from_mapping
from sind_monitoring.config.files import read_file, unseen
from sind_monitoring.config.values import parse_duration
from sind_monitoring.errors import InputError
from sind_monitoring.exporter.history_lines import ENDED
from sind_monitoring.query.levels import at_least
from sind_monitoring.query.search import log_filter
from sind_monitoring.text import listed, quoted, remedy, visible

When = Literal["always", "end", "sometime"]
WHENS: tuple[When, ...] = ("always", "end", "sometime")
MOST_RULES = 200

_OPERATORS: dict[str, Callable[[float, float], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<=": operator.le,
    ">=": operator.ge,
    "<": operator.lt,
    ">": operator.gt,
}
_CONDITION = re.compile(r"(==|!=|<=|>=|<|>|)\s*(.*)", re.DOTALL)
_NUMBER = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_JOB_STATES = (*sorted(ENDED), "PENDING", "RUNNING", "SUSPENDED", "COMPLETING", "CONFIGURING")


@dataclass(frozen=True)
class Condition:
    operator: str
    limit: float

    def holds(self, value: float) -> bool:
        return _OPERATORS[self.operator](value, self.limit)

    def __str__(self) -> str:
        return f"{self.operator} {self.limit:.15g}"


@dataclass(frozen=True)
class Match:
    """Selects lines or findings. `nodes` may hold `*`. An empty field selects all."""

    message: re.Pattern[str] | None = None
    nodes: tuple[str, ...] = ()
    units: tuple[str, ...] = ()

    def selects(self, node: str, unit: str, message: str) -> bool:
        return (
            (not self.nodes or any(fnmatchcase(node, pattern) for pattern in self.nodes))
            and (not self.units or unit in self.units)
            and (self.message is None or self.message.search(message) is not None)
        )


@dataclass(frozen=True)
class Allowance:
    match: Match
    reason: str


@dataclass(frozen=True)
class MetricRule:
    """`where` is its place in the file."""

    name: str
    where: str
    query: str
    expect: Condition
    when: When


@dataclass(frozen=True)
class LogRule:
    name: str
    match: Match
    levels: tuple[str, ...]
    count: Condition


@dataclass(frozen=True)
class JobRule:
    """`select` has patterns by a job's field, and `figures` conditions by their keys in the file."""

    name: str
    select: Mapping[str, tuple[str, ...]]
    count: Condition | None
    states: tuple[str, ...]
    figures: Mapping[str, Condition]


def title(rule: MetricRule | LogRule | JobRule) -> str:
    return f"rule: {rule.name}"


@dataclass(frozen=True)
class Rules:
    """With `strict`, no error line is expected."""

    allow: tuple[Allowance, ...] = ()
    metrics: tuple[MetricRule, ...] = ()
    logs: tuple[LogRule, ...] = ()
    jobs: tuple[JobRule, ...] = ()
    strict: bool = False

    def allowing(self, patterns: Iterable[str]) -> Self:
        more = [Allowance(Match(pattern(text)), f"matches {visible(text)}") for text in patterns]
        return replace(self, allow=(*self.allow, *more))


def pattern(text: str) -> re.Pattern[str]:
    if not text.strip():
        raise InputError("an empty pattern would match everything", "give a part of the message")
    if advice := unseen(text):
        raise InputError(f"the pattern {quoted(text)} has a character that cannot be seen", advice)
    try:
        with warnings.catch_warnings(action="error"):  # [[:digit:]] would silently mean something else
            return re.compile(text)
    except (re.error, Warning, RecursionError, OverflowError) as error:
        raise InputError(
            f"{quoted(text)} is not a regular expression ({visible(str(error))})",
            "use Python's syntax, with a backslash before a literal ( [ * + or ?",
        ) from None


def load(source: str | Path | Mapping[str, Any] | None, *, strict: bool = False) -> Rules:
    """The rules of a YAML file, or of a mapping of the same form."""
    return replace(_load(source), strict=strict)


def _load(source: str | Path | Mapping[str, Any] | None) -> Rules:
    if source is None:
        return Rules()
    if isinstance(source, Mapping):
        return _read(from_mapping(source, "rules"))
    if source == "":
        raise InputError("the name of the rules file is empty", "give a path")

    from sind_monitoring.config.yaml_document import from_yaml

    document = from_yaml(read_file(Path(source)), str(source))
    if not document.given:
        document.fail("the file has no rules", "write allow, metrics, logs or jobs")
    return _read(document)


def _read(document: Field) -> Rules:
    keys = document.fields("allow", "metrics", "logs", "jobs")
    allow, metrics, logs, jobs = (field.entries("a list", MOST_RULES) for field in keys.values())
    rules = Rules(
        tuple(map(_allowance, allow)),
        tuple(map(_metric, metrics)),
        tuple(map(_log, logs)),
        tuple(map(_job, jobs)),
    )
    names = [rule.name for kind in (rules.metrics, rules.logs, rules.jobs) for rule in kind]
    for index, field in enumerate([*metrics, *logs, *jobs]):
        if names[index] in names[:index]:
            field.fail(f"another rule is called {quoted(names[index])}", "give each a name of its own")
    return rules


def _allowance(field: Field) -> Allowance:
    if not field.is_map:
        if isinstance(field.item.data, list):
            field.fail("a pattern that starts with [ reads as a list", "put it in single quotes")
        found = _pattern(field)
        return Allowance(Match(found), f"matches {visible(found.pattern)}")
    if any(" " in key or key in ("error", "fatal") for key in field.pairs("a map")):
        field.fail('a pattern with ": " in it reads as a map', "put it in single quotes")
    keys = field.fields("message", "node", "unit", "reason")
    found = _pattern(keys["message"])
    reason = _line(keys["reason"]) if keys["reason"].given else f"matches {visible(found.pattern)}"
    return Allowance(_match(found, keys), reason)


def _metric(field: Field) -> MetricRule:
    keys = field.fields("name", "query", "expect", "when")
    query = keys["query"].word("PromQL, such as slurm_jobs_failed")
    when = keys["when"].choice("time", WHENS) if keys["when"].given else "always"
    expect = _condition(keys["expect"])
    name = _line(keys["name"]) if keys["name"].given else f"{' '.join(query.split())} {expect} ({when})"
    return MetricRule(name, keys["query"].where, query, expect, when)


def _log(field: Field) -> LogRule:
    keys = field.fields("name", "message", "node", "unit", "level", "count")
    if not (keys["message"].given or keys["level"].given):
        field.fail("the rule would count every line", "give a message or a level")
    found = _pattern(keys["message"]) if keys["message"].given else None
    levels: tuple[str, ...] = ()
    if keys["level"].given:
        level = keys["level"].word("a level, such as warning")
        with keys["level"].blamed():
            levels = at_least(level)
    count = _condition(keys["count"])
    what = visible(found.pattern) if found else f"level {levels[-1]}"
    name = _line(keys["name"]) if keys["name"].given else f"lines of {what} {count}"
    return LogRule(name, _match(found, keys), levels, count)


def _job(field: Field) -> JobRule:
    strays = dict.fromkeys(("user", "partition"), "under select")
    keys = field.fields("name", "select", "count", "state", *_JOB_FIGURES, elsewhere=strays)
    chosen = keys["select"].fields("name", "user", "partition", "state")
    select = {
        key: _states(one) if key == "state" else tuple(_words(one))
        for key, one in chosen.items()
        if one.given
    }
    count = _condition(keys["count"]) if keys["count"].given else None
    figures = {key: _condition(keys[key], *how) for key, how in _JOB_FIGURES.items() if keys[key].given}
    if not (count or figures or keys["state"].given):
        field.fail("the rule asserts nothing", f"give {listed(['count', 'state', *_JOB_FIGURES])}")
    states = _states(keys["state"])
    said = [f"{key} {','.join(words)}" for key, words in select.items()]
    asserted = {"count": count, "state": ",".join(states), **figures}
    summary = (
        f"jobs {'of ' * bool(said)}{', '.join(said)}".strip()
        + ": "
        + ", ".join(f"{k} {v}" for k, v in asserted.items() if v)
    )
    return JobRule(
        _line(keys["name"]) if keys["name"].given else visible(summary), select, count, states, figures
    )


def _states(field: Field) -> tuple[str, ...]:
    states = tuple(re.sub(r"[- ]", "_", word.upper()) for word in _words(field))
    for state in states:
        if state not in _JOB_STATES:
            field.fail(f"{quoted(state)} is not a job's state", remedy(state, _JOB_STATES))
    return states


def _share(text: str) -> float:
    number = _number(text.removesuffix("%").strip()) / (100 if text.endswith("%") else 1)
    if number > 1 and not text.endswith("%"):
        raise InputError(f"{quoted(text)} is more than the whole", f'write a share from 0 to 1, or "{text}%"')
    return number


def _number(text: str) -> float:
    if not (_NUMBER.fullmatch(text) and math.isfinite(float(text))):
        raise ValueError(text)
    return float(text)


_JOB_FIGURES = dict.fromkeys(("wait", "elapsed"), (parse_duration, '"< 30s" or ">= 5m"')) | dict.fromkeys(
    ("cpuEfficiency", "memoryEfficiency"), (_share, '">= 80%" or "< 0.5"')
)


def _line(field: Field) -> str:
    return visible(" ".join(field.word().split()))


def _pattern(field: Field) -> re.Pattern[str]:
    # A block scalar ends in a line break, which no message has.
    text = field.text("a regular expression").rstrip("\n")
    with field.blamed():
        return pattern(text)


def _match(message: re.Pattern[str] | None, keys: Mapping[str, Field]) -> Match:
    nodes, units = _words(keys["node"]), _words(keys["unit"])
    if any("." in node for node in nodes):
        keys["node"].fail("rules hold for any cluster", "name the node without its cluster")
    with keys["node"].blamed():
        names = log_filter(nodes=nodes).nodes
    with keys["unit"].blamed():
        return Match(message, names, log_filter(units=units).units)


def _words(field: Field) -> list[str]:
    if isinstance(field.item.data, list):
        return [entry.word("a name") for entry in field.entries("a list")]
    return [field.word("a name, or a list of names")] if field.given else []


def _condition(
    field: Field, read: Callable[[str], float] = _number, examples: str = '"< 5" or ">= 1"'
) -> Condition:
    wanted = f"a number, or a comparison in quotes, such as {examples}"
    sign, limit = _CONDITION.findall(field.word(wanted))[0]
    try:
        with field.blamed():
            return Condition(sign or "==", read(limit))
    except ValueError:
        field.expected(wanted)
