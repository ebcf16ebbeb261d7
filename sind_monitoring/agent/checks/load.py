"""A short load on a node's CPUs, memory and /tmp, whose results are compared and whose speed is not."""

from __future__ import annotations

import hashlib
import os
import tempfile
import time
from functools import partial

from sind_monitoring.agent.checks.model import Check
from sind_monitoring.agent.checks.quick import MIB
from sind_monitoring.agent.checks.work import Work

SECONDS = 3
LONGEST = 120
MOST_MEMORY = 256 * MIB
MOST_PROCESSES = 8
LARGEST_FILE = 16 * MIB


def run(work: Work, cpus: int, memory: int) -> Check:
    """Takes a quarter of the node's memory, so that the daemons keep theirs."""
    count, size = min(cpus, MOST_PROCESSES), min(memory // 4, MOST_MEMORY)
    children = [work.start(partial(_churn, size // count)) for _ in range(count)]
    children.append(work.start(_write_and_read))
    problems = [work.finish(child, LONGEST) for child in children]
    problem = next((f"a process {problem}" for problem in problems if problem), "")
    return Check.judged("load", problem, f"{count} CPU{'s' * (count > 1)}, {size // MIB} MiB and /tmp held")


def _churn(size: int) -> None:
    end = time.monotonic() + SECONDS
    while True:
        block, expected = os.urandom(4096), hashlib.sha256()
        for _ in range(size // len(block)):
            expected.update(block)
        if hashlib.sha256(block * (size // len(block))).digest() != expected.digest():
            raise ValueError("memory did not hold what was written to it")
        if time.monotonic() > end:
            return


def _write_and_read() -> None:
    room = os.statvfs("/tmp")
    data = os.urandom(max(1, min(LARGEST_FILE, room.f_bavail * room.f_frsize // 4)))
    with tempfile.TemporaryFile(dir="/tmp") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
        file.seek(0)
        if file.read() != data:
            raise ValueError("/tmp did not hold what was written to it")
