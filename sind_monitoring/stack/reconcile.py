"""Brings a realm's service containers to what a plan describes, in a way that can be undone."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import msgspec

from sind_monitoring.console import log
from sind_monitoring.engine.types import Container, ContainerSpec, EngineError
from sind_monitoring.errors import NotReadyError
from sind_monitoring.parallel import each
from sind_monitoring.realm import claims, labels, mesh
from sind_monitoring.realm.inventory import Inventory
from sind_monitoring.realm.names import Names
from sind_monitoring.realm.realm import Realm
from sind_monitoring.realm.service_client import UnreachableError
from sind_monitoring.realm.session import Session
from sind_monitoring.services import STACKS, StackKind
from sind_monitoring.stack import prometheus, shipping
from sind_monitoring.stack.checks import ServiceError
from sind_monitoring.stack.containers import live_files, services
from sind_monitoring.stack.plan import Service, StackPlan
from sind_monitoring.stack.readiness import Step, Waiter
from sind_monitoring.waiting import Deadline

# Gives the image of a service of a stack.
ImageSource = Callable[[StackKind, str], str]

STOP_SECONDS = 15
_LONGEST_SECONDS = 30


def publish(session: Session, plan: StackPlan) -> bool:
    """Writes the files that follow the clusters, and says whether any changed."""
    return session.publish(live_files(plan), STACKS[plan.kind])


class Reconciler:
    """Remembers what it did. A replaced container is only set aside, until `confirm` or `undo`."""

    def __init__(self, session: Session, image_of: ImageSource) -> None:
        self._session = session
        self._engine = session.engine
        self._image_of = image_of
        self._containers: list[str] = []
        self._volumes: list[str] = []
        self._set_aside: list[Container] = []

    @property
    def touched(self) -> bool:
        return bool(self._containers or self._set_aside)

    def apply(self, plan: StackPlan, inventory: Inventory, *, upgrade: bool) -> None:
        """Makes the services run on the mesh. With `upgrade` one that differs is replaced."""
        planned = list(services(plan))
        names = plan.names
        claims.check(
            self._engine,
            names.realm,
            containers=[
                names.service(service.name) for service in planned if service.name not in inventory.services
            ],
            volumes=[
                names.service_volume(service.name) for service in planned if _keeps_data(names, service)
            ],
        )
        surplus = [
            container
            for name, container in inventory.services.items()
            if name not in (*STACKS[plan.kind], mesh.DNS)
        ]
        specs = each(lambda one: self._wanted(plan, one, inventory.services.get(one.name), upgrade), planned)
        new = [(service, spec) for service, spec in zip(planned, specs, strict=True) if spec]
        replaced = [inventory.services[one.name] for one, _ in new if one.name in inventory.services]
        for container in replaced:
            log.info("Replacing %s", container.name)
        # Alloy goes first, as what it holds is lost if its stores are gone by then.
        leaving, alloy = [*surplus, *replaced], inventory.services.get("alloy")
        each(self._retire, [container for container in leaving if container is alloy])
        each(self._retire, [container for container in leaving if container is not alloy])
        each(lambda pair: self._make(plan, *pair), new)

    def restart_stalled_readers(self, inventory: Inventory) -> None:
        """Restarts Alloy if it has stopped reading a node's journal, which nothing else cures."""
        if not (stalled := shipping.stalls(self._session.realm, inventory)):
            return
        log.info("Restarting Alloy, which has stopped reading %s", ", ".join(stalled))
        self._stop(inventory.services["alloy"])
        self._engine.start(inventory.services["alloy"].name)

    def confirm(self) -> None:
        """Removes what was set aside, also by a run that crashed."""
        self._engine.remove_all(self._session.realm.inventory().retired)
        self._containers, self._volumes, self._set_aside = [], [], []

    def undo(self) -> None:
        self._engine.remove_all(
            made for made in self._session.realm.containers() if made.id in self._containers
        )
        each(self._engine.remove_volume, self._volumes)
        for container in self._set_aside:
            if not self._engine.containers(name=container.name):
                self._engine.rename(container.id, container.name)
            if container.running:
                self._engine.start(container.id)
        self._containers, self._volumes, self._set_aside = [], [], []

    def _wanted(
        self, plan: StackPlan, service: Service, existing: Container | None, upgrade: bool
    ) -> ContainerSpec | None:
        """The container to make, or None after making the existing one run."""
        with _blamed(service.name):
            # One that was created but never started may lack its files.
            if existing is None or existing.state in ("created", "dead", "removing"):
                return self._complete(plan, service)
            spec = self._complete(plan, service) if upgrade else None
            if spec and spec.labels[labels.HASH] != existing.labels.get(labels.HASH):
                return spec
            mesh.revive(self._engine, existing)
            return None

    def _complete(self, plan: StackPlan, service: Service) -> ContainerSpec:
        names = plan.names
        stamp = labels.stamp(names.realm)
        spec = replace(
            service.container,
            name=names.service(service.name),
            image=self._image_of(plan.kind, service.name),
            network=names.mesh,
            capped_log=True,
            aliases=(names.service_host(service.name),),
            mounts=tuple(replace(mount, labels=stamp) for mount in service.container.mounts),
        )
        # The image's id covers a tag that has moved.
        parts = (spec, service.files, self._engine.image_id(spec.image))
        digest = hashlib.sha256(msgspec.json.encode(parts, order="sorted")).hexdigest()
        own = {labels.SERVICE: service.name, labels.HASH: digest}
        # A service that a switch between full and lite may keep cannot tell which of them the realm has.
        if plan.kind == "archive" or not (service.name in STACKS["full"] and service.name in STACKS["lite"]):
            own[labels.STACK] = plan.kind
        return replace(spec, labels=stamp | own)

    def _make(self, plan: StackPlan, service: Service, spec: ContainerSpec) -> None:
        names = plan.names
        volume = names.service_volume(service.name)
        if _keeps_data(names, service) and volume not in (
            existing.name for existing in self._engine.volumes()
        ):
            self._volumes.append(volume)
        with _blamed(service.name):
            log.debug("Starting %s from %s", spec.name, spec.image)
            container = self._engine.create(spec)
            self._containers.append(container)
            if service.files:
                self._engine.put_files(spec.name, service.files)
            # Or its first probes of the clusters that are there already would fail.
            mesh.join_clusters(
                self._session, service.name, [names.mesh], [cluster.name for cluster in plan.clusters]
            )
            self._engine.start(spec.name)

    def _retire(self, container: Container) -> None:
        self._set_aside.append(container)
        self._stop(container)
        self._engine.rename(container.id, f"{container.name}.{container.id[:12]}")

    def _stop(self, container: Container) -> None:
        if container.state == "paused":
            self._engine.unpause(container.name)
        if container.labels.get(labels.SERVICE) == "alloy":
            shipping.wait_until_sent(self._session.realm, STOP_SECONDS)
        self._engine.stop(container.name, STOP_SECONDS)


@contextmanager
def _blamed(service: str) -> Iterator[None]:
    try:
        yield
    except EngineError as error:
        raise ServiceError(service, error.cause, error.remedy) from error


def _keeps_data(names: Names, service: Service) -> bool:
    return any(mount.source == names.service_volume(service.name) for mount in service.container.mounts)


def reload(realm: Realm, plan: StackPlan, deadline: Deadline) -> None:
    """Makes Alloy read the live files again.

    Only Alloy must be told; the others watch their files. If it is down, it reads them at its start.
    """
    if plan.kind != "full":
        return
    waiter = Waiter(realm, plan, alive=("alloy",))
    client = waiter.checks.client
    container = client.inventory.services.get("alloy")
    if container is None or not container.running:
        return

    def ask() -> None:
        try:
            reply = client.post("alloy", "/-/reload", timeout=min(max(deadline.left, 1), _LONGEST_SECONDS))
        except UnreachableError as error:
            raise NotReadyError(error.cause) from error
        if not reply.ok:
            said = " ".join(reply.text.split())
            raise waiter.failure(
                step,
                f"alloy refused its new config: {said}",
                "replace the stack with sind upgrade monitoring",
            )

    step = Step("alloy", "reload", ask)
    waiter.finish([waiter.ready("alloy"), step], deadline)


def reroute(realm: Realm, plan: StackPlan, deadline: Deadline) -> None:
    """Makes Prometheus forward what the plan says. If it is down, it does from its start.

    A queue sends only what is scraped after its own start, so this comes before new targets are published.
    """
    if plan.kind == "archive":
        return
    engine, name = realm.engine, realm.names.service("prometheus")
    routes = prometheus.route_names(plan)
    # The config that a container is made with lacks this key, and every later one has it.
    if not routes and b"remote_write:" not in b"".join(engine.get_files(name, prometheus.CONFIG).values()):
        return
    waiter = Waiter(realm, plan, alive=("prometheus",))
    container = waiter.checks.client.inventory.services.get("prometheus")
    if container:
        engine.put_files(name, prometheus.forwarding_files(plan))
    if not (container and container.running):
        return

    def differs() -> bool:
        config = waiter.checks.json("prometheus", "/api/v1/status/config")["data"]["yaml"]
        return prometheus.loaded_route_names(config) != routes

    def signal() -> None:
        if differs():
            engine.hang_up(name)

    def check() -> None:
        if differs():
            raise NotReadyError("prometheus has not taken up its new config")

    steps = [Step("prometheus", "reload", signal), Step("prometheus", "forwarding", check)]
    waiter.finish([waiter.ready("prometheus"), *steps], deadline)
