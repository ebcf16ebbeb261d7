"""Tells which records are of one run, and which runs of one job.

Slurm gives a job id out again after MaxJobId, and after a controller has lost its last seconds. Its own name
for a run is the SLUID, which a requeue changes.
"""

from collections.abc import Iterable
from itertools import chain

from sind_monitoring.exporter.history_lines import ENDED, Run


def distinct(*sources: Iterable[Run]) -> list[Run]:
    """Each run once. The first source that has seen it end is believed, and the others fill its gaps."""
    known: dict[tuple[int, int], list[Run]] = {}
    for run in chain(*sources):
        namesakes = known.setdefault((run.job_id, run.restarts), [])
        for at, other in enumerate(namesakes):
            if other.sluid == run.sluid if other.sluid and run.sluid else other.submit == run.submit:
                namesakes[at] = _joined(other, run)
                break
        else:
            namesakes.append(run)
    return list(chain(*known.values()))


def by_job(runs: Iterable[Run]) -> list[list[Run]]:
    """The runs of each job in order. A requeue raises the count of restarts, and a new job does not."""
    jobs: list[list[Run]] = []
    for run in sorted(runs, key=lambda run: (run.job_id, run.submit, run.sluid, run.restarts)):
        if jobs and jobs[-1][-1].job_id == run.job_id and jobs[-1][-1].restarts < run.restarts:
            jobs[-1].append(run)
        else:
            jobs.append([run])
    return jobs


def _joined(first: Run, second: Run) -> Run:
    if second.state not in ENDED:
        return first
    if first.state not in ENDED:
        return second
    first.sluid = first.sluid or second.sluid
    if first.used is None and second.used is not None:
        first.used, first.counted_by = second.used, second.source
    first.reason, first.unmet = first.reason or second.reason, first.unmet or second.unmet
    if second.array_tasks and isinstance(second.array_tasks, str) and isinstance(first.array_tasks, int):
        first.array_tasks = second.array_tasks
    return first
