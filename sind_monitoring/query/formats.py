"""How answers are printed: a PromQL result as a table, and log lines as columns or JSON."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from sind_monitoring.query.model import SECOND, LogLine, MetricData
from sind_monitoring.text import printable, printable_json, printable_line, timestamp

_NAME = "__name__"
_LEADING = (_NAME, "cluster", "node", "role", "unit", "job_id")
# They say how a series was collected, and are shown only where nothing else tells two series apart.
_PLUMBING = ("realm", "job", "instance")

_RED, _YELLOW, _PLAIN = "\x1b[31m", "\x1b[33m", "\x1b[0m"
_COLOURS = {"emerg": _RED, "alert": _RED, "crit": _RED, "err": _RED, "warning": _YELLOW}

_encode = json.JSONEncoder(ensure_ascii=False).encode


def table(data: MetricData) -> tuple[list[str], list[list[str]]]:
    """The headers and rows: a column for each label, and a row for each value, exactly as it was given."""
    if data["resultType"] in ("scalar", "string"):
        return ["VALUE"], [[printable_line(data["result"][1])]]
    series = data["result"]
    labels = _columns([one["metric"] for one in series])
    headers = ["METRIC" if label == _NAME else printable_line(label).upper() for label in labels]

    def names(one: Mapping[str, Any]) -> list[str]:
        return [printable_line(one["metric"].get(label, "-")) for label in labels]

    # A vector keeps its order, which sort() or topk() may have chosen.
    if data["resultType"] == "vector":
        return [*headers, "VALUE"], [
            [*names(one), _value(one.get("value") or one["histogram"])] for one in series
        ]
    rows = []
    for one in series:
        cells, samples = names(one), one.get("values") or one["histograms"]
        rows += [
            [*cells, timestamp(round(sample[0] * 1000) * SECOND // 1000, 3), _value(sample)]
            for sample in samples
        ]
    return [*headers, "TIME", "VALUE"], rows


def _columns(series: Sequence[Mapping[str, str]]) -> list[str]:
    present = {label for labels in series for label in labels}
    columns = [label for label in _LEADING if label in present] + sorted(present - {*_LEADING, *_PLUMBING})

    def distinct(labels: list[str]) -> int:
        return len({tuple(one.get(label) for label in labels) for one in series})

    # Where some are gone, the query has asked for the others, as in sum by (job).
    plumbing = [label for label in _PLUMBING if label in present]
    if len(plumbing) < len(_PLUMBING):
        return columns + plumbing
    for label in plumbing:
        if distinct([*columns, label]) > distinct(columns):
            columns.append(label)
    return columns


def _value(sample: Sequence[Any]) -> str:
    value = sample[1]
    return value if isinstance(value, str) else f"count={value['count']} sum={value['sum']}"


def as_json(line: LogLine) -> str:
    fields = {
        "time": timestamp(line.time),
        "cluster": line.cluster,
        "node": line.node,
        "unit": line.unit,
        "level": line.level,
        "message": line.message,
    }
    return printable_json(_encode(fields))


class Columns:
    """Lines are printed as they come, so the columns fit the expected names and a longer one sticks out."""

    def __init__(self, nodes: Sequence[str], units: Sequence[str], *, colour: bool) -> None:
        self._colours = _COLOURS if colour else {}
        self._node_width = max(map(len, nodes), default=0)
        self._unit_width = max(map(len, units or ["slurmctld.service"]))

    def __call__(self, line: LogLine) -> str:
        node = f"{line.node}.{line.cluster}"
        self._node_width = max(self._node_width, len(node))
        names = f"{node:{self._node_width}} {line.unit or '-':{self._unit_width}} {line.level:7}"
        # A message's further lines are indented, so that none can pass for an entry of its own.
        text = printable(f"{timestamp(line.time, 3)} {names} {line.message}").replace("\n", "\n    ")
        colour = self._colours.get(line.level)
        return f"{colour}{text}{_PLAIN}" if colour else text
