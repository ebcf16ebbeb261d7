"""What goes into the Docker adapter and what comes out. Importing this does not import docker."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from sind_monitoring.errors import SindError

# The security option that leaves all of /proc and /sys as they are.
UNMASKED_PATHS = "systempaths=unconfined"


class EngineError(SindError):
    """Docker refused a request or did not answer it. A refusal has its HTTP `status` and Docker's `reply`."""

    def __init__(self, cause: str, remedy: str = "", *, status: int | None = None, reply: str = "") -> None:
        super().__init__(cause, remedy)
        self.reply = reply
        self.status = status


@dataclass(frozen=True)
class Host:
    """What the engine says of itself and its machine."""

    version: str = ""
    api_version: tuple[int, ...] = (1, 48)
    cgroup_version: int = 2
    security_options: tuple[str, ...] = ()
    operating_system: str = ""
    root_dir: str = ""
    remote: bool = False
    cpus: int = 0

    @property
    def writable_cgroups(self) -> bool:
        """Whether nodes can use Docker's `writable-cgroups`, which it refuses when it remaps users."""
        return self.cgroup_version == 2 and self.api_version >= (1, 48) and not self.remaps_users

    @property
    def remaps_users(self) -> bool:
        return self.userns_remap or any("rootless" in option for option in self.security_options)

    @property
    def userns_remap(self) -> bool:
        return any("userns" in option for option in self.security_options)

    @property
    def volume_subpaths(self) -> bool:
        return self.api_version >= (1, 45)


@dataclass(frozen=True)
class File:
    """A file to put into a container; a folder when `content` is None, a symbolic link when `link` is set."""

    content: bytes | str | None
    mode: int = 0o644
    uid: int = 0
    gid: int = 0
    link: str = ""


Files = Mapping[str, File | str]


@dataclass(frozen=True)
class Mount:
    """A volume or a path of the engine's host. A volume that is missing is made with `labels`.

    A `driver` is a volume's plugin. With `follows_host`, a bind shows what the host mounts below it later.
    """

    source: str
    target: str
    type: Literal["volume", "bind"] = "volume"
    read_only: bool = False
    subpath: str = ""
    fill_from_image: bool = False
    labels: Mapping[str, str] = field(default_factory=dict)
    driver: str = ""
    follows_host: bool = False


@dataclass(frozen=True)
class ContainerSpec:
    """A container to create. Without `network` it has none. `name` may be empty.

    An `address` is kept over restarts, and needs a network that was made with a `Pool`.
    """

    name: str
    image: str
    labels: Mapping[str, str] = field(default_factory=dict)
    entrypoint: tuple[str, ...] | None = None
    command: tuple[str, ...] | None = None
    environment: Mapping[str, str] = field(default_factory=dict)
    user: str = ""
    hostname: str = ""
    network: str = ""
    address: str = ""
    aliases: tuple[str, ...] = ()
    dns_search: tuple[str, ...] = ()
    dns_options: tuple[str, ...] = ()
    mounts: tuple[Mount, ...] = ()
    tmpfs: Mapping[str, str] = field(default_factory=dict)
    cpus: int = 0
    memory: int = 0
    swap: bool = True
    shm_size: int = 0
    cap_add: tuple[str, ...] = ()
    cap_drop: tuple[str, ...] = ()
    devices: tuple[str, ...] = ()
    security_opt: tuple[str, ...] = ()
    cgroupns: Literal["", "private", "host"] = ""
    host_pids: bool = False
    read_only: bool = False
    stop_signal: str = ""
    # Keeps the output readable and small, whatever the engine's own log settings are.
    capped_log: bool = False


@dataclass(frozen=True)
class Container:
    """A row of a listing. `addresses` has every attached network; a stopped container keeps fixed ones."""

    id: str
    name: str
    image: str
    image_id: str
    state: str
    labels: Mapping[str, str]
    addresses: Mapping[str, str]
    mounts: tuple[Mount, ...] = ()
    network_mode: str = ""

    @property
    def running(self) -> bool:
        return self.state == "running"


@dataclass(frozen=True)
class Pool:
    """A network's IPv4 addresses. Docker hands out only those of `dynamic_range` by itself."""

    subnet: str
    gateway: str
    dynamic_range: str


@dataclass(frozen=True)
class Network:
    """`dynamic_range` is empty unless it was made with a `Pool`."""

    id: str
    name: str
    driver: str
    subnet: str
    gateway: str
    labels: Mapping[str, str]
    dynamic_range: str = ""


@dataclass(frozen=True)
class Volume:
    name: str
    driver: str
    mountpoint: str
    labels: Mapping[str, str]


@dataclass(frozen=True)
class Outcome:
    """How a command in a container ended."""

    code: int
    stdout: bytes
    stderr: bytes

    @property
    def text(self) -> str:
        return self.stdout.decode(errors="replace")

    @property
    def complaint(self) -> str:
        """The last thing that the command said, for an error message."""
        lines = (self.stderr.strip() or self.stdout.strip()).decode(errors="replace").splitlines()
        return lines[-1] if lines else f"exit code {self.code}"
