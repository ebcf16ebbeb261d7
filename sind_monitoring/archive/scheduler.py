"""What only a running Slurm can tell of its scheduling: statistics, fair shares, accounts and limits."""

from sind_monitoring.config.model import ClusterSpec
from sind_monitoring.errors import SindError
from sind_monitoring.parallel import each
from sind_monitoring.realm.realm import Realm
from sind_monitoring.slurm.client import Slurm

SECONDS = 15

_OF_CONTROLLER = {"sdiag": ("sdiag",)}
_OF_DATABASE = {
    "sshare": ("sshare", "--all", "--long", "--parsable2"),
    "accounts": ("sacctmgr", "--parsable2", "show", "accounts"),
    "associations": ("sacctmgr", "--parsable2", "show", "associations"),
    "qos": ("sacctmgr", "--parsable2", "show", "qos"),
}


def listings(realm: Realm, spec: ClusterSpec) -> dict[str, str | SindError]:
    """The output of each command that this cluster can answer, or why there is none."""
    commands = (_OF_CONTROLLER if spec.managed else {}) | (_OF_DATABASE if spec.managed_nodes("db") else {})
    slurm = Slurm(realm, spec.name, seconds=SECONDS)

    def ask(name: str) -> str | SindError:
        try:
            return slurm.ask(*commands[name])
        except SindError as error:
            return error

    return dict(zip(commands, each(ask, commands), strict=True))
