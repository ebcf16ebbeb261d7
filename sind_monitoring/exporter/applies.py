"""The series that marks each `sind apply`."""

import json
from collections.abc import Iterator

from sind_monitoring.exporter import files
from sind_monitoring.exporter.history import Sample
from sind_monitoring.exporter.listing import Cluster

NAME = "sind_cluster_apply_timestamp_seconds"
FAMILIES = {NAME: "When a sind apply began, in seconds since the epoch."}


class Applies:
    """Reads a file that lists the latest of each cluster, as their number, time and outcome."""

    def __init__(self, path: str) -> None:
        self._path = path

    def samples(self, cluster: Cluster) -> Iterator[Sample]:
        for number, time, outcome in json.loads(files.read(self._path) or "{}").get(cluster.name, ()):
            if time >= (cluster.created or 0):  # or it was a deleted cluster of this name
                labels = {"node": "controller", "role": "controller"}
                yield NAME, labels | {"number": str(number), "outcome": outcome}, time
