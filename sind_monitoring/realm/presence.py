"""Tells a command that only reads, and so holds no lock, that its cluster was deleted under it."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from sind_monitoring.engine.types import Container, EngineError
from sind_monitoring.errors import SindError
from sind_monitoring.realm.inventory import Inventory
from sind_monitoring.realm.realm import Realm
from sind_monitoring.waiting import Deadline

# How long a deletion may take from stopping or disconnecting a container to removing one.
REMOVAL_SECONDS = 15
WATCH_SECONDS = 2


class DeletedError(SindError):
    """What a command was reading is gone. A namesake does not count, as its containers are others."""


def check(realm: Realm, inventory: Inventory, cluster: str = "") -> None:
    """Raises if the cluster has been deleted since `inventory` was taken, or is being deleted.

    Without a cluster, or for one that had no nodes then, it is the realm that must still be there.
    """
    nodes = inventory.clusters.get(cluster, [])
    services = list(inventory.services.values())
    watched = [*(node.container for node in nodes or inventory.nodes), *services]
    own = [node.container for node in nodes] or watched
    what = f'cluster "{cluster}"' if nodes else f'realm "{realm.name}"'
    for _ in Deadline(REMOVAL_SECONDS).tries() if own else ():
        now = {container.id: container for container in realm.containers()}
        changing = any(container.name == realm.names.lock for container in now.values())
        dismantled = any(node.role != "worker" and node.container.id not in now for node in nodes)
        if (changing and dismantled) or not any(container.id in now for container in own):
            raise DeletedError(f"{what} was deleted while sind was reading it")
        # A deletion begins like a power cut or an upgrade, so only its outcome tells them apart.
        if not changing or not any(_hit(container, now.get(container.id)) for container in watched):
            return


@contextmanager
def required(realm: Realm, inventory: Inventory, cluster: str = "") -> Iterator[None]:
    """Checks when the block ends, however it does."""
    with as_cause(realm, inventory, cluster):
        yield
    check(realm, inventory, cluster)


@contextmanager
def as_cause(realm: Realm, inventory: Inventory, cluster: str = "") -> Iterator[None]:
    """Checks if the block fails, so that a deletion is told in place of the error that it caused."""
    try:
        yield
    except Exception:
        with suppress(EngineError):
            check(realm, inventory, cluster)
        raise


@contextmanager
def watching(realm: Realm, inventory: Inventory, cluster: str, stop: Callable[[], object]) -> Iterator[None]:
    """As `required`, for a block that waits. Soon after a deletion, another thread calls `stop` to end it."""
    done = threading.Event()

    def watch() -> None:
        while not done.wait(WATCH_SECONDS):
            with suppress(SindError):
                try:
                    check(realm, inventory, cluster)
                except DeletedError:
                    stop()

    threading.Thread(target=watch, daemon=True).start()
    try:
        with required(realm, inventory, cluster):
            yield
    finally:
        done.set()


def _hit(before: Container, now: Container | None) -> bool:
    return now is None or (before.running and not now.running) or len(now.addresses) < len(before.addresses)
