"""The passwords and tokens with which a cluster's data is forwarded.

They lie in the state volume, of which a node sees only its own folder. Grafana, the exporter and the DNS
server see all of it, but are neither root nor in the files' group.
"""

from collections.abc import Mapping

from sind_monitoring.engine.types import File
from sind_monitoring.realm.inventory import Inventory
from sind_monitoring.realm.names import STATE_MOUNT
from sind_monitoring.realm.realm import Realm
from sind_monitoring.realm.session import Session

GROUP = 9090


def _folder(cluster: str) -> str:
    return f"credentials/{cluster}"


def path(cluster: str, key: str) -> str:
    """Where a collector finds the credential of the destination at `monitoring.<key>`."""
    return f"{STATE_MOUNT}/{_folder(cluster)}/{key}"


def store(session: Session, cluster: str, values: Mapping[str, str]) -> None:
    if values:
        files = {f"{_folder(cluster)}/{key}": File(value, 0o440, 0, GROUP) for key, value in values.items()}
        session.engine.put_files(session.names.lock, files, STATE_MOUNT)


def discard(session: Session, cluster: str) -> None:
    session.discard(_folder(cluster))


def read(realm: Realm, inventory: Inventory, cluster: str) -> list[str]:
    """Reads a cluster's credentials, so that they can be kept out of what is shown."""
    return [value.decode() for value in realm.files(_folder(cluster), inventory).values()]
