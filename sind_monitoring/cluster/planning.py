"""From a realm's records and inventory to the plan of its stack."""

from collections.abc import Iterable, Mapping
from functools import cache

from sind_monitoring.cluster.events import MIGRATE, RESTART, SERVICING
from sind_monitoring.config.document import NEW, STORED, Limits
from sind_monitoring.config.model import ClusterSpec
from sind_monitoring.engine.types import Host
from sind_monitoring.realm.inventory import Inventory, Node
from sind_monitoring.realm.names import Names
from sind_monitoring.realm.state import ClusterRecord, State
from sind_monitoring.services import StackKind
from sind_monitoring.stack.plan import PlanCluster, PlanNode, StackPlan

POWER_ACTIONS = ("on", "shutdown", "cut", "reboot", "cycle", "freeze", "unfreeze")


def plan(state: State, inventory: Inventory, host: Host, *, only_ready: bool = False) -> StackPlan | None:
    """Plans the realm's stack. None for a realm without a stack.

    With `only_ready`, nodes that are still being made are left out, so that no probe of them fails.
    """
    if state.stack is None:
        return None
    clusters, specs = [], []
    for name, nodes in inventory.clusters.items():
        record = state.clusters.get(name)
        if record and record.spec.monitoring and (record.ready or not only_ready):
            recorded = {node.name for node in record.spec.nodes}
            members = tuple(_node(node, record) for node in nodes if node.name in recorded)
            clusters.append(
                PlanCluster(
                    name, members, record.spec.monitoring, record.ports, record.created, not record.programs
                )
            )
            specs.append(record.spec)
    return assemble(inventory.names, state.stack, host, clusters, specs)


def assemble(
    names: Names, kind: StackKind, host: Host, clusters: Iterable[PlanCluster], specs: Iterable[ClusterSpec]
) -> StackPlan:
    if kind != "full":
        return StackPlan(names, kind, host, tuple(clusters))
    own = {name: text for spec in specs for name, text in user_dashboards(spec, STORED).items()}
    return StackPlan(names, kind, host, tuple(clusters), _builtin_dashboards(), own)


def user_dashboards(spec: ClusterSpec, limits: Limits = NEW) -> dict[str, str]:
    """As Grafana's JSON, by file name. A bad file raises InputError."""
    if not (spec.monitoring and spec.monitoring.dashboards):
        return {}
    from sind_monitoring.boards import grafana

    return dict(grafana.for_user(spec.name, dashboard, limits) for dashboard in spec.monitoring.dashboards)


@cache
def _builtin_dashboards() -> Mapping[str, str]:
    from sind_monitoring.boards import grafana

    return grafana.builtin()


def _node(node: Node, record: ClusterRecord) -> PlanNode:
    actions: dict[str, float] = {}
    for event in record.events:
        if event.node == node.name and event.action not in (*SERVICING, MIGRATE, RESTART):
            # A node that was made again starts with a clean slate.
            actions = actions | {event.action: event.time} if event.action in POWER_ACTIONS else {}
    return PlanNode(node.name, node.role, node.managed, node.container.id, node.container.running, actions)
