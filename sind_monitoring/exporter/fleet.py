"""The series about what the fleet's operations have recorded of each node."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

from sind_monitoring.exporter import files
from sind_monitoring.exporter.history import Sample
from sind_monitoring.exporter.listing import Cluster
from sind_monitoring.records import incident_log, incident_story, lemons
from sind_monitoring.records.incident_log import Review
from sind_monitoring.records.incident_story import Incident

FAMILIES = {
    "sind_node_maintenance": "1 while the node is in maintenance.",
    "sind_node_incidents": f"Incidents of the worker that opened in the last {lemons.WINDOW_DAYS} days.",
    "sind_node_incidents_open": "Incidents of the worker from which it has not recovered.",
    "sind_node_lemon": "1 while the worker fails far more than its peers.",
}


class Fleet:
    """Reads incidents and maintenance below `root`, which has a folder for each cluster and node."""

    def __init__(self, root: str, clock: Callable[[], float] = time.time) -> None:
        self._root, self._clock = root, clock
        self._incidents = lru_cache(maxsize=256)(_incidents)

    def samples(self, cluster: Cluster) -> Iterator[Sample]:
        shared = f"{self._root}/{cluster.name}/{incident_log.NAME}"
        paths = incident_log.files(f"{shared}/{incident_log.INCIDENTS}")
        lives = {
            node.name: lemons.Life(
                self._incidents(_stamped(paths.get(node.name, ()))),
                incident_log.created(shared, node.name),
            )
            for node in cluster.nodes
            if node.role == "worker"
        }
        review = Review.decode(files.read(f"{shared}/{incident_log.REVIEW}"))
        for worker, figures in lemons.judge(lives, review.partitions, self._clock()).items():
            labels = {"node": worker, "role": "worker"}
            marked = os.path.lexists(f"{self._root}/{cluster.name}/{worker}/fleet/maintenance")
            yield "sind_node_maintenance", labels, marked
            yield "sind_node_incidents", labels, figures.incidents
            yield "sind_node_incidents_open", labels, figures.open
            yield "sind_node_lemon", labels, figures.lemon


Stamped = tuple[tuple[str, int, int], ...]


def _stamped(paths: Sequence[str]) -> Stamped:
    """Each path with its time and size, as a key for caching its content."""
    stamps = []
    for path in paths:
        try:
            facts = os.lstat(path)
        except OSError:
            continue
        stamps.append((path, facts.st_mtime_ns, facts.st_size))
    return tuple(stamps)


def _incidents(stamped: Stamped) -> list[Incident]:
    return incident_story.incidents(incident_log.load(path for path, _, _ in stamped).notes)
