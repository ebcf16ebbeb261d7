"""Chooses jobs by their fields."""

from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase

from sind_monitoring.errors import InputError
from sind_monitoring.exporter.history_lines import ENDED
from sind_monitoring.query.jobs.model import Job

STATES = ENDED | {
    *("PENDING", "CONFIGURING", "RUNNING", "SUSPENDED", "STOPPED", "SIGNALING", "RESIZING", "COMPLETING"),
    *("STAGE_OUT", "REQUEUE_HOLD", "RESV_DEL_HOLD", "SPECIAL_EXIT", "EXPEDITING"),
}


def matcher(
    states: Sequence[str] = (), user: str | None = None, name: str | None = None, partition: str | None = None
) -> Callable[[Job], bool]:
    """Each of `states` may be a list with commas, and `name` may have wildcards."""
    chosen = {state.strip().upper() for listed in states for state in listed.split(",")}
    if unknown := chosen - STATES:
        raise InputError(f"no job state {min(unknown).lower()!a}", f"use {', '.join(sorted(STATES)).lower()}")
    return lambda job: (
        job.state in (chosen or [job.state])
        and user in (None, job.user)
        and (name in (None, job.name) or fnmatchcase(job.name, name or ""))
        # A pending job may be in several.
        and partition in (None, *job.partition.split(","))
    )
