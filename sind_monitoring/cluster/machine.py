"""The files that make a node's container behave like a machine, whichever image it runs."""

from sind_monitoring import bundled
from sind_monitoring.cluster.probes import SCRIPT_FOLDER, UNIT_FOLDER, enabled
from sind_monitoring.config.model import NodeSpec
from sind_monitoring.config.roles import Role
from sind_monitoring.engine.types import File
from sind_monitoring.realm.session import Session

# Exists in a worker from its boot until a controller knows which jobs the worker has lost.
UNTOLD = "/run/sind-lost-jobs"

# Each path in a node, and its source in templates/machine.
_EVERY_NODE = {
    f"{SCRIPT_FOLDER}/hosts.sh": "hosts.sh",
    f"{UNIT_FOLDER}/sind-hosts.service": "sind-hosts.service",
}
_MANAGED: dict[Role, dict[str, str]] = {
    "worker": {
        f"{SCRIPT_FOLDER}/lost-jobs.sh": "lost-jobs.sh",
        f"{UNIT_FOLDER}/sind-lost-jobs.service": "sind-lost-jobs.service",
        f"{UNIT_FOLDER}/slurmd.service.d/sind.conf": "slurmd.conf",
    },
    "db": {
        f"{UNIT_FOLDER}/mariadb.service.d/sind.conf": "mariadb.conf",
        # Debian's MariaDB reads the one, Red Hat's the other.
        "/etc/mysql/mariadb.conf.d/60-slurmdbd.cnf": "slurmdbd.cnf",
        "/etc/my.cnf.d/60-slurmdbd.cnf": "slurmdbd.cnf",
    },
}
_LIBRARIES: dict[Role, str] = {"worker": "slurmd-preload.so", "db": "mariadb-preload.so"}


def files(node: NodeSpec) -> dict[str, File | str]:
    """By absolute path in the node."""
    sources = _EVERY_NODE | (_MANAGED.get(node.role, {}) if node.managed else {})
    folder = bundled.folder("templates") / "machine"
    texts = {path: (folder / name).read_text(encoding="utf-8") for path, name in sources.items()}
    return {**texts, **enabled("sind-hosts.service", "sysinit")}


class Libraries:
    """The libraries that the drop-ins preload. The tools image has them, as a node's may lack a compiler."""

    def __init__(self, session: Session) -> None:
        self._built = session.tools_files(SCRIPT_FOLDER)

    def files(self, node: NodeSpec) -> dict[str, File]:
        name = _LIBRARIES.get(node.role) if node.managed else None
        return {f"{SCRIPT_FOLDER}/{name}": File(self._built[name])} if name else {}
