"""What an import gives, and how it is shown and saved."""

import os
import tempfile
import textwrap
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import yaml

from sind_monitoring import saving
from sind_monitoring.config.files import MAX_FILE_SIZE
from sind_monitoring.console import log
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
    """A cluster file's keys, the `files` for /etc/slurm that go with it, and how it differs from the site."""

    document: dict[str, Any]
    files: dict[str, str]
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

    def text(self, folder: str | os.PathLike[str] = ".") -> str:
        """The cluster file, which looks for `files` in `folder`."""
        paths = {"files": {name: str(Path(folder, name)) for name in self.files}} if self.files else {}
        document = {**self.document, "slurm": {**paths, **self.document["slurm"]}}
        body = yaml.dump(document, Dumper=_Dumper, sort_keys=False, default_flow_style=None, width=_WIDTH)
        comment = textwrap.indent(self.summary(), "# ", lambda _: True).replace("# \n", "#\n")
        head = "# Written by sind import. What differs from the site is listed at the end.\n"
        if len(f"{head}{body}\n{comment}".encode()) > MAX_FILE_SIZE:
            raise InputError("the cluster file would be larger than 1 MiB", "import a part of the site")
        return f"{head}{body}\n{comment}"

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> Path:
        """Writes the cluster file, and `files` to a folder beside it. Only `force` replaces what is there."""
        saving.check_destination(os.fspath(path), "--out")
        target = Path(path)
        if saving.is_stream(target):
            saving.save(target, self.standalone_text().encode())
            return target
        folder = target.with_name(f"{target.stem}.files")
        contents = {target: self.text(folder.name), **{folder / n: text for n, text in self.files.items()}}
        for existing in () if force else filter(os.path.lexists, contents):
            raise InputError(f"{visible(str(existing))} exists", "choose another --out, or add --force")
        with ExitStack() as undo, ExitStack() as drafts:
            if self.files and not folder.is_dir():
                _make(folder)
                undo.callback(folder.rmdir)
            for file, text in contents.items():
                draft = drafts.enter_context(saving.writing(file))
                draft.write(text.encode())
                draft.flush()
            undo.pop_all()
        return target

    def standalone_text(self) -> str:
        """The cluster file for a pipe, which has no folder: `files` go to a new temporary one."""
        if not self.files:
            return self.text()
        folder = Path(tempfile.mkdtemp(prefix="sind-import-"))
        saving.write_files(folder, self.files)
        log.warning("the files for /etc/slurm are in %s; --out keeps them beside the cluster file", folder)
        return self.text(folder)


def _make(folder: Path) -> None:
    try:
        folder.mkdir()
    except OSError as error:
        raise InputError(
            f"cannot make {visible(str(folder))}: {error.strerror}", "choose another --out"
        ) from None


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
