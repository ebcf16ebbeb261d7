"""Reads a trace in the Standard Workload Format of the Parallel Workloads Archive."""

import math
import re
from collections.abc import Iterable, Iterator

from sind_monitoring.config.files import place
from sind_monitoring.errors import InputError
from sind_monitoring.experiments.workloads.model import Request, Row
from sind_monitoring.text import quoted

_FIELDS = (
    *("job number", "submit time", "wait time", "run time", "allocated processors", "CPU time"),
    *("used memory", "requested processors", "requested time", "requested memory", "status"),
    *("user", "group", "executable", "queue", "partition", "preceding job", "think time"),
)
# Those that follow are labels, for which some converters write names.
_NUMBERS = _FIELDS.index("user")
# A job that was swapped out has a row for each part, beside the one for the whole.
_PARTS = (2, 3, 4)
_CANCELLED = 5
_LARGEST = 1e15


def starts(line: str) -> bool:
    """Whether a file with this line near its top is such a trace."""
    return bool(re.match(r"\s*(;|(-?[0-9][0-9.]*\s+){4})", line))


def rows(lines: Iterable[tuple[int, str]], origin: str) -> Iterator[Row]:
    """A negative number stands for a value that is missing."""
    for number, line in lines:
        cells = line.partition(";")[0].split()
        if not cells or cells[0].startswith("#"):
            continue
        if len(cells) < len(_FIELDS):
            raise InputError(
                f"{place(origin, number)}: a row of an SWF trace has {len(_FIELDS)} fields, "
                f"and this has {len(cells)}",
                'write -1 for a missing value, and start a comment with ";"',
            )
        try:
            values = list(map(float, cells[:_NUMBERS]))
        except ValueError:
            values = [math.nan]
        if not sum(map(abs, values)) < _LARGEST * _NUMBERS:
            name, cell = next(pair for pair in zip(_FIELDS, cells, strict=False) if not _is_number(pair[1]))
            raise InputError(
                f"{place(origin, number)}: the {name} is {quoted(cell)}",
                "write a number such as 12.5, or -1 if it is missing",
            )
        yield _row(values, cells)


def _is_number(cell: str) -> bool:
    try:
        return abs(float(cell)) < _LARGEST
    except ValueError:
        return False


def _row(values: list[float], cells: list[str]) -> Row:
    _, submit, _, runtime, allocated, _, _, requested, limit, kib, status = values
    cpus = allocated if allocated > 0 else requested
    if status in _PARTS:
        return "it is a part of another row's job"
    if status == _CANCELLED and runtime <= 0:
        return "it was cancelled before it started"
    if submit < 0:
        return "it has no submit time"
    if runtime < 0:
        return "it has no run time"
    if cpus <= 0:
        return "it has no count of CPUs"
    user, group = ("" if cell.startswith("-") else cell for cell in cells[_NUMBERS : _NUMBERS + 2])
    return Request(
        submit=submit,
        runtime=runtime,
        name=f"swf-{cells[0]}",
        time_limit=limit if limit > 0 else None,
        cpus=math.ceil(cpus),
        memory_per_cpu=kib / 1024 if kib > 0 else None,
        user=user,
        account=group,
    )
