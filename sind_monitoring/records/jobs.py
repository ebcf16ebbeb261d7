"""Reads the columns of squeue and sacct, and the jobs in the queue."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

# `Requeue` is 1 for the jobs of srun and salloc too, which Slurm refuses to requeue all the same.
_COLUMNS = (
    *("JobID", "JobArrayID", "HetJobID", "State", "BatchFlag", "Requeue"),
    *("NodeList", "Partition", "Reason"),
)
# None of those columns holds a job owner's text, so a fixed mark will do.
MARK = "|~|"


def squeue(columns: Sequence[str], mark: str) -> tuple[str, ...]:
    """The command that ends each of these columns with `mark`."""
    return ("squeue", "--all", "--noheader", "--Format=" + ",".join(f"{name}:{mark}" for name in columns))


def rows(text: str, mark: str, width: int) -> Iterator[list[str]]:
    """Splits rows of `width` cells that each end with `mark`. A cell may hold line breaks."""
    cells = text.split(mark)
    for at in range(0, len(cells) - width, width):
        yield [cells[at].strip(), *cells[at + 1 : at + width]]


# One row for each task of an array.
LIST_JOBS = (*squeue(_COLUMNS, MARK), "--array")


class QueuedJob(NamedTuple):
    """`number` is the id in Slurm's logs, and `id` the one that users know, such as 7_2 for an array's task.

    `whole` names what is requeued with it: all of a heterogeneous job, but only this task of an array.
    `obstacle` says why it cannot be requeued, and `reason` why it is pending.
    """

    number: str
    id: str
    whole: str
    state: str
    nodes: str
    obstacle: str
    partition: str
    reason: str

    @property
    def running(self) -> bool:
        return self.state in ("RUNNING", "SUSPENDED", "STOPPED", "CONFIGURING")

    @property
    def movable(self) -> bool:
        return self.running and not self.obstacle


def parse_jobs(listing: str) -> list[QueuedJob]:
    """Reads the output of LIST_JOBS."""
    jobs = []
    for number, name, leader, state, batch, requeue, nodes, *rest in rows(listing, MARK, len(_COLUMNS)):
        whole = leader if leader.isdecimal() and int(leader) else name
        obstacle = (
            "srun or salloc started it" if batch == "0" else "it has Requeue=0" if requeue == "0" else ""
        )
        jobs.append(QueuedJob(number, name, whole, state, nodes, obstacle, *rest))
    return jobs
