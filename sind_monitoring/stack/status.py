"""What `sind get monitoring` shows: each service's state, and what is wrong with the stack."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Annotated

from msgspec import Meta, Struct

from sind_monitoring.errors import NotReadyError, SindError
from sind_monitoring.parallel import Background
from sind_monitoring.realm.inventory import Inventory
from sind_monitoring.realm.realm import Realm
from sind_monitoring.realm.service_client import REPAIR, NoRouteError, ServiceClient, UnreachableError
from sind_monitoring.realm.state import State
from sind_monitoring.services import SERVICES, STACKS, StackKind, collectors
from sind_monitoring.stack import alertmanager, queues, shipping
from sind_monitoring.stack.checks import Checks
from sind_monitoring.waiting import Deadline

SCHEMA_VERSION = 1

# A sound service on a busy host can take seconds, and must not be called faulty for that.
_REQUEST_SECONDS = 8.0
_ALL_SECONDS = 10.0
_DOCKER_STATES = ("created", "restarting", "paused", "exited", "removing", "dead")
_STATUSES = ["running", "not ready", "unchecked", "missing", *_DOCKER_STATES]


class ServiceStatus(Struct, frozen=True):
    """One service."""

    name: str
    """Such as grafana or prometheus."""
    container: str
    """The container's name."""
    address: str
    """Its URL; empty if that needs an address which it does not have."""
    ip: str
    """Its address on the mesh; empty unless it runs."""
    status: Annotated[str, Meta(extra_json_schema={"enum": _STATUSES})]
    """Docker's state of the container, or the result of its readiness check."""


class ClusterStatus(Struct, frozen=True):
    """One cluster."""

    name: str
    """The cluster's name."""
    nodes: Annotated[int, Meta(ge=1)]
    """How many nodes it has."""
    slurm_version: str
    """The version of its controller's Slurm."""


class StackStatus(Struct, frozen=True):
    """A realm's monitoring stack and the clusters that it collects."""

    schema_version: int
    realm: str
    """The realm's name."""
    stack: StackKind
    """The kind of stack."""
    services: list[ServiceStatus]
    """The stack's containers."""
    clusters: list[ClusterStatus]
    """The monitored clusters."""
    errors: list[Annotated[str, Meta(min_length=1)]]
    """Each fault in one line, with a next step. The wording may change."""


def status(realm: Realm) -> StackStatus:
    inventory = realm.inventory()
    kind = realm.require_stack(inventory)
    checks = Checks(realm.service_client(inventory), _REQUEST_SECONDS)
    questions: dict[str, Callable[[], object]] = {name: partial(checks.ready, name) for name in STACKS[kind]}
    if kind == "full":
        questions |= {
            "components": checks.alloy_is_healthy,
            "stalls": partial(shipping.stalls, realm, inventory),
            "refusal": partial(shipping.refusal, realm, checks),
        }
    questions["forwarding"] = lambda: _forwarding_faults(realm, checks, realm.state(inventory))
    answers = _answers(questions)

    services, errors = [], []
    for name in STACKS[kind]:
        state, error = _verdict(checks.client, name, answers)
        ip = inventory.address(name)
        host = realm.names.service_host(name) if SERVICES[name].for_users else ip
        address = f"http://{host}:{SERVICES[name].port}" if host else ""
        services.append(ServiceStatus(name, realm.names.service(name), address, ip, state))
        errors += [error] if error else []
    running = {service.name for service in services if service.status == "running"}
    if questions.keys() - answers.keys() - {*STACKS[kind], "forwarding"}:
        errors.append(f"the shipping of logs could not be checked within {_ALL_SECONDS:g}s; try again")
    errors += _shipping_errors(answers, running) + _network_errors(inventory, kind, running)
    if "forwarding" not in answers and _forwards(realm.state(inventory)):
        errors.append(f"forwarding could not be checked within {_ALL_SECONDS:g}s; try again")
    errors += faults if isinstance(faults := answers.get("forwarding"), list) else ()
    errors += run.missing if (run := realm.run(inventory)) else ()
    clusters = [
        ClusterStatus(cluster.name, len(cluster.nodes), cluster.slurm_version)
        for cluster in realm.monitored(inventory)
    ]
    return StackStatus(SCHEMA_VERSION, realm.name, kind, services, clusters, errors)


def _forwards(state: State) -> bool:
    return bool(queues.recorded_routes(state) or alertmanager.recorded_routes(state))


def _forwarding_faults(realm: Realm, checks: Checks, state: State) -> list[str]:
    return queues.faults(realm, checks, state) + alertmanager.faults(realm, state)


def _answers(questions: Mapping[str, Callable[[], object]]) -> dict[str, object]:
    """Each question's result or error. One that takes too long is left out, and does not delay the exit."""

    def ask(name: str) -> object:
        try:
            return questions[name]()
        except SindError as error:
            return error

    return Background({name: partial(ask, name) for name in questions}).results(Deadline(_ALL_SECONDS))


def _verdict(client: ServiceClient, service: str, answers: Mapping[str, object]) -> tuple[str, str]:
    """A service's status, and the error that explains it."""
    try:
        client.running(service)
    except UnreachableError as error:
        container = client.inventory.services.get(service)
        state = "missing" if container is None else "not ready" if container.running else container.state
        return state, str(error)
    if service not in answers:
        return "unchecked", f"{service} could not be asked within {_ALL_SECONDS:g}s; try again"
    answer = answers[service]
    if not isinstance(answer, SindError):
        return "running", ""
    if not isinstance(answer, NotReadyError) or isinstance(answer.__cause__, NoRouteError):
        return "unchecked", str(answer.__cause__ or answer)
    container_name = client.inventory.names.service(service)
    return "not ready", f"{answer}; if that lasts, see docker logs {container_name} and {REPAIR}"


def _shipping_errors(answers: Mapping[str, object], running: set[str]) -> list[str]:
    errors = []
    stalls, health, refusal = (answers.get(name) for name in ("stalls", "components", "refusal"))
    if isinstance(stalls, dict) and stalls:
        errors.append(shipping.stall_fault(stalls))
    elif "alloy" in running and isinstance(health, SindError):
        errors.append(f"{health}; {REPAIR}")
    if "loki" in running and isinstance(refusal, str) and refusal:
        errors.append(
            f"loki is refusing logs ({refusal}); free some of Docker's disk if it is full, else {REPAIR}"
        )
    return errors


def _network_errors(inventory: Inventory, kind: StackKind, running: set[str]) -> list[str]:
    return [
        f'{service} is not connected to the network of cluster "{cluster}"; {REPAIR}'
        for service in collectors(kind, "endpoints", "probes")
        if service in running
        for cluster in inventory.monitored
        if inventory.names.network(cluster) not in inventory.services[service].addresses
    ]
