"""Lets root on a controller or a worker note a worker's faults and recoveries.

    fault("worker-1", "check:space", "/tmp has 2 MiB free")
    recovered("worker-1", "check:space", "check:pairs")

Call them at every look: what is no news is not written. A cause is SLURMD, MUNGE or NODE when the worker is
out of work for that reason, whoever saw it, and else `check:<name>`. A recovery of `check:script` covers
`check:script:<anything>` too. As a program: `incidents fault NODE CAUSE EVIDENCE | recovered NODE CAUSE...`.
"""

from __future__ import annotations

import os
import re
import socket
import sys
import time
from collections.abc import Sequence
from contextlib import suppress

from sind_monitoring.agent.commands import locked
from sind_monitoring.records import incident_log
from sind_monitoring.records.incident_log import DUE, INCIDENTS, MOUNT, Note
from sind_monitoring.records.incident_story import is_news

FOLDER = f"{MOUNT}/{INCIDENTS}"
LONGEST_CAUSE = 100
LONGEST_EVIDENCE = 300


def fault(node: str, cause: str, evidence: str, *, folder: str = FOLDER) -> None:
    """Opens an incident, unless one is open that this fault is part of."""
    _note(folder, node, "fault", [cause], evidence)


def recovered(node: str, *causes: str, folder: str = FOLDER) -> None:
    """An incident ends when the last of its causes has recovered."""
    _note(folder, node, "recovery", causes, "")


def _note(folder: str, node: str, event: str, causes: Sequence[str], evidence: str) -> None:
    if not re.fullmatch(r"worker-\d+", node):
        raise ValueError(f"{node!r} is not a worker's name, such as worker-0")
    writer = socket.gethostname().partition(".")[0]
    os.makedirs(folder, 0o755, exist_ok=True)
    shared = os.path.dirname(folder)
    with locked(f"{shared}/{writer}.lock"):
        known = incident_log.read(folder, node).notes
        for cause in causes:
            # A clock that was set back must not put a recovery before its fault.
            now = max(time.time(), known[-1].time + 0.001 if known else 0)
            note = Note(now, event, _plain(cause, LONGEST_CAUSE), _plain(evidence, LONGEST_EVIDENCE), writer)
            if is_news(known, note):
                incident_log.append(folder, node, note)
                known.append(note)
                with suppress(FileExistsError, FileNotFoundError):
                    os.close(os.open(f"{shared}/{DUE}", os.O_CREAT | os.O_EXCL, 0o644))


def _plain(text: str, longest: int) -> str:
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())[:longest]


def main(arguments: Sequence[str]) -> None:
    if len(arguments) == 4 and arguments[0] == "fault":
        fault(*arguments[1:])
    elif len(arguments) > 2 and arguments[0] == "recovered":
        recovered(*arguments[1:])
    else:
        raise ValueError("expected: fault NODE CAUSE EVIDENCE, or: recovered NODE CAUSE...")


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except (OSError, ValueError) as problem:
        sys.exit(f"cannot note the incident: {problem}")
