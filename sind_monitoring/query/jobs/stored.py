"""A cluster's jobs, from the cluster or from the run that a realm was opened on."""

from collections.abc import Sequence

import msgspec

from sind_monitoring.errors import InputError, SindError
from sind_monitoring.query.jobs.history import Jobs
from sind_monitoring.query.jobs.ids import JobId
from sind_monitoring.query.jobs.model import History, Job
from sind_monitoring.realm import state
from sind_monitoring.realm.realm import Realm


class StoredJobs:
    def __init__(self, content: bytes) -> None:
        try:
            self._all = msgspec.json.decode(content, type=History)
        except msgspec.DecodeError as error:
            raise SindError(f"cannot read the archive's jobs: {error}", "see its jobs.json") from error

    def history(self, wanted: Sequence[JobId] = (), *, refresh: bool = True) -> History:
        for one in wanted:
            if not any(_names(one, job) for job in self._all.jobs):
                raise InputError(f'no job {one} in cluster "{self._all.cluster}"', "see sind job list")
        jobs = (job for job in self._all.jobs if not wanted or any(_names(one, job) for one in wanted))
        return msgspec.structs.replace(self._all, jobs=tuple(jobs))


def _names(wanted: JobId, job: Job) -> bool:
    if wanted.task is None:
        return wanted.number in (job.job_id, job.array_job_id, job.het_job_id)
    return (wanted.number, wanted.task) == (job.array_job_id, job.array_task_id)


def jobs(realm: Realm, cluster: str) -> Jobs | StoredJobs:
    inventory = realm.inventory()
    if realm.run(inventory, cluster) is None:
        return Jobs(realm, cluster, inventory)
    content = realm.read(state.RUN_JOBS, inventory)
    if content is None:
        raise SindError("the archive has no jobs", "sind get monitoring says why")
    return StoredJobs(content)
