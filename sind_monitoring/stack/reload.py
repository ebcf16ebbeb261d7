"""Makes running services take up changed live files."""

from sind_monitoring.errors import NotReadyError
from sind_monitoring.realm.realm import Realm
from sind_monitoring.realm.service_client import UnreachableError
from sind_monitoring.stack import prometheus
from sind_monitoring.stack.plan import StackPlan
from sind_monitoring.stack.readiness import Step, Waiter
from sind_monitoring.waiting import Deadline

_LONGEST_SECONDS = 30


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
