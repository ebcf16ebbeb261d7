"""Counts the lines that a node's journal has dropped and that Loki, if there is one, never got.

The exporter may not read a journal. It goes by the names of the rotated files, which hold the number and
the time of their first entry.
"""

import json
import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from http.client import HTTPConnection, HTTPException
from typing import Any, NamedTuple
from urllib.parse import urlencode

from sind_monitoring.exporter import journal_files
from sind_monitoring.exporter.history import Sample
from sind_monitoring.exporter.listing import Cluster, Listing, ListingError

FAMILIES = {
    "sind_node_log_lines_lost": "Lines that the node's journal has dropped, and that Loki does not have.",
    "sind_node_log_shipping_stalled": "1 while the journal has rotated, and Loki has no line that it holds.",
}
PERIOD_SECONDS = 2
# How often Loki is asked about a node whose lines do not arrive. Alloy tries again sooner than this.
STALLED_SECONDS = 6
# journald gives a burst of lines one time stamp, and Loki adds a nanosecond for each. None is this long.
BURST_NANOSECONDS = 100_000

# A journal that has to drop lines is larger than this.
_FULL_BYTES = 40 * 1024**2
# journald adds the tilde, and leaves the number out, for a file that it did not close.
_ROTATED = re.compile(
    r"system@(?:\w{32}-(?P<number>\w{16})-(?P<time>\w{16})\.journal|(\w{16})-\w+\.journal~)"
)


class Rotation(NamedTuple):
    """The journal has dropped `entries` from between these times, which are in nanoseconds."""

    entries: int
    since: int
    until: int


class Loss(NamedTuple):
    """Loki lacked `absent` lines at the last question. `lines` leaves out those that may be on their way."""

    lines: int = 0
    stalled: bool = False
    absent: int = 0


class Losses:
    def __init__(self, listing: Listing, root: str) -> None:
        self._listing, self._root = listing, root
        # By container: its last rotation, what that lost, and when Loki was asked.
        self._known: dict[str, tuple[Rotation | None, Loss, float]] = {}

    def watch(self) -> None:
        """Runs beside the scrapes, which a slow Loki must not hold up."""
        while True:
            with suppress(ListingError):
                self.look(time.monotonic())
            time.sleep(PERIOD_SECONDS)

    def look(self, now: float) -> None:
        known = {}
        for cluster in self._listing.clusters():
            for node in cluster.nodes:
                before, loss, asked = self._known.get(node.container_id, (None, Loss(), 0.0))
                folder = f"{self._root}/{cluster.name}/{node.name}"
                dropped = rotation(journal_files.Node(cluster.name, node.name, node.role, folder, False))
                if dropped and (dropped != before or (loss.stalled and now >= asked + STALLED_SECONDS)):
                    with suppress(OSError, HTTPException, ValueError, LookupError):
                        before, loss, asked = dropped, _loss(cluster, node.name, dropped, loss), now
                known[node.container_id] = before, loss, asked
        self._known = known

    def samples(self, cluster: Cluster) -> Iterator[Sample]:
        for node in cluster.nodes:
            _, loss, _ = self._known.get(node.container_id, (None, Loss(), 0))
            labels = {"node": node.name, "role": node.role}
            yield "sind_node_log_lines_lost", labels, loss.lines
            if loss.stalled:
                yield "sind_node_log_shipping_stalled", labels, 1


def rotation(node: journal_files.Node) -> Rotation | None:
    """What the node's journal has dropped, as far as the name of its oldest file tells."""
    with suppress(OSError, ValueError):
        paths = journal_files.paths(node)
        names = (_ROTATED.fullmatch(os.path.basename(path)) for path in paths)
        oldest = min(filter(None, names), key=lambda name: name["time"] or name[3])
        entries, full = int(oldest["number"] or "0", 16) - 1, sum(map(os.path.getsize, paths)) > _FULL_BYTES
        if entries >= (1 if full else journal_files.EARLY_ENTRIES):
            return Rotation(entries, journal_files.created(node), int(oldest["time"], 16) * 1000)
    return None


def _loss(cluster: Cluster, node: str, dropped: Rotation, last: Loss) -> Loss:
    """Lines that share the time of the oldest kept one count as shipped, so that no loss is made up."""
    if not cluster.loki:
        return Loss(dropped.entries)
    streams, until = f'{{cluster="{cluster.name}", node="{node}"}}', dropped.until + BURST_NANOSECONDS
    # Alloy sends in order, so once a later line is there, the count is final.
    later = _ask(cluster.loki, "query_range", query=streams, start=until, limit=1)
    count = f"sum(count_over_time({streams}[{(until - dropped.since) // 10**6 + 1}ms]))"
    shipped = sum(int(row["value"][1]) for row in _ask(cluster.loki, "query", query=count, time=until))
    absent = max(dropped.entries - shipped, 0)
    # Until then Alloy may hold these lines. They are given up when none has come since the last question.
    settled = later or (last.stalled and absent == last.absent)
    return Loss(absent if settled else last.lines, not later, absent)


def _ask(address: str, endpoint: str, **fields: object) -> Any:
    connection = HTTPConnection(address, timeout=30)
    try:
        connection.request("GET", f"/loki/api/v1/{endpoint}?{urlencode(fields)}")
        return json.load(connection.getresponse())["data"]["result"]
    finally:
        connection.close()
