"""The files that make a node's container behave like a machine, whichever image it runs."""

from functools import cache

from sind_monitoring import bundled
from sind_monitoring.cluster.node_files import SCRIPT_FOLDER, NodeFiles, drop_in, script, unit
from sind_monitoring.config.model import NodeSpec
from sind_monitoring.config.roles import ROLES, Role
from sind_monitoring.engine.types import File
from sind_monitoring.realm.session import Session

# Exists in a worker from its boot until a controller knows which jobs the worker has lost.
UNTOLD = "/run/sind-lost-jobs"
_LIBRARIES: dict[Role, str] = {
    "controller": "slurmctld-preload.so",
    "worker": "slurmd-preload.so",
    "db": "mariadb-preload.so",
}


def files(node: NodeSpec) -> NodeFiles:
    result = script("machine/hosts.sh") | unit("machine/sind-hosts.service", wanted_by="sysinit")
    if node.managed and node.role == "worker":
        result |= script("machine/lost-jobs.sh") | unit("machine/sind-lost-jobs.service")
        result |= drop_in("sind", bundled.text("machine/slurmd.conf"), "slurmd")
    elif node.managed and node.role == "controller":
        result |= script("machine/first-state.sh")
        result |= drop_in("sind", bundled.text("machine/slurmctld.conf"), "slurmctld")
    elif node.managed and node.role == "db":
        result |= drop_in("sind", bundled.text("machine/mariadb.conf"), "mariadb")
        # Debian's MariaDB reads the one, Red Hat's the other.
        for folder in ("/etc/mysql/mariadb.conf.d", "/etc/my.cnf.d"):
            result[f"{folder}/60-slurmdbd.cnf"] = bundled.text("machine/slurmdbd.cnf")
    return result


def path_files(node: NodeSpec, listing: str) -> NodeFiles:
    """Has the node's daemon make the paths in `listing` before each of its starts."""
    if not (listing and (daemon := ROLES[node.role].daemon)):
        return {}
    hook = drop_in("sind-paths", bundled.text("machine/paths.conf"), daemon)
    return {f"{SCRIPT_FOLDER}/paths": listing} | script("machine/paths.sh") | hook


class Libraries:
    """The libraries that the drop-ins preload. The tools image has them, as a node's may lack a compiler."""

    def __init__(self, session: Session) -> None:
        self.fetch = cache(lambda: session.tools_files(SCRIPT_FOLDER))

    def files(self, node: NodeSpec) -> dict[str, File]:
        name = _LIBRARIES.get(node.role) if node.managed else None
        return {f"{SCRIPT_FOLDER}/{name}": File(self.fetch()[name])} if name else {}
