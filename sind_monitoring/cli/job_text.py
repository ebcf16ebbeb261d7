"""Jobs as a table, and one job in full."""

import signal
from collections.abc import Iterator, Sequence

from sind_monitoring.cli.output import columns
from sind_monitoring.exporter.history_use import Figure
from sind_monitoring.query.jobs.model import Job
from sind_monitoring.query.model import LogLine
from sind_monitoring.text import printable, printable_line, timestamp

LONGEST_NAME = 24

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
    return columns([_HEADERS, *map(_row, jobs)])


def _row(job: Job) -> tuple[str, ...]:
    cpu, peak = job.cpu_time, job.peak_memory
    return (
        _cut(job.id),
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
    return "\n".join(f"{label + ':':15}{printable_line(value)}" for label, value in _details(job) if value)


def _details(job: Job) -> Iterator[tuple[str, str | None]]:
    yield "Job", job.id + (f" ({job.tasks} tasks)" if job.tasks > 1 else "")
    yield "Name", job.name
    yield "User", job.user + (f", account {job.account}" if job.account else "")
    yield "Partition", job.partition
    yield "Comment", job.comment
    yield "State", _outcome(job)
    yield "Killed by", _KILLERS[job.killed_by] if job.killed_by and job.start_time else None
    yield "Submitted", _time(job.submit_time)
    yield "Started", job.start_time and f"{_time(job.start_time)}, after waiting {duration(job.wait_seconds)}"
    yield "Ended", job.end_time and _time(job.end_time)
    limit = f" of {duration(job.time_limit_seconds)} allowed" if job.time_limit_seconds else ""
    yield "Elapsed", job.start_time and duration(job.elapsed_seconds) + limit
    yield "Nodes", ", ".join(job.nodes)
    yield "CPUs", (job.cpus and str(job.cpus)) or None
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
        yield f"Run {run.restarts + 1}", f"{_outcome(run)}{ran}"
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
        text = f"{timestamp(line.time, 3)} {line.node:{width}} {line.level:7} {line.message}"
        yield printable(text).replace("\n", "\n    ")


def line_fields(line: LogLine) -> dict[str, str]:
    names = ("node", "unit", "level", "message")
    return {"time": timestamp(line.time), **{name: getattr(line, name) for name in names}}


def where_output(job: Job) -> str:
    if not job.output_file:
        why = "it had no batch script" if job.start_time else "it has not run"
        return f"Job {job.id} has no output file: {why}."
    errors = f" (errors: {job.error_file})" if job.error_file != job.output_file else ""
    return printable_line(f"Output of job {job.id}: {job.output_file}{errors}")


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


def _cut(text: str) -> str:
    text = printable_line(text)
    return text if len(text) <= LONGEST_NAME else text[: LONGEST_NAME - 3] + "..."
