"""Chooses where a user's command runs, and runs it so that it does not outlive an interrupted client."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from sind_monitoring import bundled
from sind_monitoring.config.roles import ROLES
from sind_monitoring.engine.client import Engine
from sind_monitoring.engine.images.store import Images
from sind_monitoring.engine.process import Process
from sind_monitoring.engine.types import EngineError
from sind_monitoring.errors import InputError
from sind_monitoring.interrupts import defer_signals
from sind_monitoring.realm import labels
from sind_monitoring.realm.inventory import Inventory, Node
from sind_monitoring.realm.names import JOURNAL_MOUNT
from sind_monitoring.realm.realm import Realm

# Docker has no call that ends a command, so it is found again by a word in its wrapper's arguments. The
# wrapper also gives a missing program the shell's message and exit code, where Docker's would go to stdout.
_WRAPPER = '"$@"; exit'


@dataclass(frozen=True)
class Target:
    """Where a command runs. It starts in the folder that the nodes share."""

    container: str
    user: str
    workdir: str | None
    environment: dict[str, str]


def require_running(node: Node) -> Node:
    if node.container.state == "paused":
        raise InputError(f"{node.title} is frozen", f"thaw it with sind power unfreeze {node.title}")
    if not node.container.running:
        raise InputError(f"{node.title} is off", f"start it with sind power on {node.title}")
    return node


def login_node(inventory: Inventory, cluster: str) -> Node:
    """The submitter, else a controller, preferring one that runs."""

    def rank(node: Node) -> tuple[bool, bool, int]:
        login_rank = ROLES[node.role].login_rank
        return login_rank > 0, node.container.running, login_rank

    return max(inventory.cluster(cluster), key=rank)


def target(realm: Realm, cluster: str, node: str | None = None, user: str | None = None) -> Target:
    inventory = realm.inventory()
    chosen = require_running(inventory.node(cluster, node) if node else login_node(inventory, cluster))
    name = user or "root"
    if user and realm.engine.run(chosen.container.name, ["id", "--", user]).code:
        raise InputError(f'no user "{user}" on {chosen.title}', "list it under users in the cluster file")
    workdir = chosen.container.labels.get(labels.DATA_MOUNT_PATH)
    return Target(chosen.container.name, name, workdir, {"USER": name, "LOGNAME": name})


@contextmanager
def started(
    engine: Engine, where: Target, command: Sequence[str], *, stdin: bool = False, tty: bool = False
) -> Iterator[Process]:
    """If the block is left by an exception, the command and its process group get SIGTERM."""
    token = secrets.token_hex(4)
    try:
        with engine.spawn(
            where.container,
            ["sh", "-c", ("trap : INT QUIT; " if tty else "") + _WRAPPER, f"sind-{token}", *command],
            user=where.user,
            workdir=where.workdir,
            environment=where.environment,
            stdin=stdin,
            tty=tty,
        ) as process:
            yield process
    except BaseException:
        with defer_signals(), suppress(EngineError):
            end = ["sh", "-c", bundled.text("exec/end.sh"), "sh", "sind", token]
            engine.run(where.container, end, timeout=5)
        raise


@contextmanager
def journal_reader(realm: Realm, images: Images, node: Node, options: Sequence[str]) -> Iterator[Process]:
    """Runs journalctl on a node's journal. That of a monitored node is read even when the node is off."""
    if node.container.running or not node.monitored:
        where = Target(require_running(node).container.name, "root", None, {})
        with started(realm.engine, where, ["journalctl", "--merge", *options]) as process:
            yield process
        return
    folder = f"{JOURNAL_MOUNT}/{node.cluster}/{node.name}"
    command = ["journalctl", f"--directory={folder}", *options]
    with (
        realm.sidecar(images.any_tools() or images.own("tools"), [realm.journal_mount()]) as reader,
        realm.engine.spawn(reader, command) as process,
    ):
        yield process
