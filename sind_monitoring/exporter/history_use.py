"""What one run of a job used, from the lines of its steps."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from sind_monitoring.exporter.history_lines import BATCH_STEP, MIB, Run, Step

Source = Literal["cgroup", "hook", "sacct", "samples"]
Measure = Literal["cpu_time", "charged", "resident", "working_set", "unreclaimable"]

# What starting a task costs. A lower bound below this says nothing about the job.
NOISE_SECONDS = 0.05


@dataclass(frozen=True, slots=True)
class Figure:
    """A measurement in seconds or bytes: what was measured, by what, and whether the truth may be more."""

    value: float
    measure: Measure
    source: Source
    lower_bound: bool


def steps_of(run: Run, candidates: Sequence[Step]) -> list[Step]:
    """Those of a job id's steps that belong to this run, each by its last line. Runs never overlap."""
    if run.start is None:
        return []
    # A step that was being launched when the job was cancelled starts after the job's end.
    until = float("inf") if run.end is None else run.end + 1
    return list(
        {
            (step.node, step.step_id, step.start): step
            for step in candidates
            if run.start <= step.start < until
        }.values()
    )


def span(run: Run, steps: Sequence[Step]) -> tuple[float | None, float | None]:
    """Slurm keeps whole seconds. Within each, this takes the moment nearest to what the nodes saw."""
    start, end = run.start, run.end
    if start is not None and steps:
        start = min(start + 0.999, *(step.start for step in steps))
        if end is not None:
            end = min(end + 0.999, max(end, start, *(step.end or 0 for step in steps)))
    return start, end


def suspended(run: Run, now: float = 0) -> int:
    """The whole seconds for which a run that has ended was suspended, or another until `now`."""
    if run.start is None or run.used is None:
        return 0
    return max(0, int((run.end or now) - run.start) - run.used)


def elapsed(run: Run, steps: Sequence[Step]) -> float | None:
    """Slurm's own count where the nodes' times would mislead: of a suspended or a running job."""
    start, end = span(run, steps)
    if start is None or end is None or suspended(run):
        return run.used
    return round(max(0, end - start), 3)


def status(run: Run, steps: Sequence[Step]) -> int | None:
    """The wait status. Slurm records a job that it kills before the job's processes have ended."""
    if run.start is None or run.end is None:
        return None
    if run.state in ("COMPLETED", "FAILED"):
        return run.status
    deciding = [step for step in steps if step.step_id == BATCH_STEP] or steps
    return max(deciding, key=lambda step: step.end or float("inf")).status if deciding else None


def cpu_time(run: Run, steps: Sequence[Step]) -> Figure | None:
    partial = _is_partial(run, steps)
    if counted := [step.cgroup_cpu_us for step in steps if step.cgroup_cpu_us is not None]:
        return cpu_figure(sum(counted) / 1e6, "cgroup", partial or len(counted) < len(steps))
    if counted := [step.cpu_us for step in steps if step.cpu_us is not None]:
        # The kernel adds a process's time to its parent's only if the parent lives to wait for it.
        killed = was_killed(run) or any((step.status or 0) & 0x7F for step in steps)
        return cpu_figure(sum(counted) / 1e6, "hook", partial or killed)
    return None


def cpu_figure(seconds: float, source: Source, lower_bound: bool) -> Figure | None:
    if lower_bound and seconds < NOISE_SECONDS:
        return None
    return Figure(round(seconds, 3), "cpu_time", source, lower_bound)


def peak_memory(run: Run, steps: Sequence[Step]) -> Figure | None:
    """Peak memory on the node where it was highest, as memory is asked for and limited by node."""
    if peaks := [step.cgroup_peak_bytes for step in steps if step.cgroup_peak_bytes]:
        return Figure(max(peaks), "charged", "cgroup", _is_partial(run, steps) or len(peaks) < len(steps))
    if peaks := [step.largest_rss_kib for step in steps if step.largest_rss_kib]:
        return Figure(max(peaks) * 1024, "resident", "hook", True)
    return None


def memory_asked(run: Run, steps: Sequence[Step]) -> int | None:
    """The memory allocated on one node; where the nodes' shares differ, the largest."""
    if shares := [step.allocated_mib for step in steps if step.allocated_mib]:
        return max(shares) * MIB
    return run.memory // run.node_count if run.memory else None


def was_killed(run: Run) -> bool:
    return run.state not in ("COMPLETED", "FAILED") or bool((run.status or 0) & 0x7F)


def _is_partial(run: Run, steps: Sequence[Step]) -> bool:
    return run.end is None or any(step.end is None for step in steps)
