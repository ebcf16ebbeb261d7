"""What an import gives, and how it is shown and saved."""

import os
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import yaml

from sind_monitoring import saving
from sind_monitoring.config.files import MAX_FILE_SIZE
from sind_monitoring.errors import InputError
from sind_monitoring.site_import.changes import Change
from sind_monitoring.text import counted, visible

_WIDTH = 110


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", data, style="|" if "\n" in data else None)

    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_representer(str, _Dumper.represent_str)


@dataclass(frozen=True)
class ImportedSite:
    """A cluster file's keys, and how it differs from the site."""

    document: dict[str, Any]
    changes: tuple[Change, ...]
    site_nodes: int
    workers: int
    partitions: tuple[str, ...]

    def summary(self) -> str:
        """The size of the cluster, and each change with its lines and its reason."""
        size = f"{counted(self.workers, 'worker')} for the site's {counted(self.site_nodes, 'node')}"
        lines = [f"{size}, in {counted(len(self.partitions), 'partition')}."]
        for action, changes in groupby(self.changes, lambda change: change.action):
            lines += ["", f"{action.capitalize()}:", *_described(list(changes))]
        return "".join(f"{line}\n" for line in lines)

    def text(self) -> str:
        """The cluster file, which needs no other file."""
        body = yaml.dump(
            self.document,
            Dumper=_Dumper,
            sort_keys=False,
            default_flow_style=None,
            width=_WIDTH,
            allow_unicode=True,
        )
        comment = textwrap.indent(self.summary(), "# ", lambda _: True).replace("# \n", "#\n")
        head = "# Written by sind import. What differs from the site is listed at the end.\n"
        if len(f"{head}{body}\n{comment}".encode()) > MAX_FILE_SIZE:
            raise InputError("the cluster file would be larger than 1 MiB", "import a part of the site")
        return f"{head}{body}\n{comment}"

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> Path:
        """Writes the cluster file. Only `force` replaces one that is there."""
        saving.check_destination(os.fspath(path), "--out")
        target = Path(path)
        if os.path.lexists(target) and not (force or saving.is_stream(target)):
            raise InputError(f"{visible(str(target))} exists", "choose another --out, or add --force")
        saving.save(target, self.text().encode())
        return target


def _described(changes: list[Change]) -> Iterator[str]:
    """Each reason once, with the lines that it holds for."""
    by_reason: dict[str, list[str]] = {}
    for change in changes:
        by_reason.setdefault(change.reason, []).append(f"{change.where} {change.subject}".strip())
    for reason, subjects in by_reason.items():
        if len(subjects) == 1:
            yield f"  {subjects[0]}: {reason}"
        else:
            yield f"  {reason}:"
            yield from (f"    {subject}" for subject in subjects)
