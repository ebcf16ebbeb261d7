"""What /proc tells a reader who has no capability."""

import os
import re
import time
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

from sind_monitoring.exporter import files

TICKS = os.sysconf("SC_CLK_TCK")
PAGE = os.sysconf("SC_PAGE_SIZE")

_FORKED_WITHOUT_EXEC = 0x40
_STEP_TITLE = re.compile(rb"slurmstepd: \[([0-9]+)\.[\w+]+(?: stepmgr)?\]")
_OWNED_BY_ROOT = re.compile(rb"^Uid:\s+0\s", re.MULTILINE)


class Process(NamedTuple):
    """Times are clock ticks. `reaped` is the CPU time of the descendants that it has waited for."""

    pid: int
    name: bytes
    parent: int
    session: int
    forked: bool
    faults: int
    cpu: int
    reaped: int
    started: int


class Resident(NamedTuple):
    """Bytes in memory. `mapped` is what files and shared memory back."""

    anonymous: int
    mapped: int


class Proc:
    def __init__(self, root: str) -> None:
        self._root = root

    def processes(self, pids: Iterable[int]) -> dict[int, Process]:
        """Those that still exist, zombies included."""
        return {pid: process for pid in sorted(set(pids)) if (process := self._process(pid))}

    def resident(self, pid: int) -> Resident | None:
        pages = files.words(f"{self._root}/{pid}/statm")
        if len(pages) < 3:
            return None
        return Resident((int(pages[1]) - int(pages[2])) * PAGE, int(pages[2]) * PAGE)

    def step_job(self, process: Process) -> str | None:
        """The job's id, if the process bears the title of a step's slurmstepd and root started it."""
        if process.name != b"slurmstepd":
            return None
        title = _STEP_TITLE.match(files.read(f"{self._root}/{process.pid}/cmdline", 128) or b"")
        if title and _OWNED_BY_ROOT.search(files.read(f"{self._root}/{process.pid}/status") or b""):
            return title[1].decode()
        return None

    def _process(self, pid: int) -> Process | None:
        # The name is the process's own choice and may hold anything, but the last bracket is the kernel's.
        head, _, tail = (files.read(f"{self._root}/{pid}/stat") or b"").rpartition(b")")
        fields = tail.split()
        if len(fields) < 20:
            return None
        return Process(
            pid=pid,
            name=head.partition(b"(")[2],
            parent=int(fields[1]),
            session=int(fields[3]),
            forked=bool(int(fields[6]) & _FORKED_WITHOUT_EXEC),
            faults=int(fields[7]) + int(fields[9]),
            cpu=int(fields[11]) + int(fields[12]),
            reaped=int(fields[13]) + int(fields[14]),
            started=int(fields[19]),
        )


def oldest_start(processes: Iterable[Process]) -> float | None:
    """When the oldest of the processes started, in seconds since the epoch."""
    started = min((process.started for process in processes), default=None)
    return None if started is None else _epoch(started)


# Remembered, so that a step of the clock does not look like a restart of everything.
@lru_cache(maxsize=8192)
def _epoch(ticks: int) -> float:
    return round(time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) + ticks / TICKS, 2)


def memory_by_process(
    proc: Proc, processes: Mapping[int, Process], groups: Iterable[Collection[int]], node: Resident | None
) -> dict[int, int]:
    """Bytes that can be added up. `groups` are the jobs, and each unit's processes that are in no job.

    /proc does not say who shares a page. The node's cgroup counts each page once, so what the processes
    report beyond that is shared, and is taken off.
    """
    residents = {pid: resident for pid in processes if (resident := proc.resident(pid))}
    memory = _anonymous(residents, processes, node.anonymous if node else None)
    # The processes of one group mostly map the same files, so only the one that maps most is counted.
    mapped = dict(
        max(members, key=lambda member: member[1])
        for group in groups
        if (members := [(pid, residents[pid].mapped) for pid in group if pid in residents])
    )
    common = _common_part(mapped.values(), node.mapped) if node else 0
    for pid, size in mapped.items():
        memory[pid] += max(0, size - common)
    return memory


def _anonymous(
    residents: Mapping[int, Resident], processes: Mapping[int, Process], total: int | None
) -> dict[int, int]:
    # After a fork, and until an exec, a child reports its parent's pages as its own too.
    # The pages that it has faulted in since cannot be among those.
    inherited = {
        pid: max(0, resident.anonymous - processes[pid].faults * PAGE)
        for pid, resident in residents.items()
        if processes[pid].forked
    }
    excess = 0 if total is None else max(0, sum(each.anonymous for each in residents.values()) - total)
    shared = min(1.0, excess / (sum(inherited.values()) or 1))
    return {pid: each.anonymous - int(shared * inherited.get(pid, 0)) for pid, each in residents.items()}


def _common_part(sizes: Collection[int], total: int) -> int:
    """The least amount that, taken off each size, leaves `total` at most: the libraries that all map."""
    largest_so_far, common = 0, 0
    for count, size in enumerate(sorted(sizes, reverse=True), 1):
        largest_so_far += size
        common = max(common, (largest_so_far - total) // count)
    return common
