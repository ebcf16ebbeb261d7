"""The records in a realm's state volume: what Docker's labels cannot hold."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self, TypeVar

import msgspec

from sind_monitoring.config.model import ClusterSpec, SlurmPorts, UserDashboard
from sind_monitoring.config.roles import Role
from sind_monitoring.errors import SindError
from sind_monitoring.realm import labels
from sind_monitoring.realm.names import Names
from sind_monitoring.services import StackKind

# Paths within the state volume.
LOG_INDEX = "run/logs.json"
RUN_JOBS = "run/jobs.json"
RUN_HEALTH = "run/health.json"
RUN_LAST_LOOK = "run/last-look.json"
T = TypeVar("T")

FORMAT_VERSION = 1
RECORDS = "records"
REALM_FILE = f"{RECORDS}/realm.json"
CLUSTERS = f"{RECORDS}/clusters/"


def log_piece(number: int) -> str:
    return f"run/logs/{number}.jsonl.gz"


class Watched(msgspec.Struct, frozen=True):
    """A monitored cluster, of today or of the past."""

    name: str
    nodes: tuple[str, ...]
    slurm_version: str


class RunNode(msgspec.Struct, frozen=True):
    """`state` is that of its container when the run was exported."""

    name: str
    role: Role
    state: str


class Run(msgspec.Struct, frozen=True):
    """`realm` is the one it ran in, which its series still name. `missing` has a sentence for each lack."""

    realm: str
    cluster: Watched
    start: float
    end: float
    dashboards: tuple[UserDashboard, ...] = ()
    missing: tuple[str, ...] = ()
    nodes: tuple[RunNode, ...] = ()


class Event(msgspec.Struct, frozen=True):
    """What was done to a node: a power action, or one of those in `cluster.events`. Times are epoch seconds.

    An action that failed is `finished` too, and only one whose command was killed is not. `found` is the
    container's state before the action, and `left` that in which a failure left it. `oom_kills` is the
    node's count before it was stopped, or None if that could not be read. `unit` is what was restarted.
    """

    node: str
    action: str
    time: float
    finished: float | None = None
    found: str = ""
    left: str = ""
    oom_kills: int | None = 0
    unit: str = ""

    @property
    def succeeded(self) -> bool:
        return self.finished is not None and not self.left


class ClusterRecord(msgspec.Struct, frozen=True):
    """`spec.nodes` follows added and deleted workers. `ready` is None until the cluster first worked.

    `addresses` holds the address that each node has for life. `programs` is a digest of the scripts
    that the nodes hold, and is empty for those of the first release.
    """

    spec: ClusterSpec
    ports: SlurmPorts
    created: float
    ready: float | None = None
    events: tuple[Event, ...] = ()
    addresses: dict[str, str] = msgspec.field(default_factory=dict)
    programs: str = ""


class _RealmFile(msgspec.Struct):
    format: int
    stack: StackKind | None = None
    run: Run | None = None
    dropped: dict[str, float] = msgspec.field(default_factory=dict)
    connected: tuple[str, ...] = ()


@dataclass
class State:
    """`dropped` tells when the stack was told to stop scraping each of the clusters that went last.

    `connected` holds the ids of the users' containers that `sind connect` has put on the realm's networks.
    """

    stack: StackKind | None = None
    clusters: dict[str, ClusterRecord] = field(default_factory=dict)
    run: Run | None = None
    dropped: dict[str, float] = field(default_factory=dict)
    connected: tuple[str, ...] = ()

    @classmethod
    def decode(cls, realm: str, files: Mapping[str, bytes]) -> Self:
        """`files` is keyed by path within the volume."""

        def read(path: str, kind: type[T]) -> T:
            try:
                return msgspec.json.decode(files[path], type=kind)
            except msgspec.DecodeError as error:
                raise DamagedStateError(
                    f'{path} of realm "{realm}" is damaged: {error}',
                    f"start afresh with {Names(realm).deletion('cluster --all')}",
                ) from error

        if REALM_FILE not in files:
            return cls()
        labels.check_format(
            f'the state of realm "{realm}"', str(read(REALM_FILE, dict).get("format")), FORMAT_VERSION
        )
        records = [read(path, ClusterRecord) for path in sorted(files) if path.startswith(CLUSTERS)]
        own = read(REALM_FILE, _RealmFile)
        clusters = {record.spec.name: record for record in records}
        return cls(own.stack, clusters, own.run, own.dropped, own.connected)

    def encode(self) -> dict[str, bytes]:
        files = {
            f"{CLUSTERS}{name}.json": msgspec.json.encode(record) for name, record in self.clusters.items()
        }
        own = _RealmFile(FORMAT_VERSION, self.stack, self.run, self.dropped, self.connected)
        return {REALM_FILE: msgspec.json.encode(own), **files}


class DamagedStateError(SindError):
    """A record that cannot be read."""
