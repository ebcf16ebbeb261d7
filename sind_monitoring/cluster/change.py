"""The frame of every change to a realm: take the lock, change nodes, settle, and undo it all on failure."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from sind_monitoring.cluster import migration, planning
from sind_monitoring.cluster.context import ClusterContext
from sind_monitoring.cluster.daemons import Daemons
from sind_monitoring.console import log
from sind_monitoring.engine.images.store import Images
from sind_monitoring.errors import SindError
from sind_monitoring.interrupts import defer_signals
from sind_monitoring.parallel import each, together
from sind_monitoring.realm import credentials, mesh
from sind_monitoring.realm.inventory import Inventory
from sind_monitoring.realm.lock import locked
from sind_monitoring.realm.realm import Realm
from sind_monitoring.realm.service_client import REPAIR
from sind_monitoring.realm.session import Session
from sind_monitoring.realm.state import ClusterRecord
from sind_monitoring.saving import write_files
from sind_monitoring.services import StackKind
from sind_monitoring.stack import discovery, readiness, reconcile
from sind_monitoring.stack.checks import ServiceError
from sind_monitoring.stack.containers import stack_files
from sind_monitoring.stack.plan import StackPlan
from sind_monitoring.stack.reconcile import reload, reroute
from sind_monitoring.waiting import Deadline

_WITHOUT_FULL_STACK = (
    "Use --stack lite to do without Alloy, Loki and Grafana, or --keep-on-failure to look at the containers."
)


class Change:
    """One change in progress. Its deadline starts once it has the lock."""

    def __init__(self, session: Session, images: Images, wait: float) -> None:
        self.session = session
        self.realm = session.realm
        self.deadline = Deadline(wait)
        self.stack = reconcile.Reconciler(session, images.service)
        self.undo_steps: list[Callable[[], object]] = []
        self.upgraded = False
        self._dropped: dict[str, ClusterRecord | None] = {}

    def context(self, cluster: str) -> ClusterContext:
        record = self.session.record(cluster)
        return ClusterContext(self.realm.names, self.realm.engine.host, record.spec, record.ports)

    def daemons(self, cluster: str) -> Daemons:
        return Daemons(self.realm, self.context(cluster), self.deadline)

    def use_stack(self, kind: StackKind) -> None:
        before = self.session.state.stack
        self.undo_steps.append(lambda: setattr(self.session.state, "stack", before))
        self.session.state.stack = kind

    def start_services(self, *, stack: bool, upgrade: bool = False) -> None:
        """Makes the mesh and, with `stack`, the stack run. It does not wait, so nodes can boot meanwhile."""
        session = self.session
        mesh.ensure_network(session)
        inventory = self.realm.inventory()

        def start_stack() -> None:
            if stack and (plan := self._plan(inventory, only_ready=True)):
                reconcile.publish(session, plan)
                self.stack.apply(plan, inventory, upgrade=upgrade)
                self.upgraded |= upgrade

        together(start_stack, lambda: mesh.ensure_dns(session, inventory))

    def connect_services(self, cluster: str, *, stack: bool) -> None:
        """Connects the DNS server, and with `stack` the stack, to a new cluster ahead of `settle`."""
        services = self.realm.inventory().services
        names = [name for name in services if (stack or name == mesh.DNS) and services[name].running]
        each(lambda name: mesh.join_clusters(self.session, name, services[name].addresses, [cluster]), names)

    def settle(self, *, stack: bool, meanwhile: Callable[[], object] | None = None) -> None:
        """The last step of a change: the mesh follows the inventory, and with `stack` the stack is ready.

        `meanwhile` is a further check, which runs once the stack has joined the clusters' networks.
        """
        inventory = self.realm.inventory()
        plan = self._plan(inventory) if stack else None
        together(
            lambda: mesh.settle(self.session, inventory),
            lambda: self._connect(plan, inventory) if plan else None,
            self.session.save,
        )
        if plan:
            reroute(self.realm, plan, self.deadline)
            reconcile.publish(self.session, plan)
            self.stack.restart_stalled_readers(inventory)
            reload(self.realm, plan, self.deadline)
            checks = [lambda: readiness.wait(self.realm, plan, self.deadline), *filter(None, [meanwhile])]
            together(*checks, deadline=self.deadline)
            if plan.kind == "full":  # a service that was restarted on the way may have another address
                mesh.publish_records(self.session, self.realm.inventory())

    def sync_targets(self) -> None:
        """Settles after nodes have gone or stopped. It starts nothing, and needs nothing to be healthy."""
        inventory = self.realm.inventory()
        self.session.save()
        mesh.publish_records(self.session, inventory)
        plan = self._plan(inventory)
        if plan and reconcile.publish(self.session, plan):
            try:
                reroute(self.realm, plan, Deadline(10))
                reload(self.realm, plan, Deadline(10))
            except SindError as error:
                log.warning("the stack still has its old list of nodes: %s; %s", error.cause, REPAIR)
        dropped, self._dropped = self._dropped, {}
        if scraped := [name for name, was in dropped.items() if was and was.ready and was.spec.monitoring]:
            discovery.note_dropped(self.session.state, scraped)
            self.session.save()
        # Only now: a queue reads its credential for each request, up to its last.
        each(lambda name: credentials.discard(self.session, name), dropped)

    def drop(self, cluster: str) -> None:
        """Ends a cluster's record. The stack hears of it in `sync_targets`."""
        self._dropped[cluster] = self.session.state.clusters.pop(cluster, None)

    def roll_back(self) -> None:
        self.deadline = Deadline(self.deadline.seconds)
        try:
            self.session.shell("true")
        except SindError as error:
            # Without the lock, what bears our labels may be the next holder's.
            log.warning("cannot roll back: %s", error)
            return
        for step in (self.stack.undo, *reversed(self.undo_steps), self._finish_rollback):
            try:
                step()
            except SindError as error:
                log.warning("the rollback left something behind: %s", error)

    def _finish_rollback(self) -> None:
        if self.session.state.clusters or self.session.state.run or self.realm.inventory().nodes:
            self.sync_targets()
        else:
            mesh.remove_realm(self.session)

    def _plan(self, inventory: Inventory, *, only_ready: bool = False) -> StackPlan | None:
        return planning.plan(self.session.state, inventory, self.realm.engine.host, only_ready=only_ready)

    def _connect(self, plan: StackPlan, inventory: Inventory) -> None:
        clusters = [cluster.name for cluster in plan.clusters]
        joined = {name: service.addresses for name, service in inventory.services.items() if name != mesh.DNS}
        each(lambda name: mesh.join_clusters(self.session, name, joined[name], clusters), joined)


@contextmanager
def changing(realm: Realm, images: Images, wait: float, *, keep_on_failure: bool = False) -> Iterator[Change]:
    """Runs a change under the realm's lock, and rolls it back if it fails.

    Images should be fetched before this, so that nobody waits on the lock for a download.
    """
    with locked(realm, images.own("tools")) as session:
        change = Change(session, images, wait)
        try:
            yield change
        except BaseException as error:
            with defer_signals():
                if isinstance(error, ServiceError) and session.state.stack == "full":
                    _save_evidence(
                        change.realm,
                        planning.plan(session.state, realm.inventory(), realm.engine.host),
                        error,
                    )
                if keep_on_failure and change.undo_steps:
                    error.add_note("What was made has been kept; sind delete removes it.")
                elif change.undo_steps or change.stack.touched:
                    log.info("Rolling back")
                    change.roll_back()
            raise
        try:
            with defer_signals():
                change.stack.confirm()
            # Only now, as a rollback would have brought back an exporter that cannot read the new scripts.
            if migration.update_programs(session, exporter_is_current=change.upgraded):
                change.sync_targets()
        except SindError as error:  # too late to roll back
            log.warning("the next change of the realm will tidy up after this one: %s", error)


@contextmanager
def shrinking(realm: Realm, images: Images, *, salvage: bool = False) -> Iterator[Change]:
    """A change that only removes or stops things, and so builds no image if any version of it is there."""
    with locked(realm, images.any_tools() or images.own("tools"), salvage=salvage) as session:
        yield Change(session, images, 60)


def _save_evidence(realm: Realm, plan: StackPlan | None, error: SindError) -> None:
    """Adds to the error where the services' logs and configs are, and what to do."""
    try:
        files = stack_files(plan) if plan else {}
        for name, container in realm.inventory().services.items():
            files[f"{name}/output.log"] = realm.engine.logs(container.id, None) + "\n"
        folder = Path(tempfile.mkdtemp(prefix=f"sind-{realm.name}-stack-"))
        write_files(folder, files)
        error.add_note(f"The services' logs and configs are in {folder}.")
    except (OSError, SindError) as failure:
        error.add_note(f"The services' logs and configs could not be saved: {failure}")
    error.add_note(_WITHOUT_FULL_STACK)
