"""What a controller's timer runs: `checks.periodic SUITE SECONDS` checks the free workers that are due."""

from __future__ import annotations

import logging
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import cast

from sind_monitoring.agent import commands
from sind_monitoring.agent.checks import model
from sind_monitoring.agent.checks.model import Suite, Validation
from sind_monitoring.agent.checks.remote import Unsupported
from sind_monitoring.agent.checks.suites import HELLO_SECONDS, Director

MEETING = Path(model.MEETING)


class SocketLine:
    """To the agent that a node's systemd starts for each connection."""

    def __init__(self, node: str) -> None:
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.settimeout(HELLO_SECONDS)
        try:
            self._socket.connect(str(MEETING / f"{node}.socket"))
        except OSError:
            self._socket.close()
            raise Unsupported("is off") from None
        self._answers = self._socket.makefile("rb")

    def exchange(self, request: bytes, seconds: float) -> bytes:
        with suppress(OSError):
            self._socket.settimeout(seconds)
            self._socket.sendall(request)
            if (answer := self._answers.readline()).endswith(b"\n"):
                return answer
        raise Unsupported("does not answer")

    def close(self) -> None:
        with self._socket, suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)


def is_due(folder: Path, node: str, every: float) -> bool:
    """A check from before the node last started does not count, nor one that lies in the future."""
    try:
        last = (folder / f"{node}.checked").stat().st_mtime
        return last < (folder / f"{node}.socket").stat().st_mtime or not 0 <= time.time() - last < every
    except FileNotFoundError:
        return (folder / f"{node}.socket").exists()


def look(suite: Suite, every: float) -> None:
    began = time.time()
    known = sorted(path.stem for path in MEETING.glob("worker-*.socket"))
    due = [node for node in known if is_due(MEETING, node, every)]
    free = [name for name, node in commands.nodes().items() if node.free] if due else []
    if set(due).isdisjoint(free):
        return
    # A node that is due needs the others as partners.
    chosen = [node for node in free if node in (known if suite == "network" else due)]
    director = Director(suite, SocketLine, [socket.gethostname().partition(".")[0]], only_free=True)
    nodes = director.run(chosen)
    for node in nodes:
        if node.node in chosen and node.status in ("passed", "failed"):
            (MEETING / f"{node.node}.checked").touch()
    result = Validation("", "", suite, began, time.time(), tuple(nodes), (), tuple(director.suspects))
    for line in result.failures:
        print(f"warning: {line}")
    alike: dict[str, list[str]] = {}
    for node in nodes:
        if node.status in ("passed", "abandoned"):
            checks = ", ".join(check.name for check in node.checks if check.status == node.status)
            alike.setdefault(f"{node.status} {checks}", []).append(node.node)
    for what, names in alike.items():
        print(f"{what} on {', '.join(names)}")


def main(suite: str, every: str) -> None:
    logging.basicConfig(stream=sys.stdout, format="warning: %(message)s")
    commands.extend_path()
    MEETING.mkdir(0o755, exist_ok=True)
    # Both of two controllers have the timer. A slurmctld that is down is for others to report.
    with suppress(BlockingIOError, commands.CommandError), commands.locked(f"{MEETING}/lock", wait=False):
        look(cast(Suite, suite), float(every))


if __name__ == "__main__":
    main(*sys.argv[1:])
