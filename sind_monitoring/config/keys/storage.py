"""`storage` and `mounts`."""

import os
import posixpath
from dataclasses import replace
from pathlib import Path, PurePosixPath

from sind_monitoring.config.document import Field, Item
from sind_monitoring.config.model import DataStorage, HostMount
from sind_monitoring.config.slurmconf import FOLDER
from sind_monitoring.console import log
from sind_monitoring.text import quoted

KEYS = ("type", "hostPath", "mountPath")
MAX_MOUNTS = 32

# A node does not boot if the shared folder hides one of these.
_NEEDED = (
    *("/bin", "/dev", "/lib", "/lib64", "/proc", "/run", "/sbin", "/sys", "/tmp"),
    *("/usr/local/lib/sind", "/etc/munge", "/etc/slurm", "/usr/bin", "/usr/lib", "/usr/sbin"),
    *("/var/lib/mysql", "/var/log/journal", "/var/spool/slurmctld", "/var/spool/slurmd"),
)


def read_storage(field: Field) -> tuple[DataStorage | None, bool]:
    """The shared folder, and whether the nodes get /cvmfs."""
    keys = field.fields("dataStorage", "cvmfs", elsewhere=dict.fromkeys(KEYS, 'under "dataStorage"'))
    return _data(keys["dataStorage"]), keys["cvmfs"].given and keys["cvmfs"].flag()


def read_mounts(field: Field, base: Path) -> tuple[HostMount, ...]:
    mounts: dict[str, HostMount] = {}
    for entry in field.one_or_more("a list such as [./apps:/opt/apps:ro]", MAX_MOUNTS):
        host, target, read_only = _long_mount(entry) if entry.is_map else _short_mount(entry)
        path = _mount_path(target)
        if path.startswith(f"{FOLDER}/"):
            entry.fail(f"{FOLDER} is the cluster's own volume", 'put files there with "slurm.files"')
        if path in mounts:
            entry.fail(f"another mount is at {quoted(path)} too", "give each its own path")
        source = os.path.abspath(base / os.path.expanduser(_path(host, "a folder such as ./apps")))
        mounts[path] = HostMount(source, path, read_only)
    return tuple(mounts.values())


def _long_mount(entry: Field) -> tuple[Field, Field, bool]:
    host, target, read_only = entry.fields("hostPath", "mountPath", "readOnly").values()
    return host, target, read_only.given and read_only.flag()


def _short_mount(entry: Field) -> tuple[Field, Field, bool]:
    wanted = "HOST:PATH or HOST:PATH:ro, such as ./apps:/opt/apps"
    parts = [part.strip() for part in entry.word(wanted).split(":")]
    if len(parts) < 2 or parts[2:] not in ([], ["ro"], ["rw"]):
        entry.expected(wanted)
    host, target = (replace(entry, item=Item(part, entry.item.line)) for part in parts[:2])
    return host, target, parts[2:] == ["ro"]


def _data(data: Field) -> DataStorage | None:
    keys = data.fields(*KEYS)
    if not any(key.given for key in keys.values()):
        return None

    kind = keys["type"].choice("type", ("volume", "hostPath")) if keys["type"].given else None
    host_path = None
    if kind == "volume" and keys["hostPath"].given:
        log.warning('%s: it is ignored, as the type is "volume"', keys["hostPath"].where)
    elif kind == "hostPath" or keys["hostPath"].given:
        host_path = os.path.abspath(os.path.expanduser(_path(keys["hostPath"], "a folder such as ./data")))
    if not keys["mountPath"].given:
        return DataStorage(host_path)
    return DataStorage(host_path, _mount_path(keys["mountPath"]))


def _path(field: Field, wanted: str) -> str:
    path = field.word(wanted)
    if not path.isprintable():
        field.expected(wanted)
    return path


def _mount_path(field: Field) -> str:
    wanted = "an absolute path without a colon, such as /data"
    path = _path(field, wanted)
    if not path.startswith("/") or ":" in path:
        field.expected(wanted)
    path = posixpath.normpath("/" + path.lstrip("/"))
    for needed in _NEEDED:
        if PurePosixPath(needed).is_relative_to(path):
            field.fail(
                f"a mount at {quoted(path)} would hide the node's {needed}", "use a path such as /data"
            )
    return path
