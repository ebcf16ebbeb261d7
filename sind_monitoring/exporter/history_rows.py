"""Runs as squeue and sacct print them, and the rows of squeue that a controller keeps."""

import re
from collections.abc import Iterator, Mapping, Sequence

from sind_monitoring.exporter.history_lines import ENDED, FORMAT, Run, gres, hosts, resources

ROWS = "squeue.txt"
# The stored rows have these columns in this order, and templates/jobs/keep.sh reads the first five.
COLUMNS = (
    *("NodeList", "Reason", "StartTime", "EndTime", "TimeUsed", "JobID", "JobArrayID", "SLUID", "State"),
    *("exit_code", "RestartCnt", "SubmitTime", "Name", "UserName", "Account", "Partition", "Comment", "QOS"),
    *("Licenses", "PriorityLong", "Dependency", "tres-alloc", "tres-per-node", "tres-per-job"),
    *("tres-per-socket", "tres-per-task", "TimeLimit", "WorkDir", "STDIN", "STDOUT", "STDERR", "BatchFlag"),
)
_CELL_END, _LINE_BREAK = "\x1f", "\x1e"


def kept_runs(content: bytes) -> Iterator[Run | None]:
    """The runs that have ended. None stands for a line that is damaged, or in another format."""
    for line in filter(None, content.decode(errors="replace").split("\n")[:-1]):
        version, *cells = line.replace(_LINE_BREAK, "\n").split(_CELL_END)
        try:
            run = queued_run(cells) if version == str(FORMAT) else None
        except ValueError:
            run = None
        if run is None or run.state in ENDED:
            yield run


def queued_run(cells: Sequence[str]) -> Run:
    return row_run(dict(zip(COLUMNS, cells, strict=True)), "squeue")


def row_run(cells: Mapping[str, str], source: str) -> Run:
    """`cells` is by squeue's names for the columns. One that is missing counts as empty."""
    row = dict.fromkeys(COLUMNS, "") | {name: cell for name, cell in cells.items() if cell != "(null)"}
    state, nodes = row["State"].partition(" ")[0], hosts(row["NodeList"].replace("None assigned", ""))
    code, _, signal = row["exit_code"].partition(":")
    node_count, cpus, memory = resources(row["tres-alloc"])
    array = re.fullmatch(r"(\d+)_(?:(\d+)|\[(.*)\])", row["JobArrayID"])
    part = re.fullmatch(r"(\d+)\+(\d+)", row["JobArrayID"])
    submit, start = integer(row["SubmitTime"]) or 0, integer(row["StartTime"])
    # A pending job has an expected start, and a running one an expected end.
    started = bool(nodes) and state != "PENDING" and (start or 0) >= submit
    used = seconds(row["TimeUsed"])
    return Run(
        job_id=int(row["JobID"]),
        sluid=row["SLUID"],
        state=state,
        submit=submit,
        restarts=integer(row["RestartCnt"]) or 0,
        start=start if started else None,
        expected_start=start if state == "PENDING" else None,
        end=integer(row["EndTime"]) if state in ENDED else None,
        used=round(used) if started and used is not None else None,
        status=(integer(signal) or 0) or (integer(code) or 0) << 8,
        name=row["Name"],
        user=row["UserName"],
        account=row["Account"],
        partition=row["Partition"],
        comment=row["Comment"],
        reason="" if row["Reason"] == "None" else row["Reason"],
        qos=row["QOS"],
        gres=gres(",".join(row[f"tres-per-{scope}"] for scope in ("node", "job", "socket", "task"))),
        licenses=row["Licenses"],
        priority=integer(row["PriorityLong"]),
        dependency=re.sub(r"\(\w+\)", "", row["Dependency"]),
        unmet=row["Dependency"],
        nodes=nodes,
        node_count=node_count,
        cpus=cpus,
        memory=memory,
        time_limit=round(seconds(row["TimeLimit"]) or 0) or None,
        array_job_id=int(array[1]) if array else None,
        array_task_id=integer(array[2] or "") if array else None,
        array_tasks=array[3] if array else None,
        het_job_id=int(part[1]) if part else None,
        het_job_offset=int(part[2]) if part else None,
        work_dir=row["WorkDir"],
        stdin=row["STDIN"],
        stdout=row["STDOUT"],
        stderr=row["STDERR"],
        batch=row["BatchFlag"] not in ("", "0"),
        source=source,
    )


def integer(text: str) -> int | None:
    return int(text) if text.isdecimal() else None


def seconds(text: str) -> float | None:
    """Reads `[DAYS-][HOURS:]MINUTES:SECONDS`."""
    found = re.fullmatch(r"(?:(\d+)-)?(?:(\d+):)?(\d+):(\d+(?:\.\d+)?)", text)
    if not found:
        return None
    days, hours, minutes, rest = map(float, found.groups("0"))
    return ((days * 24 + hours) * 60 + minutes) * 60 + rest
