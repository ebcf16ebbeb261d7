"""Keeps the drains across the thaw of a primary controller whose backup has taken over.

Such a primary takes control back without reading what the backup has saved.
"""

from collections.abc import Mapping

from sind_monitoring.cluster import node_files
from sind_monitoring.cluster.daemons import Daemons
from sind_monitoring.config.model import BACKUP_CONTROLLER
from sind_monitoring.console import log
from sind_monitoring.errors import SindError
from sind_monitoring.records.nodes import SlurmNode
from sind_monitoring.slurm.client import Slurm
from sind_monitoring.waiting import Deadline

# The primary answers nobody for the half minute in which the backup gives up control.
RETURN_SECONDS = 120


def nodes_of_backup(daemons: Daemons) -> dict[str, SlurmNode]:
    """While the primary is frozen: the nodes as the backup has them, or none if that is not in control."""
    try:
        active = daemons.active_controllers()
        if [node.name for node in active] != [BACKUP_CONTROLLER]:
            return {}
        # The file ends with the number of the controller that has written it.
        heartbeat = daemons.run(active[0], ["cat", f"{daemons.context.state_folder}/heartbeat"]).stdout
        return daemons.slurm.nodes() if heartbeat.endswith(b"\1") else {}
    except SindError as error:
        log.warning("the primary controller may not learn of the latest drains: %s", error)
        return {}


def restore_drains(daemons: Daemons, wanted: Mapping[str, SlurmNode]) -> None:
    """Drains and resumes workers on the thawed primary until they are as in `wanted`."""
    # The backup must not be asked, since it is about to stand by.
    primary = Slurm(daemons.slurm.realm, daemons.slurm.cluster, controller=daemons.slurm.running()[0])

    def restore() -> None:
        stale, changes = primary.nodes(), dict[tuple[str, str | None], list[str]]()
        for name in wanted.keys() & stale.keys():
            new, old = wanted[name], stale[name]
            if new.drained and not (old.drained and old.reason == new.reason):
                changes.setdefault(("drain", new.reason), []).append(name)
            elif new.in_service and not old.in_service:
                changes.setdefault(("resume", None), []).append(name)
        for (state, reason), names in changes.items():
            primary.set_state(names, state, reason)
        if any(node.deadline is not None for node in wanted.values()):
            primary.ask(*node_files.WAKE_DEADLINES)

    try:
        Deadline(RETURN_SECONDS).poll("slurmctld", restore)
    except SindError as error:
        log.warning("the primary controller may lack the drains from while it was frozen: %s", error)
