"""The ways in which a user names jobs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Self

from sind_monitoring.errors import InputError
from sind_monitoring.exporter.history_lines import Run, indexes
from sind_monitoring.query.jobs.model import Job, submitted

MOST_TASKS = 4_000_001  # Slurm's highest MaxArraySize
_HIGHEST = 0xFFFFFFF0
_RANGE = r"[0-9]{1,7}(?:-[0-9]{1,7}(?::[0-9]{1,7})?)?"
# After the id, Slurm's logs add a task's plain number, and `sbatch --parsable` the cluster.
_ID = re.compile(
    rf"""(?:(?:job|step)id=|sluid=)?
    (?: (?P<sluid>s[0-9a-z]{{13}})
      | (?P<number>[0-9]{{1,10}})
        (?: _(?P<task>[0-9]{{1,7}}) | _\[(?P<tasks>{_RANGE}(?:,{_RANGE})*)(?:%[0-9]+)?\] | _\* | _\[\*?\]
          | \+(?P<offset>[0-9]{{1,3}}) )? )
    (?:\.(?P<step>[0-9]{{1,10}}(?:\+[0-9]{{1,3}})?|batch|extern|interactive))?
    (?:\([0-9]+(?:\.\w+)?\))? (?:;[-\w.]+)?""",
    re.ASCII | re.IGNORECASE | re.VERBOSE,
)


@dataclass(frozen=True)
class JobId:
    """A number stands for a job, or for all of an array or of a heterogeneous job. A step stands for its job.

    `tasks` lists some of an array's indexes, and `offset` is a part of a heterogeneous job.
    """

    number: int = 0
    tasks: str = ""
    offset: int | None = None
    sluid: str = ""
    step: str = ""

    @classmethod
    def parse(cls, text: str) -> Self:
        found = _ID.fullmatch(text.strip())
        if not found or not 0 < int(found["number"] or 1) < _HIGHEST:
            raise InputError(
                f"{text[:40]!a} is no job id", "give one such as 42, or 42_7 for an array's task"
            )
        return cls(
            int(found["number"] or 0),
            found["task"] or found["tasks"] or "",
            None if found["offset"] is None else int(found["offset"]),
            f"s{found['sluid'][1:].upper()}" if found["sluid"] else "",
            (found["step"] or "").lower(),
        )

    def __str__(self) -> str:
        tasks = self.tasks and (f"_{self.tasks}" if self.tasks.isdecimal() else f"_[{self.tasks}]")
        offset = "" if self.offset is None else f"+{self.offset}"
        return f"{self.sluid or self.number}{tasks}{offset}{self.step and f'.{self.step}'}"

    def may_name(self, one: Run | Job) -> bool:
        if self.sluid:
            return one.sluid == self.sluid
        return self.number in (one.job_id, one.array_job_id, one.het_job_id)

    def pick(self, jobs: Sequence[Job]) -> list[Job]:
        """The jobs that it names. Where Slurm has used the number again, they are the latest."""
        named = [job for job in jobs if any(map(self.may_name, job.runs))]
        if self.sluid:
            return named
        if self.tasks or self.offset is not None:
            named = [
                job for job in named if (job.array_job_id if self.tasks else job.het_job_id) == self.number
            ]
        named = _latest(named, self.number)
        if self.offset is not None:
            return [job for job in named if job.het_job_offset == self.offset]
        if not self.tasks:
            return named
        wanted = task_set(self.tasks)
        unfound = wanted - {job.array_task_id for job in named}
        unnamed = unfound.difference(*(task_set(job.id.partition("[")[2]) for job in named))
        return [
            job
            for job in named
            if job.array_task_id in wanted
            or not unfound.isdisjoint(task_set(job.id.partition("[")[2]))
            or (unnamed and job.id.endswith("[*]"))
        ]


def _latest(jobs: Sequence[Job], number: int) -> list[Job]:
    """The parts of one submission may differ by a second. One of them has the number as its own."""
    times = list(map(submitted, jobs))
    holders = [time for time, job in zip(times, jobs, strict=True) if job.job_id == number]
    earlier = max((time for time in holders if time < max(holders) - 1), default=None)
    return [job for time, job in zip(times, jobs, strict=True) if earlier is None or time > earlier + 1]


def pick_all(wanted: Sequence[JobId], jobs: Sequence[Job]) -> list[Job]:
    """In the order of `jobs`. No ids stand for all jobs."""
    picked = {id(job) for one in wanted for job in one.pick(jobs)}
    return [job for job in jobs if not wanted or id(job) in picked]


def numbers(wanted: Sequence[JobId]) -> list[int]:
    """What to ask squeue and sacct for. None stand for all jobs."""
    return [] if any(one.sluid for one in wanted) else sorted({one.number for one in wanted})


def display(run: Run) -> str:
    if run.array_job_id is None:
        return str(run.job_id)
    if run.array_task_id is not None:
        return f"{run.array_job_id}_{run.array_task_id}"
    return f"{run.array_job_id}_[{run.array_tasks if isinstance(run.array_tasks, str) else '*'}]"


def task_count(run: Run) -> int:
    if isinstance(run.array_tasks, str):
        return len(task_set(run.array_tasks))
    return run.array_tasks or 1


def task_set(listed: str) -> set[int]:
    """The indexes in a list such as `0-8:2,11%3`."""
    return set(map(int, islice(indexes(listed.partition("%")[0]), MOST_TASKS)))
