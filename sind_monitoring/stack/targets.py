"""The one list of what is scraped and probed, from which both collectors are configured."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

from sind_monitoring.config.roles import ROLES
from sind_monitoring.realm.names import Names
from sind_monitoring.stack.plan import PlanCluster, PlanNode, StackPlan

# `own` endpoints may name the node that a series is about. A user's `custom` endpoints may not.
Group = Literal["own", "custom", "probes"]
GROUPS: tuple[Group, ...] = ("own", "custom", "probes")

EXPORTER_JOB = "sind-exporter"
PROBE_JOB = "sind-probe"
# Node states and pending reasons, which slurmctld does not serve, come from a socket on each controller.
# The exporter reads it and formats them, and the series keep the socket as their instance.
STATES_JOB = "sind-states"
STATES_PORT = 9342
# Each such scrape runs two of Slurm's commands in the cluster under test.
SHORTEST_STATES_INTERVAL = 10
DEFAULT_INTERVAL = 15
LONGEST_TIMEOUT = 10

# Job, path and default interval in seconds.
SLURM_ENDPOINTS = (
    ("slurm-jobs", "/metrics/jobs", 30),
    ("slurm-nodes", "/metrics/nodes", 30),
    ("slurm-partitions", "/metrics/partitions", 30),
    ("slurm-scheduler", "/metrics/scheduler", 30),
    ("slurm-users", "/metrics/jobs-users-accts", 60),
)

# slurmctld's series about a worker name it in `node`, but would keep the role of the scraped controller.
SERIES_RULES: tuple[Mapping[str, object], ...] = (
    {
        "source_labels": ["job", "__name__"],
        "regex": "slurm-nodes;slurm_node_.+",
        "target_label": "role",
        "replacement": "worker",
    },
)


@dataclass(frozen=True)
class Target:
    """An endpoint. `labels` go on its series, and tell it from every other target."""

    group: Group
    labels: Mapping[str, str]
    interval: int
    path: str = ""
    params: Mapping[str, str] = field(default_factory=dict)
    # The address that is scraped in place of the instance's.
    via: str = ""

    @property
    def address(self) -> str:
        return self.labels["instance"]

    @property
    def module(self) -> str:
        """The blackbox module of a probe."""
        return "http" if self.path else "tcp"

    @property
    def probed(self) -> str:
        """What the blackbox module of a probe connects to."""
        return f"http://{self.address}{self.path}" if self.path else self.address

    @property
    def timing(self) -> dict[str, str]:
        return {
            "__scrape_interval__": f"{self.interval}s",
            "__scrape_timeout__": f"{min(self.interval, LONGEST_TIMEOUT)}s",
        }

    def scraped(self) -> dict[str, str]:
        """The labels that make Prometheus or Alloy scrape this endpoint."""
        params = {f"__param_{name}": value for name, value in self.params.items()}
        return {
            "__address__": self.via or self.address,
            "__metrics_path__": self.path,
            **params,
            **self.timing,
            **self.labels,
        }


def targets(plan: StackPlan) -> list[Target]:
    """Lists every endpoint and probe.

    A node that is switched off stays listed, so that its probes fail rather than vanish.
    """
    return [target for cluster in plan.clusters for target in _of_cluster(plan.names, cluster)]


def _of_cluster(names: Names, cluster: PlanCluster) -> Iterator[Target]:
    # The exporter's series name their own nodes. These two labels are for its `up`.
    labels = {"realm": names.realm, "cluster": cluster.name, "node": "controller", "role": "controller"}
    yield Target(
        "own",
        {"job": EXPORTER_JOB, "instance": names.mesh_address("exporter"), **labels},
        cluster.monitoring.interval or DEFAULT_INTERVAL,
        "/metrics",
        {"cluster": cluster.name},
    )
    for node in cluster.nodes:
        yield from _of_node(names, cluster, node)
    for extra in cluster.monitoring.targets:
        if extra.host:
            own = {"job": extra.name, "instance": f"{extra.host}:{extra.port}", "node": extra.host}
            interval = cluster.monitoring.interval or DEFAULT_INTERVAL
            yield Target("custom", labels | own | {"role": "host"}, interval, extra.path)


def _of_node(names: Names, cluster: PlanCluster, node: PlanNode) -> Iterator[Target]:
    def labels(job: str, port: int, **more: str) -> dict[str, str]:
        instance = f"{names.fqdn(cluster.name, node.name)}:{port}"
        place = {"realm": names.realm, "cluster": cluster.name, "node": node.name, "role": node.role}
        return {"job": job, "instance": instance, **place, **more}

    chosen = cluster.monitoring.interval
    if node.managed and node.role == "controller":
        for job, path, interval in SLURM_ENDPOINTS:
            yield Target("own", labels(job, cluster.ports.slurmctld), chosen or interval, path)
        every = max(chosen or DEFAULT_INTERVAL, SHORTEST_STATES_INTERVAL)
        states = labels(STATES_JOB, STATES_PORT)
        if cluster.unmigrated:
            yield Target("own", states, every, "/metrics")
        else:
            params = {"target": states["instance"]}
            yield Target("own", states, every, "/states", params, names.mesh_address("exporter"))
    role = ROLES[node.role]
    if node.managed and role.daemon:
        for check in role.probes:
            probe = labels(PROBE_JOB, cluster.ports.of(role.daemon), service=role.daemon, check=check)
            yield Target("probes", probe, chosen or DEFAULT_INTERVAL, "" if check == "tcp" else f"/{check}")
    for extra in cluster.monitoring.targets:
        if extra.is_on(node.name, node.role):
            yield Target("custom", labels(extra.name, extra.port), chosen or DEFAULT_INTERVAL, extra.path)
