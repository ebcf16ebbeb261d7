"""Reads the runs of jobs from squeue and sacct, in columns, as their JSON is many times the size."""

import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field

from sind_monitoring.exporter.history_lines import ENDED, Run, hosts, resources
from sind_monitoring.records.jobs import rows, squeue
from sind_monitoring.slurm.client import Slurm, SlurmSilentError

_QUEUE = (
    *("JobID", "JobArrayID", "State", "exit_code", "RestartCnt", "SubmitTime", "StartTime", "EndTime"),
    *("Name", "UserName", "Account", "Partition", "Comment", "NodeList", "tres-alloc", "TimeLimit"),
    *("WorkDir", "STDOUT", "STDERR", "HetJobID", "BatchFlag", "Reason"),
)
_ACCOUNTING = (
    *("JobIDRaw", "JobID", "State", "ExitCode", "Restarts", "Submit", "Start", "End"),
    *("JobName", "User", "Account", "Partition", "Comment", "NodeList", "AllocTRES", "Timelimit"),
    *("WorkDir", "StdOut", "StdErr", "ReqTRES", "TotalCPU", "MaxRSS", "TRESUsageInTot"),
)


@dataclass(frozen=True, slots=True)
class AccountedStep:
    start: float
    cpu_seconds: float | None
    memory: int | None


@dataclass
class Accounted:
    """`steps` is by job id."""

    runs: list[Run] = field(default_factory=list)
    steps: dict[int, list[AccountedStep]] = field(default_factory=dict)


def queue(slurm: Slurm, numbers: Sequence[int] = (), *, ended: bool = True) -> list[Run]:
    """The jobs that slurmctld has in memory: all, or those with these ids."""
    mark, states = _mark(), ["--states=all"] if ended else []
    outcome = slurm.run(*squeue(_QUEUE, mark), "--noconvert", *states, *_selecting(numbers))
    if outcome.code and "Invalid job id" not in outcome.complaint:
        raise SlurmSilentError(outcome.complaint)
    return parse_queue(outcome.text, mark)


def accounting(slurm: Slurm, numbers: Sequence[int] = ()) -> Accounted:
    """Asked on the db node, as Slurm would try one that is off for many seconds."""
    mark = _mark()
    outcome = slurm.run(
        *("sacct", "--noheader", "--parsable", "--noconvert", "--allusers", "--duplicates"),
        *("--starttime=1970-01-02", f"--delimiter={mark}", f"--format={','.join(_ACCOUNTING)}"),
        *_selecting(numbers),
        role="db",
    )
    if outcome.code:
        raise SlurmSilentError(outcome.complaint)
    return parse_accounting(outcome.text, mark)


def _mark() -> str:
    """Ends each column. A job's name may hold any fixed separator, and newlines."""
    return f"|{secrets.token_hex(4)}|"


def _selecting(numbers: Sequence[int]) -> list[str]:
    return [f"--jobs={','.join(map(str, numbers))}"] if numbers else []


def parse_queue(text: str, mark: str) -> list[Run]:
    runs = []
    for row in rows(text, mark, len(_QUEUE)):
        run = _run(row, row[14], "squeue")
        run.het_job_id = _integer(row[19]) or None
        run.batch = row[20] != "0"
        run.reason = "" if row[21] == "None" else row[21]
        runs.append(run)
    return runs


def parse_accounting(text: str, mark: str) -> Accounted:
    accounted = Accounted()
    for row in rows(text, mark, len(_ACCOUNTING)):
        job, _, step = row[0].partition(".")
        if not step:
            accounted.runs.append(_run(row, row[14] or row[19], "sacct"))
        elif row[6].isdecimal() and row[7].isdecimal():
            # MaxRSS is one task's. The tasks' sum is a node's only if the step had just that node.
            total = re.search(r"(?:^|,)mem=([^,]+)", row[22])
            memory = _size(total[1] if total and len(hosts(row[13])) == 1 else row[21])
            use = AccountedStep(int(row[6]), _seconds(row[20]), memory)
            accounted.steps.setdefault(int(job), []).append(use)
    return accounted


def _run(row: Sequence[str], tres: str, source: str) -> Run:
    """The first 19 columns mean the same in both commands."""
    name, user, account, partition, comment, listed, _, limit, work_dir, stdout, stderr = (
        "" if cell == "(null)" else cell for cell in row[8:19]
    )
    state, nodes = row[2].partition(" ")[0], hosts(listed.replace("None assigned", ""))
    code, _, signal = row[3].partition(":")
    node_count, cpus, memory = resources(tres)
    array = re.fullmatch(r"(\d+)_(?:(\d+)|\[(.*)\])", row[1])
    part = re.fullmatch(r"(\d+)\+\d+", row[1])
    submit, start, end = _integer(row[5]) or 0, _integer(row[6]), _integer(row[7])
    return Run(
        job_id=int(row[0]),
        state=state,
        submit=submit,
        restarts=_integer(row[4]) or 0,
        # A pending job has an expected start, and a running one an expected end.
        start=start if nodes and state != "PENDING" and (start or 0) >= submit else None,
        end=end if state in ENDED else None,
        status=(_integer(signal) or 0) or (_integer(code) or 0) << 8,
        name=name,
        user=user,
        account=account,
        partition=partition,
        comment=comment,
        nodes=nodes,
        node_count=node_count,
        cpus=cpus,
        memory=memory,
        time_limit=round(_seconds(limit) or 0) or None,
        array_job_id=int(array[1]) if array else None,
        array_task_id=_integer(array[2] or "") if array else None,
        array_tasks=array[3] if array else None,
        het_job_id=int(part[1]) if part else None,
        work_dir=work_dir,
        stdout=stdout,
        stderr=stderr,
        source=source,
    )


def _integer(text: str) -> int | None:
    return int(text) if text.isdecimal() else None


def _size(text: str) -> int | None:
    found = re.fullmatch(r"([0-9]+(?:\.[0-9]+)?)([KMGT]?)", text)
    return round(float(found[1]) * 1024 ** " KMGT".index(found[2] or " ")) if found else None


def _seconds(text: str) -> float | None:
    """Reads `[DAYS-][HOURS:]MINUTES:SECONDS`."""
    found = re.fullmatch(r"(?:(\d+)-)?(?:(\d+):)?(\d+):(\d+(?:\.\d+)?)", text)
    if not found:
        return None
    days, hours, minutes, seconds = map(float, found.groups("0"))
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds
