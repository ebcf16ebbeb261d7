"""The host's limit on inotify instances, which all containers share as one user, root."""

import sys
from contextlib import suppress
from pathlib import Path

from sind_monitoring.console import log
from sind_monitoring.engine.types import Host

INOTIFY_SYSCTL = "fs.inotify.max_user_instances"
INOTIFY_FILE = Path("/proc/sys/fs/inotify/max_user_instances")
ADVISED_INSTANCES = 1024
RAISE_INOTIFY = f"raise the limit with sudo sysctl {INOTIFY_SYSCTL}={ADVISED_INSTANCES}"

# A node's systemd, journald and Slurm, with room to spare; then what the host's own services take.
PER_NODE = 8
PER_SERVICE = 2
HOST_RESERVE = 32


def shares_kernel(host: Host) -> bool:
    return sys.platform == "linux" and not host.remote and "Docker Desktop" not in host.operating_system


def inotify_limit(host: Host) -> int | None:
    """Reads the limit; None where the engine runs on another kernel than ours."""
    if shares_kernel(host):
        with suppress(OSError, ValueError):
            return int(INOTIFY_FILE.read_text())
    return None


def inotify_need(nodes: int, monitored_nodes: int, services: int) -> int:
    """Estimates the instances needed. A monitored node's journal takes one more, in its reader."""
    return HOST_RESERVE + nodes * PER_NODE + monitored_nodes + services * PER_SERVICE


def nodes_that_fit(limit: int) -> int:
    """How many monitored nodes, beside the DNS server and the full stack."""
    return max(0, (limit - inotify_need(0, 0, 6)) // (PER_NODE + 1))


def warn_of_inotify(host: Host, nodes: int, monitored_nodes: int, services: int) -> None:
    limit, need = inotify_limit(host), inotify_need(nodes, monitored_nodes, services)
    if limit is not None and need > limit:
        log.warning(
            "%d nodes and %d services need about %d inotify instances, and %s is %d; %s",
            *(nodes, services, need, INOTIFY_SYSCTL, limit, RAISE_INOTIFY),
        )
