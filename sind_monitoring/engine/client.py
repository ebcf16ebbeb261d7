"""The narrow adapter through which the package drives Docker."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from datetime import datetime
from functools import cached_property
from typing import Any, Self

import docker
from docker.types import IPAMConfig, IPAMPool

from sind_monitoring.engine import connection, wire
from sind_monitoring.engine.faults import tolerating, translated
from sind_monitoring.engine.process import Process
from sind_monitoring.engine.types import (
    Container,
    ContainerSpec,
    EngineError,
    File,
    Files,
    Host,
    Network,
    Outcome,
    Pool,
    Volume,
)
from sind_monitoring.interrupts import defer_signals
from sind_monitoring.parallel import each

Labels = Mapping[str, str]


def _filters(labels: Labels | None) -> dict[str, Any]:
    return {"label": [f"{key}={value}" for key, value in labels.items()]} if labels else {}


class Engine:
    """Safe to share between threads. Removing what is gone already is no error."""

    def __init__(self, api: docker.APIClient) -> None:
        self.api = api
        # Before 28.1, Docker can miscount a network's members when several leave it at once, and then
        # refuses to remove the network until it is restarted (moby/moby#42119).
        self._miscounts = connection.api_version(api) < (1, 49)
        self._unplugging = threading.Lock() if self._miscounts else nullcontext()
        self._leaving: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    @classmethod
    def connect(cls) -> Self:
        return cls(connection.connect())

    @cached_property
    def host(self) -> Host:
        return connection.describe(self.api)

    # Containers

    def containers(self, labels: Labels | None = None, *, name: str = "") -> list[Container]:
        filters = _filters(labels) | ({"name": f"^/?{name}$"} if name else {})
        with translated("list containers"):
            return [wire.container(row) for row in self.api.containers(all=True, filters=filters)]

    def create(self, spec: ContainerSpec) -> str:
        with defer_signals(), translated(f"create container {spec.name or spec.image}"):
            return str(
                self.api.create_container_from_config(wire.container_body(spec), spec.name or None)["Id"]
            )

    def start(self, container: str) -> None:
        with defer_signals(), translated(f"start {container}"):
            self.api.start(container)

    def stop(self, container: str, grace: int = 30) -> None:
        with self._unplugging, translated(f"stop {container}"):
            self.api.stop(container, timeout=grace)

    def kill(self, container: str) -> None:
        """Returns once the container has stopped."""
        with self._unplugging, tolerating(409), translated(f"kill {container}"):
            self.api.kill(container)
            self.api.wait(container, timeout=60)

    def hang_up(self, container: str) -> None:
        with translated(f"signal {container}"):
            self.api.kill(container, "HUP")

    def pause(self, container: str) -> None:
        with translated(f"pause {container}"):
            self.api.pause(container)

    def unpause(self, container: str) -> None:
        with translated(f"unpause {container}"):
            self.api.unpause(container)

    def remove(self, container: str, *, force: bool = True) -> None:
        """Returns once the container is gone, with its anonymous volumes."""
        with tolerating(404):
            try:
                with translated(f"remove {container}"):
                    self.api.remove_container(container, v=True, force=force)
            except EngineError as error:
                if error.status != 409 or "in progress" not in error.reply:
                    raise
                with translated(f"remove {container}"):
                    self.api.wait(container, timeout=60, condition="removed")

    def remove_all(self, containers: Iterable[Container]) -> None:
        def remove(container: Container) -> None:
            if self._miscounts and any(container.addresses.values()):
                with tolerating(404):
                    self.kill(container.id)
            self.remove(container.id)

        each(remove, containers)

    def rename(self, container: str, name: str) -> None:
        with defer_signals(), translated(f"rename a container to {name}"):
            self.api.rename(container, name)

    def exit_code(self, container: str) -> int | None:
        """None while the container runs."""
        with translated(f"inspect {container}"):
            state = self.api.inspect_container(container)["State"]
        return None if state["Running"] else int(state["ExitCode"])

    def started(self, container: str) -> float:
        """When the container last started, in seconds since the epoch on the engine's clock."""
        with translated(f"inspect {container}"):
            stamp = self.api.inspect_container(container)["State"]["StartedAt"]
        return datetime.fromisoformat(stamp).timestamp()

    def limits(self, container: str) -> dict[str, float]:
        """Its `cpus` and `memory` as they are now. One that is not limited is left out."""
        with translated(f"inspect {container}"):
            given = self.api.inspect_container(container)["HostConfig"]
        limits = {"cpus": given["NanoCpus"] / 10**9, "memory": given["Memory"]}
        return {name: limit for name, limit in limits.items() if limit}

    def logs(self, container: str, lines: int | None = 20, *, since: float | None = None) -> str:
        """The last output of the main process; empty where it cannot be had, since it only adds evidence."""
        try:
            with translated(f"read the output of {container}"):
                output: bytes = self.api.logs(container, tail="all" if lines is None else lines, since=since)
        except EngineError:
            return ""
        return output.decode(errors="replace").rstrip()

    def image_id(self, reference: str) -> str:
        with translated(f"inspect image {reference}"):
            return str(self.api.inspect_image(reference)["Id"])

    # Files and commands

    def put_files(self, container: str, files: Files, folder: str = "/") -> None:
        """Works on a container that is not running too, and writes through its volumes."""
        with translated(f"copy files into {container}"):
            self.api.put_archive(container, folder, wire.pack(files))

    def get_tree(self, container: str, path: str) -> dict[str, File]:
        """The files and folders at or below `path`, named from its last part on. Empty if it is absent."""
        with tolerating(404), translated(f"read {path} from {container}"):
            return wire.unpack_tree(self.api.get_archive(container, path)[0])
        return {}

    def get_files(self, container: str, path: str) -> dict[str, bytes]:
        return wire.contents(self.get_tree(container, path))

    def spawn(self, container: str, command: Sequence[str], **options: Any) -> Process:
        """Starts a command in a container. `options` are those of Process."""
        return Process(self.api, container, command, **options)

    def run(
        self,
        container: str,
        command: Sequence[str],
        *,
        stdin: bytes | None = None,
        timeout: float | None = 60,
        **options: Any,
    ) -> Outcome:
        with self.spawn(container, command, stdin=stdin is not None, **options) as process:
            return process.finish(stdin, timeout)

    # Networks

    def networks(self, labels: Labels | None = None) -> list[Network]:
        with translated("list networks"):
            return [wire.network(row) for row in self.api.networks(filters=_filters(labels))]

    def create_network(self, name: str, labels: Labels, pool: Pool | None = None) -> None:
        """Creates a network. Without `pool`, Docker picks a subnet that no network or host route has."""
        pools = [IPAMPool(pool.subnet, pool.dynamic_range, pool.gateway)] if pool else []
        ipam = IPAMConfig(pool_configs=pools)
        with defer_signals(), translated(f"create network {name}"):
            self.api.create_network(name, "bridge", labels=dict(labels), ipam=ipam, check_duplicate=True)

    def remove_network(self, network: str) -> None:
        with tolerating(404), translated(f"remove network {network}"):
            self.api.remove_network(network)

    def join(self, container: str, network: str, aliases: Sequence[str] = (), address: str = "") -> None:
        with defer_signals(), translated(f"connect {container} to {network}"):
            self.api.connect_container_to_network(
                container, network, aliases=list(aliases), ipv4_address=address
            )

    def leave(self, container: str, network: str) -> None:
        turn = self._leaving[network] if self._miscounts else nullcontext()
        with turn, tolerating(404), translated(f"disconnect {container} from {network}"):
            self.api.disconnect_container_from_network(container, network, force=True)

    # Volumes

    def volumes(self, labels: Labels | None = None) -> list[Volume]:
        with translated("list volumes"):
            return [wire.volume(row) for row in self.api.volumes(filters=_filters(labels))["Volumes"] or ()]

    def create_volume(self, name: str, labels: Labels) -> Volume:
        """Returns the volume of that name as it is, if there is one."""
        with defer_signals(), translated(f"create volume {name}"):
            return wire.volume(self.api.create_volume(name, labels=dict(labels)))

    def remove_volume(self, name: str) -> None:
        with tolerating(404), translated(f"remove volume {name}"):
            self.api.remove_volume(name)
