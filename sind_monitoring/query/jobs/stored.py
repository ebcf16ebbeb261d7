"""A cluster's jobs, from the cluster or from the run that a realm was opened on."""

from collections.abc import Sequence

import msgspec

from sind_monitoring.errors import InputError, SindError
from sind_monitoring.query.jobs.history import Jobs
from sind_monitoring.query.jobs.ids import JobId, pick_all
from sind_monitoring.query.jobs.model import History
from sind_monitoring.realm import state
from sind_monitoring.realm.realm import Realm


class StoredJobs:
    def __init__(self, content: bytes) -> None:
        try:
            self._all = msgspec.json.decode(content, type=History)
        except msgspec.DecodeError as error:
            raise SindError(f"cannot read the archive's jobs: {error}", "see its jobs.json") from error

    def history(self, wanted: Sequence[JobId] = (), **_: bool) -> History:
        name = self._all.cluster
        for one in wanted:
            if not one.pick(self._all.jobs):
                raise InputError(f'no job {one} in cluster "{name}"', f"see sind job list --cluster {name}")
        jobs = tuple(pick_all(wanted, self._all.jobs))
        return msgspec.structs.replace(self._all, jobs=jobs, workloads=() if wanted else self._all.workloads)


def jobs(realm: Realm, cluster: str) -> Jobs | StoredJobs:
    inventory = realm.inventory()
    if realm.run(inventory, cluster) is None:
        return Jobs(realm, cluster, inventory)
    content = realm.read(state.RUN_JOBS, inventory)
    if content is None:
        raise SindError("the archive has no jobs", "sind get monitoring says why")
    return StoredJobs(content)
