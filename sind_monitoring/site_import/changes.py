"""The list of what an import changed, left out and added.

A change names its line and its setting, and never a value that was left out, which may be a secret.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby
from typing import Literal, NamedTuple, NoReturn

from sind_monitoring.config.files import place
from sind_monitoring.errors import InputError
from sind_monitoring.text import visible

MAX_CHANGES = 5000

Action = Literal["changed", "added", "left out"]
ACTIONS: tuple[Action, ...] = ("changed", "added", "left out")


class Place(NamedTuple):
    """`path` is for errors, and `name`, which has no folder of the site in it, for the cluster file."""

    path: str
    name: str
    line: int = 0

    def refuse(self, cause: str, remedy: str) -> NoReturn:
        raise InputError(f"{place(self.path, self.line)}: {cause}", remedy)


@dataclass(frozen=True)
class Change:
    """What happened to `subject` on these `lines` of a site's `file`. An addition may have neither."""

    action: Action
    file: str
    lines: tuple[int, ...]
    subject: str
    reason: str

    @property
    def where(self) -> str:
        """Such as `slurm.conf:3-7,12`."""
        return f"{self.file}:{ranges(self.lines)}" if self.lines else self.file


class Changes:
    """Collects changes, and joins those that differ only in their line."""

    def __init__(self) -> None:
        self._lines: dict[tuple[Action, str, str, str], set[int]] = {}

    def changed(self, where: Place, subject: str, reason: str) -> None:
        self._note("changed", where, subject, reason)

    def left_out(self, where: Place, subject: str, reason: str) -> None:
        self._note("left out", where, subject, reason)

    def added(self, subject: str, reason: str) -> None:
        self._note("added", Place("", ""), subject, reason)

    def _note(self, action: Action, where: Place, subject: str, reason: str) -> None:
        self._lines.setdefault((action, visible(where.name), subject, reason), set()).add(where.line)
        if len(self._lines) > MAX_CHANGES:
            where.refuse(f"there are more than {MAX_CHANGES:,} different changes to list", "import a part")

    def all(self) -> tuple[Change, ...]:
        changes = [
            Change(action, file, tuple(sorted(lines - {0})), subject, reason)
            for (action, file, subject, reason), lines in self._lines.items()
        ]
        return tuple(sorted(changes, key=lambda c: (ACTIONS.index(c.action), c.file, c.lines)))


def ranges(numbers: Iterable[int]) -> str:
    runs = [[number for _, number in run] for _, run in groupby(enumerate(numbers), lambda p: p[1] - p[0])]
    return ",".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)


def unknown_name(word: str, otherwise: str) -> str:
    """A name that is in no table may be shown only if it looks like the name of a setting."""
    return word if re.fullmatch(r"[A-Za-z_]{1,40}", word) else otherwise
