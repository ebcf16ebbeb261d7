"""The lines that Slurm's daemons, and the prologs and epilogs, logged about jobs."""

import json
import math
import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate

from sind_monitoring import parallel
from sind_monitoring.engine.client import Engine
from sind_monitoring.query.jobs.model import Job, ended, seconds, submitted
from sind_monitoring.query.levels import classify
from sind_monitoring.query.logs import open_logs
from sind_monitoring.query.model import SECOND, LogFilter, LogLine
from sind_monitoring.realm import presence
from sind_monitoring.realm.inventory import Node
from sind_monitoring.realm.realm import Realm

# How long after a job's end a line without its number may be its epilog's.
EPILOG_SECONDS = 3
# The same, on a node that has had no later job.
SLOW_EPILOG_SECONDS = 60
_SLUID = re.compile(r"\bSLUID=(\w+)")
# journald finds no unit for a line of logger's, if that has ended by then.
_SCRIPT_UNITS = ("", "slurmd.service", "slurmctld.service", "slurmstepd.scope")
_DAEMONS = (
    *("", "systemd", "slurmd", "slurmstepd", "slurmctld", "slurmscriptd"),
    *("su", "runuser", "sudo", "sind"),
)


def mentions(jobs: Sequence[Job], *, whole_array: bool) -> re.Pattern[str]:
    """Matches Slurm's ways of naming these jobs, and not `JobId=12` for job 1.

    An array's number is also the plain id of its last task, so `JobId=4_1` is not about job 4.
    """
    names = {str(job.job_id) for job in jobs} | {job.id for job in jobs if job.array_task_id is not None}
    names |= {run.sluid for job in jobs for run in job.runs if run.sluid}
    if whole_array:
        names |= {rf"{job.array_job_id}_\S+" for job in jobs if job.array_job_id}
    name, plain = "|".join(sorted(names)), "|".join(str(job.job_id) for job in jobs)
    return re.compile(
        rf"\b(?:job_?id|stepid|job|step|sluid)[= ](?:{name})(?![\w+])"
        rf"|\b(?:jobid|stepid)=[0-9_+]+(?:\.\w+)?\((?:{plain})[).]"
        rf"|^\[(?:{plain})\.\w+\]",
        re.IGNORECASE | re.ASCII,
    )


def script_tag(line: LogLine) -> str:
    """The tag of a line that a prolog, an epilog or a job sent to the syslog. Any other has none."""
    return line.tag if line.unit in _SCRIPT_UNITS and line.tag not in _DAEMONS else ""


def tagged_message(line: LogLine) -> str:
    return f"{line.tag}: {line.message}" if script_tag(line) else line.message


class Attribution:
    """Tells which jobs a line is about. It needs `every` job, to rule out the others' lines."""

    def __init__(self, every: Iterable[Job]) -> None:
        self._by_number: defaultdict[int, list[Job]] = defaultdict(list)
        spans: defaultdict[str, list[tuple[float, float]]] = defaultdict(list)
        for job in every:
            self._by_number[job.job_id].append(job)
            for run in job.runs:
                for node in run.nodes:
                    spans[node].append((_began(run), ended(run)))
        # By node: when each run began, and the latest end of it and of those that began before it.
        self._starts = {node: sorted(start for start, _ in own) for node, own in spans.items()}
        self._ends = {
            node: list(accumulate((end for _, end in sorted(own)), max)) for node, own in spans.items()
        }

    def span(self, run: Job, node: str) -> tuple[float, float]:
        """When a script's line on this node that names no job may be the run's, its epilog's included."""
        end, starts = ended(run), self._starts.get(node, [])
        later = bisect(self._ends.get(node, []), end)
        taken = starts[later] if later < len(starts) else math.inf
        return _began(run), max(end + EPILOG_SECONDS, min(end + SLOW_EPILOG_SECONDS, taken))

    def is_unnamed(self, line: LogLine) -> bool:
        """Whether it is a script's line on a worker that names no job which had run there by then."""
        if not script_tag(line) or line.role != "worker":
            return False
        named = (job for number in _numbers(line) for job in self._by_number.get(number, ()))
        return not any(_had_run(run, line) for job in named for run in job.runs)

    def concerns(self, jobs: Sequence[Job], *, whole_array: bool) -> Callable[[LogLine], bool]:
        pattern, own = mentions(jobs, whole_array=whole_array), {job.job_id for job in jobs}
        runs = [run for job in jobs for run in job.runs]
        first, last = min(map(submitted, jobs)), max(map(submitted, jobs))
        sluids = {run.sluid for run in runs}
        namesakes = (submitted(job) for number in own for job in self._by_number.get(number, ()))
        until = min((time for time in namesakes if time > last + 1), default=math.inf)

        def test(line: LogLine) -> bool:
            time = line.time / SECOND
            if (named := _SLUID.search(line.message)) and (named[1] in sluids or None not in sluids):
                return named[1] in sluids
            if not first <= time < until:
                return False
            if pattern.search(line.message):
                return True
            if script_tag(line) and _numbers(line) & own:
                return any(_had_run(run, line) for run in runs)
            spans = (self.span(run, line.node) for run in runs if line.node in run.nodes)
            return self.is_unnamed(line) and any(start <= time < end for start, end in spans)

        return test


def _numbers(line: LogLine) -> set[int]:
    return set(map(int, re.findall(r"\b[0-9]{1,10}\b", line.message, re.ASCII)))


def _began(run: Job) -> float:
    return math.floor(seconds(run.start_time)) if run.start_time else math.inf


def _had_run(run: Job, line: LogLine) -> bool:
    return (line.node in run.nodes or line.role == "controller") and _began(run) <= line.time / SECOND


def about(
    realm: Realm, cluster: str, jobs: Sequence[Job], every: Sequence[Job], *, whole_array: bool
) -> list[LogLine]:
    """From all nodes, oldest first. Without monitoring, only nodes that run can be asked."""
    inventory, start = realm.inventory(), int(min(map(submitted, jobs)))
    test = Attribution(every).concerns(jobs, whole_array=whole_array)
    if realm.run(inventory, cluster) or realm.record(cluster, inventory).spec.monitoring:
        with open_logs(realm, inventory, cluster) as source:
            return list(filter(test, source.lines(LogFilter(cluster, start=start * SECOND))))
    with presence.required(realm, inventory, cluster):
        return list(filter(test, from_nodes(realm.engine, inventory.cluster(cluster), f"--since=@{start}")))


def from_nodes(engine: Engine, nodes: Iterable[Node], *options: str) -> list[LogLine]:
    """What journalctl gives with these options on the nodes that run, oldest first."""
    running = [node for node in nodes if node.container.running]
    journals = parallel.each(lambda node: list(_journal(engine, node, options)), running)
    return sorted((line for journal in journals for line in journal), key=lambda line: line.time)


def _journal(engine: Engine, node: Node, options: Sequence[str]) -> Iterator[LogLine]:
    command = ["journalctl", "--all", "--output=json", *options]
    for text in engine.run(node.container.id, command).text.split("\n"):
        entry = json.loads(text) if text.startswith("{") else {}
        fields = {key: value for key, value in entry.items() if isinstance(value, str)}
        if "MESSAGE" in fields:
            moment, tag = int(fields["__REALTIME_TIMESTAMP"]) * 1000, fields.get("SYSLOG_IDENTIFIER", "")
            yield LogLine(
                moment, node.cluster, node.name, node.role, *classify(fields), fields["MESSAGE"], tag
            )
