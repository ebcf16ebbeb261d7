"""Passes the runs that have ended on to Prometheus, each for a few scrapes, with its true times.

Prometheus keeps them from then on. The exporter reads only as far as it has room, so a burst of jobs, or
a Prometheus that was stopped, delays runs but loses none.
"""

import os
import time
from collections import deque
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import replace

from sind_monitoring.exporter import files, history_lines, history_rows, history_runs, history_use
from sind_monitoring.exporter import history_suspensions as suspensions
from sind_monitoring.exporter.history_lines import CONTROLLERS, FOLDER, RUNS, STEPS, Run, Step
from sind_monitoring.exporter.listing import Cluster

# How many runs a scrape holds: so many for each second of the interval, which is its time limit too.
RUNS_A_SECOND = 100
MOST_RUNS = 1500
# How long a run is served: at least so many intervals, and while there is room, so many seconds.
LEAST_INTERVALS = 1.5
SECONDS = 60
MOST_STEPS = 50_000
MOST_SUSPENSIONS = 2000
CHUNK = 2**18
# After a restart, Prometheus has what is older than so much of each file.
BACKLOG = 2**22
LONGEST_LABEL = 64

FAMILIES = {
    "sind_job_record_submit_time_seconds": "When the run was submitted, in seconds since the epoch.",
    "sind_job_record_start_time_seconds": "When the run started, in seconds since the epoch.",
    "sind_job_record_end_time_seconds": "When the run ended, in seconds since the epoch.",
    "sind_job_record_elapsed_seconds": "How long the run took, without the time for which it was suspended.",
    "sind_job_record_cpus": "CPUs that the run had, or asked for if it never started.",
    "sind_job_record_memory_requested_bytes": "Memory that the run asked for on one node.",
    "sind_job_record_cpu_seconds": "CPU time that the run used on all its nodes.",
    "sind_job_record_memory_peak_bytes": "Peak memory of the run on the node where it was highest.",
    "sind_job_record_node_info": "1 for each node that the run had.",
}

Sample = tuple[str, dict[str, str], float | None]


class Histories:
    """Follows the job records below `root`, which has a folder for each cluster and node. Not thread-safe."""

    def __init__(self, root: str, clock: Callable[[], float] = time.monotonic) -> None:
        self._root, self._clock = root, clock
        self._clusters: dict[str, tuple[str, _History]] = {}

    def forget_all_but(self, clusters: Collection[str]) -> None:
        self._clusters = {name: known for name, known in self._clusters.items() if name in clusters}

    def samples(self, listed: Cluster) -> Iterator[Sample]:
        # The first controller's container tells a cluster from an earlier one of its name.
        cluster, identity = listed.name, "".join(node.container_id for node in listed.nodes[:1])
        if cluster not in self._clusters or self._clusters[cluster][0] != identity:
            self._clusters[cluster] = identity, _History(f"{self._root}/{cluster}")
        for run, steps in self._clusters[cluster][1].advance(self._clock(), listed.interval):
            yield from _samples(run, steps, listed.life)


class _History:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._offsets: dict[str, int] = {}
        self._waiting: deque[Run] = deque()
        self._served: deque[tuple[float, Run]] = deque()
        self._steps: dict[int, dict[tuple[str, int, float], Step]] = {}
        self._step_count = 0
        self._suspensions: deque[suspensions.Request] = deque(maxlen=MOST_SUSPENSIONS)

    def advance(self, now: float, interval: float) -> list[tuple[Run, list[Step]]]:
        for node in CONTROLLERS:
            # squeue's rows come second, so that each finds the hook's line of its run and adds to that.
            for name, parse in ((RUNS, history_lines.runs), (history_rows.ROWS, history_rows.kept_runs)):
                while len(self._waiting) < MOST_RUNS and (content := self._read(node, name)):
                    self._waiting.extend(filter(None, parse(content)))
            self._suspensions.extend(suspensions.kept_requests(self._read(node, suspensions.SUSPENSIONS)))
        self._read_steps()
        least, room = LEAST_INTERVALS * interval, min(MOST_RUNS, RUNS_A_SECOND * interval)
        while self._served:
            crowded = len(self._served) + len(self._waiting) > room
            if now - self._served[0][0] <= (least if crowded else max(2 * least, SECONDS)):
                break
            self._retire(self._served.popleft()[1])
        while self._waiting and len(self._served) < room:
            self._served.append((now, self._waiting.popleft()))
        # After a takeover both controllers may have recorded a run, and a series must not appear twice.
        runs = history_runs.distinct(run for _, run in self._served)
        return [(run, self._steps_of(run)) for run in self._without_suspensions(runs)]

    def _without_suspensions(self, runs: list[Run]) -> Iterator[Run]:
        by_number: dict[int, list[suspensions.Request]] = {}
        for request in self._suspensions:
            by_number.setdefault(request.number, []).append(request)
        for run in runs:
            requests = [one for number in suspensions.numbers(run) for one in by_number.get(number, ())]
            # A copy, because squeue's row or a later request may still come.
            yield replace(run, used=suspensions.used(run, requests)) if requests else run

    def _steps_of(self, run: Run) -> list[Step]:
        return history_use.steps_of(run, list(self._steps.get(run.job_id, {}).values()))

    def _retire(self, run: Run) -> None:
        for step in self._steps_of(run):
            del self._steps[run.job_id][step.node, step.step_id, step.start]
            self._step_count -= 1
        if not self._steps.get(run.job_id):
            self._steps.pop(run.job_id, None)

    def _read_steps(self) -> None:
        for node in files.folders(self._folder):
            for _ in range(BACKLOG // CHUNK):
                if not (content := self._read(node, STEPS)):
                    break
                for step in filter(None, history_lines.steps(node, content)):
                    known = self._steps.setdefault(step.job_id, {})
                    self._step_count -= len(known)
                    known[node, step.step_id, step.start] = step
                    self._step_count += len(known)
                while self._step_count > MOST_STEPS:
                    self._step_count -= len(self._steps.pop(next(iter(self._steps))))

    def _read(self, node: str, name: str) -> bytes:
        """The next whole lines of a node's file. Root on the node may have made anything of it."""
        folder = f"{self._folder}/{node}/{FOLDER}"
        path = f"{folder}/{name}"
        if os.path.islink(folder):
            return b""
        with suppress(OSError):
            descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
            try:
                size = os.fstat(descriptor).st_size
                offset = self._offsets.get(path, size + 1)
                if offset > size or size - offset > 16 * BACKLOG:
                    offset = max(0, size - BACKLOG)
                content = os.pread(descriptor, CHUNK, offset)
            finally:
                os.close(descriptor)
            whole = content.rfind(b"\n") + 1 or (len(content) if len(content) == CHUNK else 0)
            self._offsets[path] = offset + whole
            return content[:whole]
        return b""


def _samples(run: Run, steps: list[Step], life: dict[str, str]) -> Iterator[Sample]:
    array = run.array_job_id
    labels = {
        "node": "controller",
        "role": "controller",
        "job_id": str(run.job_id),
        "sluid": run.sluid,
        "run": str(run.restarts + 1),
        "array_task": f"{array}_{'*' if run.array_task_id is None else run.array_task_id}" if array else "",
        "name": run.name[:LONGEST_LABEL],
        "username": run.user[:LONGEST_LABEL],
        "state": run.state,
        **life,
    }
    start, end = history_use.span(run, steps)
    yield "sind_job_record_submit_time_seconds", labels, run.submit
    yield "sind_job_record_start_time_seconds", labels, start and round(start, 3)
    yield "sind_job_record_end_time_seconds", labels, end and round(end, 3)
    yield "sind_job_record_elapsed_seconds", labels, history_use.elapsed(run, steps)
    yield "sind_job_record_cpus", labels, run.cpus
    yield "sind_job_record_memory_requested_bytes", labels, history_use.memory_asked(run, steps)
    for name, figure in (
        ("sind_job_record_cpu_seconds", history_use.cpu_time(run, steps)),
        ("sind_job_record_memory_peak_bytes", history_use.peak_memory(run, steps)),
    ):
        if figure:
            origin = {"source": figure.source, "lower_bound": str(figure.lower_bound).lower()}
            yield name, labels | origin, figure.value
    for node in dict.fromkeys(run.nodes):
        yield "sind_job_record_node_info", labels | {"node": node, "role": "worker"}, 1
