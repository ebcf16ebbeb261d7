"""Serves the report page on loopback, evaluating it afresh for each request."""

import socket
import sys
import threading
from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qs, urlsplit

from sind_monitoring.boards import page
from sind_monitoring.boards.result import Report
from sind_monitoring.console import log
from sind_monitoring.errors import InputError, SindError

LOOPBACK = "127.0.0.1"
LOOPBACK_NAMES = (LOOPBACK, "localhost", "::1")


class Server(ThreadingHTTPServer):
    """Listens from the moment it is made; port 0 takes a free one. Call `serve_forever` to answer."""

    def __init__(
        self,
        port: int,
        *,
        build: Callable[[str], Report],
        clusters: Callable[[], list[str]],
        default: str,
        refresh: float,
    ) -> None:
        self._build = build
        self._clusters = clusters
        self._refresh = refresh
        self._one_at_a_time = threading.Lock()  # Open tabs must not load the host that is being watched.
        self.default = default
        try:
            super().__init__((LOOPBACK, port), _Handler)
        except OSError as error:
            raise InputError(
                f"cannot listen on port {port}: {error.strerror}", "choose another --port"
            ) from error

    def server_bind(self) -> None:
        # HTTPServer would look up the host's name here, which takes seconds where DNS is away.
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.socket.bind(self.server_address)
        self.server_address = self.socket.getsockname()

    @property
    def url(self) -> str:
        return f"http://{LOOPBACK}:{self.server_address[1]}/"

    def evaluate(self, cluster: str) -> tuple[Report, page.Served]:
        with self._one_at_a_time:
            return self._build(cluster), page.Served(sorted({cluster, *self._clusters()}), self._refresh)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # a tab that was closed
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 60

    def do_GET(self) -> None:
        # A page of another site can make its own name resolve to loopback, but it cannot change this header.
        if not _is_loopback(self.headers.get("Host", "")):
            self._send(HTTPStatus.FORBIDDEN, "text/plain", f"unknown host; open {self.server.url}\n")
            return
        path, _, query = self.path.partition("?")
        if path not in ("/", "/report.json"):
            self._send(HTTPStatus.NOT_FOUND, "text/plain", f"no such page; open {self.server.url}\n")
            return
        try:
            report, served = self.server.evaluate(parse_qs(query).get("cluster", [self.server.default])[0])
        except SindError as error:
            status = HTTPStatus.NOT_FOUND if isinstance(error, InputError) else HTTPStatus.SERVICE_UNAVAILABLE
            self._send(status, "text/plain", f"{error}\n")
            return
        if path == "/":
            self._send(HTTPStatus.OK, "text/html", page.html(report, served))
        else:
            self._send(HTTPStatus.OK, "application/json", page.payload(report, served))

    def _send(self, status: HTTPStatus, kind: str, text: str) -> None:
        body = text.encode(errors="replace")
        self.send_response(status)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-store")
        self.send_header("X-Content-Type-Options", "nosniff")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        log.debug("%r", format % args)


def _is_loopback(host: str) -> bool:
    """Any port will do, as `ssh -L` may have changed it."""
    try:
        return "@" not in host and urlsplit(f"//{host}").hostname in LOOPBACK_NAMES
    except ValueError:
        return False
