"""Reads the runs of jobs from squeue and sacct, in columns, as their JSON is many times the size."""

import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field

from sind_monitoring import parallel
from sind_monitoring.exporter.history_lines import Run, hosts
from sind_monitoring.exporter.history_rows import COLUMNS, queued_run, row_run, seconds
from sind_monitoring.records.jobs import rows, squeue
from sind_monitoring.slurm.client import Slurm, SlurmSilentError

# sacct's columns, each with squeue's name for it.
_ACCOUNTING = {
    "JobIDRaw": "JobID",
    "JobID": "JobArrayID",
    "ExitCode": "exit_code",
    "Restarts": "RestartCnt",
    "Submit": "SubmitTime",
    "Start": "StartTime",
    "End": "EndTime",
    "Elapsed": "TimeUsed",
    "JobName": "Name",
    "User": "UserName",
    "Priority": "PriorityLong",
    "AllocTRES": "tres-alloc",
    "Timelimit": "TimeLimit",
    "StdIn": "STDIN",
    "StdOut": "STDOUT",
    "StdErr": "STDERR",
    **{name: name for name in ("SLUID", "State", "Account", "Partition", "Comment", "QOS", "Licenses")},
    **{name: name for name in ("NodeList", "WorkDir", "ReqTRES", "TotalCPU", "MaxRSS", "TRESUsageInTot")},
}
# sacct leaves out a job that ended while it was held or had to wait, unless it is asked by id or by state.
_NEVER_ELIGIBLE = ("--allocations", "--state=CANCELLED,FAILED,DEADLINE", "--endtime=now+1minutes")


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
    outcome = slurm.run(*squeue(COLUMNS, mark), "--noconvert", *states, *_selecting(numbers))
    if outcome.code and "Invalid job id" not in outcome.complaint:
        raise SlurmSilentError(outcome.complaint)
    return parse_queue(outcome.text, mark)


def accounting(slurm: Slurm, numbers: Sequence[int] = ()) -> Accounted:
    """Asked on the db node, as Slurm would try one that is off for many seconds."""
    mark = _mark()

    def ask(options: Sequence[str]) -> Accounted:
        outcome = slurm.run(
            *("sacct", "--noheader", "--parsable", "--noconvert", "--allusers", "--duplicates"),
            *("--starttime=1970-01-02", f"--delimiter={mark}", f"--format={','.join(_ACCOUNTING)}"),
            *options,
            role="db",
        )
        if outcome.code:
            raise SlurmSilentError(outcome.complaint)
        return parse_accounting(outcome.text, mark)

    if numbers:
        return ask(_selecting(numbers))
    accounted, by_state = parallel.each(ask, [(), _NEVER_ELIGIBLE])
    accounted.runs += (run for run in by_state.runs if run.start is None)
    return accounted


def _mark() -> str:
    """Ends each column. A job's name may hold any fixed separator, and newlines."""
    return f"|{secrets.token_hex(4)}|"


def _selecting(numbers: Sequence[int]) -> list[str]:
    return [f"--jobs={','.join(map(str, numbers))}"] if numbers else []


def parse_queue(text: str, mark: str) -> list[Run]:
    return list(map(queued_run, rows(text, mark, len(COLUMNS))))


def parse_accounting(text: str, mark: str) -> Accounted:
    accounted, runs = Accounted(), []
    for cells in rows(text, mark, len(_ACCOUNTING)):
        row = dict(zip(_ACCOUNTING.values(), cells, strict=True))
        job, _, step = row["JobID"].partition(".")
        if not step:
            row["tres-alloc"] = row["tres-per-job"] = row["tres-alloc"] or row["ReqTRES"]
            runs.append(row_run(row, "sacct"))
        elif row["StartTime"].isdecimal() and row["EndTime"].isdecimal():
            # MaxRSS is one task's. The tasks' sum is a node's only if the step had just that node.
            total = re.search(r"(?:^|,)mem=([^,]+)", row["TRESUsageInTot"])
            memory = _size(total[1] if total and len(hosts(row["NodeList"])) == 1 else row["MaxRSS"])
            use = AccountedStep(int(row["StartTime"]), seconds(row["TotalCPU"]), memory)
            accounted.steps.setdefault(int(job), []).append(use)
    for run in sorted(runs, key=lambda run: (run.job_id, run.submit, run.sluid)):
        # The database starts a row with a new SLUID whenever a running job changes its size.
        before = accounted.runs[-1] if accounted.runs else None
        if before and (before.job_id, before.state) == (run.job_id, "RESIZING"):
            accounted.runs.pop()
            run.sluid, run.submit, run.start = before.sluid, before.submit, before.start
            run.used = (before.used or 0) + (run.used or 0)
        accounted.runs.append(run)
    return accounted


def _size(text: str) -> int | None:
    found = re.fullmatch(r"([0-9]+(?:\.[0-9]+)?)([KMGT]?)", text)
    return round(float(found[1]) * 1024 ** " KMGT".index(found[2] or " ")) if found else None
