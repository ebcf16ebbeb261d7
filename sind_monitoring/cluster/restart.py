"""Restarts a service on purpose, so that a verdict expects what follows from it."""

import re

from sind_monitoring.cluster import events, selection, startup
from sind_monitoring.cluster.change import shrinking
from sind_monitoring.cluster.daemons import Daemons
from sind_monitoring.config.model import NodeSpec
from sind_monitoring.config.roles import ROLES
from sind_monitoring.engine.images.store import Images
from sind_monitoring.errors import InputError, SindError
from sind_monitoring.parallel import each
from sind_monitoring.realm.inventory import Node
from sind_monitoring.realm.realm import Realm
from sind_monitoring.slurm.daemon_log import last_words
from sind_monitoring.text import listed, quoted
from sind_monitoring.waiting import Deadline

_NAME = re.compile(r"\w[-\w.@:]{0,200}", re.ASCII)


def restart(realm: Realm, images: Images, expression: str, service: str, *, wait: float) -> None:
    """Restarts a systemd service of the nodes that `expression` names, and waits until it works again."""
    name = service.removesuffix(".service")
    if not _NAME.fullmatch(name):
        raise InputError(f"{quoted(service)} is not the name of a service", "give one such as slurmd")
    selection.select(realm.inventory(), expression)
    with shrinking(realm, images) as change:
        change.deadline = Deadline(wait)
        nodes = selection.select(realm.inventory(), expression)
        each(lambda node: _check(realm, node, name), nodes)
        places = [(node.cluster, node.name) for node in nodes]
        with events.recorded(change.session, events.RESTART, places, f"{name}.service"):
            for cluster, chosen in selection.by_cluster(nodes).items():
                _restart(change.daemons(cluster), {node.name for node in chosen}, name)
        change.session.save()


def _check(realm: Realm, node: Node, name: str) -> None:
    if not node.container.running:
        raise InputError(f"{node.title} is not running", f"start it with sind power on {node.title}")
    ask = ["systemctl", "show", "--value", "--property=LoadState", f"{name}.service"]
    own = ROLES[node.role].units
    # An image has the daemons of every role.
    of_another_role = node.managed and name not in own and any(name in role.units for role in ROLES.values())
    if of_another_role or (name not in own and realm.engine.run(node.container.id, ask).text != "loaded\n"):
        raise InputError(
            f"{node.title} has no service {quoted(name)}", f"name {listed(own)}, or one of yours"
        )


def _restart(daemons: Daemons, names: set[str], name: str) -> None:
    def one(node: NodeSpec) -> None:
        if daemons.run(node, ["systemctl", "restart", f"{name}.service"]).code:
            lines = daemons.journal(node, [name])
            raise SindError(f"{name} failed on {node.name}: {last_words(lines)}", details=lines)
        if node.managed and name == ROLES[node.role].daemon:
            startup.wait_for_port(daemons, node)

    spec = daemons.context.spec
    chosen = [node for node in spec.nodes if node.name in names]
    each(one, chosen, deadline=daemons.deadline)
    if spec.managed and name in ("slurmctld", "slurmd") and daemons.active_controllers():
        running = {node.name for node in daemons.slurm.running("worker")}
        awaited = running if name == "slurmctld" else names
        startup.wait_for_workers(
            daemons, [node for node in spec.managed_nodes("worker") if node.name in awaited]
        )
