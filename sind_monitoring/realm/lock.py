"""The realm's lock: a container whose name only one client can have, and which dies with that client."""

import getpass
import os
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace

from sind_monitoring.console import log
from sind_monitoring.engine.faults import tolerating
from sind_monitoring.engine.shell import Shell
from sind_monitoring.engine.sidecar import sidecar
from sind_monitoring.engine.types import Container, ContainerSpec, EngineError
from sind_monitoring.interrupts import defer_signals
from sind_monitoring.realm import claims, labels
from sind_monitoring.realm.realm import Realm
from sind_monitoring.realm.session import Session
from sind_monitoring.waiting import Deadline

# A holder that is killed between making the container and starting it leaves one that never runs.
ABANDONED_SECONDS = 5


@contextmanager
def locked(realm: Realm, tools_image: str, *, salvage: bool = False) -> Iterator[Session]:
    """Waits for the lock, and yields the only way to change the realm's volumes.

    With `salvage`, damaged records are passed over, so that a realm can always be deleted.
    """
    names = realm.names
    claims.check(realm.engine, realm.name, volumes=(names.state_volume, names.journal_volume))
    spec = replace(
        _spec(realm, tools_image, names.lock),
        mounts=(realm.state_mount(read_only=False), realm.journal_mount(read_only=False)),
        # Journals belong to the nodes' users, and a node's root may have changed their owners.
        cap_add=("DAC_OVERRIDE", "FOWNER"),
    )
    session = None
    holding = ExitStack()
    try:
        container = _acquire(realm, spec, holding, f'changing realm "{realm.name}"')
        shell = holding.enter_context(closing(Shell(realm.engine, container)))
        session = Session(realm, shell, tools_image, salvage=salvage)
        yield session
    finally:
        with defer_signals():
            try:
                holding.close()
                _drop_unused_volumes(realm, session)
            except EngineError as error:
                # The change stands, and the lock ends with its connection. In an empty realm, all must go.
                if not (session and session.state.clusters):
                    raise
                log.warning("the next change of the realm will tidy up after this one: %s", error)


@contextmanager
def exclusive(realm: Realm, tools_image: str, name: str, doing: str) -> Iterator[None]:
    """Waits for a lock of this name, which leaves the realm's own free. `doing` is what its holder does."""
    with ExitStack() as holding:
        _acquire(realm, _spec(realm, tools_image, name), holding, doing)
        yield


def _spec(realm: Realm, tools_image: str, name: str) -> ContainerSpec:
    return ContainerSpec(
        name=name,
        image=tools_image,
        labels={**labels.stamp(realm.name), labels.HOLDER: _holder()},
        user="0",
        cap_drop=("ALL",),
        security_opt=("no-new-privileges", "label=disable"),
        read_only=True,
    )


def _acquire(realm: Realm, spec: ContainerSpec, holding: ExitStack, doing: str) -> str:
    first_seen: dict[str, float] = {}
    while True:
        try:
            return holding.enter_context(sidecar(realm.engine, spec))
        except EngineError as error:
            # The name is taken, or a waiter took our container for abandoned before it started.
            if error.status != 409 and "No such container" not in error.reply:
                raise
        for _ in Deadline().tries():
            if not (other := _lock_container(realm, spec.name)):
                break
            claims.check_owner("container", other.name, other.labels, realm.name)
            if not first_seen:
                log.info("Waiting for %s, who is %s", other.labels.get(labels.HOLDER), doing)
            waited = time.monotonic() - first_seen.setdefault(other.id, time.monotonic())
            if other.state in ("exited", "dead") or (other.state == "created" and waited > ABANDONED_SECONDS):
                with tolerating(409):
                    realm.engine.remove(other.id, force=False)


def _lock_container(realm: Realm, name: str) -> Container | None:
    return next(iter(realm.engine.containers(name=name)), None)


def _drop_unused_volumes(realm: Realm, session: Session | None) -> None:
    """Removes the lock's volumes if they hold nothing.

    Mounting made both volumes. Docker keeps one that the next holder has mounted already.
    """
    if session:
        unused = session.unused_volumes()
    elif realm.containers():
        return
    else:
        unused = [realm.names.state_volume, realm.names.journal_volume]
    for volume in unused:
        with tolerating(409):
            realm.engine.remove_volume(volume)


def _holder() -> str:
    user = str(os.getuid())
    with suppress(KeyError, OSError):
        user = getpass.getuser()
    return f"{user}@{socket.gethostname()} (process {os.getpid()})"
