"""What an apply is about to add or alter, noted in /etc/slurm until it has ended.

If its command is killed, no cluster file names these things, and the next apply would keep them as if
they had been made by hand.
"""

import msgspec

from sind_monitoring.engine.types import File
from sind_monitoring.operations.apply import files
from sind_monitoring.operations.apply.database import Database, Entry
from sind_monitoring.operations.apply.nodes import People

NOTE = ".sind-unfinished.json"


class Leftovers(msgspec.Struct, frozen=True):
    """Only names, so no secret. `keys` has the settings of each entry; `nodes` get other files of sind's."""

    paths: frozenset[str] = frozenset()
    keys: frozenset[tuple[Entry, str]] = frozenset()
    entries: frozenset[Entry] = frozenset()
    users: frozenset[str] = frozenset()
    groups: frozenset[str] = frozenset()
    nodes: frozenset[str] = frozenset()

    def __bool__(self) -> bool:
        return any(msgspec.structs.astuple(self))

    def __or__(self, other: "Leftovers") -> "Leftovers":
        pairs = zip(msgspec.structs.astuple(self), msgspec.structs.astuple(other), strict=True)
        return Leftovers(*(own | more for own, more in pairs))

    @classmethod
    def take(cls, live: files.Tree) -> "Leftovers":
        """Reads the note, which is no part of the difference."""
        note = files.text(live.pop(NOTE, None))
        return msgspec.json.decode(note, type=cls) if note else cls()

    def note(self) -> File:
        return File(msgspec.json.encode(self, order="sorted"))

    def with_files(self, made: files.Tree, live: files.Tree) -> files.Tree:
        return {path: live[path] for path in self.paths if path in live} | made

    def with_entries(self, declared: Database) -> Database:
        found: Database = {entry: {} for entry in self.entries}
        found |= {entry: dict(settings) for entry, settings in declared.items()}
        for entry, key in self.keys:
            if entry in found:
                found[entry].setdefault(key, "")
        return found

    def people(self) -> People:
        return People(tuple(sorted(self.users)), tuple(sorted(self.groups)))
