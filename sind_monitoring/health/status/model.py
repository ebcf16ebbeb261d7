"""The answer of `sind status`. schemas/status.schema.json describes the same fields."""

from typing import Literal

from msgspec import Struct

from sind_monitoring.config.roles import Role

SCHEMA_VERSION = 1

Phase = Literal["running", "degraded", "failed", "starting", "stopped", "unmanaged", "unknown"]
DaemonState = Literal["running", "unhealthy", "failed", "stopped"]


class Daemon(Struct, frozen=True):
    node: str
    service: str
    port: int | None
    state: DaemonState
    http_ready: bool | None = None
    exit_code: int | None = None
    exit_signal: int | None = None
    fail_reason: str | None = None
    restarts: int | None = None
    gave_up: bool = False
    last_seen: str | None = None
    stale: bool = False


class NodeStatus(Struct, frozen=True):
    """`container` is what Docker believes, and the next three what Slurm does. `deadline` is a drain's."""

    name: str
    role: Role
    managed: bool
    container: str
    slurm_state: str | None
    responding: bool | None
    reason: str | None
    maintenance: bool = False
    deadline: str | None = None


class Pending(Struct, frozen=True):
    """The jobs of a partition that wait for one reason. `job_ids` holds the first few."""

    partition: str
    reason: str
    jobs: int
    job_ids: list[str]


class Endpoint(Struct, frozen=True):
    node: str
    host: str
    ip: str
    port: int


class Summary(Struct, frozen=True):
    total: int
    running: int
    unhealthy: int
    failed: int
    stopped: int
    stale: int


class Status(Struct, frozen=True):
    """`pending` is None when Slurm could not be asked. Each of `errors` is a fault and a next step."""

    schema_version: int
    realm: str
    cluster: str
    monitored: bool
    phase: Phase
    endpoint: Endpoint | None
    summary: Summary
    daemons: list[Daemon]
    nodes: list[NodeStatus]
    pending: list[Pending] | None
    errors: list[str]
