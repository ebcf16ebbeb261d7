"""The jobs of the judged time, with the times of their runs."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from sind_monitoring.query.jobs.model import History, Job, ended, seconds


@dataclass(frozen=True)
class JobRecords:
    """`lack` says why jobs may be missing, if any may."""

    jobs: tuple[Job, ...] = ()
    lack: str = ""

    @classmethod
    def of(cls, history: History) -> Self:
        return cls(history.jobs, next(iter(history.notes), ""))

    def since(self, start: float) -> list[Job]:
        """Those that had not ended by then. Slurm's times are cut to whole seconds."""
        return [job for job in self.jobs if not job.finished or ended(job) >= math.floor(start)]

    def outcomes(self, start: float) -> dict[str, int]:
        """How many jobs are in each of Slurm's states, the most frequent first."""
        counts: Counter[str] = Counter()
        for job in self.since(start):
            counts[job.state] += job.tasks
        return dict(counts.most_common())

    def runs(self, first: float, last: float, job_id: int | None = None) -> Iterator[Job]:
        """The runs, of one job or of any, that were under way at some time from `first` to `last`."""
        for job in self.jobs if job_id is None else self._by_id.get(job_id, ()):
            for run in job.runs:
                if run.start_time and seconds(run.start_time) <= last + 1 and ended(run) >= first - 1:
                    yield run

    @cached_property
    def _by_id(self) -> dict[int, list[Job]]:
        by_id: dict[int, list[Job]] = {}
        for job in self.jobs:
            for number in {job.job_id, job.het_job_id or job.job_id}:
                by_id.setdefault(number, []).append(job)
        return by_id
