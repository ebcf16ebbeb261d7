"""Jobs as a table, and one job in full."""

import signal
from collections import Counter
from collections.abc import Iterator, Sequence

from sind_monitoring.cli.output import columns
from sind_monitoring.exporter.history_use import Figure
from sind_monitoring.query.jobs.lines import tagged_message
from sind_monitoring.query.jobs.model import Job, JobFiles, JobLine
from sind_monitoring.query.model import LogLine
from sind_monitoring.text import printable, printable_line, timestamp

LONGEST_NAME = 24
LARGE_ARRAY = 20
TAIL_LINES = 20
EXPLAINED_JOBS = 3

_HEADERS = (
    *("ID", "NAME", "USER", "STATE", "EXIT", "WAIT", "ELAPSED", "NODES"),
    *("CPUS", "CPU TIME", "CPU USE", "MEMORY", "PEAK"),
)
_SOURCES = {"cgroup": "the job's cgroup", "hook": "the step hook", "sacct": "sacct", "samples": "samples"}
_MEASURES = {
    "charged": "charged, file cache included",
    "resident": "resident",
    "working_set": "working set",
    "unreclaimable": "heap and shared memory",
}
_KILLERS = {
    "job_memory_limit": "its own memory limit",
    "node_memory": "the node's lack of memory",
    "time_limit": "its time limit",
    "deadline": "its deadline",
    "cancel": "a request to cancel it",
    "requeue": "a request to requeue it",
    "preemption": "preemption",
    "node_failure": "the failure of a node",
    "signal": "a signal",
}


def table(jobs: Sequence[Job]) -> str:
    if any(job.comment for job in jobs):
        return columns(
            [(*_HEADERS, "COMMENT"), *((*_row(job), _cut(job.comment or "-", 60)) for job in jobs)]
        )
    return columns([_HEADERS, *map(_row, jobs)])


def summary(jobs: Sequence[Job]) -> str:
    """A table, and why the first jobs wait or failed. A large array has rows only for what went wrong."""
    hidden = set()
    for tasks in _large_arrays(jobs):
        shown = [task for task in tasks if task.state != "COMPLETED"][:LARGE_ARRAY]
        hidden |= set(map(id, tasks)) - set(map(id, shown))
    rows = [job for job in jobs if id(job) not in hidden]
    told = list(filter(None, ("\n".join(_story(job)) for job in rows)))
    if len(told) > EXPLAINED_JOBS:
        told[EXPLAINED_JOBS:] = [
            f"sind job status ID tells of {len(told) - EXPLAINED_JOBS} more in this way."
        ]
    return "\n".join([*([table(rows)] if rows else []), *totals(jobs), *told])


def _story(job: Job) -> Iterator[str]:
    if job.explanation:
        yield printable_line(f"Job {_id(job)}: {job.explanation}")
    yield from _tails(job)


def _id(job: Job) -> str:
    return job.id if job.het_job_offset is None else f"{job.het_job_id}+{job.het_job_offset}"


def totals(jobs: Sequence[Job]) -> Iterator[str]:
    """A line for each large array."""
    for tasks in _large_arrays(jobs):
        states: Counter[str] = Counter()
        for task in tasks:
            states[task.state] += task.tasks
        parts = [", ".join(f"{count} {state}" for state, count in states.most_common())]
        if elapsed := [task.elapsed_seconds for task in tasks if task.elapsed_seconds is not None]:
            parts.append(f"elapsed {duration(sum(elapsed))} in all and {duration(max(elapsed))} at most")
        if cpu := [task.cpu_time for task in tasks if task.cpu_time]:
            partial = len(cpu) < len(elapsed) or any(one.lower_bound for one in cpu)
            parts.append(f"CPU time {'at least ' * partial}{duration(sum(one.value for one in cpu))}")
        if peaks := [task.peak_memory for task in tasks if task.peak_memory]:
            peak = max(peaks, key=lambda one: one.value)
            parts.append(f"peak memory {_bound(peak, 'at least ')}{size(peak.value)}")
        yield f"Array {tasks[0].array_job_id}, {states.total()} tasks: {'; '.join(parts)}"


def _large_arrays(jobs: Sequence[Job]) -> list[list[Job]]:
    arrays: dict[tuple[int, str], list[Job]] = {}
    for job in jobs:
        if job.array_job_id:
            arrays.setdefault((job.array_job_id, job.runs[0].submit_time), []).append(job)
    return [tasks for tasks in arrays.values() if sum(task.tasks for task in tasks) > LARGE_ARRAY]


def _row(job: Job) -> tuple[str, ...]:
    cpu, peak = job.cpu_time, job.peak_memory
    return (
        _id(job),
        _cut(job.name),
        _cut(job.user),
        job.state + (f" ({_cut(job.reason)})" if job.reason else ""),
        _signal(job.exit_signal) if job.exit_signal else "-" if job.exit_code is None else str(job.exit_code),
        duration(job.wait_seconds),
        duration(job.elapsed_seconds),
        printable_line(job.nodes[0]) + (f" +{len(job.nodes) - 1}" if job.nodes[1:] else "")
        if job.nodes
        else "-",
        str(job.cpus or "-"),
        _bound(cpu, ">=") + duration(cpu.value if cpu else None),
        "-" if job.cpu_efficiency is None else f"{_bound(cpu, '>=')}{job.cpu_efficiency:.0%}",
        size(job.memory_per_node_bytes),
        _bound(peak, ">=") + size(peak.value if peak else None),
    )


def details(job: Job) -> str:
    fields = (f"{label + ':':15}{printable_line(value)}" for label, value in _details(job) if value)
    return "\n".join([*fields, *_tails(job)])


def _tails(job: Job) -> Iterator[str]:
    """The lines are indented, so that none can pass for a field."""
    run = job.last_started
    for path, text in ((run.output_file, run.output_tail), (run.error_file, run.error_tail)):
        if text and text.strip():
            yield printable_line(f"The end of {path or 'its output'}:")
            lines = text.replace("\r\n", "\n").rstrip("\n").split("\n")
            yield from (f"    {printable(line)}" for line in lines[-TAIL_LINES:])


def _details(job: Job) -> Iterator[tuple[str, str | None]]:
    yield "Job", _id(job) + (f" ({job.tasks} tasks)" if job.tasks > 1 else "")
    yield "SLUID", job.sluid
    yield "Name", job.name
    yield "User", job.user + (f", account {job.account}" if job.account else "")
    yield "Partition", job.partition
    yield "QOS", job.qos
    yield "Priority", None if job.priority is None else str(job.priority)
    yield "Dependency", job.dependency
    yield "Comment", job.comment
    yield "State", _outcome(job)
    yield "Because", job.explanation
    yield "Killed by", _KILLERS[job.killed_by] if job.killed_by and job.start_time else None
    yield "Submitted", _time(job.submit_time)
    yield "Should start", job.expected_start_time and _time(job.expected_start_time)
    yield "Started", job.start_time and f"{_time(job.start_time)}, after waiting {duration(job.wait_seconds)}"
    yield "Ended", job.end_time and _time(job.end_time)
    limit = f" of {duration(job.time_limit_seconds)} allowed" if job.time_limit_seconds else ""
    yield "Elapsed", job.start_time and duration(job.elapsed_seconds) + limit
    yield "Suspended", duration(job.suspended_seconds) if job.suspended_seconds else None
    yield "Nodes", ", ".join(job.nodes)
    yield "CPUs", (job.cpus and str(job.cpus)) or None
    yield "GRES", job.gres
    yield "Licences", job.licenses
    unenforced = "" if job.memory_limit_enforced else ", which nothing enforces on this host and cluster"
    if job.memory_per_node_bytes:
        yield "Memory", f"{size(job.memory_per_node_bytes)} a node{unenforced}"
    if job.start_time:
        yield "CPU time", _used(job.cpu_time, job.cpu_efficiency)
        yield "Peak memory", _used(job.peak_memory, job.memory_efficiency)
    if job.peak_unreclaimable_memory:
        yield "Unreclaimable", _used(job.peak_unreclaimable_memory, None)
    yield "OOM kills", str(job.oom_kills) if job.oom_kills else None
    yield "Output", job.output_file
    yield "Errors", job.error_file if job.error_file != job.output_file else None
    for run in job.earlier_runs:
        ran = f" after {duration(run.elapsed_seconds)} on {', '.join(run.nodes)}" if run.nodes else ""
        yield f"Run {run.restarts + 1}", "; ".join(filter(None, [f"{_outcome(run)}{ran}", run.explanation]))
    yield "Advice", job.advice


def _outcome(job: Job) -> str:
    if job.exit_signal:
        return f"{job.state}, {_signal(job.exit_signal)}"
    if job.exit_code is not None:
        return f"{job.state}, exit code {job.exit_code}"
    return job.state + (f" ({job.reason})" if job.reason else "")


def _used(figure: Figure | None, share: float | None) -> str:
    if figure is None:
        return "not measured"
    amount = duration(figure.value) if figure.measure == "cpu_time" else size(figure.value)
    largest = (figure.measure, figure.source) == ("resident", "hook")
    what = "its largest process" if largest else _MEASURES.get(figure.measure)
    origin = "; ".join(filter(None, [what, f"from {_SOURCES[figure.source]}"]))
    of_asked = "" if share is None else f", {share:.0%} of what it asked for"
    return f"{_bound(figure, 'at least ')}{amount}{of_asked} ({origin})"


def log_lines(lines: Sequence[LogLine]) -> Iterator[str]:
    """A message's further lines are indented, so that none can pass for an entry of its own."""
    width = max((len(line.node) for line in lines), default=0)
    for line in lines:
        text = f"{timestamp(line.time, 3)} {line.node:{width}} {line.level:7} {tagged_message(line)}"
        yield printable(text).replace("\n", "\n    ")


def line_fields(line: LogLine) -> JobLine:
    return JobLine(timestamp(line.time), line.node, line.unit, line.level, line.tag, line.message)


def file_fields(job: Job) -> JobFiles:
    run = job.last_started
    return JobFiles(job.id, run.output_file, run.error_file)


def where_output(job: Job) -> str:
    run = job.last_started
    if not run.output_file:
        if run.source == "steps" and run.start_time:
            return f"The output file of job {job.id} is not known."
        never = "it has not run since it was requeued" if job.restarts else "it has not run"
        return f"Job {job.id} has no output file: {'it had no batch script' if run.start_time else never}."
    which = "" if run is job else f", run {run.restarts + 1} ({run.state})"
    errors = f" (errors: {run.error_file})" if run.error_file != run.output_file else ""
    return printable_line(f"Output of job {job.id}{which}: {run.output_file}{errors}")


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    if 0 < seconds < 0.1:
        return f"{max(1, seconds * 1000):.0f}ms"
    if seconds < 59.95:
        return f"{round(seconds, 1):g}s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m{rest:02}s" if minutes < 60 else f"{minutes // 60}h{minutes % 60:02}m"


def size(count: float | None) -> str:
    if count is None:
        return "-"
    mib = count / 2**20
    return f"{mib / 1024:.1f}GiB" if mib >= 1024 else f"{mib:.0f}MiB" if mib >= 10 else f"{mib:.1f}MiB"


def _bound(figure: Figure | None, mark: str) -> str:
    return mark if figure and figure.lower_bound else ""


def _signal(number: int) -> str:
    return signal.Signals(number).name if number in set(signal.Signals) else f"signal {number}"


def _time(stamp: str) -> str:
    return stamp.partition(".")[0] + "Z"


def _cut(text: str, longest: int = LONGEST_NAME) -> str:
    text = printable_line(text)
    return text if len(text) <= longest else text[: longest - 3] + "..."
