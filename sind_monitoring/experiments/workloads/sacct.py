"""Reads the output of `sacct --parsable` or `--parsable2`, with any columns that tell when a job ran."""

import csv
import math
import re
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import lru_cache
from itertools import combinations_with_replacement, islice
from typing import TypeVar

from sind_monitoring.config.files import place
from sind_monitoring.errors import InputError
from sind_monitoring.experiments.workloads.model import Request, Row
from sind_monitoring.exporter.history_rows import seconds
from sind_monitoring.text import printable_line, quoted

T = TypeVar("T")

COMMAND = "sacct -a -X -P -o JobID,JobName,User,Account,Partition,Submit,Start,Elapsed,Timelimit,AllocTRES"
_ASK_AGAIN = f"make the file with {COMMAND}"
_COLUMNS = frozenset(
    """jobid jobidraw jobname user uid account partition qos submit eligible start end elapsed elapsedraw
    timelimit timelimitraw alloccpus ncpus reqcpus nnodes allocnodes reqnodes reqmem alloctres reqtres state
    exitcode""".split()  # noqa: SIM905
)
# sacct escapes nothing, so these may hold the delimiter and line breaks. The likeliest come first.
_FREE_TEXT = (
    *("constraints", "jobname", "submitline", "comment", "workdir", "admincomment", "systemcomment"),
    *("extra", "stdout", "stderr", "stdin"),
)
_MISSING = frozenset({"unknown", "none", "invalid", "n/a", "(null)"})
_NOT_ENDED = ("RUNNING", "SUSPENDED")
_EPOCH = datetime(1970, 1, 1)
_MOST_LINES = 200
_MOST_TRIES = 500
_ID = re.compile(r"[0-9]+(_[0-9]+|_\[.*|\+[0-9]+)?(\.\S+)?")
_STATE = re.compile(r"[A-Za-z_]+( by \S+)?\+?")
_AMOUNT = re.compile(r"([0-9]{1,15}(?:\.[0-9]+)?)([KMGTP]?)([nc?]?)", re.IGNORECASE)


# Most rows share most of their values.
_remembered = lru_cache(maxsize=1024)


def is_header(line: str) -> bool:
    words = re.split(r"[|,;\s]+", line.lower().replace('"', "").strip())
    return len(_COLUMNS.intersection(words)) > 1 and all(re.fullmatch(r"\w*", word) for word in words)


def rows(lines: Iterator[tuple[int, str]], origin: str) -> Iterator[Row]:
    """Whatever stands above the header, such as the command, is passed over, and so are steps."""
    number, header = next(pair for pair in lines if is_header(pair[1]))
    table = _Table(header, place(origin, number))
    for number, line in lines:
        if line == header or not line.strip(f"{table.delimiter} \t") or line.startswith("#"):
            continue
        cells = table.split(line)
        if len(cells) < table.width and table.free:
            if table.width - 1 in table.free and not any(map(_ID.fullmatch, cells[:1])):
                continue  # the rest of the last row's last cell
            cells = table.continued(cells, lines)
        try:
            row = table.row(cells)
        except InputError as error:
            raise InputError(f"{place(origin, number)}: {error.cause}", error.remedy) from None
        if row:
            yield row


class _Table:
    def __init__(self, header: str, where: str) -> None:
        self.delimiter = next((mark for mark in "|;,\t" if mark in header.strip()), "")
        if not self.delimiter:
            raise InputError(f"{where}: this is sacct's table for people, which cuts values", _ASK_AGAIN)
        # sacct quotes nothing, but a spreadsheet that saved its output does.
        self.is_csv = self.delimiter != "|" or '"' in header
        # A spreadsheet that split the rows at the commas in them fills up the shorter ones.
        self.padding = "" if self.is_csv else header[len(header.rstrip(",;")) :][:1]
        self.names = [re.sub(r"[^a-z]", "", name.lower()) for name in self.split(header)]
        self.width = len(self.names)
        self.last_id = ""
        self.free = [self.names.index(name) for name in _FREE_TEXT if name in self.names]
        has = set(self.names)
        if not has & {"submit", "eligible"}:
            raise InputError(f"{where}: there is no column Submit", _ASK_AGAIN)
        if not (has & {"elapsed", "elapsedraw"} or has >= {"start", "end"}):
            raise InputError(f"{where}: there is no column Elapsed, and no Start with End", _ASK_AGAIN)

    def split(self, line: str) -> list[str]:
        if self.is_csv and '"' in line:
            return next(csv.reader([line[: csv.field_size_limit()]], delimiter=self.delimiter))
        return line.rstrip(self.padding).split(self.delimiter)

    def continued(self, cells: list[str], lines: Iterator[tuple[int, str]]) -> list[str]:
        """The whole of a row that a line break in a free text has cut, or else these cells."""
        whole = cells
        for _, line in islice(lines, _MOST_LINES) if len(cells) - 1 in self.free else ():
            first, *others = self.split(line)
            whole = [*whole[:-1], f"{whole[-1]} {first}", *others]
            if len(whole) >= self.width:
                break
        return whole if len(whole) == self.width else cells

    def is_first_step(self, row: dict[str, str]) -> bool:
        """A spreadsheet takes the step 42.0 for a number, and saves it as 42."""
        above, self.last_id = self.last_id, row.get("jobid") or row.get("jobidraw", "")
        repeated = self.is_csv and bool(above) and self.last_id == above.partition(".")[0]
        return repeated and not any(map(row.get, ("user", "partition", "timelimit", "timelimitraw")))

    def row(self, cells: list[str]) -> Row | None:
        """Surplus cells belong to free texts: to the first choice of them with which the rest makes sense."""
        surplus = len(cells) - self.width
        if not surplus or (surplus == -1 and not self.names[-1]):
            row = dict(zip(self.names, map(str.strip, cells), strict=False))
            job = _job(row)
            return None if self.is_first_step(row) else job
        for owners in islice(combinations_with_replacement(self.free, max(surplus, 0)), _MOST_TRIES):
            joined = list(cells)
            for at in sorted(owners):
                joined[at : at + 2] = [self.delimiter.join(joined[at : at + 2])]
            try:
                if owners:
                    return self.row(joined)
            except InputError:
                continue
        raise InputError(
            f"the row has {len(cells)} fields, and the header has {self.width}", "mend the row or remove it"
        )


def _job(row: dict[str, str]) -> Row | None:
    def first(read: Callable[[str], T], *names: str) -> T | None:
        """The value of the first of these columns that has one."""
        for name in names:
            if (cell := row.get(name)) and cell.lower() not in _MISSING:
                try:
                    return read(cell)
                except ValueError:
                    raise InputError(f"{quoted(cell)} is no value for {name}", _REMEDIES[read]) from None
        return None

    job_id = first(_job_id, "jobid", "jobidraw")
    # Without their ids, steps are the rows that have no user and no partition.
    owners = [row[name] for name in ("user", "partition") if name in row]
    if "." in job_id if job_id else (owners and not any(owners)) or row.get("jobname") in ("batch", "extern"):
        return None
    submit = first(_moment, "submit", "eligible")
    start, end = first(_moment, "start"), first(_moment, "end")
    elapsed = first(_count, "elapsedraw") if "elapsedraw" in row else first(_duration, "elapsed")
    limit = first(_minutes, "timelimitraw") or first(_duration, "timelimit")
    tres = first(_resources, "alloctres", "reqtres") or {}
    nodes = first(_count, "nnodes") or first(_count, "allocnodes") or tres.get("node")
    nodes = nodes or first(_count, "reqnodes")
    cpus = first(_count, "alloccpus") or first(_count, "ncpus") or tres.get("cpu")
    cpus = cpus or first(_count, "reqcpus")
    asked, scope = first(_memory, "reqmem") or (0, "")
    memory = tres.get("mem") or asked * {"c": cpus or 1, "n": nodes or 1}.get(scope, 1)
    state = (first(_state, "state") or "").upper()

    if elapsed is None and start is not None and end is not None:
        elapsed = end - start
    if submit is None:
        return "it has no submit time"
    unstarted = state.startswith("PENDING") or "[" in (job_id or "") or ("start" in row and start is None)
    if unstarted or (state.startswith("CANCELLED") and not elapsed):
        return "it never started"
    if state.startswith(_NOT_ENDED) or ("end" in row and end is None):
        return "it had not ended"
    if elapsed is None or elapsed < 0:
        return "it has no run time"
    gres = (
        f"{name[5:]}:{math.ceil(count / (nodes or 1))}"
        for name, count in tres.items()
        # A type's count is a part of its name's, and gpumem and gpuutil are measurements.
        if name.startswith("gres/") and count and ":" not in name and name[5:] not in ("gpumem", "gpuutil")
    )
    name = row.get("jobname", "").encode(errors="replace").decode()
    return Request(
        submit=submit,
        runtime=elapsed,
        name=printable_line(name)[:60] or f"sacct-{job_id or 'job'}",
        time_limit=limit or None,
        cpus=math.ceil(cpus) if cpus else None,
        nodes=math.ceil(nodes) if nodes else None,
        memory_per_cpu=memory / (cpus or nodes or 1) or None,
        gres=",".join(gres),
        user=row.get("user") or row.get("uid", ""),
        account=row.get("account", ""),
        partition=row.get("partition", ""),
        qos=row.get("qos", ""),
    )


def _matched(pattern: re.Pattern[str], cell: str) -> re.Match[str]:
    if not (found := pattern.fullmatch(cell)):
        raise ValueError(cell)
    return found


def _job_id(cell: str) -> str:
    return _matched(_ID, cell)[0]


@_remembered
def _state(cell: str) -> str:
    return _matched(_STATE, cell)[0]


def _moment(cell: str) -> float:
    """Times without a zone are all in the same one, and only their distances matter."""
    if cell.isdecimal() and len(cell) < 12:
        return float(cell)
    moment = datetime.fromisoformat(cell)
    return moment.timestamp() if moment.tzinfo else (moment - _EPOCH).total_seconds()


@_remembered
def _duration(cell: str) -> float:
    if cell.lower() in ("unlimited", "partition_limit"):
        return math.inf
    if len(cell) > 20 or (value := seconds(cell)) is None:
        raise ValueError(cell)
    return value


@_remembered
def _minutes(cell: str) -> float:
    return _count(cell) * 60 if cell[0].isdecimal() else _duration(cell)


@_remembered
def _count(cell: str) -> float:
    """Older versions write 1024 CPUs as 1K."""
    amount, unit, _ = _matched(_AMOUNT, cell).groups()
    return float(float(amount) * 1024 ** " KMGTP".index(unit.upper() or " "))


@_remembered
def _memory(cell: str) -> tuple[float, str]:
    """MiB, and whether that is for each CPU (c), each node (n) or, since Slurm 21.08, the job."""
    amount, unit, scope = _matched(_AMOUNT, cell).groups()
    return float(amount) * 1024.0 ** ("KMGTP".index(unit.upper() or "M") - 1), scope.lower()


@_remembered
def _resources(cell: str) -> dict[str, float]:
    pairs = (item.split("=") for item in cell.lower().split(",") if item)
    return {
        name: _memory(amount)[0] if name == "mem" else _count(amount)
        for name, amount in pairs
        if name in ("cpu", "node", "mem") or name.startswith("gres/")
    }


_REMEDIES: dict[Callable[[str], object], str] = {
    _job_id: "write an id such as 42, 42_7 or 42.batch",
    _state: "write a state such as COMPLETED",
    _moment: "write a time such as 2026-01-31T08:00:00, as sacct does without SLURM_TIME_FORMAT",
    _duration: "write a duration such as 1-02:03:04",
    _minutes: "write a number of minutes",
    _count: "write a number",
    _memory: "write a size such as 4G",
    _resources: "write a list such as cpu=4,mem=8G,node=1",
}
