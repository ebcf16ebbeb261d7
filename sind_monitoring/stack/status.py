"""What `sind get monitoring` shows: each service's state, and what is wrong with the stack."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Annotated

from msgspec import Meta, Struct

from sind_monitoring.errors import NotReadyError, SindError
from sind_monitoring.parallel import Background
from sind_monitoring.realm import labels
from sind_monitoring.realm.inventory import Inventory
from sind_monitoring.realm.realm import Realm
from sind_monitoring.realm.service_client import REPAIR, NoRouteError, ServiceClient, UnreachableError
from sind_monitoring.realm.state import State
from sind_monitoring.services import SERVICES, STACKS, Interface, StackKind, collectors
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
    url: str
    """The same as `address`."""
    image: str
    """The container's image; empty if the container is missing."""
    interface: Interface
    """What it offers at its URL."""
    ready: bool
    """Whether it passed its readiness check."""
    checked: bool
    """Whether that check was made. It is not for a service that is stopped or cannot be asked."""


class SlurmCounts(Struct, frozen=True):
    """What the controller in control says now."""

    nodes: int
    """The nodes that Slurm knows, which are the managed workers."""
    nodes_down: int
    """Those that are down."""
    nodes_drain: int
    """Those that are draining or drained."""
    jobs_running: int
    """The running jobs. Each task of an array counts."""
    jobs_pending: int
    """The pending jobs. Each task of an array counts."""


class ClusterStatus(Struct, frozen=True):
    """One cluster."""

    name: str
    """The cluster's name."""
    nodes: Annotated[int, Meta(ge=1)]
    """How many nodes it has."""
    slurm_version: str
    """The version of its controller's Slurm."""
    slurm: SlurmCounts | None = None
    """Null if no controller answers, and in an opened run."""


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


def status(
    realm: Realm, count: Callable[[Realm, Inventory, str], SlurmCounts | None] | None = None
) -> StackStatus:
    """`count` asks a cluster's Slurm, which takes longer than all the rest. Without it, none is asked."""
    inventory = realm.inventory()
    kind = realm.require_stack(inventory)
    checks = Checks(realm.service_client(inventory), _REQUEST_SECONDS)
    questions: dict[str, Callable[[], object]] = {name: partial(checks.ready, name) for name in STACKS[kind]}
    if kind == "full":
        from sind_monitoring.stack import shipping

        questions |= {
            "components": checks.alloy_is_healthy,
            "stalls": partial(shipping.stalls, realm, inventory),
            "refusal": partial(shipping.refusal, realm, checks),
        }
    # Reading the records takes longer than all else, so the nodes' labels say whether that is needed.
    if any(node.container.labels.get(labels.FORWARDING) != "false" for node in inventory.nodes):
        questions["forwarding"] = lambda: _forwarding_faults(realm, checks, realm.state(inventory))
    counting = {name: partial(count, realm, inventory, name) for name in inventory.monitored if count}
    counted, deadline = _ask(counting), Deadline(_ALL_SECONDS)
    answers = _ask(questions).results(deadline)
    counts = {name: one for name, one in counted.results(deadline).items() if isinstance(one, SlurmCounts)}

    services, errors = [], []
    for name in STACKS[kind]:
        state, error = _verdict(checks.client, name, answers)
        services.append(_service(inventory, name, state))
        errors += [error] if error else []
    running = {service.name for service in services if service.status == "running"}
    if questions.keys() - answers.keys() - {*STACKS[kind], "forwarding"}:
        errors.append(f"the shipping of logs could not be checked within {_ALL_SECONDS:g}s; try again")
    errors += _shipping_errors(answers, running) + _network_errors(inventory, kind, running)
    if "forwarding" in questions.keys() - answers.keys() and _forwards(realm.state(inventory)):
        errors.append(f"forwarding could not be checked within {_ALL_SECONDS:g}s; try again")
    errors += faults if isinstance(faults := answers.get("forwarding"), list) else ()
    errors += run.missing if (run := realm.run(inventory)) else ()
    clusters = [
        ClusterStatus(cluster.name, len(cluster.nodes), cluster.slurm_version, counts.get(cluster.name))
        for cluster in realm.monitored(inventory)
    ]
    return StackStatus(SCHEMA_VERSION, realm.name, kind, services, clusters, errors)


def _service(inventory: Inventory, name: str, state: str) -> ServiceStatus:
    ip, container, service = inventory.address(name), inventory.services.get(name), SERVICES[name]
    host = inventory.names.service_host(name) if service.for_users else ip
    address = f"http://{host}:{service.port}" if host else ""
    return ServiceStatus(
        name=name,
        container=inventory.names.service(name),
        address=address,
        ip=ip,
        status=state,
        url=address,
        image=container.image if container else "",
        interface=service.interface,
        ready=state == "running",
        checked=state in ("running", "not ready"),
    )


def _forwards(state: State) -> bool:
    return any(one.spec.monitoring and one.spec.monitoring.destinations for one in state.clusters.values())


def _forwarding_faults(realm: Realm, checks: Checks, state: State) -> list[str]:
    if not _forwards(state):
        return []

    from sind_monitoring.stack import alertmanager, queues

    return queues.faults(realm, checks, state) + alertmanager.faults(realm, state)


def _ask(questions: Mapping[str, Callable[[], object]]) -> Background[str, object]:
    """Each question's result or error. One that takes too long is left out, and does not delay the exit."""

    def ask(name: str) -> object:
        try:
            return questions[name]()
        except SindError as error:
            return error

    return Background({name: partial(ask, name) for name in questions})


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
        from sind_monitoring.stack.shipping import stall_fault

        errors.append(stall_fault(stalls))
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
