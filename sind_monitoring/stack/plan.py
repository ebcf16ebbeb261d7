"""Everything that decides what a realm's stack looks like, and what one of its services is made of."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from sind_monitoring.config.model import Monitoring, SlurmPorts
from sind_monitoring.config.roles import Role
from sind_monitoring.engine.types import ContainerSpec, Files, Host, Mount
from sind_monitoring.realm.names import JOURNAL_MOUNT, STATE_MOUNT, Names
from sind_monitoring.services import StackKind

LIVE = f"{STATE_MOUNT}/live"

# The name of a node that is switched off goes to the host's resolver, which may never answer.
QUICK_DNS = ("timeout:1", "attempts:1")


@dataclass(frozen=True)
class PlanNode:
    """A monitored node. A node that is made again has another `container_id`."""

    name: str
    role: Role
    managed: bool
    container_id: str
    running: bool = True
    # When each power action was last used on the node, in seconds since the epoch.
    power_actions: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class PlanCluster:
    name: str
    nodes: tuple[PlanNode, ...]
    monitoring: Monitoring = field(default_factory=Monitoring)
    ports: SlurmPorts = field(default_factory=SlurmPorts)
    # In seconds since the epoch. A cluster that is only previewed has no such time.
    created: float | None = None
    # Whether its nodes still hold the first release's scripts, which format Slurm's states themselves.
    unmigrated: bool = False


@dataclass(frozen=True)
class StackPlan:
    """The two maps of dashboards hold Grafana's JSON by file name."""

    names: Names
    kind: StackKind
    host: Host
    clusters: tuple[PlanCluster, ...] = ()
    dashboards: Mapping[str, str] = field(default_factory=dict)
    user_dashboards: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Service:
    """`container` still lacks its name, image, labels and network. `files` go in before it starts.

    Neither may depend on the realm's clusters: a change to them replaces the container.
    """

    name: str
    container: ContainerSpec
    files: Files = field(default_factory=dict)


def data_mount(names: Names, service: str, path: str) -> Mount:
    """Filled from the image, so that a new volume gets the owner that the service runs as."""
    return Mount(names.service_volume(service), path, fill_from_image=True)


def state_mount(names: Names) -> Mount:
    return Mount(names.state_volume, STATE_MOUNT, read_only=True)


def journal_mount(names: Names) -> Mount:
    return Mount(names.journal_volume, JOURNAL_MOUNT, read_only=True)
