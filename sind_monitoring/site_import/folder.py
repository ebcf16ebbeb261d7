"""Reads the files of a site's folder, with their includes."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from sind_monitoring.config import slurmconf
from sind_monitoring.config.files import as_text
from sind_monitoring.config.model import MIB
from sind_monitoring.errors import InputError
from sind_monitoring.site_import.changes import Changes, Place
from sind_monitoring.text import quoted, visible

MAX_BYTES = 16 * MIB
MAX_LINES = 200_000
MAX_FILES = 1000
MAX_INCLUDE_DEPTH = 20
MAX_PAIRS = 100

_TEMPLATE = re.compile(r"\{\{|\{%|<%|\$\{")
_NO_VALUE = re.compile(r"[\w.]+\s*=")


@dataclass(frozen=True)
class Entry:
    """A line's first setting, and its others by their keys in lower case. The last of a repeated key wins."""

    place: Place
    key: str
    value: str
    attributes: dict[str, tuple[str, str]] = field(default_factory=dict)

    def get(self, key: str, default: str = "") -> str:
        return self.attributes[key][1] if key in self.attributes else default


class Folder:
    """`main` is the site's slurm.conf. As for Slurm, the other files are beside it."""

    def __init__(self, path: Path, changes: Changes) -> None:
        self.main = path / "slurm.conf" if os.path.isdir(path) else path
        self.path = self.main.parent
        self._changes = changes
        self._bytes = self._lines = self._files = 0
        self._cluster = ""
        if self.main != path and not self.has("slurm.conf"):
            raise InputError(
                f"{visible(str(path))} has no slurm.conf", "name the file, or the folder with it"
            )

    def has(self, name: str) -> bool:
        return os.path.isfile(self.path / name)

    def place(self, path: Path, line: int = 0) -> Place:
        inside = path.is_relative_to(self.path) and ".." not in path.relative_to(self.path).parts
        return Place(str(path), str(path.relative_to(self.path)) if inside else path.name, line)

    def text(self, path: Path) -> str:
        """Slurm reads bytes, so a comment in another encoding than UTF-8 is no mistake."""
        try:
            with as_text(path.open("rb"), "replace") as file:
                text = file.read(MAX_BYTES + 1 - self._bytes)
        except (OSError, ValueError) as error:
            reason = (getattr(error, "strerror", None) or str(error)).lower()
            raise InputError(f"cannot read {visible(str(path))}: {reason}", "name a readable file") from None
        self._bytes += len(text)
        self._lines += text.count("\n")
        self._files += 1
        if self._bytes > MAX_BYTES or self._lines > MAX_LINES or self._files > MAX_FILES:
            self.place(path).refuse(
                f"the site has more than {MAX_BYTES // MIB} MiB, {MAX_LINES:,} lines or {MAX_FILES} files",
                "import a part",
            )
        if "\0" in text:
            line = text.count("\n", 0, text.index("\0")) + 1
            self.place(path, line).refuse("this is not plain text", "save the file as UTF-8")
        # A file that was joined from several has the byte order mark of each.
        return text.replace("\ufeff", "")

    def entries(self, path: Path, above: tuple[str, ...] = ()) -> Iterator[Entry]:
        """The lines of a file in the syntax of slurm.conf, in the order in which Slurm meets them."""
        above = (*above, os.path.realpath(path))
        file = self.place(path)
        for line in slurmconf.lines(self.text(path), ""):
            where = file._replace(line=int(line.where.split()[-1]))
            if _TEMPLATE.search(line.text) and (line.rest or line.include):
                where.refuse("this is a template", "import the file that is made from it")
            if remedy := line.paste_remedy:
                where.refuse("Slurm would misread this line", remedy)
            if line.include is None:
                yield from self._entry(line, where)
            elif line.rest or not line.include:
                where.refuse("Slurm cannot parse this Include", "name one file, without blanks")
            else:
                yield from self.entries(self._included(line.include, where, above), above)

    def _entry(self, line: slurmconf.Line, where: Place) -> Iterator[Entry]:
        settings, rest = list(line.settings), line.rest
        while rest and len(settings) < MAX_PAIRS:
            more = next(slurmconf.lines(rest), None)
            if not (more and more.settings):
                break
            settings, rest = [*settings, *more.settings], more.rest
        if _NO_VALUE.fullmatch(rest):
            self._changes.left_out(where, "a setting", "it has no value")
        elif rest:
            after = f"what follows {visible(settings[-1].key)}" if settings else "this line"
            where.refuse(f"Slurm cannot parse {after}", "write Key=Value, with quotes around blanks")
        if settings:
            first, *others = settings
            if first.key.lower() == "clustername":
                self._cluster = first.value.lower()
            yield Entry(where, first.key, first.value, {s.key.lower(): (s.key, s.value) for s in others})

    def _included(self, name: str, where: Place, above: tuple[str, ...]) -> Path:
        """The folder may be a copy, so a file in it goes before the one at an absolute path."""
        if "*" in name:
            where.refuse("Slurm takes no * in an Include", "write an Include for each file")
        if "%c" in name and not self._cluster:
            where.refuse("%c stands before ClusterName is set", "move ClusterName above this line")
        if len(above) > MAX_INCLUDE_DEPTH:
            where.refuse(f"includes are more than {MAX_INCLUDE_DEPTH} deep", "include it from slurm.conf")
        path = PurePosixPath(name.replace("%c", self._cluster))
        tails = [path.parts[start:] for start in range(1, len(path.parts[:64]))] if path.is_absolute() else []
        candidates = [*(self.path.joinpath(*tail) for tail in tails), self.path / path]
        files = [candidate for candidate in candidates if os.path.isfile(candidate)]
        if not files:
            where.refuse(
                f"the included file {quoted(path.name)} is missing", f"copy it to {visible(str(self.path))}"
            )
        others = [file for file in files if os.path.realpath(file) not in above]
        if not others:
            where.refuse(f"{quoted(path.name)} includes itself", "remove this line")
        self._changes.changed(where, "Include", f"read from {visible(self.place(others[0]).name)}")
        return others[0]
