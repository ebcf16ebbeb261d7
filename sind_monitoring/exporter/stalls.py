"""Notices a node that is frozen, or a daemon that is stopped, for too short a time to fail a probe."""

import time
from collections.abc import Iterator
from contextlib import suppress

from sind_monitoring.exporter import files
from sind_monitoring.exporter.history import Sample
from sind_monitoring.exporter.listing import Cluster, Listing, ListingError
from sind_monitoring.exporter.meter import Meter

PERIOD_SECONDS = 1
FAMILIES = {
    "sind_node_stalled_timestamp_seconds": "When the node was last seen frozen.",
    "sind_unit_stalled_timestamp_seconds": "When the unit's daemon was last seen stopped by a signal.",
}
_PROGRAMS = {
    "munge.service": b"munged",
    "mariadb.service": b"mariadbd",
    **{f"{name}.service": name.encode() for name in ("slurmctld", "slurmd", "slurmdbd", "slurmrestd")},
}
# A container's id, and a unit or else nothing.
Subject = tuple[str, str]


class Stalls:
    """`watch` runs in a thread of its own, so `listing` and `meter` must not be those of the scrapes."""

    def __init__(self, listing: Listing, meter: Meter, proc: str) -> None:
        self._listing, self._meter, self._proc = listing, meter, proc
        self._pids: dict[Subject, bytes] = {}
        self._stalled: set[Subject] = set()
        self._times: dict[Subject, float] = {}

    def watch(self) -> None:
        while True:
            with suppress(ListingError):  # the scrapes tell of it
                self.look(time.time())
            time.sleep(PERIOD_SECONDS)

    def look(self, now: float) -> None:
        """A stall counts at its second look, as the runtime freezes a container briefly to update it."""
        ids = {node.container_id for cluster in self._listing.clusters() for node in cluster.nodes}
        stalled = {(container, unit) for container in ids for unit in self._stalled_in(container)}
        times = self._times | dict.fromkeys(stalled & self._stalled, now)
        self._times = {subject: when for subject, when in times.items() if subject[0] in ids}
        self._pids = {subject: pid for subject, pid in self._pids.items() if subject[0] in ids}
        self._stalled = stalled

    def samples(self, cluster: Cluster) -> Iterator[Sample]:
        nodes = {node.container_id: {"node": node.name, "role": node.role} for node in cluster.nodes}
        for (container, unit), when in self._times.items():
            if container in nodes and unit:
                yield "sind_unit_stalled_timestamp_seconds", nodes[container] | {"unit": unit}, when
            elif container in nodes:
                yield "sind_node_stalled_timestamp_seconds", nodes[container], when

    def _stalled_in(self, container: str) -> Iterator[str]:
        if (cgroup := self._meter.cgroup(container)) is None:
            return
        if self._meter.frozen(container, cgroup):
            yield ""
        for unit in _PROGRAMS:
            if self._daemon_state((container, unit), f"{cgroup}/system.slice/{unit}") == b"T":
                yield unit

    def _daemon_state(self, subject: Subject, cgroup: str) -> bytes:
        """Jobs may share slurmd's cgroup, and may be stopped for good reasons."""
        name = b"(%s) " % _PROGRAMS[subject[1]]
        for pid in self._candidates(subject, cgroup):
            if rest := (files.read(f"{self._proc}/{pid.decode()}/stat", 64) or b"").partition(name)[2]:
                self._pids[subject] = pid
                return rest[:1]
        return b""

    def _candidates(self, subject: Subject, cgroup: str) -> Iterator[bytes]:
        """Listing a cgroup costs more than all else, so the daemon's last process comes first."""
        if known := self._pids.pop(subject, None):
            yield known
        yield from files.words(f"{cgroup}/cgroup.procs")
