"""Every file that creating a cluster would generate, made without Docker."""

import hashlib

from sind_monitoring.cluster import node_spec, planning, preflight, slurm_files
from sind_monitoring.cluster.context import ClusterContext
from sind_monitoring.config.model import ClusterSpec
from sind_monitoring.engine.types import Host
from sind_monitoring.realm.names import Names
from sind_monitoring.services import StackKind
from sind_monitoring.stack.containers import stack_files, texts
from sind_monitoring.stack.plan import PlanCluster, PlanNode


def files(realm: str, spec: ClusterSpec, kind: StackKind) -> dict[str, str]:
    """For a current Docker on unified cgroups. Keys are never among them, and container ids are made up."""
    ports, names, host = preflight.check_spec(spec), Names(realm), Host()
    preflight.check_stack(spec, kind)
    context = ClusterContext(names, host, spec, ports)
    result = {f"slurm/{path}": text for path, text in slurm_files.files(spec, ports, host, {}).items()}
    for path, file in spec.slurm.files.items():
        if file.mode != 0o600 and b"\0" not in file.content:
            result.setdefault(f"slurm/{path}", file.text)
    for node in spec.nodes:
        result |= texts(f"nodes/{node.name}", node_spec.files(context, node, None))
    if spec.monitoring:
        nodes = tuple(
            PlanNode(node.name, node.role, node.managed, hashlib.sha256(node.name.encode()).hexdigest())
            for node in spec.nodes
        )
        plan = planning.assemble(
            names, kind, host, [PlanCluster(spec.name, nodes, spec.monitoring, ports)], [spec]
        )
        result |= {f"stack/{path}": text for path, text in stack_files(plan).items()}
    return result
