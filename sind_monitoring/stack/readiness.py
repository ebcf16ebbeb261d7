"""Waits until a stack is ready and knows its nodes."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from sind_monitoring import parallel
from sind_monitoring.console import log
from sind_monitoring.engine.types import EngineError
from sind_monitoring.errors import NotReadyError, SindError
from sind_monitoring.realm.inventory import Node
from sind_monitoring.realm.realm import Realm
from sind_monitoring.realm.service_client import UnreachableError
from sind_monitoring.services import STACKS
from sind_monitoring.stack import shipping
from sind_monitoring.stack.checks import Checks, ServiceError
from sind_monitoring.stack.grafana import DATASOURCE_UIDS, HOME_UID
from sind_monitoring.stack.plan import StackPlan
from sind_monitoring.stack.targets import targets
from sind_monitoring.text import some
from sind_monitoring.waiting import CancelledError, Deadline

_REQUEST_SECONDS = 5
_LISTING_SECONDS = 0.5
# Every start of a node logs. One that has run for longer may have said nothing that Loki still keeps.
_NEW_NODE_SECONDS = 3600
_DATASOURCE_PATIENCE_SECONDS = 5


@dataclass(frozen=True)
class Step:
    """A named check. Its failure shows the logs of `service` and of `witness`."""

    service: str
    name: str
    check: Callable[[], None]
    witness: str = ""


def wait(realm: Realm, plan: StackPlan, deadline: Deadline) -> None:
    """Raises ServiceError as soon as a container is dead, or when a check still fails at the deadline."""
    waiter = Waiter(realm, plan, alive=STACKS[plan.kind])
    waiter.finish(waiter.readiness(), deadline)


class Waiter:
    """Runs each service's steps in their order, and the services side by side.

    The death of a service in `alive` ends the wait.
    """

    def __init__(self, realm: Realm, plan: StackPlan, *, alive: tuple[str, ...]) -> None:
        self._alive = alive
        self.realm = realm
        self.plan = plan
        self.checks = Checks(realm.service_client(), _REQUEST_SECONDS)
        self._listed = time.monotonic()
        self._pending: dict[Step, NotReadyError | None] = {}
        self._started: dict[str, float] = {}
        self._heard: set[str] = set()
        self._failing_since: dict[str, float] = {}
        self._restarted: set[str] = set()

    def ready(self, service: str) -> Step:
        return Step(service, "readiness", partial(self.checks.ready, service))

    def readiness(self) -> list[Step]:
        """Lists the checks of a ready stack.

        Causes stand before their effects, because a timeout names the first step that is left.
        """
        checks, planned = self.checks, targets(self.plan)
        steps = [self.ready(service) for service in STACKS[self.plan.kind]]
        if self.plan.kind == "archive":
            return steps
        steps.append(Step("exporter", "sees each node", self._exporter_sees_nodes))
        if self.plan.kind == "lite":
            return [
                *steps,
                Step("prometheus", "lists the targets", partial(checks.prometheus_lists, planned)),
            ]
        steps += [
            Step("alloy", "healthy components", checks.alloy_is_healthy),
            Step("alloy", "lists the targets", partial(checks.alloy_lists, planned)),
            Step("loki", "a line from each node", self._loki_has_lines, witness="alloy"),
            *(
                Step("grafana", f"datasource {uid}", partial(self._datasource_answers, service, uid))
                for service, uid in DATASOURCE_UIDS.items()
            ),
            Step("grafana", "the home dashboard", partial(checks.grafana_has, HOME_UID)),
        ]
        if planned:
            steps.append(Step("prometheus", "a first sample", checks.prometheus_has_samples, witness="alloy"))
        return steps

    def finish(self, steps: list[Step], deadline: Deadline) -> None:
        self._pending = dict.fromkeys(steps)
        try:
            deadline.poll("the stack", self._round)
        except SindError as error:
            if isinstance(error, CancelledError) or not isinstance(error.__cause__, NotReadyError):
                raise
            step, cause = next((step, cause) for step, cause in self._pending.items() if cause)
            raise self.failure(
                step,
                f'{step.service} still fails the check "{step.name}" after {deadline.seconds:g}s: {cause}',
                "raise --wait if the host is slow",
            ) from error

    def failure(self, step: Step, cause: str, remedy: str) -> ServiceError:
        parts = []
        for service in filter(None, (step.service, step.witness)):
            name = self.realm.names.service(service)
            if lines := self.realm.engine.logs(name):
                parts.append(f"last lines of {name}:\n{lines}")
        return ServiceError(step.service, cause, remedy, details="\n".join(parts))

    def _round(self) -> None:
        if time.monotonic() - self._listed > _LISTING_SECONDS:
            self.checks.client.inventory = self.realm.inventory()
            self._listed = time.monotonic()
        for service in self._alive:
            self._require_alive(service)
        steps = list(self._pending)
        parallel.each(
            lambda service: self._advance([step for step in steps if step.service == service]),
            dict.fromkeys(step.service for step in steps),
        )
        if self._pending:
            raise NotReadyError("some checks do not pass")

    def _advance(self, steps: list[Step]) -> None:
        for step in steps:
            try:
                step.check()
            except NotReadyError as error:
                self._pending[step] = error
                return
            log.debug("%s: passed %s", step.service, step.name)
            del self._pending[step]

    def _require_alive(self, service: str) -> None:
        try:
            self.checks.client.running(service)
        except UnreachableError as error:
            step = next((step for step in self._pending if step.service == service), self.ready(service))
            container = self.checks.client.inventory.services.get(service)
            state = error.state
            if container and container.state == "exited":
                state = f"exited with code {self.realm.engine.exit_code(container.id)}"
            cause = f'{service} failed the check "{step.name}": it {state}'
            raise self.failure(step, cause, "see its last log lines") from error

    def _running_nodes(self) -> list[Node]:
        """The planned nodes that still run.

        A node that stops meanwhile, as a job can make it, is no longer waited for.
        """
        planned = {
            node.container_id for cluster in self.plan.clusters for node in cluster.nodes if node.running
        }
        nodes = self.checks.client.inventory.nodes
        return [node for node in nodes if node.container.id in planned and node.container.running]

    def _exporter_sees_nodes(self) -> None:
        self.checks.exporter_sees({node.container.id: node.title for node in self._running_nodes()})

    def _loki_has_lines(self) -> None:
        nodes = self._running_nodes()
        for node in nodes:
            if node.container.id not in self._heard:
                if not self._has_spoken(node):
                    self._revive_readers()
                    # The nodes after it are not asked yet, to keep the polling cheap.
                    raise NotReadyError(f"loki holds no line from {node.title} since that node started")
                self._heard.add(node.container.id)

    def _has_spoken(self, node: Node) -> bool:
        """Whether Loki has a line of the node.

        Only lines since the container's start count: earlier ones may be those of a deleted namesake.
        """
        container = node.container.id
        if container not in self._started:
            try:
                self._started[container] = self.realm.engine.started(container)
            except EngineError as error:
                raise NotReadyError(error.cause, error.remedy) from error
        started = self._started[container]
        old = time.time() - started > _NEW_NODE_SECONDS
        return old or self.checks.loki_has_line(node.cluster, node.name, started)

    def _revive_readers(self) -> None:
        """Restarts Alloy if a reader has died.

        A reader can die while its node starts, which is after the stack was last looked at.
        """
        if stalled := shipping.stalls(self.realm, self.checks.client.inventory):
            self._restart_once("alloy", f"it stopped reading the journal of {some(stalled)}")

    def _datasource_answers(self, service: str, uid: str) -> None:
        """Checks a datasource, and restarts Grafana once if it stays broken.

        Any visitor, a job too, may edit or delete a datasource. A start of Grafana puts it back.
        """
        self.checks.ready(service)
        try:
            self.checks.datasource_answers(uid)
        except NotReadyError as error:
            answered = not isinstance(error.__cause__, UnreachableError)
            since = self._failing_since.setdefault(uid, time.monotonic())
            if answered and time.monotonic() - since > _DATASOURCE_PATIENCE_SECONDS:
                self._restart_once("grafana", f"its datasource {uid} does not work")
            raise

    def _restart_once(self, service: str, why: str) -> None:
        if service in self._restarted:
            return
        self._restarted.add(service)
        log.info("restarting %s: %s", service, why)
        container = self.checks.client.inventory.services[service].id
        self.realm.engine.stop(container, grace=3)
        self.realm.engine.start(container)
        self._listed = float("-inf")
        self._pending[self.ready(service)] = NotReadyError(f"{service} was restarted")
