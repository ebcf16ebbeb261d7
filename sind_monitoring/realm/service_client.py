"""HTTP from the client to the stack's services: direct where the host routes to them, else relayed."""

import json
import os
import socket
import weakref
from base64 import b64decode, b64encode
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cached_property
from queue import Empty, SimpleQueue
from typing import Any
from urllib.parse import urlencode

import requests
from requests.adapters import HTTPAdapter

from sind_monitoring import bundled
from sind_monitoring.engine.client import Engine
from sind_monitoring.engine.faults import root_cause
from sind_monitoring.engine.process import STDOUT, Process
from sind_monitoring.engine.types import Container, EngineError, Outcome
from sind_monitoring.errors import SindError
from sind_monitoring.realm import labels
from sind_monitoring.realm.inventory import Inventory
from sind_monitoring.realm.names import Names
from sind_monitoring.services import SERVICES

Fields = Mapping[str, Any] | Sequence[tuple[str, Any]]

REPAIR = "repair it with sind upgrade monitoring"
CONNECT_SECONDS = 1.0
VANISHED_SECONDS = 10
FORM = "application/x-www-form-urlencoded"

# The services whose images have Python, in order of preference.
RELAYS = ("exporter", "dns")


class UnreachableError(SindError):
    """A service is not running, or gave no answer. `state` says which, as in "is stopped"."""

    def __init__(self, service: str, state: str, remedy: str = REPAIR) -> None:
        super().__init__(f"{service} {state}", remedy)
        self.service = service
        self.state = state


class TimedOutError(UnreachableError):
    """The service took too long, and may yet answer."""


class NoRouteError(UnreachableError):
    """Nothing is known of the service: the host has no route to it, and no relay is running."""


@dataclass(frozen=True)
class Reply:
    status: int
    body: bytes

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def text(self) -> str:
        return self.body.decode(errors="replace")

    def json(self) -> Any:
        return json.loads(self.body)

    def samples(self, *names: str) -> list[tuple[str, Mapping[str, str], float]]:
        """Of Prometheus's text format: the name, labels and value of the samples whose names start so."""
        from prometheus_client.parser import text_string_to_metric_families

        lines = [line for line in self.text.splitlines() if line.startswith(names)]
        return [
            (sample.name, sample.labels, sample.value)
            for family in text_string_to_metric_families("\n".join(lines))
            for sample in family.samples
        ]


def mesh_interface(engine: Engine, names: Names) -> int | None:
    """The index of the mesh's bridge, if it is on this machine. Else its addresses may be a stranger's."""
    meshes = [net for net in engine.networks(labels.of_realm(names.realm)) if net.name == names.mesh]
    bridges = {f"br-{mesh.id[:12]}" for mesh in meshes}
    return next((index for index, name in socket.if_nameindex() if name in bridges), None)


class ServiceClient:
    """Safe to share between threads. Any HTTP status is a Reply; only no answer at all raises."""

    def __init__(self, engine: Engine, inventory: Inventory) -> None:
        self.engine = engine
        self.inventory = inventory
        self._blocked = False
        self._idle_relays: SimpleQueue[Process] = SimpleQueue()
        self._cleanup = ExitStack()
        weakref.finalize(self, self._cleanup.close)

    @cached_property
    def _bridge(self) -> int | None:
        forbidden = os.environ.get("SIND_RELAY", "0") not in ("", "0")
        return None if forbidden else mesh_interface(self.engine, self.inventory.names)

    @property
    def direct(self) -> bool:
        """The bridge goes with the realm, and a request would then take the host's default route."""
        return self._bridge is not None and not self._blocked and self._bridge in dict(socket.if_nameindex())

    def running(self, service: str) -> Container:
        """The service's container, or an error that says why it cannot answer."""
        container = self.inventory.services.get(service)
        if container is None:
            raise UnreachableError(service, f"is missing (container {self.inventory.names.service(service)})")
        if not container.running:
            state = "paused" if container.state == "paused" else "stopped"
            raise UnreachableError(service, f"is {state} (container {container.name})")
        if not self.inventory.address(service):
            raise UnreachableError(service, f"is not connected to {self.inventory.names.mesh}")
        return container

    def relay(self, service: str) -> Container:
        """A container from which `service` can be reached."""
        for name in RELAYS:
            if self.inventory.address(name) and self.inventory.services[name].running:
                return self.inventory.services[name]
        raise NoRouteError(service, "cannot be asked: this host has no route to it, and the exporter is down")

    def get(self, service: str, path: str, params: Fields = (), *, timeout: float = 30) -> Reply:
        return self.request(service, "GET", path, params, timeout=timeout)

    def post(self, service: str, path: str, form: Fields = (), *, timeout: float = 30) -> Reply:
        return self.request(service, "POST", path, body=urlencode(form).encode(), timeout=timeout)

    def request(
        self,
        service: str,
        method: str,
        path: str,
        params: Fields = (),
        *,
        body: bytes = b"",
        content_type: str = FORM,
        timeout: float = 30,
    ) -> Reply:
        self.running(service)
        address = f"{self.inventory.address(service)}:{SERVICES[service].port}"
        target = f"{path}?{urlencode(params)}" if params else path
        if self.direct:
            try:
                return _ask(method, f"http://{address}{target}", body, content_type, timeout)
            except requests.ConnectTimeout:
                self._blocked = True  # a firewall between the host and the bridge
            except requests.Timeout as error:
                raise TimedOutError(service, f"does not answer within {timeout:g}s") from error
            except requests.RequestException as error:
                raise UnreachableError(service, f"does not answer: {root_cause(error)}") from error
        return self.relayed(service, address, target, method, body, content_type, timeout)

    def relayed(
        self,
        service: str,
        address: str,
        target: str,
        method: str = "GET",
        body: bytes = b"",
        content_type: str = FORM,
        timeout: float = 30,
    ) -> Reply:
        """Asks from inside the realm, where `address` may name a node too."""
        request = json.dumps([address, method, target, timeout, content_type, b64encode(body).decode()])
        try:
            status, content = json.loads(self._ask_relay(service, f"{request}\n".encode(), timeout + 5))
        except EngineError as error:
            raise NoRouteError(service, f"cannot be asked: {error.cause}", error.remedy or REPAIR) from error
        if status == "timeout":
            raise TimedOutError(service, f"does not answer within {timeout:g}s")
        if status == "error":
            raise UnreachableError(service, f"does not answer: {content}")
        return Reply(status, b64decode(content))

    def _ask_relay(self, service: str, request: bytes, timeout: float) -> bytes:
        process, answer, complaint = self._idle_relay(service), bytearray(), bytearray()
        # One whose answer was not read to its end cannot take another request.
        with ExitStack() as ending:
            ending.push(process)
            process.stream.set_timeout(timeout)
            process.stream.send(request)
            for channel, data in process.stream.frames():
                (answer if channel == STDOUT else complaint).extend(data)
                if answer.endswith(b"\n"):
                    ending.pop_all()
                    self._idle_relays.put(process)
                    return bytes(answer)
        outcome = Outcome(process.exit_code(), b"", bytes(complaint))
        raise UnreachableError(service, f"does not answer: {outcome.complaint}")

    def _idle_relay(self, service: str) -> Process:
        with suppress(Empty):
            if (process := self._idle_relays.get_nowait()).is_running():
                return process
        command = ["python3", "-IS", "-c", bundled.text("realm/relay.py")]
        return self._cleanup.enter_context(self.engine.spawn(self.relay(service).name, command, stdin=True))


class _Probing(HTTPAdapter):
    """A container that is taken off its network closes no connection, so only TCP's probes notice that."""

    def init_poolmanager(self, *arguments: Any, **options: Any) -> None:
        probes = [
            (socket.IPPROTO_TCP, socket.TCP_NODELAY, 1),
            (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
            (socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 1),
            (socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, 1),
            (socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, VANISHED_SECONDS * 1000),
        ]
        super().init_poolmanager(*arguments, **options, socket_options=probes)


def _ask(method: str, url: str, body: bytes, content_type: str, timeout: float) -> Reply:
    with requests.Session() as session:
        session.trust_env = False  # a proxy cannot reach the mesh
        session.mount("http://", _Probing())
        reply = session.request(
            method,
            url,
            data=body or None,
            headers={"Content-Type": content_type, "Accept-Encoding": "identity"},
            timeout=(CONNECT_SECONDS, timeout),
            allow_redirects=False,
        )
        return Reply(reply.status_code, reply.content)
