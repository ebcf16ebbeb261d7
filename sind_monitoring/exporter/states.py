"""The series about Slurm that slurmctld does not serve, from the text that a controller's socket gives."""

import socket
from collections import Counter
from collections.abc import Iterator, Mapping

from prometheus_client.core import GaugeMetricFamily

from sind_monitoring.exporter import allocations
from sind_monitoring.exporter.gauges import gauge, label
from sind_monitoring.records.jobs import MARK, rows
from sind_monitoring.records.nodes import SlurmNode, parse_nodes

MOST_REASONS = 100
# Some hundred thousand pending jobs, whose cells fit into the exporter's memory.
MOST_BYTES = 16 * 2**20
SECONDS = 10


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
        if self._in_control and self._parts[6:] != [""]:
            raise NoStatesError("Slurm does not answer")

    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield GaugeMetricFamily(
            "sind_slurm_in_control", "Whether this controller is in control.", value=self._in_control
        )
        if not self._in_control:
            return
        listing, pending, running, job_gres, licenses, shares, _ = self._parts
        nodes = parse_nodes(listing)
        waiting = Counter(map(tuple, rows(pending, MARK, 3)))
        jobs = [allocations.RunningJob(*row) for row in rows(running, MARK, 6)]
        yield from _nodes(nodes)
        yield gauge(
            "jobs_pending",
            "Pending jobs and array tasks by reason.",
            ("partition", "reason"),
            _by_reason(waiting, 0),
        )
        optional = [
            *allocations.node_gres(nodes),
            allocations.job_gres(jobs, job_gres),
            *allocations.licenses(licenses),
        ]
        if shares:  # without accounting there is no QOS
            optional += [*allocations.qos(jobs, _by_reason(waiting, 2)), *allocations.shares(shares)]
        yield from (family for family in optional if family.samples)


def _nodes(nodes: Mapping[str, SlurmNode]) -> Iterator[GaugeMetricFamily]:
    yield gauge(
        "node_state",
        "The state of a node in sinfo, and the reason for it.",
        ("node", "role", "state", "reason"),
        {(name, "worker", node.sinfo_state, node.reason): 1 for name, node in nodes.items()},
    )
    yield gauge(
        "node_availability",
        "Whether a node can run a job now, as one that is idle or busy can, and if not, why.",
        ("node", "role", "availability"),
        {(name, "worker", node.availability): 1 for name, node in nodes.items()},
    )
    yield gauge(
        "node_responding",
        "Whether slurmctld hears from a node.",
        ("node", "role"),
        {(name, "worker"): node.responding for name, node in nodes.items()},
    )


def _by_reason(waiting: Counter[tuple[str, ...]], column: int) -> Counter[tuple[str, ...]]:
    """Counts rows of partition, reason and QOS by one of these columns and by reason."""
    jobs: Counter[tuple[str, ...]] = Counter()
    for row, count in waiting.items():
        key = (label(row[column]), label(row[1].partition(", UnavailableNodes:")[0]))
        jobs[key if key in jobs or len(jobs) < MOST_REASONS else ("", "other")] += count
    return jobs
