"""Checks that a host can run clusters. It changes nothing, and builds and pulls nothing."""

import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from sind_monitoring.engine.client import Engine
from sind_monitoring.engine.images import catalog, debian
from sind_monitoring.engine.images.store import Images
from sind_monitoring.engine.types import Host
from sind_monitoring.errors import SindError
from sind_monitoring.realm import host_dns, limits

GIB = 1024**3
# The images take about 2 GiB, and each stack's metrics up to 2 more.
ADVISED_DISK = 5 * GIB
LEAST_DISK = GIB
HYBRID_TREE = Path("/sys/fs/cgroup/unified/cgroup.procs")


@dataclass(frozen=True)
class Finding:
    """Only `failed` keeps a cluster from working. `remediation` is empty when there is nothing to do."""

    name: str
    status: Literal["ok", "warning", "failed"]
    detail: str
    remediation: str = ""


def examine(connect: Callable[[], Engine], *, offline: bool) -> list[Finding]:
    try:
        engine = connect()
        host = engine.host
    except SindError as error:
        return [Finding("engine", "failed", error.cause, error.remedy)]
    images = Images(engine, offline=offline)
    return [
        check_engine(host),
        check_cgroups(host),
        check_inotify(host),
        check_disk(host),
        check_images(images),
        check_host_dns(host),
    ]


def check_engine(host: Host) -> Finding:
    detail = f"Docker {host.version}, API {'.'.join(map(str, host.api_version))}"
    if host.remaps_users:
        return Finding(
            "engine",
            "warning",
            f"{detail}, with remapped users, which is untested",
            "use a rootful Docker if nodes do not boot",
        )
    return Finding("engine", "ok", detail)


def check_cgroups(host: Host) -> Finding:
    unify = "boot the host with systemd.unified_cgroup_hierarchy=1"
    if host.writable_cgroups:
        return Finding("cgroups", "ok", "unified")
    if host.cgroup_version == 2:
        return Finding(
            "cgroups", "warning", "unified; nodes need SYS_ADMIN while they boot", "use Docker 28 or later"
        )
    if limits.shares_kernel(host) and not HYBRID_TREE.exists():
        return Finding("cgroups", "failed", "version 1 only, on which systemd does not start", unify)
    return Finding(
        "cgroups", "warning", "hybrid: jobs get no memory limit, and their I/O is not measured", unify
    )


def check_inotify(host: Host) -> Finding:
    limit = limits.inotify_limit(host)
    if limit is None:
        return Finding(
            "inotify", "warning", "Docker runs on another kernel", f"there, {limits.RAISE_INOTIFY}"
        )
    detail = (
        f"{limits.INOTIFY_SYSCTL} is {limit}, enough for about {limits.nodes_that_fit(limit)} monitored nodes"
    )
    if limit < limits.ADVISED_INSTANCES:
        return Finding("inotify", "warning", detail, limits.RAISE_INOTIFY)
    return Finding("inotify", "ok", detail)


def check_disk(host: Host) -> Finding:
    fix = "free some space; docker system df shows what Docker holds"
    if not (limits.shares_kernel(host) and os.path.exists(host.root_dir)):
        return Finding(
            "disk",
            "warning",
            "Docker's disk cannot be seen from here",
            f"keep {ADVISED_DISK // GIB} GiB free there",
        )
    free = shutil.disk_usage(host.root_dir).free
    detail = f"{free / GIB:.1f} GiB free in {host.root_dir}"
    if free >= ADVISED_DISK:
        return Finding("disk", "ok", detail)
    return Finding("disk", "warning" if free >= LEAST_DISK else "failed", detail, fix)


def check_images(images: Images) -> Finding:
    missing = [entry for entry in catalog.entries(images) if entry.status == "missing"]
    ours = [entry.name for entry in missing if entry.source == "built"]
    theirs = [entry.image for entry in missing if entry.source == "pulled"]
    if ours and images.offline and images.any_tools() is None and not images.present(debian.OFFICIAL):
        try:
            debian.require_host_programs("")
        except SindError as error:
            return Finding("images", "failed", error.cause, error.remedy)
    if ours:
        return Finding(
            "images",
            "warning",
            f"not built yet: {', '.join(ours)}",
            "run sind images build, or let the first create do it",
        )
    if theirs:
        fix = (
            "bring them with sind images load" if images.offline else "the first monitored create pulls them"
        )
        return Finding("images", "warning", f"the full stack lacks {', '.join(theirs)}", fix)
    return Finding("images", "ok", "all are present")


def check_host_dns(host: Host) -> Finding:
    instead = "use the addresses of sind get monitoring -o json, or sind port-forward"
    if not limits.shares_kernel(host):
        return Finding("host DNS", "warning", "this host has no route to containers", "use sind port-forward")
    if obstacle := host_dns.obstacle():
        return Finding("host DNS", "warning", obstacle, instead)
    if not host_dns.permitted():
        fix = f"allow the polkit actions {', '.join(host_dns.ACTIONS)}, or {instead}"
        return Finding("host DNS", "warning", "this user may not configure systemd-resolved", fix)
    return Finding("host DNS", "ok", "systemd-resolved will resolve *.<realm>.sind")
