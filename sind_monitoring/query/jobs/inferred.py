"""What Slurm keeps no record of, but the lines of the steps or its daemons' logs prove."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

from sind_monitoring.exporter.history_lines import BATCH_STEP, ENDED, Run, Step
from sind_monitoring.query.jobs import ids
from sind_monitoring.query.jobs.logged import Logged

_LOST = "slurmctld stopped before it had saved the job, and lost it"
_CANCELLER_UNKNOWN = "a user cancelled it, or its prolog failed; the logs that would tell are not available"
_SUSPENSION_UNKNOWN = (
    "Slurm no longer tells if it was suspended, so its elapsed time may include a suspension"
)
# A step may start this long after its job was cancelled, if a prolog held it up.
_LATEST_LAUNCH = 120


def end_lost(
    runs: Iterable[Run], queued: Sequence[Run], steps: Mapping[int, Sequence[Step]], asked: float
) -> None:
    """Ends the runs that only the database still has. `queued` is slurmctld's answer at the time `asked`.

    A controller that is cut off forgets its last seconds, and later kills the jobs that it does not know.
    """
    known = set(map(id, queued))
    requeued = {run.job_id: run.restarts for run in queued}
    for run in runs:
        stale = run.state not in ENDED and id(run) not in known and run.submit < asked - 1
        if stale and requeued.get(run.job_id, 0) <= run.restarts:
            ends = (int(step.end) for step in _batch_lines(run, steps) if step.end)
            run.state, run.explanation, run.used = "NODE_FAIL", _LOST, None
            run.end = min(ends, default=run.start or run.submit)


def lost_runs(runs: Iterable[Run], steps: Mapping[int, Sequence[Step]], asked: float) -> Iterator[Run]:
    """The batch jobs that started before `asked`, and of which neither slurmctld nor its hook knows."""
    spans: dict[int, list[tuple[float, float]]] = {}
    for run in runs:
        spans.setdefault(run.job_id, []).append((run.submit, (run.end or asked) + _LATEST_LAUNCH))
    for number, lines in steps.items():
        for step in lines:
            if step.end or step.step_id != BATCH_STEP or step.start > asked - 1:
                continue
            if not any(first <= step.start <= last for first, last in spans.get(number, ())):
                end = max(line.end or line.start for line in lines if line.start == step.start)
                yield Run(
                    *(number, "NODE_FAIL", int(step.start)),
                    start=int(step.start),
                    end=int(end),
                    name=step.name,
                    user=step.user,
                    partition=step.partition,
                    explanation=_LOST,
                    nodes=(step.node,),
                    array_job_id=step.array_job_id,
                    array_task_id=step.array_task_id,
                    source="steps",
                )


def cancelled_tasks(
    runs: Sequence[Run],
    queued: Iterable[Run],
    steps: Mapping[int, Sequence[Step]],
    logged: Callable[[], Logged],
) -> Iterator[Run]:
    """The tasks that were cancelled while others of their array were pending.

    `steps` count them, and may be given only if `runs` are all that there are of their arrays. Where no step
    does, the logs name them. `queued` is the queue before the records were read.
    """
    arrays: dict[tuple[int, float], list[Run]] = {}
    for run in runs:
        if run.array_job_id and not run.restarts:
            arrays.setdefault((run.array_job_id, run.submit), []).append(run)
    listed = {(run.array_job_id, run.submit): run.array_tasks for run in queued if run.array_tasks}
    for (number, submit), tasks in arrays.items():
        told = (step for task in tasks for step in _batch_lines(task, steps))
        whole = next((step for step in told if step.array_count), None)
        seen = {task.array_task_id for task in tasks if task.array_task_id is not None}
        for shared in (listed.get((number, submit)), *(task.array_tasks for task in tasks)):
            seen |= ids.task_set(shared) if isinstance(shared, str) else set()
        unlisted = sum(task.array_tasks for task in tasks if isinstance(task.array_tasks, int))
        if whole:
            total = whole.array_count or 0
            every = range(whole.array_min or 0, (whole.array_max or 0) + 1, whole.array_step or 1)
            count = total - len(seen) - unlisted
            named = count > 0 and len(every) == total <= ids.MOST_TASKS and not unlisted
            gone = [index for index in every if index not in seen] if named else []
        else:
            until = min((at for other, at in arrays if other == number and at > submit), default=math.inf)
            gone = sorted(logged().cancelled_tasks(number, submit, until) - seen)
            count = len(gone)
        if count <= 0:
            continue
        yield replace(
            _never_started(tasks[0]),
            job_id=number,
            state="CANCELLED",
            array_task_id=gone[0] if len(gone) == 1 else None,
            array_tasks=None if len(gone) == 1 else _ranges(gone) or count,
        )


def name_tasks(runs: Iterable[Run], logged: Callable[[], Logged]) -> None:
    """Where scancel named an array's last pending tasks, the hook has their number, and squeue no array."""
    for run in runs:
        bare = run.source == "squeue" and not run.array_job_id
        if run.state == "CANCELLED" and not run.start and (bare or isinstance(run.array_tasks, int)):
            tasks = sorted(logged().last_cancelled(run))
            if tasks and (bare or len(tasks) == run.array_tasks):
                run.array_job_id, run.array_tasks = run.job_id, _ranges(tasks)


def find_failed_launches(
    runs: Iterable[Run], steps: Mapping[int, Sequence[Step]], read: Callable[..., Logged], *, has_prolog: bool
) -> None:
    """Slurm cancels a job that it can neither launch nor requeue, and records that like a user's scancel.

    `read` gives the logs of the controllers and of the workers that it is given.
    """
    cancelled = (run for run in runs if run.state == "CANCELLED" and run.start)
    if doubtful := [run for run in cancelled if not any(_batch_lines(run, steps))]:
        logged = read(*sorted({node for run in doubtful for node in run.nodes}))
        for run in doubtful:
            if cause := logged.failed_launch(run):
                run.launched, run.explanation = False, f"Slurm cancelled it, as {cause}"
            elif has_prolog and not logged.covers(run, run.nodes):
                run.launched, run.explanation = False, _CANCELLER_UNKNOWN


def find_suspensions(jobs: Iterable[Sequence[Run]], logged: Callable[[], Logged], *, gang: bool) -> None:
    """A requeue resets slurmctld's count of a run's time. The gang scheduler's suspensions are not logged.

    The log and sacct both count whole seconds, and may differ by one. The series have only the log, so a
    complete log is believed here too.
    """
    for runs in jobs:
        for run in runs:
            requeued = run is not runs[-1] or run.state == "REQUEUED"
            if not (requeued and run.start and run.end and (run.used is None or run.counted_by == "sacct")):
                continue
            used, complete = logged().used(replace(run, used=None)), not gang and logged().covers(run)
            if used is not None and (complete or run.used is None):
                run.used = used
            if not complete and run.counted_by != "sacct":
                run.explanation = run.explanation or _SUSPENSION_UNKNOWN


def requeued_runs(first: Run, steps: Sequence[Step]) -> list[Run]:
    """The runs before the first that is known, which squeue no longer shows once a job is requeued."""
    if not first.restarts:
        return []
    batches = {
        step.start: step for step in steps if step.step_id == BATCH_STEP and step.start < first.submit + 1
    }
    earlier = [batches[start] for start in sorted(batches) if start < (first.start or start + 1)]
    return [
        replace(
            _never_started(first),
            state="REQUEUED" if step.end else "NODE_FAIL",
            restarts=restarts,
            submit=int(step.start),
            start=int(step.start),
            end=int(step.end or first.submit),
            nodes=(step.node,),
        )
        for restarts, step in zip(reversed(range(first.restarts)), reversed(earlier), strict=False)
    ][::-1]


def _batch_lines(run: Run, steps: Mapping[int, Sequence[Step]]) -> Iterator[Step]:
    """The lines of the batch step that started within a minute of the run, whose end need not be known."""
    for step in steps.get(run.job_id, ()):
        if step.step_id == BATCH_STEP and run.start and run.start <= step.start < run.start + 60:
            yield step


def _never_started(run: Run) -> Run:
    """A run with the same request."""
    blank = replace(run, start=None, end=None, used=None, status=None, nodes=())
    return replace(blank, sluid="", reason="", explanation="", source="steps")


def _ranges(numbers: Sequence[int]) -> str:
    groups = (
        [number for _, number in group] for _, group in groupby(enumerate(numbers), lambda n: n[1] - n[0])
    )
    return ",".join(f"{group[0]}-{group[-1]}" if group[1:] else str(group[0]) for group in groups)
