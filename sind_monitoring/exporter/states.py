"""The series about Slurm's node states and pending jobs, from the text that a controller's socket gives."""

import re
import socket
from collections import Counter
from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily

from sind_monitoring.records.jobs import MARK, rows
from sind_monitoring.records.nodes import parse_nodes

MOST_REASONS = 100
LONGEST_LABEL = 200
# Some hundred thousand pending jobs, whose cells fit into the exporter's memory.
MOST_BYTES = 16 * 2**20
SECONDS = 10

_CONTROLS = re.compile(r"[\x00-\x1f\x7f]")


class NoStatesError(Exception):
    """The controller cannot be reached, or gave no whole answer."""


def fetch(address: str) -> bytes:
    """What templates/states/serve.sh prints at this host and port."""
    host, _, port = address.rpartition(":")
    try:
        with socket.create_connection((host, int(port)), SECONDS) as peer, peer.makefile("rb") as stream:
            return stream.read(MOST_BYTES)
    except OSError as error:
        raise NoStatesError(f"cannot read from {address}: {error}") from error


class States:
    """A collector of one answer, which is untrusted."""

    def __init__(self, answer: bytes) -> None:
        self._in_control = answer != b"standby"
        self._parts = answer.decode(errors="ignore").split("\0")
        if self._in_control and self._parts[2:] != [""]:
            raise NoStatesError("Slurm does not answer")

    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield GaugeMetricFamily(
            "sind_slurm_in_control", "Whether this controller is in control.", value=self._in_control
        )
        if self._in_control:
            yield from _nodes(self._parts[0])
            yield _pending(self._parts[1])


def _nodes(listing: str) -> tuple[GaugeMetricFamily, ...]:
    states = GaugeMetricFamily(
        "sind_slurm_node_state",
        "The state of a node in sinfo, and the reason for it.",
        labels=("node", "role", "state", "reason"),
    )
    responding = GaugeMetricFamily(
        "sind_slurm_node_responding", "Whether slurmctld hears from a node.", labels=("node", "role")
    )
    for name, node in parse_nodes(listing).items():
        states.add_metric((_label(name), "worker", node.sinfo_state, _label(node.reason)), 1)
        responding.add_metric((_label(name), "worker"), node.responding)
    return states, responding


def _pending(listing: str) -> GaugeMetricFamily:
    jobs: Counter[tuple[str, str]] = Counter()
    for (partition, reason), count in Counter(map(tuple, rows(listing, MARK, 2))).items():
        key = (_label(partition), _label(reason.partition(", UnavailableNodes:")[0]))
        jobs[key if key in jobs or len(jobs) < MOST_REASONS else ("", "other")] += count
    pending = GaugeMetricFamily(
        "sind_slurm_jobs_pending", "Pending jobs and array tasks by reason.", labels=("partition", "reason")
    )
    for key, count in jobs.items():
        pending.add_metric(key, count)
    return pending


def _label(text: str) -> str:
    return _CONTROLS.sub(" ", text).encode()[:LONGEST_LABEL].decode(errors="ignore")
