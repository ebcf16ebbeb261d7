"""The answer of `sind status`. After a change, run `python -m scripts.schemas`."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from sind_monitoring.config.roles import Role

SCHEMA_VERSION = 1

Phase = Literal["running", "degraded", "failed", "starting", "stopped", "unmanaged", "unknown"]
DaemonState = Literal["running", "unhealthy", "failed", "stopped"]
Count = Annotated[int, Meta(ge=0)]
Port = Annotated[int, Meta(ge=1, le=65535)]


class Daemon(Struct, frozen=True):
    """One daemon on one node."""

    node: str
    """The node's name."""
    service: str
    """The systemd unit, without .service."""
    port: Port | None
    """Null for a daemon that is used through a socket file."""
    state: DaemonState
    """As the node itself reports it now."""
    http_ready: bool | None = None
    """Whether /readyz passed. False on a standby controller; null for a daemon that is not asked over
    HTTP."""
    exit_code: int | None = None
    """The code of the last exit, also when a restart followed it."""
    exit_signal: int | None = None
    """The Linux number of the signal that ended the daemon, also when a restart followed it."""
    fail_reason: str | None = None
    """The cause and a next step. The wording may change."""
    restarts: Count | None = None
    """Automatic restarts since the last start by hand or boot. Null when the node could not be asked."""
    gave_up: bool = False
    """Whether the watchdog has reached maxRestarts and left the daemon down."""
    last_seen: Annotated[str, Meta(extra_json_schema={"format": "date-time"})] | None = None
    """When the collector last reported on the daemon, or without monitoring when this command looked. Null
    when that is not known."""
    stale: bool = False
    """Whether that observer has stopped reporting. It does not change the state."""


class NodeStatus(Struct, frozen=True):
    """What Docker and Slurm believe of a node."""

    name: str
    """The node's name."""
    role: Role
    """Its role."""
    managed: bool
    """Whether sind starts its daemons."""
    container: str
    """Docker's state, such as running, paused or exited, or missing."""
    slurm_state: str | None
    """As in sinfo, without its marks. Null if Slurm does not list the node or could not be asked."""
    responding: bool | None
    """Whether slurmctld hears from the node."""
    reason: str | None
    """Why the node is drained or down, as it was written."""
    maintenance: bool = False
    """Whether the node is in maintenance. Its faults then count neither for the phase nor as errors."""
    deadline: str | None = None
    """When a drain requeues what still runs on the node, in UTC. Null without a deadline."""


class Pending(Struct, frozen=True):
    """The jobs of a partition that wait for one reason."""

    partition: str
    """The partition, or several with commas."""
    reason: str
    """As in squeue."""
    jobs: Annotated[int, Meta(ge=1)]
    """How many; each task of an array counts."""
    job_ids: list[str]
    """The first ten at most."""


class Endpoint(Struct, frozen=True):
    """Where slurmctld answers."""

    node: str
    """The node's name."""
    host: str
    """Its full host name."""
    ip: str
    """Its address on the cluster's network; empty if it has left that."""
    port: Port
    """slurmctld's port."""


class Summary(Struct, frozen=True):
    """Counts of the rows of daemons. The four states add up to the total."""

    total: Count
    """All rows."""
    running: Count
    """Rows whose state is running."""
    unhealthy: Count
    """Rows whose state is unhealthy."""
    failed: Count
    """Rows whose state is failed."""
    stopped: Count
    """Rows whose state is stopped."""
    stale: Count
    """Rows that are stale, in any state."""


class Status(Struct, frozen=True):
    """What Docker and Slurm believe of a cluster, beside what its daemons are seen to do."""

    schema_version: int
    realm: str
    """The realm's name."""
    cluster: str
    """The cluster's name."""
    monitored: bool
    """Whether the realm's stack collects this cluster."""
    phase: Phase
    """The cluster as a whole. It is failed while no controller is in control."""
    endpoint: Endpoint | None
    """The controller in control, or null."""
    summary: Summary
    daemons: list[Daemon]
    """The daemons of the managed nodes."""
    nodes: list[NodeStatus]
    """Every node."""
    pending: list[Pending] | None
    """Pending jobs, the largest group first. Null when Slurm could not be asked."""
    errors: list[Annotated[str, Meta(min_length=1)]]
    """Each fault in one line, with a next step. The wording may change."""
