"""Adds workers to a cluster and deletes them, while the jobs on other nodes go on."""

from collections.abc import Callable, Sequence

import msgspec

from sind_monitoring.cluster import (
    addresses,
    events,
    incident_hooks,
    migration,
    preflight,
    provision,
    selection,
    slurm,
)
from sind_monitoring.cluster.change import Change, changing, shrinking
from sind_monitoring.config import prerequisites, slurmconf
from sind_monitoring.config.model import ClusterSpec, Hardware, NodeSpec
from sind_monitoring.config.values import MAX_NODES
from sind_monitoring.console import log
from sind_monitoring.engine.images.definitions import parse_short_tag
from sind_monitoring.engine.images.store import Images
from sind_monitoring.errors import InputError, SindError
from sind_monitoring.interrupts import defer_signals
from sind_monitoring.parallel import each, together
from sind_monitoring.realm import journals
from sind_monitoring.realm.inventory import MISSING, Node
from sind_monitoring.realm.realm import Realm
from sind_monitoring.records.drain_reason import DELETING
from sind_monitoring.slurm import nodesets


def create_workers(
    realm: Realm,
    images: Images,
    cluster: str,
    *,
    count: int = 1,
    adjust: Callable[[Hardware], Hardware] = lambda hardware: hardware,
    managed: bool = True,
    wait: float,
    keep_on_failure: bool = False,
) -> list[str]:
    """Returns the new workers' names. `adjust` is given the cluster's default hardware."""
    inventory = realm.inventory()
    spec = realm.record(cluster, inventory).spec
    model = NodeSpec("worker", "worker", adjust(_default_hardware(spec)), managed and spec.managed)
    members = inventory.cluster(cluster)
    _check_room(spec, count)
    node_images = _images(images, spec, model, members[0])
    kind = realm.require_stack(inventory) if spec.monitoring else None
    if kind:
        images.services(kind)
    preflight.warn_of_limits(realm, count, kind)

    with changing(realm, images, wait, keep_on_failure=keep_on_failure) as change:
        session, members = change.session, realm.inventory().cluster(cluster)
        before = session.record(cluster).spec
        _check_room(before, count)
        controller = _running_controller(before, members)
        if model.managed and controller is None:
            realm.inventory().node(cluster, "controller")  # says so if its container is gone
            raise InputError(
                f'no controller of "{cluster}" is running',
                f"start one with sind power on controller.{cluster}",
            )
        numbers = (int(n.name.removeprefix("worker-")) for n in before.nodes if n.role == "worker")
        first = 1 + max(numbers, default=-1)
        new = [
            msgspec.structs.replace(model, name=f"worker-{number}") for number in range(first, first + count)
        ]
        names = [node.name for node in new]
        provision.check_names(session, change.context(cluster), new)
        migration.fix_addresses(session, cluster)

        log.info('Adding %s to cluster "%s"', ", ".join(names), cluster)
        change.undo_steps.append(lambda: _undo(change, before, names, controller if model.managed else None))
        # The stack comes first, so that it learns of the workers only when they answer its probes.
        change.start_services(stack=kind is not None, upgrade=True)
        session.amend(cluster, spec=msgspec.structs.replace(before, nodes=(*before.nodes, *new)))
        addresses.assign(session, cluster)
        with events.recorded(session, "create", [(cluster, name) for name in names]):
            daemons = change.daemons(cluster)
            together(
                lambda: provision.make_nodes(session, daemons.context, new, node_images),
                lambda: addresses.publish(session, members),
            )
            each(lambda node: realm.engine.start(daemons.container(node)), new, deadline=change.deadline)
            if controller and model.managed:
                _configure(change, daemons.context.spec, controller)
            slurm.bring_up(daemons, new, first_boot=True)
            if controller and model.managed:
                slurm.wait_for_workers(daemons, controller, new)
                _brief_standby(change, cluster, controller)
        change.settle(stack=kind is not None)
    return names


def delete_workers(realm: Realm, images: Images, expression: str) -> None:
    """Jobs that run on them are requeued or end, as when a node goes down."""
    _workers(selection.select(realm.inventory().with_missing(), expression))
    with shrinking(realm, images) as change:
        inventory = realm.inventory()
        chosen = selection.by_cluster(_workers(selection.select(inventory.with_missing(), expression)))
        for cluster, doomed in chosen.items():
            _check_unnamed(change.session.record(cluster).spec, doomed)
        try:
            for cluster, doomed in chosen.items():
                _delete(change, inventory.cluster(cluster), doomed)
        finally:
            with defer_signals():
                change.sync_targets()


def _check_unnamed(spec: ClusterSpec, doomed: list[Node]) -> None:
    """slurmctld would refuse a configuration that names a node which is gone."""
    for line in slurmconf.lines(spec.slurm.main):
        for setting in line.settings:
            if setting.key.lower() in ("nodes", "downnodes") and setting.value:
                named = nodesets.expand(setting.value)
                if node := next((node for node in doomed if node.name in named), None):
                    remedy = (
                        f"remove the cluster with sind delete cluster {node.cluster}, and create it again"
                        if node.container.state == MISSING
                        else f"switch it off with sind power shutdown {node.title}"
                    )
                    raise InputError(f"cannot delete {node.title}, which {setting.where} names", remedy)


def _delete(change: Change, members: list[Node], doomed: list[Node]) -> None:
    session, cluster = change.session, doomed[0].cluster
    before = session.record(cluster).spec
    names = [node.name for node in doomed]
    after = msgspec.structs.replace(
        before, nodes=tuple(node for node in before.nodes if node.name not in names)
    )
    known = ",".join(node.name for node in before.managed_nodes("worker") if node.name in names)
    with events.recorded(session, "delete", [(cluster, name) for name in names]), defer_signals():
        if known:
            _withdraw(change, before, after, known, members)
        _remove(change, after, members)
        journals.archive(session, cluster, names)
        change.sync_targets()
        # Until now the workers count as missing, so a delete that failed can be run again.
        session.amend(cluster, spec=after)


def _remove(change: Change, after: ClusterSpec, members: list[Node]) -> None:
    """Removes the containers, addresses and names of those `members` that are not in `after`."""
    session, kept = change.session, {node.name for node in after.nodes}
    session.engine.remove_all(node.container for node in members if node.name not in kept)
    assigned = session.record(after.name).addresses
    session.amend(after.name, addresses={n: assigned[n] for n in assigned if n in kept})
    together(
        session.save,
        lambda: addresses.publish(session, [node for node in members if node.name in kept]),
    )


def _withdraw(
    change: Change, before: ClusterSpec, after: ClusterSpec, nodes: str, members: list[Node]
) -> None:
    """Takes nodes out of Slurm. If slurmctld refuses, as when an included file names one, they stay."""
    daemons, controller = change.daemons(before.name), _running_controller(before, members)
    if controller is None or daemons.run(controller, ["scontrol", "ping"]).code:
        present = {node.name for node in members}
        if writer := next((n for n in before.managed_nodes("controller") if n.name in present), None):
            slurm.write_nodes(daemons, writer, after)
        return
    daemons.run(controller, ["scontrol", "update", f"nodename={nodes}", "state=down", f"reason={DELETING}"])
    try:
        _configure(change, after, controller)
    except SindError:
        slurm.write_nodes(daemons, controller, before)
        daemons.run(controller, ["scontrol", "update", f"nodename={nodes}", "state=resume"])
        raise
    _brief_standby(change, before.name, controller)


def _configure(change: Change, spec: ClusterSpec, controller: NodeSpec) -> None:
    daemons = change.daemons(spec.name)
    slurm.write_nodes(daemons, controller, spec)
    slurm.reconfigure(daemons, controller)
    daemons.run(controller, incident_hooks.REVIEW_NOW)  # other peers make for another median


def _brief_standby(change: Change, cluster: str, controller: NodeSpec) -> None:
    """A standby takes over with the nodes that it read at its start, and the partitions that were last saved.

    A deleted worker in either is fatal to it. A second reconfigure saves them, but does not reach a standby.
    """
    daemons = change.daemons(cluster)
    if not daemons.context.paired:
        return
    slurm.reconfigure(daemons, controller)
    running = {node.name for node in change.realm.inventory().cluster(cluster) if node.container.running}
    for standby in daemons.context.spec.managed_nodes("controller"):
        if standby != controller and standby.name in running:
            daemons.run(standby, ["systemctl", "reload", "slurmctld"])


def _undo(change: Change, before: ClusterSpec, names: Sequence[str], controller: NodeSpec | None) -> None:
    cluster = before.name
    change.session.amend(cluster, spec=before)
    _remove(change, before, change.realm.inventory().cluster(cluster))
    journals.discard(change.session, cluster, names)
    if controller:
        _configure(change, before, controller)
        _brief_standby(change, cluster, controller)


def _default_hardware(spec: ClusterSpec) -> Hardware:
    """Where the default is our node image, under any of its tags, a worker gets the controller's."""
    ours = parse_short_tag(spec.defaults.image)
    if not (ours and ours[0] == "node"):
        return spec.defaults
    return msgspec.structs.replace(spec.defaults, image=spec.controller.hardware.image)


def _images(images: Images, spec: ClusterSpec, worker: NodeSpec, controller: Node) -> provision.NodeImages:
    """An image of ours means the controller's build of it, as a worker's Slurm must not be the newer one."""
    wanted, first = worker.hardware.image, spec.controller
    ours = controller.container.image if parse_short_tag(first.hardware.image) else first.hardware.image
    found = {first.hardware.image: images.node(ours if images.present(ours) else first.hardware.image)}
    if wanted not in found:
        found[wanted] = images.node(wanted)
    prerequisites.check_images([first, worker], found, monitoring=spec.monitoring is not None)
    prerequisites.check_users(spec.users, found)
    return found


def _check_room(spec: ClusterSpec, count: int) -> None:
    if len(spec.nodes) + count > MAX_NODES:
        raise InputError(
            f"a cluster has at most {MAX_NODES} nodes, and this one has {len(spec.nodes)}", "lower --count"
        )


def _running_controller(spec: ClusterSpec, members: list[Node]) -> NodeSpec | None:
    running = {node.name for node in members if node.container.running}
    return next((node for node in spec.managed_nodes("controller") if node.name in running), None)


def _workers(nodes: list[Node]) -> list[Node]:
    for node in nodes:
        if node.role != "worker":
            raise InputError(
                f"{node.title} is not a worker", f"it goes only with sind delete cluster {node.cluster}"
            )
    return nodes
