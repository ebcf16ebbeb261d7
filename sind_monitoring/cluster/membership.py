"""Tells a running Slurm which workers its cluster has."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress

from sind_monitoring.cluster import incident_hooks, slurm_files
from sind_monitoring.cluster.daemons import Daemons
from sind_monitoring.config import slurmconf
from sind_monitoring.config.model import ClusterSpec, NodeSpec
from sind_monitoring.console import log
from sind_monitoring.engine.wire import contents
from sind_monitoring.errors import SindError
from sind_monitoring.realm.names import CONFIG_FOLDER
from sind_monitoring.realm.state import Event
from sind_monitoring.records.nodes import DELETING, partitions
from sind_monitoring.slurm.client import Slurm, SlurmSilentError


def configure(daemons: Daemons, spec: ClusterSpec) -> None:
    """Makes the controller in control take up the workers of `spec`. Running jobs go on."""
    _write_nodes(daemons, spec)
    with _partition_updated(daemons.slurm, spec):
        daemons.reconfigure()
    with suppress(SlurmSilentError):
        daemons.slurm.run(*incident_hooks.REVIEW_NOW)  # other peers make for another median


def withdraw(daemons: Daemons, before: ClusterSpec, after: ClusterSpec) -> None:
    """Takes workers out of Slurm. If slurmctld refuses, as when an included file names one, they stay."""
    names = [node.name for node in before.managed_nodes("worker") if node not in after.nodes]
    if not names:
        return
    try:
        daemons.slurm.set_state(names, "down", DELETING)
    except SlurmSilentError:
        # A controller reads the file when it starts, and one that hangs takes the signal when it wakes.
        _write_nodes(daemons, after)
        _reload(daemons, daemons.active_controllers())
        return
    except SindError:
        pass  # Slurm does not know a worker whose create was killed early.
    try:
        configure(daemons, after)
    except SindError:
        _write_nodes(daemons, before)
        with suppress(SindError):
            daemons.slurm.set_state(names, "resume")
        raise
    brief_standby(daemons)


def brief_standby(daemons: Daemons) -> None:
    """Makes a backup controller that stands by read the present workers.

    It takes over with the nodes that it read at its start, and the partitions that were last saved. A deleted
    worker in either is fatal to it. A second reconfigure saves them, but does not reach a standby.
    """
    if daemons.context.paired:
        daemons.reconfigure()
        _reload(daemons, daemons.active_controllers()[1:])


def catch_up(daemons: Daemons, events: Sequence[Event], thawed: Collection[str]) -> None:
    """Tells the controllers among `thawed` of the workers that came or went while they were frozen."""
    frozen = {event.node: event.time for event in events if event.action == "freeze"}
    changed = max((event.time for event in events if event.action in ("create", "delete")), default=0)
    behind = {name for name in thawed if frozen.get(name, changed) < changed}
    if not (behind and any(node.name in behind for node in daemons.active_controllers())):
        return
    try:
        # A thawed primary first takes control back, and for that half minute a reconfigure gets no answer.
        # The backup must not be asked meanwhile, since it is about to stand by.
        first = Slurm(daemons.slurm.realm, daemons.slurm.cluster, controller=daemons.slurm.running()[0])
        daemons.deadline.poll("slurmctld", lambda: first.ask("scontrol", "reconfigure"))
        brief_standby(daemons)
    except SindError as error:
        log.warning("a controller may still have its old list of workers: %s", error)


@contextmanager
def _partition_updated(slurm: Slurm, spec: ClusterSpec) -> Iterator[None]:
    """With KeepPartInfo, a reconfigure adds no worker to sind's partition, and fails at a deleted one."""
    flags = slurmconf.listed(slurmconf.effective(spec.slurm), "reconfigflags")
    if "keeppartinfo" not in flags or slurmconf.defines_partition(spec.slurm, "all"):
        yield
        return

    def update(sign: str, names: Collection[str]) -> None:
        if names:
            slurm.ask("scontrol", "update", "partitionname=all", f"nodes{sign}={','.join(sorted(names))}")

    known, wanted = slurm.nodes(), {node.name for node in spec.managed_nodes("worker")}
    gone = set(partitions(known).get("all", ())) - wanted
    update("-", gone)
    try:
        yield
    except SindError:
        with suppress(SindError):
            update("+", gone)
        raise
    update("+", wanted - known.keys())


def _reload(daemons: Daemons, controllers: Sequence[NodeSpec]) -> None:
    for controller in controllers:
        daemons.run(controller, ["systemctl", "reload", "slurmctld"])


def _write_nodes(daemons: Daemons, spec: ClusterSpec) -> None:
    """Writes through any controller's container, also one that is off."""
    members = daemons.slurm.realm.inventory().cluster(spec.name)
    if controller := next((node.container.id for node in members if node.role == "controller"), None):
        tree = daemons.engine.get_tree(controller, CONFIG_FOLDER)
        old = {path.partition("/")[2]: text.decode(errors="replace") for path, text in contents(tree).items()}
        changed = slurm_files.for_workers(spec, daemons.context.host, old)
        daemons.engine.put_files(controller, changed, CONFIG_FOLDER)
