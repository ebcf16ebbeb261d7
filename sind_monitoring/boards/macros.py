"""Expands the `$names` in a dashboard's PromQL.

`expand` leaves only variables that Grafana knows. `bind` fills those in, as Grafana would, for the report.
"""

import re
from collections.abc import Callable, Mapping
from typing import Literal

from sind_monitoring.errors import InputError

Source = Literal["resources", "slurm", "users"]

SCOPE = 'realm="$realm", cluster="$cluster"'
VARIABLES = ("realm", "cluster", "node", "__interval", "__range", "__range_s", "__rate_interval")

LONGEST_QUERY = 50_000

# Seconds between scrapes, unless the cluster sets one interval for all.
DEFAULT_INTERVALS: dict[Source, int] = {"resources": 15, "slurm": 30, "users": 60}

# `$1` and a lone `$` belong to regular expressions.
_NAME = re.compile(r"\$(?:\{([A-Za-z_]\w*)\}|([A-Za-z_]\w*))")
_STRING = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`[^`]*`"""
_BARE_SLURM_METRIC = re.compile(rf"{_STRING}|(\bslurm_\w+\b(?!\s*\{{))")


def _slurm(expression: str) -> str:
    """Keeps what the controller in control reports.

    After a takeover the old controller's series live on until its next scrape, so the newest scrape wins.
    """
    scoped = _BARE_SLURM_METRIC.sub(lambda found: found[0] + ("{$scope}" if found[1] else ""), expression)
    up = 'up{$scope, job=~"slurm-.+"}'
    return f"(({scoped}) and on (job, instance) topk by (job) (1, timestamp({up}) and {up} == 1))"


def _delta(metric: str) -> str:
    """How much a scheduler total grew in one step, exactly: `increase` extrapolates.

    Slurm puts these totals back to zero at midnight UTC, a restart, a reconfigure and `sdiag --reset`. A
    total that fell, or whose time of reset changed, has grown by its whole value.
    """
    if not re.fullmatch(r"\s*\w+\s*", metric):
        raise InputError("$delta takes the name of a metric", "write $delta(slurm_sdiag_jobs_started)")

    def now_and_before(name: str) -> tuple[str, str]:
        window = f"{name.strip()}{{$scope}}[1d]"
        return f"last_over_time({window})", f"last_over_time({window} offset $__interval)"

    now, before = now_and_before(metric)
    reset, reset_before = now_and_before("slurm_last_proc_req_start")
    # The time of reset is 0 in slurmctld's first second. The product drops the name, as the difference does.
    return f"({now} - {before} >= 0 unless {reset} != ({reset_before} > 0) or 1 * {now})"


def _recorded(selector: str) -> str:
    """The last value of each series in the time range or just after it, the same at every step.

    It suits series that describe an earlier moment, as those of a job that has ended do.
    """
    just_after = f"last_over_time({selector}[5m] @ end() offset -5m)"
    return f"(last_over_time({selector}[$__range] @ end()) or {just_after})"


def _growth(counters: str) -> str:
    """How much each counter grew in the time range: its last value less its first.

    `increase` extrapolates, so it serves only for a counter that was reset.
    """
    values = f"({counters})[$__range:$__interval]"
    exact = f"max_over_time({values}) - min_over_time({values})"
    return f"({exact} unless resets({values}) > 0 or round(increase({values})))"


def _task_ids(records: str) -> str:
    """Gives an array's task the id that Slurm prints, such as 3_77, in place of its plain number."""
    return f'label_replace({records}, "job_id", "$1", "array_task", "([0-9]+_[0-9]+)")'


FUNCTIONS: dict[str, Callable[[str], str]] = {
    "slurm": _slurm,
    "delta": _delta,
    "recorded": _recorded,
    "growth": _growth,
    "task_ids": _task_ids,
}
# A stored dashboard may have a piece of its own with the name of a later macro, and the piece then wins.
RESERVED = frozenset({"scope", *FUNCTIONS, *VARIABLES}) - {"growth", "task_ids"}


def _closing(text: str, opening: int) -> int:
    depth = 0
    for token in re.compile(rf"{_STRING}|[()]").finditer(text, opening):
        depth += {"(": 1, ")": -1}.get(token[0], 0)
        if not depth:
            return token.start()
    raise InputError("a bracket is never closed", "add the missing )")


def _replace(text: str, values: Mapping[str, str]) -> str:
    return _NAME.sub(lambda found: values.get(found[1] or found[2], found[0]), text)


def _without_comments(promql: str) -> str:
    """A comment would swallow the bracket that we put after a query."""
    return re.sub(rf"({_STRING})|#.*", lambda found: found[1] or "", promql).strip()


def _short(promql: str) -> str:
    if len(promql) > LONGEST_QUERY:
        raise InputError(f"a query is longer than {LONGEST_QUERY:,} characters when expanded", "simplify it")
    return promql


def expand(promql: str, defined: Mapping[str, str]) -> str:
    """Expands the macros and the pieces in `defined`. A piece may use the pieces before it."""
    pieces: dict[str, str] = {}
    for name, piece in defined.items():
        pieces[name] = f"({_short(_replace(_without_comments(piece), pieces))})"
    text = _replace(_without_comments(promql), pieces)
    while call := re.search(rf"\$({'|'.join(FUNCTIONS)})\(", _short(text)):
        end = _closing(text, call.end() - 1)
        text = text[: call.start()] + FUNCTIONS[call[1]](text[call.end() : end]) + text[end + 1 :]
    text = _replace(text, {"scope": SCOPE})
    for found in _NAME.finditer(text):
        if (found[1] or found[2]) not in VARIABLES:
            raise InputError(f"{found[0]} is not known", "use $scope, or name it under define")
    return text


def bind(promql: str, *, realm: str, cluster: str, seconds: int, step: int, scrape: int) -> str:
    """Fills in Grafana's variables. `seconds` is the range's length, and `scrape` the series' interval."""
    return _replace(
        promql,
        {
            "realm": _escaped(realm),
            "cluster": _escaped(cluster),
            "node": ".*",
            "__interval": f"{step}s",
            "__range": f"{seconds}s",
            "__range_s": str(seconds),
            "__rate_interval": f"{max(4 * scrape, step + scrape)}s",
        },
    )


def _escaped(text: str) -> str:
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")


def source(promql: str) -> Source:
    """The slowest scrape that a query depends on."""
    if re.search(r"\bslurm_(user|account)_", promql):
        return "users"
    return "slurm" if re.search(r"\bslurm_", promql) else "resources"


def interval_query(of: Source) -> str:
    """PromQL for the seconds between the picked cluster's scrapes of a source.

    A cluster that sets the default interval of the exporter looks like one that sets none. Its Slurm rates
    then get a wider window than they need, which is harmless.
    """
    default = DEFAULT_INTERVALS["resources"]
    chosen = f"max(max_over_time(sind_cluster_scrape_interval_seconds{{{SCOPE}}}[$__range]))"
    return f"{chosen} != {default} or vector({DEFAULT_INTERVALS[of]})"
