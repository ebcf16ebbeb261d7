"""What the nodes share of the host beyond the data folder: the cluster file's `mounts`, and /cvmfs."""

import os
from collections.abc import Iterable
from itertools import product
from pathlib import PurePosixPath

from sind_monitoring.cluster.context import HOME_FOLDER
from sind_monitoring.config.model import ClusterSpec, DataStorage
from sind_monitoring.engine.client import Engine
from sind_monitoring.engine.plugins import volume_drivers
from sind_monitoring.engine.types import Mount
from sind_monitoring.errors import InputError
from sind_monitoring.text import visible

CVMFS = "/cvmfs"


def of_host(engine: Engine, spec: ClusterSpec) -> list[Mount]:
    """Refuses what the host lacks, and two mounts at one path."""
    mounts = [Mount(one.host_path, one.mount_path, "bind", one.read_only) for one in spec.mounts]
    for mount in mounts:
        if not (engine.host.remote or os.path.exists(mount.source)):
            raise InputError(
                f"mounts: there is no {visible(mount.source)}", "give its path from the cluster file's folder"
            )
    mounts += [_cvmfs(engine)] if spec.cvmfs else []
    taken = {(spec.storage or DataStorage()).mount_path: "the data folder"}
    taken |= {HOME_FOLDER: "the volume of the users' homes"} if spec.users else {}
    for mount in mounts:
        if mount.target in taken:
            raise InputError(f"mounts: {taken[mount.target]} is at {mount.target} too", "choose another path")
        taken[mount.target] = "a mount"
    if not engine.host.remote:
        _check_mount_points(mounts, taken)
    return mounts


def _check_mount_points(mounts: Iterable[Mount], paths: Iterable[str]) -> None:
    """Docker cannot make the folder for a mount within a read-only one."""
    for mount, path in product(mounts, map(PurePosixPath, paths)):
        if mount.read_only and PurePosixPath(mount.target) in path.parents:
            point = os.path.join(mount.source, path.relative_to(mount.target))
            if not os.path.exists(point):
                raise InputError(f"mounts: {path} lies in a read-only mount", f"make {visible(point)} first")


def _cvmfs(engine: Engine) -> Mount:
    for driver in volume_drivers(engine):
        if driver.partition(":")[0] == "cvmfs":
            return Mount("cvmfs", CVMFS, read_only=True, driver=driver)
    if not (engine.host.remote or os.path.isdir(CVMFS)):
        raise InputError(
            "storage.cvmfs: Docker has no volume plugin cvmfs, and the host has no /cvmfs",
            "install one of the two, or remove the key",
        )
    # autofs mounts each repository at its first use.
    return Mount(CVMFS, CVMFS, "bind", read_only=True, follows_host=True)
