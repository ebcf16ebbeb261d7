"""Switches nodes on and off, as their power supply or a hung kernel would."""

import time
from collections.abc import Callable
from typing import Literal

from sind_monitoring.cluster import (
    addresses,
    events,
    incident_hooks,
    machine,
    membership,
    migration,
    selection,
    startup,
    takeover,
)
from sind_monitoring.cluster.change import Change, changing, shrinking
from sind_monitoring.config import slurmconf
from sind_monitoring.config.model import NodeSpec
from sind_monitoring.engine.client import Engine
from sind_monitoring.engine.images.store import Images
from sind_monitoring.errors import InputError
from sind_monitoring.parallel import each
from sind_monitoring.realm import mesh
from sind_monitoring.realm.inventory import Node
from sind_monitoring.realm.realm import Realm
from sind_monitoring.services import STACKS

Action = Literal["on", "shutdown", "cut", "reboot", "cycle", "freeze", "unfreeze"]

SHUTDOWN_SECONDS = 30
# Slurm compares a worker's boot time with its last answer in whole seconds, and a container boots faster.
NOTICED_OUTAGE_SECONDS = 3


def _shut_down(engine: Engine, node: Node) -> None:
    _thaw(engine, node)
    engine.stop(node.container.name, SHUTDOWN_SECONDS)


def _cut(engine: Engine, node: Node) -> None:
    _thaw(engine, node)  # a frozen process does not die
    engine.kill(node.container.name)


def _freeze(engine: Engine, node: Node) -> None:
    if node.container.running:
        engine.pause(node.container.name)


def _thaw(engine: Engine, node: Node) -> None:
    if node.container.state == "paused":
        engine.unpause(node.container.name)


# What each action does first, and whether it then brings the nodes up.
_STEPS: dict[Action, tuple[Callable[[Engine, Node], None], bool]] = {
    "on": (_thaw, True),
    "shutdown": (_shut_down, False),
    "cut": (_cut, False),
    "reboot": (_shut_down, True),
    "cycle": (_cut, True),
    "freeze": (_freeze, False),
    "unfreeze": (_thaw, False),
}


def power(realm: Realm, images: Images, action: Action, expression: str, *, wait: float) -> None:
    """Applies a power action to the nodes that `expression` names.

    An action that brings nodes up also starts the mesh and the stack, and waits until all is ready.
    """
    first_step, brings_up = _STEPS[action]
    inventory = realm.inventory()
    _check(action, selection.select(inventory, expression))
    if brings_up and (kind := realm.stack(inventory)):
        images.services(kind, [name for name in STACKS[kind] if name not in inventory.services])

    with changing(realm, images, wait) if brings_up else shrinking(realm, images) as change:
        nodes = selection.select(realm.inventory(), expression)
        _check(action, nodes)
        if brings_up:
            _check_whole(change, nodes)
            for cluster in selection.by_cluster(nodes):
                migration.fix_addresses(change.session, cluster)
        affected = [(node.cluster, node.name) for node in nodes if _changes(action, node)]
        with events.recorded(change.session, action, affected):
            incident_hooks.excuse(change.session, action, nodes)
            _take_step(change, first_step, nodes)
            if brings_up:
                change.start_services(stack=True)
                for cluster, chosen in selection.by_cluster(nodes).items():
                    _bring_up(change, cluster, {node.name for node in chosen})
        if brings_up:
            change.settle(stack=True)
        else:
            change.sync_targets()


def _take_step(change: Change, step: Callable[[Engine, Node], None], nodes: list[Node]) -> None:
    frozen = [node for node in nodes if node.container.state == "paused"]
    overtaken = {
        node.title: known
        for node in frozen
        if step in (_thaw, _shut_down) and node.role == "controller"
        if (known := takeover.nodes_of_backup(change.daemons(node.cluster)))
    }

    def take(node: Node) -> None:
        # In a shutdown, such a primary would save its old state over the backup's.
        (_cut if step is _shut_down and node.title in overtaken else step)(change.realm.engine, node)

    each(take, nodes)
    if step is _thaw:
        for node in frozen:
            if node.title in overtaken:
                takeover.restore_drains(change.daemons(node.cluster), overtaken[node.title])
        _catch_up(change, frozen)


def _check(action: Action, nodes: list[Node]) -> None:
    for node in nodes:
        if action in ("freeze", "unfreeze") and node.container.state not in ("running", "paused"):
            raise InputError(
                f"cannot {action} {node.title}, which is off", f"start it with sind power on {node.title}"
            )


def _check_whole(change: Change, nodes: list[Node]) -> None:
    """Refuses nodes that never became ready.

    A node whose create was killed lacks its first boot, and Slurm may not know of it.
    """
    for node in nodes:
        record = change.session.record(node.cluster)
        if record.ready is None:
            raise InputError(
                f'cluster "{node.cluster}" never became ready',
                f"remove it with {node.names.deletion(f'cluster {node.cluster}')}, and create it again",
            )
        made = [event for event in record.events if (event.node, event.action) == (node.name, "create")]
        if made and not made[-1].succeeded:
            raise InputError(
                f"{node.title} never became ready",
                f"remove it with {node.names.deletion(f'worker {node.title}')}",
            )


def _changes(action: Action, node: Node) -> bool:
    """Whether the action changes the node's state, and so is an event."""
    state = node.container.state
    if action in ("shutdown", "cut"):
        return state in ("running", "paused")
    return state != {"on": "running", "unfreeze": "running", "freeze": "paused"}.get(action)


def _catch_up(change: Change, thawed: list[Node]) -> None:
    """Tells nodes that were frozen of the workers that came or went meanwhile."""
    for cluster, nodes in selection.by_cluster(thawed).items():
        names = {node.name for node in nodes}
        members = change.realm.inventory().cluster(cluster)
        addresses.publish(change.session, [node for node in members if node.name in names])
        membership.catch_up(change.daemons(cluster), change.session.record(cluster).events, names)


def _bring_up(change: Change, cluster: str, names: set[str]) -> None:
    daemons = change.daemons(cluster)
    spec = daemons.context.spec
    members = {node.name: node for node in change.realm.inventory().cluster(cluster)}
    kept_running = {name for name, node in members.items() if node.container.running}
    chosen = [node for node in spec.nodes if node.name in names]

    def switch_on(node: NodeSpec) -> None:
        addresses.connect(change.session, members[node.name])
        mesh.revive(change.realm.engine, members[node.name].container)

    policy = slurmconf.effective(spec.slurm).get("returntoservice")
    if policy and policy.value != "2" and names - kept_running:  # with 2, Slurm does not look for a reboot
        time.sleep(NOTICED_OUTAGE_SECONDS)
    # The daemons start by themselves, and slurmctld needs slurmdbd.
    for nodes in startup.split_before(chosen, "controller"):
        each(switch_on, nodes)
        startup.bring_up(daemons, nodes, first_boot=False)

    controllers = daemons.slurm.running()
    if not (spec.managed and controllers):
        return
    startup.wait_for_workers(daemons, [])
    # A controller that has just started has heard from nobody.
    awaited = names if controllers[0].name in kept_running else kept_running | names
    workers = [node for node in spec.managed_nodes("worker") if node.name in awaited]
    told = ["sh", "-c", f"[ ! -e {machine.UNTOLD} ] || ! echo 'no controller has answered it'"]
    each(lambda worker: daemons.wait_for(worker, "slurmd", told), workers, deadline=change.deadline)
    startup.wait_for_workers(daemons, workers)
