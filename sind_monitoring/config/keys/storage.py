"""`storage`."""

import os
import posixpath
from pathlib import PurePosixPath

from sind_monitoring.config.document import Field
from sind_monitoring.config.model import DataStorage
from sind_monitoring.text import quoted

KEYS = ("type", "hostPath", "mountPath")

# A node does not boot if the shared folder hides one of these.
_NEEDED = (
    *("/bin", "/dev", "/lib", "/lib64", "/proc", "/run", "/sbin", "/sys", "/tmp"),
    *("/etc/munge", "/etc/slurm", "/usr/bin", "/usr/lib", "/usr/sbin"),
    *("/var/lib/mysql", "/var/log/journal", "/var/spool/slurmctld", "/var/spool/slurmd"),
)


def read_storage(field: Field) -> DataStorage | None:
    data = field.fields("dataStorage", elsewhere=dict.fromkeys(KEYS, 'under "dataStorage"'))["dataStorage"]
    keys = data.fields(*KEYS)
    if not any(key.given for key in keys.values()):
        return None

    kind = keys["type"].choice("type", ("volume", "hostPath")) if keys["type"].given else None
    host_path = None
    if kind == "hostPath" or keys["hostPath"].given:
        if kind == "volume":
            keys["hostPath"].fail("a volume has no host path", 'remove it, or set "type: hostPath"')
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
