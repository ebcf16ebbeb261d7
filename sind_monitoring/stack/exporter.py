"""The exporter's container, and the file that tells it which nodes to look at."""

import json
from collections.abc import Mapping

from sind_monitoring.config.model import MIB
from sind_monitoring.engine.types import ContainerSpec, Host, Mount
from sind_monitoring.realm.names import Names
from sind_monitoring.realm.service_client import ServiceClient, UnreachableError
from sind_monitoring.services import SERVICES
from sind_monitoring.stack.plan import LIVE, PlanCluster, Service, StackPlan, journal_mount, state_mount
from sind_monitoring.stack.targets import DEFAULT_INTERVAL, LONGEST_TIMEOUT, STATES_PORT

NODES_FILE = "exporter/nodes.json"
NODES_VERSION = 1

# Mostly for the commands that are relayed through the container; the exporter needs a tenth of it.
_MEMORY = 256 * MIB
_CGROUPS = "/sys/fs/cgroup"
_HYBRID_CGROUPS = "/sind/cgroup"
# Where `cpu` shares a mount with `cpuacct`, its own name is a link, which the engine resolves.
_HYBRID_TREES = ("unified", "memory", "cpu", "blkio", "freezer")


def service(plan: StackPlan) -> Service:
    cgroups, binds = _cgroup_view(plan.host)
    container = ContainerSpec(
        name="",
        image="",
        entrypoint=("python3", "-m", "sind_monitoring.exporter"),
        command=(
            f"--port={SERVICES['exporter'].port}",
            f"--nodes={LIVE}/{NODES_FILE}",
            f"--cgroups={cgroups}",
        ),
        user="65534:65534",
        mounts=(state_mount(plan.names), journal_mount(plan.names), *binds),
        memory=_MEMORY,
        cap_drop=("ALL",),
        security_opt=("no-new-privileges",),
        cgroupns="host",
        host_pids=_shares_pids(plan.host),
        read_only=True,
    )
    return Service("exporter", container)


def live_files(plan: StackPlan) -> dict[str, str]:
    """The files, by their path in the state volume's `live` folder, that the exporter rereads by itself."""
    listing = {
        "schema_version": NODES_VERSION,
        "realm": plan.names.realm,
        "loki": plan.names.mesh_address("loki") if plan.kind == "full" else "",
        "clusters": [_describe(plan.names, cluster) for cluster in plan.clusters],
    }
    return {NODES_FILE: json.dumps(listing, indent=2) + "\n"}


def measure(client: ServiceClient, cluster: str, *names: str) -> list[tuple[Mapping[str, str], float]]:
    """The cluster's samples of these metrics as they are now, each with its `__name__` among its labels."""
    reply = client.get("exporter", "/metrics", {"cluster": cluster}, timeout=LONGEST_TIMEOUT)
    if not reply.ok:
        raise UnreachableError("exporter", f"answers with status {reply.status}")
    return [({"__name__": name, **labels}, value) for name, labels, value in reply.samples(*names)]


def _cgroup_view(host: Host) -> tuple[str, tuple[Mount, ...]]:
    """Where the container finds the host's cgroups, and the binds that put them there."""
    if host.cgroup_version == 2:
        # In the host's cgroup namespace the runtime's own read-only mount shows the whole tree. That
        # names no path of the host, so it suits remote, rootless and desktop engines alike.
        return _CGROUPS, ()
    # One by one: a read-only bind of their parent would leave the mounts below it writable.
    return _HYBRID_CGROUPS, tuple(
        Mount(f"{_CGROUPS}/{tree}", f"{_HYBRID_CGROUPS}/{tree}", type="bind", read_only=True)
        for tree in _HYBRID_TREES
    )


def _shares_pids(host: Host) -> bool:
    """Whether the exporter gets the host's PID namespace.

    Start times come from /proc on every host, and so do jobs that have no cgroup named by their id.

    An engine that remaps users refuses to share its PID namespace; those series are absent there.
    """
    return not host.userns_remap


def _describe(names: Names, cluster: PlanCluster) -> dict[str, object]:
    return {
        "name": cluster.name,
        "interval": cluster.monitoring.interval or DEFAULT_INTERVAL,
        "created": cluster.created,
        "state_sockets": [
            f"{names.fqdn(cluster.name, node.name)}:{STATES_PORT}"
            for node in cluster.nodes
            if node.role == "controller"
        ],
        "nodes": [
            {
                "name": node.name,
                "role": node.role,
                "container_id": node.container_id,
                "power_actions": dict(sorted(node.power_actions.items())),
            }
            for node in cluster.nodes
        ],
    }
