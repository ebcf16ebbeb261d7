"""A realm on an engine, and the ways to look at it without changing it."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext

from sind_monitoring.engine.client import Engine
from sind_monitoring.engine.sidecar import sidecar
from sind_monitoring.engine.types import Container, ContainerSpec, Mount
from sind_monitoring.errors import InputError, SindError
from sind_monitoring.realm import labels
from sind_monitoring.realm.inventory import Inventory, made_by_us
from sind_monitoring.realm.names import JOURNAL_MOUNT, STATE_MOUNT, Names
from sind_monitoring.realm.service_client import ServiceClient
from sind_monitoring.realm.state import RECORDS, ClusterRecord, DamagedStateError, Run, State, Watched
from sind_monitoring.services import StackKind


class NoStackError(SindError):
    def __init__(self, realm: str) -> None:
        super().__init__(f'no monitoring stack in realm "{realm}"')


class NotMonitoredError(InputError):
    def __init__(self, cluster: str) -> None:
        super().__init__(f'cluster "{cluster}" is not monitored', "create it again with --monitoring")


class Realm:
    def __init__(self, engine: Engine, name: str) -> None:
        self.engine = engine
        self.name = name
        self.names = Names(name)

    def inventory(self) -> Inventory:
        return Inventory.of(self.names, self.containers(), self._readable_records)

    def _readable_records(self, inventory: Inventory) -> dict[str, ClusterRecord]:
        """A realm with a damaged record can still be listed."""
        try:
            return self.state(inventory).clusters
        except DamagedStateError:
            return {}

    def containers(self, cluster: str | None = None) -> list[Container]:
        """Those of the realm, or of one cluster. Sidecars and the lock are among them."""
        selector = labels.of_cluster(self.name, cluster) if cluster else labels.of_realm(self.name)
        return [container for container in self.engine.containers(selector) if made_by_us(container)]

    def exists(self) -> bool:
        selector = labels.of_realm(self.name)
        return bool(self.containers() or self.engine.networks(selector) or self.engine.volumes(selector))

    def service_client(self, inventory: Inventory | None = None) -> ServiceClient:
        """HTTP to the stack's services, as they were when the inventory was taken."""
        return ServiceClient(self.engine, inventory or self.inventory())

    def state(self, inventory: Inventory | None = None) -> State:
        """The records, read without the lock through any container that has them, running or not.

        They are read once for each inventory. Without one they are the present ones.
        """
        inventory = inventory or self.inventory()
        if not inventory.record_files:
            inventory.record_files.update(self.files(RECORDS, inventory))
        return State.decode(self.name, inventory.record_files)

    def read(self, path: str, inventory: Inventory) -> bytes | None:
        """One file of the state volume."""
        return next(iter(self.files(path, inventory).values()), None)

    def files(self, path: str, inventory: Inventory) -> dict[str, bytes]:
        """Those at or below a path of the state volume, named from its last part on."""
        for _, container in sorted(inventory.services.items(), key=lambda item: item[0] != "dns"):
            if any(mount.target == STATE_MOUNT for mount in container.mounts):
                return self.engine.get_files(container.id, f"{STATE_MOUNT}/{path}")
        if not inventory.nodes:
            return {}
        with self.sidecar(inventory.nodes[0].container.image_id, [self.state_mount()]) as reader:
            return self.engine.get_files(reader, f"{STATE_MOUNT}/{path}")

    def run(self, inventory: Inventory, cluster: str | None = None) -> Run | None:
        """The run that the realm was opened on, which must be that of `cluster`. None in any other realm."""
        if inventory.nodes or inventory.stack not in (None, "archive"):
            return None
        state = self.state(inventory)
        if state.stack == "archive" and state.run is None:
            raise SindError(
                f'realm "{self.name}" is only partly opened',
                f"wait for sind open, "
                f"or if that was killed remove the realm with {self.names.deletion('cluster --all')}",
            )
        if state.run and cluster not in (None, held := state.run.cluster.name):
            raise InputError(f'no cluster "{cluster}" in realm "{self.name}"', f"it has {held}")
        return state.run

    def now(self, inventory: Inventory) -> float:
        """The moment that questions are about by default: in an opened realm, the end of its run."""
        run = self.run(inventory)
        return run.end if run else time.time()

    def monitored(self, inventory: Inventory) -> list[Watched]:
        """The clusters that the stack collects, or the one of the realm's run."""
        if run := self.run(inventory):
            return [run.cluster]
        return [
            Watched(name, tuple(node.name for node in nodes), nodes[0].slurm_version)
            for name, nodes in inventory.monitored.items()
        ]

    def record(self, cluster: str, inventory: Inventory | None = None) -> ClusterRecord:
        inventory = inventory or self.inventory()
        inventory.cluster(cluster)
        return require_record(self.state(inventory), cluster)

    def stack(self, inventory: Inventory | None = None) -> StackKind | None:
        """The kind of the realm's stack, also when all its containers have been removed."""
        inventory = inventory or self.inventory()
        return inventory.stack or self.state(inventory).stack

    def require_stack(self, inventory: Inventory | None = None) -> StackKind:
        kind = self.stack(inventory)
        if kind is None:
            raise NoStackError(self.name)
        return kind

    def state_mount(self, *, read_only: bool = True) -> Mount:
        return Mount(
            self.names.state_volume, STATE_MOUNT, read_only=read_only, labels=labels.stamp(self.name)
        )

    def journal_mount(self, *, read_only: bool = True) -> Mount:
        stamp = labels.stamp(self.name)
        return Mount(self.names.journal_volume, JOURNAL_MOUNT, read_only=read_only, labels=stamp)

    def sidecar(self, image: str, mounts: Sequence[Mount]) -> AbstractContextManager[str]:
        """A container for reading the realm's volumes: root, with no capability and no network."""
        spec = ContainerSpec(
            name="",
            image=image,
            labels=labels.stamp(self.name),
            user="0",
            mounts=tuple(mounts),
            cap_drop=("ALL",),
            security_opt=("no-new-privileges", "label=disable"),
            read_only=True,
        )
        return sidecar(self.engine, spec)

    @contextmanager
    def keeping_sidecars(self) -> Iterator["Realm"]:
        """Yields this realm for a command of several readers, which then start each sidecar only once."""
        with ExitStack() as cleanup:
            yield _KeepingSidecars(self, cleanup)


class _KeepingSidecars(Realm):
    def __init__(self, realm: Realm, cleanup: ExitStack) -> None:
        super().__init__(realm.engine, realm.name)
        self._cleanup, self._starting = cleanup, threading.Lock()
        self._kept: dict[str, str] = {}

    def sidecar(self, image: str, mounts: Sequence[Mount]) -> AbstractContextManager[str]:
        if any(mount.source not in (self.names.state_volume, self.names.journal_volume) for mount in mounts):
            return super().sidecar(image, mounts)  # Holding a cluster's volume would fail its deletion.
        key = repr((image, list(mounts)))
        with self._starting:
            if key not in self._kept:
                self._kept[key] = self._cleanup.enter_context(super().sidecar(image, mounts))
        return nullcontext(self._kept[key])


def require_record(state: State, cluster: str) -> ClusterRecord:
    if cluster not in state.clusters:
        raise SindError(f'the settings of cluster "{cluster}" are lost', "delete it and create it again")
    return state.clusters[cluster]
