"""The ways in which a user names jobs."""

import re
from dataclasses import dataclass
from itertools import islice
from typing import Self

from sind_monitoring.errors import InputError
from sind_monitoring.exporter.history_lines import Run, indexes

MOST_TASKS = 4_000_001  # Slurm's highest MaxArraySize
_HIGHEST = 0xFFFFFFF0


@dataclass(frozen=True)
class JobId:
    """A number stands for a job, or for all of an array or of a heterogeneous job."""

    number: int
    task: int | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        found = re.fullmatch(r"([0-9]{1,10})(?:_([0-9]{1,7}))?", text.strip())
        if not found or not 0 < int(found[1]) < _HIGHEST:
            raise InputError(
                f"{text[:40]!a} is no job id", "give one such as 42, or 42_7 for an array's task"
            )
        return cls(int(found[1]), None if found[2] is None else int(found[2]))

    def __str__(self) -> str:
        return str(self.number) if self.task is None else f"{self.number}_{self.task}"

    def pick(self, runs: list[Run]) -> set[int]:
        """The plain ids of the jobs that it names."""
        if self.task is None:
            return {
                run.job_id for run in runs if self.number in (run.job_id, run.array_job_id, run.het_job_id)
            }
        array = [run for run in runs if run.array_job_id == self.number]
        own = {run.job_id for run in array if run.array_task_id == self.task}
        return own or {run.job_id for run in array if _may_hold(run.array_tasks, self.task)}


def display(run: Run) -> str:
    if run.array_job_id is None:
        return str(run.job_id)
    if run.array_task_id is not None:
        return f"{run.array_job_id}_{run.array_task_id}"
    return f"{run.array_job_id}_[{run.array_tasks if isinstance(run.array_tasks, str) else '*'}]"


def task_count(run: Run) -> int:
    if isinstance(run.array_tasks, str):
        return len(_tasks(run.array_tasks))
    return run.array_tasks or 1


def _tasks(listed: str) -> list[str]:
    return list(islice(indexes(listed.partition("%")[0]), MOST_TASKS))


def _may_hold(tasks: str | int | None, task: int) -> bool:
    return str(task) in _tasks(tasks) if isinstance(tasks, str) else tasks is not None
