"""The cluster that is being exported, and what the manifest says of it."""

import time
from dataclasses import dataclass

from sind_monitoring import __version__
from sind_monitoring.archive import format
from sind_monitoring.archive.format import Action, LogGap, Manifest, Member, Missing, Node, Service
from sind_monitoring.boards import live
from sind_monitoring.boards.sampling import Scope
from sind_monitoring.config.model import UserDashboard
from sind_monitoring.errors import InputError, SindError
from sind_monitoring.realm.inventory import Inventory
from sind_monitoring.realm.realm import NotMonitoredError, Realm
from sind_monitoring.realm.state import ClusterRecord, DamagedStateError, State
from sind_monitoring.services import OLDEST_SAMPLE_SECONDS


@dataclass(frozen=True)
class Subject:
    """A cluster that has been deleted has no `record`, but the realm may still have its data.

    Its name's lines from `logs_end` on would be those of a namesake, whose secrets are others.
    """

    realm: Realm
    inventory: Inventory
    stack: str
    scope: Scope
    record: ClusterRecord | None
    logs_end: int | None = None

    @property
    def dashboards(self) -> tuple[UserDashboard, ...]:
        return self.record.spec.monitoring.dashboards if self.record and self.record.spec.monitoring else ()

    @property
    def has_nodes(self) -> bool:
        return self.scope.cluster in self.inventory.clusters

    def live_record(self) -> ClusterRecord:
        """The record, for a part that cannot be had without it and the nodes."""
        if not self.has_nodes:
            raise SindError("the cluster's nodes are gone")
        if not self.record:
            raise SindError("the realm no longer has the cluster's record")
        return self.record

    def manifest(self, gaps: list[LogGap], missing: list[Missing], files: dict[str, Member]) -> Manifest:
        nodes, events = self._nodes(), self.record.events if self.record else ()
        return Manifest(
            kind=format.KIND,
            version=format.VERSION,
            realm=self.scope.realm,
            cluster=self.scope.cluster,
            stack=self.stack,
            start=self.scope.start,
            end=self.scope.end,
            versions={
                "sind": __version__,
                "slurm": next((node.slurm_version for node in nodes if node.slurm_version), ""),
                "docker": self.realm.engine.host.version,
            },
            nodes=nodes,
            services=[
                Service(name, one.state, one.image, one.image_id)
                for name, one in sorted(self.inventory.services.items())
            ],
            actions=[Action(one.node, one.action, one.time, one.finished) for one in events],
            log_gaps=gaps,
            missing=missing,
            files=dict(sorted(files.items())),
        )

    def _nodes(self) -> list[Node]:
        recorded = self.record.spec.nodes if self.record else ()
        nodes = {
            one.name: Node(one.name, one.role, "missing", one.hardware.image, "", "") for one in recorded
        }
        for one in self.inventory.clusters.get(self.scope.cluster, ()):
            made = one.container
            nodes[one.name] = Node(
                one.name, one.role, made.state, made.image, made.image_id, one.slurm_version
            )
        return list(nodes.values())


def find(realm: Realm, inventory: Inventory, cluster: str) -> Subject:
    try:
        state = realm.state(inventory)
    except DamagedStateError:
        state = State(inventory.stack)
    if state.stack == "archive":
        raise InputError(
            f'realm "{realm.name}" holds an archived run', "copy the file that it was opened from"
        )
    record = state.clusters.get(cluster)
    nodes = inventory.clusters.get(cluster, [])
    if (record and not record.spec.monitoring) or (nodes and not nodes[0].monitored):
        raise NotMonitoredError(cluster)
    stack = realm.require_stack(inventory)
    end = round(time.time(), 3)  # Prometheus counts in milliseconds.
    if record or nodes:
        start = min(record.created, end - 1) if record else end - OLDEST_SAMPLE_SECONDS
        scope = Scope(realm.name, cluster, start, end)
    else:
        scope = live.subject(realm, cluster, OLDEST_SAMPLE_SECONDS, inventory)[0]
    return Subject(realm, inventory, stack, scope, record, None if nodes else time.time_ns())
