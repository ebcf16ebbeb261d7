"""What `sind apply` changes, as it is shown and returned."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from sind_monitoring.errors import InputError
from sind_monitoring.text import printable, some

SCHEMA_VERSION = 1

How = Literal["added", "changed", "removed"]


class FileChange(Struct, frozen=True):
    """A file of /etc/slurm."""

    path: str
    """From /etc/slurm on."""
    change: How
    diff: str
    """A unified diff without secrets. For a key or a binary file, it only says that it is not shown."""


class SettingChange(Struct, frozen=True):
    """One of sacctmgr's keys. A value is empty where the key is not set."""

    key: str
    old: str
    new: str


class AccountingChange(Struct, frozen=True):
    """A QOS, an account, a user, or a user's association with an account."""

    kind: Literal["qos", "account", "user", "association"]
    name: str
    account: str
    """That of an association, whose name is the user's. Otherwise empty."""
    change: How
    settings: tuple[SettingChange, ...]

    @property
    def title(self) -> str:
        if self.kind == "association":
            return f"user {self.name} in account {self.account}"
        return f"{'QOS' if self.kind == 'qos' else self.kind} {self.name}"


class Obstacle(Struct, frozen=True):
    """Something that cannot change in place, or not at present."""

    cause: str
    remedy: str


class Difference(Struct, frozen=True):
    """What differs between a cluster and its file, and what it takes to change that."""

    schema_version: int
    realm: str
    cluster: str
    applied: bool
    """Whether the cluster was changed. False for a dry run, and where nothing differs."""
    files: tuple[FileChange, ...]
    accounting: tuple[AccountingChange, ...]
    steps: tuple[str, ...]
    """What is done to the nodes and daemons, such as "reconfigure" or "restart slurmdbd"."""
    notes: tuple[str, ...]
    """What is left as it is, such as a worker that was added since the cluster was created."""
    obstacles: tuple[Obstacle, ...]
    """If there is any, nothing is applied."""

    @property
    def differs(self) -> bool:
        return bool(self.files or self.accounting or self.steps or self.obstacles)

    @property
    def summary(self) -> str:
        changed = [*(file.path for file in self.files), *(entry.title for entry in self.accounting)]
        return some(changed or self.steps)

    def raise_obstacles(self) -> None:
        if self.obstacles:
            first, *others = self.obstacles
            details = "\n".join(f"Also, {other.cause}; {other.remedy}" for other in others)
            raise InputError(first.cause, first.remedy, details=details)

    def __str__(self) -> str:
        """All but the obstacles."""
        return printable("\n".join(self._lines()))

    def _lines(self) -> Iterator[str]:
        yield from (file.diff for file in self.files)
        for entry in self.accounting:
            yield f"{entry.title}: {entry.change}"
            for one in entry.settings:
                before = "" if entry.change == "added" else f"{one.old or '(none)'} -> "
                yield f"  {one.key}: {before}{one.new or '(none)'}"
        if self.steps:
            yield f"This takes: {', '.join(self.steps)}."
        yield from (f"Note: {note}." for note in self.notes)
        if not self.differs:
            yield f'Cluster "{self.cluster}" is as the file says.'
