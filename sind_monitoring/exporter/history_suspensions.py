"""For how long `scontrol suspend` held a run. A requeue resets Slurm's count, so only the log tells."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from sind_monitoring.exporter.history_lines import FORMAT, Run, indexes

SUSPENSIONS = "suspensions.txt"
MOST_TASKS = 100_000
# As templates/jobs/keep.sh writes it.
_LINE = re.compile(rf"^{FORMAT} (\d{{1,12}}) (suspend|resume) (\d{{1,10}})(?:_(\S+)|\+\d+)?$", re.MULTILINE)


class Request(NamedTuple):
    """A suspension or a resumption of a job, of a whole array, or of some of its `tasks`."""

    time: int
    suspend: bool
    number: int
    tasks: str


def kept_requests(content: bytes) -> Iterator[Request]:
    for time, verb, number, tasks in _LINE.findall(content.decode(errors="replace")):
        yield Request(int(time), verb == "suspend", int(number), tasks.strip("*"))


def numbers(run: Run) -> set[int]:
    """Those by which a request may name the run."""
    return {run.job_id, run.array_job_id or 0, run.het_job_id or 0} - {0}


def used(run: Run, requests: Iterable[Request]) -> int | None:
    """`Run.used`, if that is known or the run was suspended. `requests` are those of its `numbers`."""
    if run.used is not None or not run.start or not run.end:
        return run.used
    total, since = 0, None
    for request in sorted(requests, key=lambda request: request.time):
        tasks = islice(indexes(request.tasks), MOST_TASKS)
        named = not request.tasks or any(int(task) == run.array_task_id for task in tasks)
        if not (named and run.start <= request.time <= run.end):
            continue
        if request.suspend and since is None:
            since = request.time
        elif not request.suspend and since is not None:
            total, since = total + request.time - since, None
    total += 0 if since is None else int(run.end) - since
    return max(0, int(run.end - run.start) - total) if total else None
