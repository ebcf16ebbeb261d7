"""The two forms in which a log line is printed."""

import json
from collections.abc import Sequence

from sind_monitoring.query.model import LogLine
from sind_monitoring.text import printable, printable_json, timestamp

_RED, _YELLOW, _PLAIN = "\x1b[31m", "\x1b[33m", "\x1b[0m"
_COLOURS = {"emerg": _RED, "alert": _RED, "crit": _RED, "err": _RED, "warning": _YELLOW}

_encode = json.JSONEncoder(ensure_ascii=False).encode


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
