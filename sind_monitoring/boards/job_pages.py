"""Gathers what a report shows of each job: its record, its use over time and its log lines."""

import math
import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise

from msgspec import structs

from sind_monitoring.boards import journal, macros
from sind_monitoring.boards.model import Ended
from sind_monitoring.boards.result import JobPage, Line, NodeUse
from sind_monitoring.boards.sampling import Point, Sampler, Scope
from sind_monitoring.query.jobs.lines import Attribution, script_tag, tagged_message
from sind_monitoring.query.jobs.model import History, Job, ended, seconds, submitted
from sind_monitoring.query.model import SECOND, LogLine

MOST_POINTS = 120
MOST_LINES = 200
SHORTEST_SPAN = 0.5

_FAILED = ("FAILED", "TIMEOUT", "OUT_OF_MEMORY", "NODE_FAIL", "BOOT_FAIL", "DEADLINE")
_COUNTS: dict[Ended, Callable[[Job], bool]] = {
    "all": lambda _: True,
    "not completed": lambda run: run.state != "COMPLETED",
    # A run that RequeueExit sent back had failed first, which is how Grafana sees it.
    "failed": lambda run: (
        run.state in _FAILED
        or (run.state == "REQUEUED" and run.killed_by != "requeue" and bool(run.exit_code))
    ),
}
# What no user writes. Replacing a part of one would only break the record.
_OWN_FIELDS = re.compile(r"id|sluid|state|killed_by|source|\w+_time")
# A SLUID, a plain number or a task.
_NAME = re.compile(r"\bs[0-9A-Z]{13}\b|[0-9]+(?:_[0-9]+)?")


def redacted(job: Job, clean: Callable[[str], str]) -> Job:
    texts = {
        name: clean(value)
        for name, value in structs.asdict(job).items()
        if isinstance(value, str) and not _OWN_FIELDS.fullmatch(name)
    }
    return structs.replace(job, **texts, earlier_runs=tuple(redacted(run, clean) for run in job.earlier_runs))


class PeriodJobs:
    """The jobs that had not ended when a report's period began."""

    def __init__(self, history: History, scope: Scope) -> None:
        self.recorded = history.recorded
        self.notes = history.notes
        self._every = history.jobs
        first = math.floor(scope.start)  # Slurm's times are cut to whole seconds.
        self.jobs = [job for job in history.jobs if ended(job) >= first]
        runs = (run for job in self.jobs for run in job.runs)
        self.ended_runs = [run for run in runs if first <= ended(run) <= scope.end]
        self._namesakes: defaultdict[str, list[Job]] = defaultdict(list)
        for job in self.jobs:
            self._namesakes[str(job.job_id)].append(job)

    def count(self, which: Ended) -> int:
        """Counts runs that ended in the period, and each task where some share a record."""
        return sum(run.tasks for run in self.ended_runs if _COUNTS[which](run))

    def display_id(self, label: str) -> str:
        """Turns the label `job_id` into the id that Slurm prints, unless the number was used for several."""
        ids = {job.id for job in self._namesakes.get(label, ())}
        return ids.pop() if len(ids) == 1 else label

    def pages(self, use: "Use", lines: Sequence[LogLine]) -> list[JobPage]:
        """`lines` are oldest first."""
        attribution = Attribution(self._every)
        index, pages = _LineIndex(lines, attribution), []
        for job in self.jobs:
            namesakes, first = self._namesakes[str(job.job_id)], submitted(job)
            until = min((at for at in map(submitted, namesakes) if at > first), default=math.inf)
            nodes, cpu = use.of(job, until)
            own = index.candidates(job)
            if own:
                own = list(filter(attribution.concerns([job], whole_array=job.tasks > 1), own))
            shown = [_tagged(line) for line in own[-MOST_LINES:]]
            pages.append(JobPage(job, cpu, nodes, use.queue_reasons(job), shown, len(own) - len(shown)))
        return pages


class _LineIndex:
    """Narrows down the lines that may be about a job. Trying each line on each job would take minutes."""

    def __init__(self, lines: Sequence[LogLine], attribution: Attribution) -> None:
        self._lines, self._attribution = lines, attribution
        self._by_name: defaultdict[str, list[int]] = defaultdict(list)
        # The times and places of the scripts' lines that name no job of their node.
        self._unnamed: defaultdict[str, list[tuple[float, int]]] = defaultdict(list)
        for place, line in enumerate(lines):
            for name in set(_NAME.findall(line.message)):
                self._by_name[name].append(place)
            if attribution.is_unnamed(line):
                self._unnamed[line.node].append((line.time / SECOND, place))

    def candidates(self, job: Job) -> list[LogLine]:
        names = (str(job.job_id), job.id, *(run.sluid or "" for run in job.runs))
        places = {place for name in names for place in self._by_name[name]}
        for run in job.runs:
            for node in run.nodes:
                unnamed, (first, last) = self._unnamed[node], self._attribution.span(run, node)
                during = unnamed[bisect(unnamed, (first, 0)) : bisect(unnamed, (last, math.inf))]
                places.update(place for _, place in during)
        return [self._lines[place] for place in sorted(places)]


def _tagged(line: LogLine) -> Line:
    return journal.shortened(replace(line, message=tagged_message(line)) if script_tag(line) else line)


class Use:
    """What the scrapes saw of jobs. Without a sampler, they saw nothing."""

    def __init__(self, sampler: Sampler | None = None) -> None:
        self._cpu: defaultdict[str, dict[str, list[Point]]] = defaultdict(dict)
        self._memory: defaultdict[str, dict[str, list[Point]]] = defaultdict(dict)
        self._pending: list[tuple[dict[str, str], list[Point]]] = []
        if sampler is None:
            return
        for name, found in (("cpu_seconds_total", self._cpu), ("memory_bytes", self._memory)):
            selector = f"sind_job_{name}{{{macros.SCOPE}}}"
            for labels, points in sampler.scrapes(selector, ("job_id", "node")):
                found[labels.get("job_id", "")][labels.get("node", "")] = points
        self._pending = sampler.scrapes(f"sind_slurm_jobs_pending{{{macros.SCOPE}}}", ("partition", "reason"))

    def of(self, job: Job, until: float) -> tuple[list[NodeUse], list[tuple[float, float, float]]]:
        """The use of the job's latest run by node, and the cores that it kept busy."""
        if not job.start_time:
            return [], []
        start = seconds(job.start_time)

        def own(series: dict[str, list[Point]], node: str) -> list[Point]:
            return [point for point in series.get(node, ()) if start < point[0] < until]

        counters = {node: own(self._cpu[str(job.job_id)], node) for node in job.nodes}
        nodes = []
        for node, counter in counters.items():
            memory = own(self._memory[str(job.job_id)], node)
            if counter or memory:
                peaks = [max(group, key=lambda point: point[1]) for group in _groups(memory)]
                nodes.append(NodeUse(node, max((value for _, value in counter), default=None), peaks))
        return nodes, _cores(job, start, list(counters.values()))

    def queue_reasons(self, job: Job) -> list[str]:
        """Why jobs of its partition were pending while it was. Slurm keeps no reason of a job that began."""
        first, last = seconds(job.submit_time), seconds(job.submit_time) + job.wait_seconds
        reasons = {
            labels.get("reason", "")
            for labels, points in self._pending
            if job.partition in labels.get("partition", "").split(",")
            and bisect(points, (first, 0)) < bisect(points, (last, math.inf))
        }
        return sorted(reasons - {"", "None"})


def _groups(points: Sequence[Point]) -> Iterator[Sequence[Point]]:
    size = max(1, math.ceil(len(points) / MOST_POINTS))
    return (points[at : at + size] for at in range(0, len(points), size))


def _cores(job: Job, start: float, counters: Sequence[Sequence[Point]]) -> list[tuple[float, float, float]]:
    """The mean between two moments at which the CPU time is known: the start, each scrape, and the end.

    So a job that no scrape saw has one mean for its whole run.
    """
    growth: defaultdict[float, float] = defaultdict(float)
    for counter in counters:
        for (_, before), (moment, value) in pairwise([(start, 0), *counter]):
            growth[moment] += max(0, value - before)
    moments = sorted(growth)
    totals = list(zip(moments, accumulate(growth[moment] for moment in moments), strict=True))
    known = [(start, 0.0), *(group[-1] for group in _groups(totals))]
    end, total = ended(job), job.cpu_time
    # The samples count slurmstepd too, so the record's total may be below the last of them.
    if total and total.source != "samples" and known[-1][0] < end < math.inf and total.value >= known[-1][1]:
        known.append((end, total.value))
    # A mean over an instant says more of the clocks than of the job.
    inner = (point for point in known if start + SHORTEST_SPAN <= point[0] <= known[-1][0] - SHORTEST_SPAN)
    spans = pairwise([known[0], *inner, known[-1]])
    return [(a, b, round((after - before) / (b - a), 3)) for (a, before), (b, after) in spans if a < b]
