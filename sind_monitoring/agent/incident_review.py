"""A controller's review: notes the workers that Slurm has lost or regained, and weighs the lemons."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from sind_monitoring.agent import commands, incidents, weights
from sind_monitoring.records import incident_log, lemons
from sind_monitoring.records.incident_log import DAEMONS, FROZEN, INCIDENTS, MARKS, MOUNT, REVIEW, Review
from sind_monitoring.records.incident_story import DOWN, NODE, OUTAGES
from sind_monitoring.records.incident_story import incidents as story
from sind_monitoring.records.nodes import (
    DELETING,
    LIST_NODES,
    MAINTENANCE,
    SlurmNode,
    parse_nodes,
    partitions,
)

NODES_FILE = "/etc/slurm/sind-nodes.conf"
TRIES = 3
UNRESPONSIVE = f"{NODE}:unresponsive"
# Slurm's reasons for a worker that was away. They may outlast the absence, and are no further fault then.
_ABSENCES = ("Not responding", "Node unexpectedly rebooted")


def review(shared: str, nodes_file: Path) -> None:
    text = nodes_file.read_text()
    workers = weights.workers(text)
    known = parse_nodes(commands.run(*LIST_NODES))
    nodes = {name: node for name, node in known.items() if name in workers}
    # A setting without a value is left out.
    settings = dict(
        re.findall(r"^(\w+) += (?!\(null\))(\S+)", commands.run("scontrol", "show", "config"), re.M)
    )

    before = Review.decode(incident_log.content(f"{shared}/{REVIEW}"))
    down = _follow(shared, nodes, before.down, float(settings.get("SlurmdTimeout", 0)))
    members = partitions(nodes)
    figures = lemons.judge({name: _life(shared, name) for name in nodes}, members, time.time())
    chosen = {name for name, own in figures.items() if own.lemon}
    stored = weights.lemons(text)

    # A weight that the user gave through scontrol is in no file, and is due to the worker again afterwards.
    own = {name: weight for name, weight in before.weights.items() if name in stored | chosen}
    for name in chosen - stored:
        if nodes[name].weight not in (workers[name], weights.LEMON):
            own[name] = nodes[name].weight
    incident_log.replace(f"{shared}/{REVIEW}", Review(members, down, own).encode())
    for name, node in nodes.items():
        # An old lemon with a third weight got that from the user.
        if name in chosen and (name not in stored or node.weight == workers[name]):
            commands.run("scontrol", "update", f"nodename={name}", f"weight={weights.LEMON}")
        elif name not in chosen and node.weight == weights.LEMON != workers[name]:
            commands.run("scontrol", "update", f"nodename={name}", f"weight={own.get(name, workers[name])}")
    # Slurm objects to a key that is set twice, so the user's own DebugFlags stay alone.
    _store(nodes_file, chosen, no_hash=settings.get("DebugFlags", "NO_CONF_HASH") == "NO_CONF_HASH")


def _follow(shared: str, nodes: Mapping[str, SlurmNode], judged: Sequence[str], timeout: float) -> list[str]:
    """Returns the workers that are down and have been judged for it.

    That happens once, as Slurm may keep a worker down long after the end of what explained it.
    """
    folder, down = f"{shared}/{INCIDENTS}", []
    for name, node in nodes.items():
        since, silent = _expected_since(shared, name), not node.responding
        pending = {cause for incident in _life(shared, name).incidents for cause in incident.pending}
        if UNRESPONSIVE in pending and not (silent or node.has("DOWN", "UNKNOWN")) and since is not None:
            incidents.recovered(name, *OUTAGES, folder=folder)
        if not node.has("DOWN"):
            if DOWN in pending:
                incidents.recovered(name, DOWN, folder=folder)
            continue
        # A controller sees neither the cluster's record nor a worker's marker, only sind's reason.
        meant = node.drain_reason.kind == MAINTENANCE or node.reason == DELETING
        if not (name in judged or since is None or meant):
            if not node.reason.startswith(_ABSENCES) and not silent:
                incidents.fault(name, DOWN, f"it was set down in Slurm: {node.reason}", folder=folder)
            elif silent and time.time() - since < timeout:
                continue  # it is just back and has its time to answer, so the next review looks again
            elif silent:
                evidence = f"Slurm set it down after {timeout:g}s without an answer"
                incidents.fault(name, UNRESPONSIVE, evidence, folder=folder)
        down.append(name)
    return down


def _expected_since(shared: str, worker: str) -> float | None:
    """Since when the worker should have answered. None if a hook or the user has said why it does not."""
    marks = f"{shared}/{MARKS}/{worker}"
    with suppress(OSError):
        if not os.path.exists(f"{marks}.{FROZEN}"):
            return max(os.stat(f"{marks}.{daemon}").st_mtime for daemon in DAEMONS)
    return None


def _life(shared: str, worker: str) -> lemons.Life:
    notes = incident_log.read(f"{shared}/{INCIDENTS}", worker).notes
    return lemons.Life(story(notes), incident_log.created(shared, worker))


def _store(nodes_file: Path, chosen: set[str], *, no_hash: bool) -> None:
    if weights.lemons(nodes_file.read_text()) == chosen:
        return
    commands.run("scontrol", "setdebugflags", "+NO_CONF_HASH")
    # Read again and replaced at once, as sind may be adding a worker to the file.
    text = weights.weighed(nodes_file.read_text(), chosen, no_hash=no_hash)
    incident_log.replace(str(nodes_file), text.encode())


if __name__ == "__main__":
    # A reconfigure may cut a question off. After these tries the timer asks again, as does slurmctld's start.
    for _ in range(TRIES):
        with commands.locked(f"{MOUNT}/review.lock"), suppress(commands.CommandError):
            review(MOUNT, Path(NODES_FILE))
            break
        time.sleep(1)
