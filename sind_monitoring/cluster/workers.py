"""Adds workers to a cluster and deletes them, while the jobs on other nodes go on."""

import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress

import msgspec

from sind_monitoring.cluster import (
    addresses,
    events,
    membership,
    migration,
    preflight,
    provision,
    selection,
    site_checks,
    startup,
)
from sind_monitoring.cluster.change import Change, changing, shrinking
from sind_monitoring.config import prerequisites, references, slurmconf
from sind_monitoring.config.model import ClusterSpec, Hardware, NodeSpec
from sind_monitoring.config.node_parameters import GPU_SHARES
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
from sind_monitoring.records import jobs
from sind_monitoring.slurm.client import Slurm

_GRES_COLUMNS = ("NodeList", "tres-per-job", "tres-per-node", "tres-per-socket", "tres-per-task")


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
    if not model.managed and model.hardware != _without_description(model.hardware, spec.defaults):
        raise InputError(
            "sind describes only managed workers to Slurm", "leave out GRES, features and the like"
        )
    _check_room(spec, count)
    node_images = _images(images, spec, model, inventory.cluster(cluster))
    kind = realm.require_stack(inventory) if spec.monitoring else None
    if kind:
        images.services(kind)
    preflight.warn_of_limits(realm, count, kind)

    with changing(realm, images, wait, keep_on_failure=keep_on_failure) as change:
        session, members = change.session, realm.inventory().cluster(cluster)
        before = session.record(cluster).spec
        _check_room(before, count)
        if model.managed:
            _check_controllers(realm, before)
        first = 1 + max((node.number for node in before.nodes if node.role == "worker"), default=-1)
        if model.managed and any(event.action == "delete" for event in session.record(cluster).events):
            first = max(first, _past_shared_gpus(Slurm(realm, cluster)))
        new = [
            msgspec.structs.replace(model, name=f"worker-{number}") for number in range(first, first + count)
        ]
        names = [node.name for node in new]
        site_checks.check_new_workers(before, new, realm.engine.host)
        provision.check_names(session, change.context(cluster), new)
        migration.fix_addresses(session, cluster)

        log.info('Adding %s to cluster "%s"', ", ".join(names), cluster)
        change.undo_steps.append(lambda: _undo(change, before, names, model.managed))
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
            if model.managed:
                membership.configure(daemons, daemons.context.spec)
            startup.bring_up(daemons, new, first_boot=True)
            if model.managed:
                startup.wait_for_workers(daemons, new)
                membership.brief_standby(daemons)
        change.settle(stack=kind is not None)
    return names


def delete_workers(realm: Realm, images: Images, expression: str) -> None:
    """Deletes workers. Jobs that run on them are requeued or end, as when a node goes down."""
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
    """Refuses to delete a worker that the site's lines name, as slurmctld would object to them."""
    for setting in references.node_lists(spec):
        named = slurmconf.hostlist(setting)
        if node := next((node for node in doomed if node.name in named), None):
            remedy = (
                f"run {node.names.deletion(f'cluster {node.cluster}')}, and create the cluster again"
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
    with events.recorded(session, "delete", [(cluster, name) for name in names]), defer_signals():
        membership.withdraw(change.daemons(cluster), before, after)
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


def _undo(change: Change, before: ClusterSpec, names: Sequence[str], managed: bool) -> None:
    cluster = before.name
    change.session.amend(cluster, spec=before)
    latest = {event.node: event.action for event in change.session.record(cluster).events}
    begun = [(cluster, name) for name in names if latest.get(name) == "create"]
    with ExitStack() as recording:
        with suppress(SindError):  # the workers must go even if the record cannot be written
            recording.enter_context(events.recorded(change.session, "delete", begun))
        _remove(change, before, change.realm.inventory().cluster(cluster))
        journals.discard(change.session, cluster, names)
        if managed:
            membership.configure(change.daemons(cluster), before)
            membership.brief_standby(change.daemons(cluster))


def _without_description(hardware: Hardware, usual: Hardware) -> Hardware:
    return msgspec.structs.replace(
        hardware, gres=usual.gres, features=usual.features, parameters=usual.parameters
    )


def _default_hardware(spec: ClusterSpec) -> Hardware:
    """Where the default is our node image, under any of its tags, a worker gets the controller's."""
    ours = parse_short_tag(spec.defaults.image)
    if not (ours and ours[0] == "node"):
        return spec.defaults
    return msgspec.structs.replace(spec.defaults, image=spec.controller.hardware.image)


def _images(images: Images, spec: ClusterSpec, worker: NodeSpec, members: list[Node]) -> provision.NodeImages:
    """Fetches and checks the images of the controller and the new worker.

    An image of ours means the controller's build of it, as a worker's Slurm must not be the newer one.
    """
    name, first = worker.hardware.image, spec.controller
    image = first.hardware.image
    built = next((node.container.image for node in members if node.role == first.role), image)
    by_name = {image: images.node(built if parse_short_tag(image) and images.present(built) else image)}
    if name not in by_name:
        by_name[name] = images.node(name)
    prerequisites.check_images([first, worker], by_name, monitoring=spec.monitoring is not None)
    prerequisites.check_users(spec.users, by_name)
    site_checks.check_images(images.engine, spec, [worker], by_name)
    return by_name


def _check_controllers(realm: Realm, spec: ClusterSpec) -> None:
    """Refuses to add a worker that could not register.

    A new slurmd turns to the backup when the primary is off, but never gets past one that is frozen.
    """
    inventory, title = realm.inventory(), f"{spec.controller.name}.{spec.name}"
    states = {node.name: node.container.state for node in inventory.cluster(spec.name)}
    if states.get(spec.controller.name) == "paused":
        raise InputError(
            f"{title} is frozen, so a new worker cannot register", f"thaw it with sind power unfreeze {title}"
        )
    if not Slurm(realm, spec.name).running():
        inventory.node(spec.name, spec.controller.name)  # says so if its container is gone
        raise InputError(
            f'no controller of "{spec.name}" is running', f"start one with sind power on {title}"
        )


def _past_shared_gpus(slurm: Slurm) -> int:
    """The number after those of the workers on which a job that Slurm remembers had a part of a GPU.

    slurmctld 26.05 crashes when it reloads such a job, if a node of that name has no such GRES.
    """
    listing = slurm.ask(*jobs.squeue(_GRES_COLUMNS, jobs.MARK), "--states=all")
    rows = jobs.rows(listing, jobs.MARK, len(_GRES_COLUMNS))
    lists = (nodes for nodes, *asked in rows if re.search(rf"\b({'|'.join(GPU_SHARES)})\b", " ".join(asked)))
    # The highest number of a list is one of those that it spells out.
    return 1 + max((int(number) for nodes in lists for number in re.findall(r"\d+", nodes)), default=-1)


def _check_room(spec: ClusterSpec, count: int) -> None:
    if len(spec.nodes) + count > MAX_NODES:
        raise InputError(
            f"a cluster has at most {MAX_NODES} nodes, and this one has {len(spec.nodes)}", "lower --count"
        )


def _workers(nodes: list[Node]) -> list[Node]:
    for node in nodes:
        if node.role != "worker":
            raise InputError(
                f"{node.title} is not a worker",
                f"it goes only with {node.names.deletion(f'cluster {node.cluster}')}",
            )
    return nodes
