"""Takes workers out of service. No job is ever cancelled."""

import math
from collections.abc import Mapping, Sequence

from sind_monitoring.console import log
from sind_monitoring.engine.images.store import Images
from sind_monitoring.errors import InputError
from sind_monitoring.interrupts import defer_signals
from sind_monitoring.operations import maintenance
from sind_monitoring.operations.control import Control, choose
from sind_monitoring.realm.realm import Realm
from sind_monitoring.records.jobs import QueuedJob
from sind_monitoring.records.nodes import DRAIN, MAINTENANCE, DrainReason, SlurmNode, stamp
from sind_monitoring.text import listed
from sind_monitoring.waiting import Deadline

LONGEST_REASON = 200
MOST_NAMED = 10
POLL_SECONDS = 0.5
# Slurm's KillWait gives a job 30 s to end, and then its epilog runs.
MOVE_SECONDS = 120


def drain(
    realm: Realm, expression: str, *, deadline: float | None = None, reason: str | None = None
) -> list[QueuedJob]:
    """Drains the workers, in place of any earlier deadline. Returns their jobs that cannot be requeued."""
    check_reason(reason)
    chosen = {control: control.workers(names) for control, names in choose(realm, expression).items()}
    immovable = []
    for control, workers in chosen.items():
        immovable += start(control, workers, DRAIN, deadline, reason)
    if deadline == 0:
        for control, workers in chosen.items():
            _await_move(control, list(workers))
    return immovable


def begin_maintenance(realm: Realm, images: Images, expression: str, *, reason: str | None = None) -> None:
    """Drains the workers and exempts them from checks and alerts. A drain's deadline is kept."""
    check_reason(reason)
    chosen = {control: control.workers(names) for control, names in choose(realm, expression).items()}
    for control, workers in chosen.items():
        names = list(workers)
        maintenance.begin(control, images, names, MAINTENANCE)
        control.drain(
            {n: DrainReason(MAINTENANCE, one.deadline, _text(one, reason)) for n, one in workers.items()}
        )
        log.info("%s: in maintenance", control.titles(names))
        timeless = [name for name in names if workers[name].deadline is None]
        if jobs := [job for job in control.running_jobs(timeless) if job.running]:
            log.warning(
                "still running there: %s; to requeue now, run sind drain %s --deadline 0",
                named(jobs),
                control.titles(timeless),
            )


def start(
    control: Control, workers: Mapping[str, SlurmNode], kind: str, seconds: float | None, reason: str | None
) -> list[QueuedJob]:
    """Drains workers, of which those in maintenance stay in it. Returns the jobs that cannot be requeued."""
    names, when = list(workers), None
    if seconds is not None:
        control.prepare_timers()
        when = math.ceil(control.now() + seconds) if seconds else int(control.now())
    earlier = [name for name, one in workers.items() if one.deadline is not None]
    serviced = maintenance.among(control, names)
    reasons = {
        name: DrainReason(MAINTENANCE if name in serviced else kind, when, _text(one, reason))
        for name, one in workers.items()
    }
    with defer_signals():  # or a deadline could be left without its timer
        control.drain(reasons)
        try:
            jobs = [job for job in control.running_jobs(names) if job.running]
            _announce(control.titles(names), jobs, when, at_once=seconds == 0)
            if earlier and when is None:
                log.info("%s: the earlier deadline is cancelled", control.titles(earlier))
        finally:
            if earlier or when is not None:
                control.set_timers()
    return [job for job in jobs if job.obstacle]


def check_reason(reason: str | None) -> None:
    if reason and not reason.isprintable():
        raise InputError("the reason has a line break or another control character", "write one plain line")
    if reason and len(reason) > LONGEST_REASON:
        raise InputError(f"the reason has {len(reason)} characters", f"use at most {LONGEST_REASON}")


def named(jobs: Sequence[QueuedJob]) -> str:
    ids = [job.id for job in jobs[:MOST_NAMED]]
    more = [f"{len(jobs) - MOST_NAMED} more"] if len(jobs) > MOST_NAMED else []
    return f"job{'s' if len(jobs) > 1 else ''} {listed([*ids, *more], 'and')}"


def _text(worker: SlurmNode, reason: str | None) -> str:
    return worker.drain_reason.text if reason is None else reason.strip()


def _announce(titles: str, jobs: Sequence[QueuedJob], when: int | None, *, at_once: bool) -> None:
    if not jobs:
        log.info("%s: drained", titles)
        return
    movable = [job for job in jobs if job.movable]
    if when is None or not movable:
        log.info("%s: draining, until the end of %s", titles, named(jobs))
    elif at_once:
        log.info("%s: draining; requeuing %s", titles, named(movable))
    else:
        log.info(
            "%s: draining; %s will be requeued at %s if still running", titles, named(movable), stamp(when)
        )
    for job in jobs if when is not None else ():
        if job.obstacle:
            log.warning(
                "job %s on %s cannot be requeued, as %s; it runs on past the deadline",
                job.id,
                job.nodes,
                job.obstacle,
            )


def _await_move(control: Control, names: Sequence[str]) -> None:
    for _ in Deadline(MOVE_SECONDS).tries(POLL_SECONDS):
        if not (
            jobs := [job for job in control.running_jobs(names) if job.movable or job.state == "COMPLETING"]
        ):
            return
    remedy = f"see sind job list --cluster {control.cluster}"
    log.warning("%s: still there: %s; %s", control.titles(names), named(jobs), remedy)
