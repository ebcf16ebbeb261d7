"""A cluster as the rest of the package sees it: validated, with every default filled in.

These structures are stored as JSON in the realm's state volume, so a new field needs a default.
"""

from typing import Literal

from msgspec import Struct, field

from sind_monitoring.config.roles import DEFAULT_PORTS, Role
from sind_monitoring.engine.images.facts import DEFAULT_IMAGE as DEFAULT_IMAGE

BACKUP_CONTROLLER = "controller-backup"
DEFAULT_ACCOUNT = "users"
MIB = 1024**2
REMOTE_WRITE, LOKI_PUSH, ALERTMANAGER = "remoteWrite", "lokiPush", "alertmanager"

# A Slurm file's extra lines: one text, or named fragments that are included in key order.
Section = str | dict[str, str]
# sacctmgr's keys, as its manual spells them, and their values.
Limits = dict[str, str]
IdentityMode = Literal["local", "nssSlurm", "clientIds"]


class Hardware(Struct, frozen=True):
    """What a node's container is made of, and what Slurm is told of a worker. Sizes are bytes.

    `tmp_size` may be a share of the host's memory, such as "10%". `gres` is in slurm.conf's syntax.
    `parameters` has the rest of the worker's NodeName line, such as Sockets and Weight.
    """

    image: str = DEFAULT_IMAGE
    cpus: int = 1
    memory: int = 512 * MIB
    tmp_size: int | str = 256 * MIB
    cap_add: tuple[str, ...] = ()
    cap_drop: tuple[str, ...] = ()
    devices: tuple[str, ...] = ()
    security_opt: tuple[str, ...] = ()
    gres: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    parameters: dict[str, str] = field(default_factory=dict)


class NodeSpec(Struct, frozen=True):
    """One node. sind starts no Slurm daemon on a node that is not `managed`."""

    name: str
    role: Role
    hardware: Hardware = Hardware()
    managed: bool = True

    @property
    def number(self) -> int:
        """Its place among the nodes of its role, from 0."""
        if self.role == "worker":
            return int(self.name.removeprefix("worker-"))
        return int(self.name == BACKUP_CONTROLLER)


class DataStorage(Struct, frozen=True):
    """The folder that all nodes share: `host_path` on the client's disk, or a volume when it is None."""

    host_path: str | None = None
    mount_path: str = "/data"


class HostMount(Struct, frozen=True):
    """A further folder or file of the host that all nodes have."""

    host_path: str
    mount_path: str
    read_only: bool = False


class SiteFile(Struct, frozen=True):
    """A file of the user's for /etc/slurm. With mode 0o600 it belongs to Slurm's own user."""

    content: bytes
    mode: int = 0o644

    @property
    def text(self) -> str:
        return self.content.decode(errors="replace")


class SlurmSections(Struct, frozen=True):
    """The lines of each file in `SECTIONS`, and further `files` by their paths within /etc/slurm."""

    main: Section = ""
    cgroup: Section = ""
    gres: Section = ""
    topology: Section = ""
    plugstack: Section = ""
    slurmdbd: Section = ""
    files: dict[str, SiteFile] = field(default_factory=dict)


# The file that each section adds to.
SECTIONS = {
    "main": "slurm.conf",
    **{name: f"{name}.conf" for name in ("cgroup", "gres", "topology", "plugstack", "slurmdbd")},
}


class SlurmPorts(Struct, frozen=True):
    slurmctld: int = DEFAULT_PORTS["slurmctld"]
    slurmd: int = DEFAULT_PORTS["slurmd"]
    slurmdbd: int = DEFAULT_PORTS["slurmdbd"]
    slurmrestd: int = DEFAULT_PORTS["slurmrestd"]

    def of(self, unit: str) -> int:
        """0 for a unit without a port: munge and MariaDB are used through sockets in the file system."""
        return getattr(self, unit, DEFAULT_PORTS.get(unit, 0))


class User(Struct, frozen=True):
    """A Linux user. Without `group` it has one of its own name and number.

    The first of `accounts` is the default Slurm account, and `limits` hold in each of them.
    """

    name: str
    uid: int
    accounts: tuple[str, ...] = ()
    group: str = ""
    groups: tuple[str, ...] = ()
    coordinator: tuple[str, ...] = ()
    admin_level: Literal["", "operator", "admin"] = ""
    limits: Limits = field(default_factory=dict)


class Group(Struct, frozen=True):
    name: str
    gid: int


class Account(Struct, frozen=True):
    name: str
    parent: str = "root"
    limits: Limits = field(default_factory=dict)


class Qos(Struct, frozen=True):
    name: str
    limits: Limits = field(default_factory=dict)


class Identity(Struct, frozen=True):
    """Which nodes know the users, and how Slurm tells the others."""

    mode: IdentityMode = "local"
    controller_users: bool = False


class ExtraTarget(Struct, frozen=True):
    """A user's metrics endpoint. `nodes` holds node names and roles; empty means every node.

    With `host` it is on that machine, and on no node.
    """

    name: str
    port: int
    path: str = "/metrics"
    nodes: tuple[str, ...] = ()
    host: str = ""

    def is_on(self, node: str, role: Role) -> bool:
        return not self.host and (not self.nodes or node in self.nodes or role in self.nodes)


class UserDashboard(Struct, frozen=True):
    """A user's dashboard file, in sind's format or Grafana's JSON."""

    file_name: str
    text: str


class Destination(Struct, frozen=True):
    """Where the cluster's series, lines or alerts are forwarded to.

    `variable` names the one of the environment that held the password of `username`, or else a bearer token.
    `certificates` are those of the store's authority, in PEM form.
    """

    url: str
    labels: dict[str, str] = field(default_factory=dict)
    tenant: str = ""
    username: str = ""
    variable: str = ""
    certificates: str = ""


class Monitoring(Struct, frozen=True):
    """`interval`, in whole seconds, replaces the default interval of every scrape of the cluster."""

    interval: int | None = None
    targets: tuple[ExtraTarget, ...] = ()
    dashboards: tuple[UserDashboard, ...] = ()
    remote_write: Destination | None = None
    loki_push: Destination | None = None
    alertmanager: Destination | None = None

    @property
    def destinations(self) -> dict[str, Destination]:
        """By their keys in the cluster file."""
        given = {REMOTE_WRITE: self.remote_write, LOKI_PUSH: self.loki_push, ALERTMANAGER: self.alertmanager}
        return {key: destination for key, destination in given.items() if destination}


class Watchdog(Struct, frozen=True):
    """How crashed and hung daemons are restarted. Times are seconds."""

    restart_policy: Literal["on-failure", "always"] = "on-failure"
    max_restarts: int = 3
    backoff_initial: float = 1.0
    backoff_max: float = 30.0
    readiness_timeout: int = 120
    unhealthy_restart_after: int = 60


class CheckScript(Struct, frozen=True):
    """A user's check, which fails unless it exits with 0 within `timeout` seconds."""

    name: str
    text: str
    timeout: int = 60


class Periodic(Struct, frozen=True):
    suite: Literal["quick", "network"]
    every: int


class ValidationSpec(Struct, frozen=True):
    checks: tuple[CheckScript, ...] = ()
    periodic: Periodic | None = None


class ClusterSpec(Struct, frozen=True):
    """A whole cluster. `nodes` is in role order, and `defaults` is the hardware of a new worker."""

    name: str = "default"
    realm: str | None = None
    nodes: tuple[NodeSpec, ...] = (NodeSpec("controller", "controller"), NodeSpec("worker-0", "worker"))
    defaults: Hardware = Hardware()
    storage: DataStorage | None = None
    slurm: SlurmSections = SlurmSections()
    users: tuple[User, ...] = ()
    monitoring: Monitoring | None = None
    watchdog: Watchdog | None = None
    validation: ValidationSpec = ValidationSpec()
    groups: tuple[Group, ...] = ()
    accounts: tuple[Account, ...] = ()
    qos: tuple[Qos, ...] = ()
    identity: Identity = Identity()
    mounts: tuple[HostMount, ...] = ()
    cvmfs: bool = False

    @property
    def controller(self) -> NodeSpec:
        """The primary controller, whether or not it is the one in control."""
        return next(node for node in self.nodes if node.role == "controller")

    @property
    def managed(self) -> bool:
        return self.controller.managed

    def managed_nodes(self, role: Role) -> list[NodeSpec]:
        return [node for node in self.nodes if node.role == role and node.managed]
