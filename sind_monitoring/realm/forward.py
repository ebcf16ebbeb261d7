"""Forwards a loopback port to a service of the stack, for hosts that cannot route to containers."""

import errno
import socket
import socketserver
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from sind_monitoring import bundled
from sind_monitoring.console import log
from sind_monitoring.engine.process import STDOUT
from sind_monitoring.errors import InputError, SindError
from sind_monitoring.realm.realm import Realm
from sind_monitoring.services import SERVICES, STACKS

LOOPBACK = "127.0.0.1"
CHUNK = 65536


class _Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 64


@contextmanager
def forwarded(realm: Realm, service: str, port: int | None = None) -> Iterator[int]:
    """Yields the local port. Without `port` it is the service's own if that is free, else any."""
    inventory = realm.inventory()
    services = STACKS[realm.require_stack(inventory)]
    if service not in services:
        raise InputError(
            f'no service "{service}" in the stack of realm "{realm.name}"', f"it has {', '.join(services)}"
        )
    realm.service_client(inventory).running(service)

    class Handler(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            try:
                _carry(realm, service, self.request)
            except (SindError, OSError) as error:
                log.warning("a connection to %s failed: %s", service, error)

    with _listen(Handler, SERVICES[service].port if port is None else port, or_any=port is None) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


def _listen(handler: type[socketserver.BaseRequestHandler], port: int, *, or_any: bool) -> _Server:
    try:
        return _Server((LOOPBACK, port), handler)
    except OSError as error:
        if or_any and error.errno == errno.EADDRINUSE:
            return _Server((LOOPBACK, 0), handler)
        raise InputError(
            f"cannot listen on port {port}: {error.strerror}", "choose another, or 0 for any"
        ) from error


def _carry(realm: Realm, service: str, client: socket.socket) -> None:
    """The service is looked up for each connection, so a forward outlasts its restart or replacement."""
    services = realm.service_client()
    services.running(service)
    address, port = services.inventory.address(service), str(SERVICES[service].port)
    command = ["python3", "-IS", "-c", bundled.text("realm/pipe.py"), address, port]
    with realm.engine.spawn(services.relay(service).name, command, stdin=True) as process:
        stream = process.stream
        threading.Thread(target=_pump, args=(client, stream.send, stream.end_input), daemon=True).start()
        with suppress(ConnectionError):
            for channel, data in stream.frames():
                if channel == STDOUT:
                    client.sendall(data)


def _pump(source: socket.socket, send: Callable[[bytes], bool], end: Callable[[], None]) -> None:
    with suppress(OSError):
        while (data := source.recv(CHUNK)) and send(data):
            pass
    end()
