"""The names, labels and help texts of the series."""

from collections.abc import Iterable, Iterator

from prometheus_client.metrics_core import Metric
from prometheus_client.registry import Collector

from sind_monitoring.exporter import applies, fleet, history, job_metrics, journal_losses, network, stalls
from sind_monitoring.exporter.figures import Network, NodeFigures, Usage
from sind_monitoring.exporter.listing import Cluster, Node

# By field of `Usage`. Each is a family of its own for nodes, for units and for jobs.
USAGE = {
    "cpu_seconds_total": "CPU time that the {} has used.",
    "cpu_limit_cores": "CPUs that the {} may use.",
    "cpu_throttled_seconds_total": "Time that the {} was held back by its CPU quota.",
    "memory_bytes": "Working set of the {}: its memory without inactive file cache.",
    "memory_charged_bytes": "Memory that counts against the limit of the {}, file cache included.",
    "memory_unreclaimable_bytes": "Anonymous and shared memory of the {}, tmpfs files included.",
    "memory_peak_bytes": "Highest charged memory of the {}.",
    "memory_limit_bytes": "Memory limit of the {}.",
    "oom_kills_total": "Processes of the {} that were killed for lack of memory.",
    "processes": "Processes of the {}; threads are not counted.",
    "io_read_bytes_total": "Bytes that the {} has read from disks.",
    "io_written_bytes_total": "Bytes that the {} has written to disks.",
    "start_time_seconds": "When the oldest process of the {} started, in seconds since the epoch.",
}
FAMILIES = {
    **applies.FAMILIES,
    **history.FAMILIES,
    **fleet.FAMILIES,
    **job_metrics.FAMILIES,
    **journal_losses.FAMILIES,
    **network.FAMILIES,
    **stalls.FAMILIES,
    "sind_cluster_scrape_interval_seconds": "Time between two scrapes of the cluster's resource use.",
    "sind_cluster_created_timestamp_seconds": "When the cluster was created, in seconds since the epoch.",
    "sind_node_up": "1 when the node's container has processes, 0 when it is off.",
    "sind_node_frozen": "1 while the node's processes are frozen.",
    "sind_node_power_action_timestamp_seconds": "When the power action was last used on the node.",
} | {
    f"sind_{level}_{figure}": text.format(level)
    for level in ("node", "unit", "job")
    for figure, text in USAGE.items()
    if (level, figure) != ("job", "start_time_seconds")
}


class Scrape(Collector):
    """The series of one request."""

    def __init__(self) -> None:
        self._families: dict[str, Metric] = {}

    def add_cluster(self, cluster: Cluster, nodes: Iterable[tuple[Node, NodeFigures]]) -> None:
        where = {"realm": cluster.realm, "cluster": cluster.name}
        whole = where | {"node": "controller", "role": "controller"}
        self._add("sind_cluster_scrape_interval_seconds", whole, cluster.interval)
        self._add("sind_cluster_created_timestamp_seconds", whole | cluster.life, cluster.created)
        for node, figures in nodes:
            labels = where | {"node": node.name, "role": node.role}
            self._add("sind_node_up", labels, figures.up)
            self._add("sind_node_frozen", labels, figures.frozen)
            for action, when in node.power_actions.items():
                self._add("sind_node_power_action_timestamp_seconds", labels | {"action": action}, when)
            self._add_usage("node", labels, figures.usage)
            self._add_network(labels, figures.network)
            for unit, usage in figures.units.items():
                self._add_usage("unit", labels | {"unit": unit}, usage)
            for job_id, usage in figures.jobs.items():
                self._add_usage("job", labels | {"job_id": job_id}, usage)

    def add_samples(self, cluster: Cluster, samples: Iterable[history.Sample]) -> None:
        where = {"realm": cluster.realm, "cluster": cluster.name}
        for name, labels, value in samples:
            self._add(name, where | labels, value)

    def collect(self) -> Iterator[Metric]:
        return iter(self._families.values())

    def _add_usage(self, level: str, labels: dict[str, str], usage: Usage) -> None:
        for figure in USAGE:
            self._add(f"sind_{level}_{figure}", labels, getattr(usage, figure))

    def _add_network(self, labels: dict[str, str], counters: Network) -> None:
        for figure, value in counters.totals.items():
            self._add(f"sind_node_{figure}", labels, value)
        for interface, link in counters.links.items():
            for figure, value in link.items():
                self._add(f"sind_node_network_{figure}", labels | {"interface": interface}, value)

    def _add(self, name: str, labels: dict[str, str], value: float | None) -> None:
        if value is None:
            return
        if name not in self._families:
            kind = "counter" if name.endswith("_total") else "gauge"
            self._families[name] = Metric(name.removesuffix("_total"), FAMILIES[name], kind)
        self._families[name].add_sample(name, labels, float(value))
