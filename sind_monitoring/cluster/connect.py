"""Connects users' own containers to all of a realm's networks, and disconnects them.

The realm's record lists them, so that they join later clusters and leave a network that is removed.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from sind_monitoring.cluster.change import shrinking
from sind_monitoring.console import log
from sind_monitoring.engine.images.store import Images
from sind_monitoring.engine.types import Container
from sind_monitoring.errors import InputError, SindError
from sind_monitoring.interrupts import defer_signals
from sind_monitoring.realm import labels, mesh
from sind_monitoring.realm.inventory import made_by_us
from sind_monitoring.realm.realm import Realm
from sind_monitoring.text import quoted

# A shorter start of an id could be a mistyped name, such as db.
_SHORT_ID = 12


def connect(realm: Realm, images: Images, names: Sequence[str]) -> None:
    """Connects all of the containers or none. One that is stopped gets its addresses when it starts."""
    for container in _find(realm, names):
        # Docker refuses these only while they run.
        if (mode := container.network_mode) in ("host", "none") or mode.startswith("container:"):
            raise InputError(
                f"container {container.name} has --network {mode}, and so can join no other network",
                "run it without that option",
            )
    _require_mesh(realm)
    with shrinking(realm, images) as change, _all_or_nothing() as undo:
        session, containers = change.session, _find(realm, names)
        _require_mesh(realm)  # the last cluster may have gone while this waited for the lock
        networks = mesh.networks_in_use(session, realm.inventory())
        before = session.state.connected
        # The record comes first, so that the next change completes a run that is killed.
        undo.append(partial(mesh.record_connected, session, before))
        mesh.record_connected(session, [*before, *(container.id for container in containers)])
        for container in containers:
            for network in networks:
                if network not in container.addresses:
                    realm.engine.join(container.name, network)
                    undo.append(partial(realm.engine.leave, container.name, network))


def disconnect(realm: Realm, images: Images, names: Sequence[str]) -> None:
    """Disconnects all of the containers or none, also those that were connected with Docker's command."""
    _find(realm, names)
    if not realm.exists():
        return
    with shrinking(realm, images) as change, _all_or_nothing() as undo:
        session, containers = change.session, _find(realm, names)
        networks = [network.name for network in realm.engine.networks(labels.of_realm(realm.name))]
        for container in containers:
            for network in networks:
                if network in container.addresses:
                    realm.engine.leave(container.name, network)
                    undo.append(partial(realm.engine.join, container.name, network))
        leaving = {container.id for container in containers}
        mesh.record_connected(session, set(session.state.connected) - leaving)


def _find(realm: Realm, names: Sequence[str]) -> list[Container]:
    """The containers with these names or ids, each once. Refuses an unknown one, and one of sind's."""
    present = realm.engine.containers()
    chosen = {}
    for name in names:
        matches = [container for container in present if container.name == name] or [
            container for container in present if len(name) >= _SHORT_ID and container.id.startswith(name)
        ]
        if not matches:
            raise InputError(f"Docker has no container {quoted(name)}", "see docker ps --all")
        container = matches[0]
        if labels.carries(container.labels, labels.OWNER) and made_by_us(container):
            raise InputError(
                f"container {container.name} is one of sind's, which manages its networks",
                "name only containers of your own",
            )
        chosen[container.id] = container
    return list(chosen.values())


def _require_mesh(realm: Realm) -> None:
    networks = realm.engine.networks(labels.of_realm(realm.name))
    if realm.names.mesh not in (network.name for network in networks):
        raise InputError(f'realm "{realm.name}" has no network', "make a cluster with sind create cluster")


@contextmanager
def _all_or_nothing() -> Iterator[list[Callable[[], object]]]:
    """Yields a list for the steps that undo the block if it fails. Signals wait until it has ended."""
    undo: list[Callable[[], object]] = []
    with defer_signals():
        try:
            yield undo
        except SindError:
            for step in reversed(undo):
                try:
                    step()
                except SindError as error:
                    log.warning("the rollback left something behind: %s", error)
            raise
