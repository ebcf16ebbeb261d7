"""The exporter's HTTP endpoints."""

import json
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from prometheus_client.exposition import generate_latest

from sind_monitoring.exporter.history import Histories, Sample
from sind_monitoring.exporter.job_metrics import JobMetrics
from sind_monitoring.exporter.listing import Cluster, Listing, ListingError
from sind_monitoring.exporter.meter import Meter
from sind_monitoring.exporter.series import Scrape
from sind_monitoring.exporter.states import NoStatesError, States, fetch
from sind_monitoring.exporter.text_format import Text

_TEXT = "text/plain; charset=utf-8"
_METRICS = "text/plain; version=0.0.4; charset=utf-8"

Source = Callable[[Cluster], Iterable[Sample]]


class Exporter:
    """Each of `sources` gives further samples of a cluster."""

    def __init__(
        self, listing: Listing, meter: Meter, histories: Histories, jobs: JobMetrics, *sources: Source
    ) -> None:
        self._sources = (histories.samples, *sources)
        self._jobs = jobs
        self._histories = histories
        self._listing = listing
        self._meter = meter
        self._lock = threading.Lock()

    def check(self) -> None:
        with self._lock:
            self._listing.clusters()

    def metrics(self, names: list[str] | None = None) -> bytes:
        """The series of the named clusters, or of all.

        An unknown name has none and is no error: a collector asks for a deleted cluster for a moment more.
        """
        scrape, jobs_own = Scrape(), Text()
        with self._lock:
            clusters = self._listing.clusters()
            self._meter.forget_all_but({node.container_id for cluster in clusters for node in cluster.nodes})
            self._histories.forget_all_but({cluster.name for cluster in clusters})
            self._jobs.forget_all_but({cluster.name for cluster in clusters})
            for cluster in clusters:
                if names is None or cluster.name in names:
                    measured = ((node, self._meter.measure(node.container_id)) for node in cluster.nodes)
                    scrape.add_cluster(cluster, measured)
                    for source in self._sources:
                        scrape.add_samples(cluster, source(cluster))
                    scrape.add_samples(cluster, self._jobs.samples(cluster, jobs_own))
            return generate_latest(scrape) + jobs_own.encode()

    def states(self, address: str) -> bytes:
        """The series of a controller's socket, which sind must have listed. A slow one holds up no other."""
        with self._lock:
            if not any(address in cluster.state_sockets for cluster in self._listing.clusters()):
                raise NoStatesError("the target is no monitored controller")
        return generate_latest(States(fetch(address)))

    def nodes(self) -> bytes:
        with self._lock:
            nodes = [
                {
                    "cluster": cluster.name,
                    "node": node.name,
                    "container_id": node.container_id,
                    "seen": self._meter.sees(node.container_id),
                }
                for cluster in self._listing.clusters()
                for node in cluster.nodes
            ]
        return json.dumps({"nodes": nodes}, indent=2).encode() + b"\n"


class Server(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, address: tuple[str, int], exporter: Exporter) -> None:
        self.exporter = exporter
        super().__init__(address, _Handler)

    def server_bind(self) -> None:
        # HTTPServer's own would look up the host's name, which takes seconds where DNS does not answer.
        self.socket.bind(self.server_address)
        self.server_address = self.socket.getsockname()


class _Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 30

    def do_GET(self) -> None:
        try:
            status, content_type, body = self._answer()
        except (ListingError, NoStatesError) as error:
            if isinstance(error, ListingError):  # a controller that is off is no fault of the exporter
                self.log_error("%s", error)
            status, content_type, body = HTTPStatus.SERVICE_UNAVAILABLE, _TEXT, f"{error}\n".encode()
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    def _answer(self) -> tuple[HTTPStatus, str, bytes]:
        url, exporter = urlsplit(self.path), self.server.exporter
        if url.path == "/metrics":
            return HTTPStatus.OK, _METRICS, exporter.metrics(parse_qs(url.query).get("cluster"))
        if url.path == "/states":
            return HTTPStatus.OK, _METRICS, exporter.states(parse_qs(url.query).get("target", [""])[0])
        if url.path == "/nodes":
            return HTTPStatus.OK, "application/json", exporter.nodes()
        if url.path == "/-/ready":
            exporter.check()
            return HTTPStatus.OK, _TEXT, b"ready\n"
        return HTTPStatus.NOT_FOUND, _TEXT, b"not found; try /metrics, /states, /nodes or /-/ready\n"

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        """Logs nothing: a line for each scrape would only fill the engine's log."""
