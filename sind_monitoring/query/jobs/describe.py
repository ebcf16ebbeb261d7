"""Makes a job's record of one run and of everything that was measured of it."""

import posixpath
import re
import signal
from collections.abc import Sequence
from dataclasses import dataclass, replace

from msgspec.structs import force_setattr

from sind_monitoring.exporter import history_use as use
from sind_monitoring.exporter.history_lines import BATCH_STEP, ENDED, Output, Run, Step
from sind_monitoring.exporter.history_use import Figure, Measure, Source
from sind_monitoring.query.jobs import advice, ids
from sind_monitoring.query.jobs.model import Job, Killer
from sind_monitoring.query.jobs.outputs import plain
from sind_monitoring.query.jobs.samples import Sampled
from sind_monitoring.query.jobs.slurm import AccountedStep
from sind_monitoring.query.model import SECOND
from sind_monitoring.text import timestamp

_BY_STATE: dict[str, Killer] = {
    "TIMEOUT": "time_limit",
    "DEADLINE": "deadline",
    "CANCELLED": "cancel",
    "REQUEUED": "requeue",
    "PREEMPTED": "preemption",
    "NODE_FAIL": "node_failure",
    "BOOT_FAIL": "node_failure",
}
# The wait statuses of a task that SIGKILL ended, and of a shell whose last command it ended.
_KILLED = (signal.SIGKILL, (128 + signal.SIGKILL) << 8)
_NO_TASK = 0xFFFFFFFE
# A job that slurmstepd cannot start gets one of Slurm's error numbers for its wait status. squeue and sacct
# show only the low seven bits, as a real-time signal.
_NO_FILE = 4021 & 0x7F
_LAUNCH_ERRORS = {
    4010 & 0x7F: "slurmd could not make the folder for its script",
    4014 & 0x7F: "slurmd could not set up its environment",
    4016 & 0x7F: "slurmd could not become its user",
    4020 & 0x7F: "slurmd could not run its script",
    _NO_FILE: "it could not open its",
}


@dataclass(frozen=True)
class Setting:
    """Of the cluster. `polled_limit` is Slurm's OverMemoryKill, and `now` seconds since the epoch.

    `requeue_exits` are the exit codes of RequeueExit and RequeueExitHold.
    """

    now: float
    job_cgroups: bool = False
    cgroup_limit: bool = False
    polled_limit: bool = False
    requeue_exits: frozenset[int] = frozenset()
    has_prolog: bool = False
    gang: bool = False


def describe(
    run: Run,
    setting: Setting,
    steps: Sequence[Step] = (),
    accounted: Sequence[AccountedStep] = (),
    sampled: Sampled | None = None,
    earlier: tuple[Job, ...] = (),
    outputs: Sequence[Output] = (),
    explanation: str | None = None,
) -> Job:
    """`steps`, `accounted` and `outputs` may hold those of other runs with this job id too."""
    names = {step.start: step.name for step in steps if step.name and step.step_id == BATCH_STEP}
    steps = use.steps_of(run, steps)
    first_name = next((names[step.start] for step in steps if step.start in names), run.name)
    launched = run if first_name == run.name else replace(run, name=first_name)
    start, end = use.span(run, steps)
    accounted = [one for one in accounted if run.start and run.start <= one.start <= (run.end or one.start)]
    sampled = sampled if sampled and start else Sampled()
    cpu, memory = _cpu_time(run, steps, accounted, sampled), _peak(run, steps, accounted, sampled, setting)
    asked, status = use.memory_asked(run, steps), use.status(run, steps)
    elapsed, suspended = use.elapsed(run, steps), use.suspended(run, setting.now)
    measured_for = elapsed
    if cpu and cpu.source == "samples" and sampled.time and start and run.state == "RUNNING":
        measured_for = max(0, sampled.time - start - suspended)
    limited = [step.cgroup_limit_bytes is not None for step in steps if step.cgroup_peak_bytes]
    kills = [step.cgroup_oom_kills for step in steps if step.cgroup_oom_kills is not None]
    batch = run.batch or any(step.step_id == BATCH_STEP for step in steps)
    default = "" if not batch else "slurm-%A_%a.out" if run.array_job_id else "slurm-%j.out"
    has_script = start and (run.work_dir or run.source != "steps") and run.het_job_id in (None, run.job_id)
    output = output_file(run.stdout or default, launched) if has_script else None
    errors = output and (output_file(run.stderr, launched) or output)
    if launch_error := _launch_error(run, status, output, errors):
        explanation, status = launch_error, None
    starts = {step.start for step in steps} if outputs and run.state != "COMPLETED" else ()
    kept = next((one for one in outputs if one.start in starts), None)
    over = setting.polled_limit and bool(memory and asked and memory.value > asked)
    job = Job(
        id=ids.display(run),
        job_id=run.job_id,
        sluid=run.sluid or None,
        array_job_id=run.array_job_id,
        array_task_id=run.array_task_id,
        het_job_id=run.het_job_id,
        het_job_offset=run.het_job_offset,
        tasks=ids.task_count(run),
        name=run.name,
        user=run.user,
        account=run.account or None,
        partition=run.partition,
        comment=run.comment or None,
        qos=run.qos or None,
        gres=run.gres or None,
        licenses=run.licenses or None,
        priority=run.priority,
        dependency=run.dependency or None,
        state=run.state,
        finished=run.state in ENDED,
        reason=run.reason or None if run.state not in ENDED else None,
        explanation=explanation,
        expected_start_time=_stamp(run.expected_start) if run.expected_start else None,
        exit_code=None if status is None or status & 0x7F else status >> 8 & 0xFF,
        exit_signal=(status or 0) & 0x7F or None,
        killed_by=_killer(run, steps, status, over),
        submit_time=_stamp(run.submit),
        start_time=None if start is None else _stamp(start),
        end_time=None if end is None else _stamp(end),
        wait_seconds=max(
            0, int(run.start or run.end or (0 if run.state in ENDED else setting.now)) - run.submit
        ),
        elapsed_seconds=elapsed,
        suspended_seconds=suspended or None,
        time_limit_seconds=run.time_limit,
        nodes=run.nodes if start else (),
        cpus=run.cpus,
        memory_per_node_bytes=asked,
        memory_limit_enforced=setting.polled_limit or (all(limited) if limited else setting.cgroup_limit),
        cpu_time=cpu,
        peak_memory=memory,
        peak_unreclaimable_memory=_bytes(sampled.unreclaimable, "unreclaimable", "samples"),
        cpu_efficiency=round(cpu.value / measured_for / run.cpus, 4)
        if cpu and measured_for and run.cpus
        else None,
        memory_efficiency=round(memory.value / asked, 4) if memory and asked else None,
        oom_kills=sum(kills) if kills else None,
        work_dir=run.work_dir,
        output_file=output,
        error_file=errors,
        output_tail=plain(kept.stdout) if kept else None,
        error_tail=plain(kept.stderr) if kept else None,
        restarts=run.restarts,
        source=run.source,
        earlier_runs=earlier,
    )
    force_setattr(job, "advice", advice.advise(job))
    return job


def _stamp(seconds: float) -> str:
    return timestamp(int(seconds * 1000 + 0.01) * (SECOND // 1000), 3)


def _launch_error(run: Run, status: int | None, output: str | None, errors: str | None) -> str | None:
    # A wait status has a signal or an exit code. Only the hook's record shows that this one has both.
    if not status or status & 0x7F not in _LAUNCH_ERRORS or (run.source == "hook" and status < 256):
        return None
    if status & 0x7F != _NO_FILE:
        return _LAUNCH_ERRORS[status & 0x7F]
    given = None if run.stdin == "/dev/null" else output_file(run.stdin, run)
    paths = {"output": output, "error": errors if errors != output else None, "input": given}
    files = " or its ".join(f"{kind} file {path}" for kind, path in paths.items() if path)
    return f"{_LAUNCH_ERRORS[_NO_FILE]} {files or 'output file'}"


def _best(*figures: Figure | None) -> Figure | None:
    """The first that is exact, or else the highest lower bound."""
    known = [figure for figure in figures if figure]
    exact = (figure for figure in known if not figure.lower_bound)
    return next(exact, None) or max(known, key=lambda figure: figure.value, default=None)


def _cpu_time(
    run: Run, steps: Sequence[Step], accounted: Sequence[AccountedStep], sampled: Sampled
) -> Figure | None:
    own = use.cpu_time(run, steps)
    if own and own.source == "cgroup" and not own.lower_bound:
        return own
    counted = [step.cpu_seconds for step in accounted if step.cpu_seconds is not None]
    partial = use.was_killed(run) or bool(steps and not (own and not own.lower_bound))
    best = _best(own, use.cpu_figure(sum(counted), "sacct", partial) if counted else None)
    seen = use.cpu_figure(sampled.cpu_seconds or 0, "samples", True)
    # A process that nobody waited for is in the samples alone. They count slurmstepd too, hence the margin.
    if seen and (best is None or seen.value > best.value * 1.1 + 0.25):
        return seen
    return best


def _peak(
    run: Run, steps: Sequence[Step], accounted: Sequence[AccountedStep], sampled: Sampled, setting: Setting
) -> Figure | None:
    polled = max((step.memory or 0 for step in accounted), default=0)
    return _best(
        use.peak_memory(run, steps),
        _bytes(polled, "charged" if setting.job_cgroups else "resident", "sacct"),
        _bytes(sampled.charged, "charged", "samples"),
        _bytes(sampled.working_set, "working_set", "samples"),
    )


def _bytes(size: float | None, measure: Measure, source: Source) -> Figure | None:
    """Whatever is looked at now and then may have been higher in between."""
    return Figure(int(size), measure, source, True) if size else None


def _killer(run: Run, steps: Sequence[Step], status: int | None, over_polled_limit: bool) -> Killer | None:
    if not run.launched:
        return None
    if run.state in _BY_STATE:
        return _BY_STATE[run.state]
    if run.state not in ("FAILED", "OUT_OF_MEMORY"):
        return None
    if victims := [step for step in steps if step.cgroup_oom_kills]:
        # The kernel counts a kill where the victim was, and an `oom` where the limit was.
        return "job_memory_limit" if any(step.cgroup_ooms for step in victims) else "node_memory"
    if run.state == "OUT_OF_MEMORY" or (over_polled_limit and status in _KILLED):
        return "job_memory_limit"
    if any(
        step.status in _KILLED and step.host_oom_kills and step.cgroup_oom_kills is None for step in steps
    ):
        return "node_memory"
    return "signal" if (status or 0) & 0x7F else None


def output_file(pattern: str, run: Run) -> str | None:
    """As slurmstepd does it for the batch step, which runs on the job's first node."""
    if not pattern:
        return None
    task = _NO_TASK if run.array_task_id is None else run.array_task_id
    numbers = {"j": run.job_id, "J": run.job_id, "A": run.array_job_id or run.job_id, "a": task}
    numbers |= {"b": task % 10, "n": 0, "t": 0, "r": run.restarts}
    texts = {"u": run.user, "x": run.name, "s": "batch", "%": "%"}
    if run.nodes:
        texts["N"] = run.nodes[0]

    def replace(found: re.Match[str]) -> str:
        if found[2] in numbers:
            return str(numbers[found[2]]).zfill(min(10, int(found[1] or 0)))
        return texts.get(found[2], found[0])

    if "\\" in pattern:
        name = re.sub(r"\\(.?)", r"\1", pattern, flags=re.DOTALL)
    else:
        name = re.sub(r"%([0-9]{0,9})(.)", replace, pattern)
    return posixpath.join(run.work_dir, name)
