"""The lines that Slurm's daemons, and the prologs and epilogs, logged about jobs."""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from sind_monitoring import parallel
from sind_monitoring.engine.client import Engine
from sind_monitoring.query.jobs.model import Job, seconds, submitted
from sind_monitoring.query.levels import classify
from sind_monitoring.query.logs import open_logs
from sind_monitoring.query.model import SECOND, LogFilter, LogLine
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


def concerns(jobs: Sequence[Job], every: Sequence[Job], *, whole_array: bool) -> Callable[[LogLine], bool]:
    """Tells the lines about `jobs`. `every` job of the cluster is needed to rule out the others' lines."""
    pattern, own = mentions(jobs, whole_array=whole_array), {job.job_id for job in jobs}
    runs = [run for job in jobs for run in job.runs]
    first, last = min(map(submitted, jobs)), max(map(submitted, jobs))
    others = [run for job in every if job.job_id not in own for run in job.runs]
    sluids = {run.sluid for run in runs}
    reused = (submitted(job) for job in every if job.job_id in own and submitted(job) > last + 1)
    until = min(reused, default=math.inf)

    def test(line: LogLine) -> bool:
        time = line.time / SECOND
        if (named := _SLUID.search(line.message)) and (named[1] in sluids or None not in sluids):
            return named[1] in sluids
        if not first <= time < until:
            return False
        if pattern.search(line.message):
            return True
        if not script_tag(line):
            return False
        numbers = set(map(int, re.findall(r"\b[0-9]{1,10}\b", line.message, re.ASCII)))
        if numbers & own:
            return any(_ran(run, line, math.inf) for run in runs)
        # A worker's line that names no job may be that of any which ran there at the time.
        here = [run for run in runs if line.role == "worker" and _ran(run, line, SLOW_EPILOG_SECONDS)]
        rivals = [run for run in others if here and _ran(run, line, math.inf)]
        if not here or any(run.job_id in numbers for run in rivals):
            return False
        end = max(run.end_time or "~" for run in here)
        return any(_ran(run, line) for run in here) or all((run.end_time or "~") <= end for run in rivals)

    return test


def _ran(run: Job, line: LogLine, margin: float = EPILOG_SECONDS) -> bool:
    if not run.start_time or not (line.node in run.nodes or line.role == "controller"):
        return False
    end = seconds(run.end_time) + margin if run.end_time else math.inf
    return math.floor(seconds(run.start_time)) <= line.time / SECOND <= end


def about(
    realm: Realm, cluster: str, jobs: Sequence[Job], every: Sequence[Job], *, whole_array: bool
) -> list[LogLine]:
    """From all nodes, oldest first. Without monitoring, only nodes that run can be asked."""
    inventory, start = realm.inventory(), int(min(map(submitted, jobs)))
    test = concerns(jobs, every, whole_array=whole_array)
    if realm.run(inventory, cluster) or realm.record(cluster, inventory).spec.monitoring:
        with open_logs(realm, inventory) as source:
            return list(filter(test, source.lines(LogFilter(cluster, start=start * SECOND))))
    running = [node for node in inventory.cluster(cluster) if node.container.running]
    journals: Iterable[list[LogLine]] = parallel.each(
        lambda node: list(filter(test, _journal(realm.engine, node, start))), running
    )
    return sorted((line for journal in journals for line in journal), key=lambda line: line.time)


def _journal(engine: Engine, node: Node, start: int) -> Iterator[LogLine]:
    command = ["journalctl", "--all", "--output=json", f"--since=@{start}"]
    for text in engine.run(node.container.id, command).text.split("\n"):
        entry = json.loads(text) if text.startswith("{") else {}
        fields = {key: value for key, value in entry.items() if isinstance(value, str)}
        if "MESSAGE" in fields:
            moment, tag = int(fields["__REALTIME_TIMESTAMP"]) * 1000, fields.get("SYSLOG_IDENTIFIER", "")
            yield LogLine(
                moment, node.cluster, node.name, node.role, *classify(fields), fields["MESSAGE"], tag
            )
