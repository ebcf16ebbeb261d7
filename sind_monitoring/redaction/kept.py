"""The secrets of deleted clusters, which stay for as long as the logs and metrics that may hold them.

They lie in the state volume, where only root can read them.
"""

import time

import msgspec

from sind_monitoring.engine.types import File
from sind_monitoring.errors import SindError
from sind_monitoring.realm.inventory import Inventory
from sind_monitoring.realm.names import STATE_MOUNT
from sind_monitoring.realm.realm import Realm
from sind_monitoring.realm.session import Session
from sind_monitoring.services import OLDEST_SAMPLE_SECONDS

FOLDER = "deleted"


class Secrets(msgspec.Struct, frozen=True):
    """The arguments of a Redactor."""

    keys: list[bytes]
    passwords: set[str]
    names: list[str]


def store(session: Session, cluster: str, secrets: Secrets) -> None:
    """Each cluster of a name has a file, named by the time of its deletion. Those that are old go."""
    now = int(time.time())
    file = File(msgspec.json.encode(secrets), 0o400)
    session.engine.put_files(session.names.lock, {f"{FOLDER}/{cluster}/{now}": file}, STATE_MOUNT)
    for path in session.engine.get_files(session.names.lock, f"{STATE_MOUNT}/{FOLDER}"):
        if (deleted := path.rpartition("/")[2]).isdecimal() and int(deleted) < now - OLDEST_SAMPLE_SECONDS:
            session.discard(path)


def read(realm: Realm, inventory: Inventory, cluster: str) -> list[Secrets]:
    try:
        files = realm.files(f"{FOLDER}/{cluster}", inventory)
        return [msgspec.json.decode(content, type=Secrets) for content in files.values()]
    except msgspec.DecodeError as error:
        raise SindError(f'the secrets that were kept of cluster "{cluster}" are damaged: {error}') from error
