"""What a realm has, from one listing of its containers."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self, cast

from msgspec.structs import astuple

from sind_monitoring.config.model import NodeSpec
from sind_monitoring.config.roles import Role, position
from sind_monitoring.engine.types import Container
from sind_monitoring.errors import InputError
from sind_monitoring.realm import labels
from sind_monitoring.realm.names import Names
from sind_monitoring.realm.state import ClusterRecord, Run
from sind_monitoring.services import STACKS, StackKind

# The state of a container that does not exist.
MISSING = "missing"

RecordReader = Callable[["Inventory"], Mapping[str, ClusterRecord]]


def natural(name: str) -> list[str | int]:
    """A sort key that puts worker-2 before worker-10."""
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]


def made_by_us(container: Container) -> bool:
    """False for a user's container that has our labels because its image was committed from one of ours."""
    given = container.labels
    names = Names(given.get(labels.REALM, ""))
    if labels.NODE in given:
        return container.name == names.node(given[labels.CLUSTER], given[labels.NODE])
    if labels.SERVICE in given:
        return container.name.partition(".")[0] == names.service(given[labels.SERVICE])
    return True


@dataclass(frozen=True)
class Node:
    names: Names
    cluster: str
    name: str
    role: Role
    managed: bool
    monitored: bool
    slurm_version: str
    ip: str
    container: Container

    @property
    def managed_worker(self) -> bool:
        """Whether it is a worker that sind has made known to Slurm."""
        return self.managed and self.role == "worker"

    @property
    def title(self) -> str:
        return f"{self.name}.{self.cluster}"


@dataclass(frozen=True)
class Inventory:
    """`nodes` is sorted by cluster, role and name. `services` holds the stack's containers and `dns`.

    `retired` holds services that were set aside for a replacement which has not been confirmed.
    `read_records` fetches the clusters' records, which only `missing` needs.
    `record_files` keeps what `Realm.state` has read, so that all who share an inventory see one moment.
    """

    names: Names
    nodes: tuple[Node, ...]
    services: Mapping[str, Container]
    retired: tuple[Container, ...] = ()
    read_records: RecordReader | None = None
    record_files: dict[str, bytes] = field(default_factory=dict, compare=False, repr=False)

    @classmethod
    def of(
        cls, names: Names, containers: Iterable[Container], read_records: RecordReader | None = None
    ) -> Self:
        nodes, services, retired = [], {}, []
        for container in containers:
            labels.check_format(f"container {container.name}", container.labels.get(labels.FORMAT, "1"))
            if labels.NODE in container.labels:
                nodes.append(_node(names, container))
            elif service := container.labels.get(labels.SERVICE):
                if container.name == names.service(service):
                    services[service] = container
                else:
                    retired.append(container)
        return cls(names, _ordered(nodes), services, tuple(retired), read_records)

    @cached_property
    def missing(self) -> tuple[Node, ...]:
        """The nodes of working clusters whose containers have been removed, as by `docker rm`."""
        records = self.read_records(self) if self.read_records and self.nodes else {}
        present = {node.title for node in self.nodes}
        recorded = (
            _missing_node(self.names, members[0], spec)
            for cluster, members in self.clusters.items()
            if (record := records.get(cluster)) and record.ready
            for spec in record.spec.nodes
        )
        return tuple(node for node in recorded if node.title not in present)

    def with_missing(self) -> Self:
        return replace(self, nodes=_ordered([*self.nodes, *self.missing]), read_records=None)

    def with_nodes_of(self, run: Run) -> Self:
        """The inventory with an opened run's nodes as they were at its export. They can only be described."""
        cluster, version = run.cluster.name, run.cluster.slurm_version
        nodes = (
            Node(
                self.names,
                cluster,
                name,
                role,
                True,
                True,
                version,
                "",
                Container("", "", "", "", state, {}, {}),
            )
            for name, role, state in map(astuple, run.nodes)
        )
        return replace(self, nodes=_ordered(nodes), read_records=None)

    @property
    def clusters(self) -> dict[str, list[Node]]:
        clusters: dict[str, list[Node]] = {}
        for node in self.nodes:
            clusters.setdefault(node.cluster, []).append(node)
        return clusters

    @property
    def monitored(self) -> dict[str, list[Node]]:
        """Those of `clusters` that the stack collects."""
        return {name: nodes for name, nodes in self.clusters.items() if nodes[0].monitored}

    @property
    def stack(self) -> StackKind | None:
        """The stack whose containers exist. Realm.stack() also knows one whose containers are all gone."""
        kinds = {container.labels.get(labels.STACK) for container in self.services.values()}
        return next((kind for kind in STACKS if kind in kinds), None)

    def cluster(self, name: str) -> list[Node]:
        clusters = self.clusters
        if self.stack == "archive":
            raise InputError(
                f'realm "{self.names.realm}" holds an archived run, which has no nodes',
                "use query, get logs, job list, job status, job logs, health, verify, report or dashboard",
            )
        if name not in clusters:
            remedy = f"it has {', '.join(clusters)}" if clusters else "make one with sind create cluster"
            raise InputError(f'no cluster "{name}" in realm "{self.names.realm}"', remedy)
        return clusters[name]

    def node(self, cluster: str, name: str) -> Node:
        nodes = self.cluster(cluster)
        for node in nodes:
            if node.name == name:
                return node
        for node in self.missing:
            if (node.cluster, node.name) == (cluster, name):
                raise missing_container(self.names, cluster, name)
        raise InputError(f'no node "{name}" in cluster "{cluster}"', f"see sind get nodes {cluster}")

    def address(self, service: str) -> str:
        """A service's address on the mesh; empty unless it runs."""
        container = self.services.get(service)
        return container.addresses.get(self.names.mesh, "") if container else ""


def missing_container(names: Names, cluster: str, node: str) -> InputError:
    """Says that a node's container has been removed, and what to do."""
    remedy = (
        f"take it out of the cluster with {names.deletion(f'worker {node}.{cluster}')}"
        if node.startswith("worker-")
        else f"remove the rest with {names.deletion(f'cluster {cluster}')}, and create the cluster again"
    )
    return InputError(f"the container of {node}.{cluster} is gone", remedy)


def _ordered(nodes: Iterable[Node]) -> tuple[Node, ...]:
    def key(node: Node) -> tuple[object, ...]:
        return natural(node.cluster), node.cluster, position(node.role), natural(node.name)

    return tuple(sorted(nodes, key=key))


def _missing_node(names: Names, peer: Node, spec: NodeSpec) -> Node:
    container = Container("", names.node(peer.cluster, spec.name), "", "", MISSING, {}, {})
    return replace(peer, name=spec.name, role=spec.role, managed=spec.managed, ip="", container=container)


def _node(names: Names, container: Container) -> Node:
    given = container.labels
    return Node(
        names=names,
        cluster=given[labels.CLUSTER],
        name=given[labels.NODE],
        role=cast(Role, given[labels.ROLE]),
        managed=given[labels.MANAGED] == "true",
        monitored=given[labels.MONITORING] == "true",
        slurm_version=given.get(labels.SLURM_VERSION, ""),
        ip=container.addresses.get(names.network(given[labels.CLUSTER]), ""),
        container=container,
    )
