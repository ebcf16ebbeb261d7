"""What the holder of a realm's lock can do: change its records, its live files and its journal folders."""

import threading
from collections.abc import Mapping

import msgspec

from sind_monitoring import bundled
from sind_monitoring.engine import wire
from sind_monitoring.engine.shell import Shell
from sind_monitoring.engine.types import EngineError, Mount
from sind_monitoring.errors import SindError
from sind_monitoring.interrupts import defer_signals
from sind_monitoring.realm import labels
from sind_monitoring.realm.names import STATE_MOUNT
from sind_monitoring.realm.realm import Realm, require_record
from sind_monitoring.realm.state import RECORDS, ClusterRecord, DamagedStateError, State

LIVE = "live"

_READ = f"cd {STATE_MOUNT} && mkdir -p {RECORDS} {LIVE} && tar -c {RECORDS} {LIVE}"


class Session:
    """`state` may be changed freely; `save` writes it."""

    def __init__(self, realm: Realm, shell: Shell, tools_image: str, *, salvage: bool = False) -> None:
        self.realm = realm
        self.engine = realm.engine
        self.names = realm.names
        self.tools_image = tools_image
        self._shell = shell
        self._writing = threading.Lock()
        self._mountpoints: dict[str, str] = {}
        self._stored = wire.unpack([self.shell(_READ)])
        self.state = State()
        try:
            self.state = State.decode(realm.name, self._stored)
        except DamagedStateError:
            if not salvage:
                raise

    def record(self, cluster: str) -> ClusterRecord:
        return require_record(self.state, cluster)

    def amend(self, cluster: str, **changes: object) -> ClusterRecord:
        self.state.clusters[cluster] = msgspec.structs.replace(self.record(cluster), **changes)
        return self.state.clusters[cluster]

    def save(self) -> None:
        self._sync((f"{RECORDS}/",), self.state.encode())

    def publish(self, files: Mapping[str, str], folders: tuple[str, ...]) -> bool:
        """Makes `files` all that these folders of `live` hold, and says whether that changed anything."""
        encoded = {f"{LIVE}/{path}": text.encode() for path, text in files.items()}
        return self._sync(tuple(f"{LIVE}/{folder}/" for folder in folders), encoded)

    def shell(self, script: str, *arguments: str, stdin: bytes = b"") -> bytes:
        """Runs a script beside both volumes."""
        command = ["sh", "-ec", script, "sh", *arguments]
        try:
            outcome = self._shell.run(command, stdin=stdin, timeout=120)
        except EngineError as error:
            if error.status in (404, 409):
                raise SindError(
                    f'the lock of realm "{self.realm.name}" was taken away', "try again"
                ) from error
            raise
        if outcome.code:
            raise SindError(f'cannot update the volumes of realm "{self.realm.name}": {outcome.complaint}')
        return outcome.stdout

    def tools_files(self, folder: str) -> dict[str, bytes]:
        """The files in a folder of the tools image, by name."""
        return wire.unpack([self.shell('cd "$1" && tar -c -- *', folder)])

    def folder_mount(self, volume: str, folder: str, target: str) -> Mount:
        """Mounts one existing folder of a realm's volume, so that a node cannot see its neighbours'."""
        if self.engine.host.volume_subpaths:
            return Mount(volume, target, subpath=folder)
        # An engine without subpaths would ignore them and mount the whole volume.
        if volume not in self._mountpoints:
            stamp = labels.stamp(self.realm.name)
            self._mountpoints[volume] = self.engine.create_volume(volume, stamp).mountpoint
        return Mount(f"{self._mountpoints[volume]}/{folder}", target, type="bind")

    def discard(self, folder: str) -> None:
        """Removes a folder of the state volume, outside `records` and `live`."""
        self.shell(f'cd {STATE_MOUNT} && rm -rf "$1"', folder)

    def forget_all(self) -> None:
        self.state = State()
        self._stored = {}

    def unused_volumes(self) -> list[str]:
        """Those of the lock's two volumes that hold nothing worth keeping."""
        if not self._stored:
            return [self.names.journal_volume, self.names.state_volume]
        return [] if self.state.stack else [self.names.journal_volume]

    def _sync(self, prefixes: tuple[str, ...], files: Mapping[str, bytes]) -> bool:
        # A write that `_stored` has missed would be missed by the rollback too.
        with self._writing, defer_signals():
            changed = {path: content for path, content in files.items() if self._stored.get(path) != content}
            gone = [path for path in self._stored if path.startswith(prefixes) and path not in files]
            if changed or gone:
                tar = wire.pack({path: content.decode() for path, content in changed.items()})
                self.shell(bundled.text("realm/write.sh"), *gone, stdin=tar)
                self._stored = {path: old for path, old in self._stored.items() if path not in gone} | changed
            return bool(changed or gone)
