"""Waits for jobs, and cancels them."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from sind_monitoring.console import log
from sind_monitoring.errors import SindError
from sind_monitoring.exporter.history_lines import Run
from sind_monitoring.query.jobs.history import Jobs
from sind_monitoring.query.jobs.ids import JobId
from sind_monitoring.query.jobs.model import History, Job
from sind_monitoring.query.jobs.slurm import SlurmSilentError

# A job is over before its nodes have cleaned up, and a dead node never does. Slurm's KillWait is 30 s.
CLEAN_UP_SECONDS = 40


@dataclass(frozen=True)
class Waited:
    """Only `ended` tells that all is over: while slurmctld is `silent`, `found` may lack jobs that run."""

    found: History
    ended: bool
    silent: bool


def wait(jobs: Jobs, wanted: Sequence[JobId], timeout: float) -> Waited:
    """The jobs once all have ended, or as they are after `timeout` seconds. It outlasts a takeover."""
    began = last_running = time.monotonic()
    found = None
    while True:
        active = _active(jobs, wanted)
        now = time.monotonic()
        left = began + timeout - now
        if active is None:
            over = jobs.settled(wanted)
        elif any(run.state != "COMPLETING" for run in active):
            over, last_running = False, now
        else:
            over = not active or left <= 0 or now - last_running > CLEAN_UP_SECONDS
        if over or left <= 0 or found is None:
            try:
                found = jobs.history(wanted)
            except SlurmSilentError as error:
                if active == [] and _active(jobs, wanted) == []:
                    raise  # It is the database that is silent, and slurmctld has no such job to wait for.
                found = found or History(cluster=jobs.cluster, recorded=False, notes=(str(error),), jobs=())
                active, over = None, False
            over = over and _all_ended(found)
            if over or left <= 0:
                return Waited(found, ended=over, silent=active is None)
        time.sleep(min(left, 2, 0.25 + (now - began) / 20))
        if active is None:
            jobs = Jobs(jobs.realm, jobs.cluster)  # Another controller may be running by now.


def exit_code(job: Job) -> int:
    """As a shell would give it. It is never 0 for a job that did not complete."""
    if job.state == "COMPLETED":
        return job.exit_code or 0
    return 128 + job.exit_signal if job.exit_signal else job.exit_code or 1


def cancel(jobs: Jobs, wanted: Sequence[JobId]) -> History:
    """Returns the jobs as they are afterwards. An unknown id is an error, and then nothing is cancelled."""
    found = jobs.history(wanted)
    active = _active(jobs, wanted)
    if active is None:
        raise SindError(f'slurmctld of cluster "{jobs.cluster}" does not answer', "see sind status")
    chosen = [one for one in wanted if one.pick(active)]
    for one in wanted:
        if one not in chosen:
            log.info("Job %s has ended already.", one)
    if not chosen:
        return found
    outcome = jobs.slurm.run("scancel", *map(str, chosen))
    if outcome.code and "already complet" not in outcome.complaint:
        raise SindError(f"Slurm did not cancel: {outcome.complaint}", "see sind job status")
    # Slurm keeps no trace of a task that is cancelled while others of its array stay pending.
    return jobs.history(wanted, missing_ok=True)


def _active(jobs: Jobs, wanted: Sequence[JobId]) -> list[Run] | None:
    """None if slurmctld does not answer."""
    try:
        queue = jobs.slurm.queue([one.number for one in wanted], ended=False)
    except SlurmSilentError:
        return None
    numbers = set().union(*(one.pick(queue) for one in wanted))
    return [run for run in queue if run.job_id in numbers]


def _all_ended(found: History) -> bool:
    return all(job.finished for job in found.jobs)
