"""Waits for jobs, and cancels them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sind_monitoring.console import log
from sind_monitoring.errors import SindError
from sind_monitoring.query.jobs.history import Jobs
from sind_monitoring.query.jobs.ids import JobId
from sind_monitoring.query.jobs.model import History, Job
from sind_monitoring.slurm.client import SlurmSilentError
from sind_monitoring.waiting import Deadline

# A job is over before its nodes have cleaned up, and a dead node never does. Slurm's KillWait is 30 s.
CLEAN_UP_SECONDS = 40
POLL_SECONDS = 1


@dataclass(frozen=True)
class Waited:
    """Only `ended` tells that all is over: while slurmctld is `silent`, `found` may lack jobs that run."""

    found: History
    ended: bool
    silent: bool


def wait(jobs: Jobs, wanted: Sequence[JobId], timeout: float) -> Waited:
    """The jobs once all have ended, or as they are after `timeout` seconds. It outlasts a takeover.

    No ids stand for all jobs.
    """
    limit, clean_up = Deadline(timeout), Deadline(CLEAN_UP_SECONDS)
    found, over, active = None, False, None
    for _ in limit.tries(POLL_SECONDS):
        active = _active(jobs, wanted)
        last = not limit.left
        if active is None:
            over = jobs.settled(wanted)
        elif any(job.state != "COMPLETING" for job in active):
            over, clean_up = False, Deadline(CLEAN_UP_SECONDS)
        else:
            over = not active or last or not clean_up.left
        if over or last or found is None:
            try:
                found = jobs.history(wanted, read_files=True)
            except SlurmSilentError as error:
                if active == [] and _active(jobs, wanted) == []:
                    raise  # It is the database that is silent, and slurmctld has no such job to wait for.
                found = found or History(cluster=jobs.cluster, recorded=False, notes=(str(error),), jobs=())
                active, over = None, False
            over = over and _all_ended(found)
            if over:
                break
    assert found is not None  # the first try has set it
    return Waited(found, ended=over, silent=active is None)


def exit_code(job: Job) -> int:
    """As a shell would give it. It is never 0 for a job that did not complete."""
    if job.state == "COMPLETED":
        return job.exit_code or 0
    return 128 + job.exit_signal if job.exit_signal else job.exit_code or 1


def cancel(jobs: Jobs, wanted: Sequence[JobId]) -> History:
    """Returns the jobs as they are afterwards. An unknown id is an error, and then nothing is cancelled."""
    found = jobs.history(wanted)
    # A requeue gives a job a new SLUID.
    wanted = [
        replace(one, sluid=one.pick(found.jobs)[0].sluid or one.sluid) if one.sluid else one for one in wanted
    ]
    active = _active(jobs, wanted)
    if active is None:
        raise SindError(f'slurmctld of cluster "{jobs.cluster}" does not answer', "see sind status")
    chosen = [one for one in wanted if one.pick(active)]
    for one in wanted:
        if one not in chosen:
            log.info("Job %s has ended already.", one)
        elif one.tasks.isdecimal() and any(job.array_task_id is None for job in one.pick(active)):
            jobs.slurm.run("scontrol", "hold", str(one))  # which gives a pending task a record of its own
    if not chosen:
        return found
    outcome = jobs.slurm.run("scancel", *map(str, chosen))
    if outcome.code and "already complet" not in outcome.complaint:
        raise SindError(f"Slurm did not cancel: {outcome.complaint}", "see sind job status")
    # Until a task of its array has started, nothing tells of one that is cancelled while pending.
    return jobs.history(wanted, missing_ok=True)


def _active(jobs: Jobs, wanted: Sequence[JobId]) -> list[Job] | None:
    """None if slurmctld does not answer."""
    try:
        return jobs.active(wanted)
    except SlurmSilentError:
        return None


def _all_ended(found: History) -> bool:
    return all(job.finished for job in found.jobs)
