"""Finds and reads the file that `sacctmgr dump` writes."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sind_monitoring.config.files import as_text, pasted
from sind_monitoring.site_import.changes import Place
from sind_monitoring.site_import.folder import MAX_FILES, Folder
from sind_monitoring.text import listed, visible

_LINE = re.compile(r"(QOS|Cluster|Parent|Account|User)\s*-\s*(.*)", re.IGNORECASE | re.DOTALL)
# A colon ends a field, but not within quotes or in a TRES such as gres/gpu:a100.
_FIELD = re.compile(r"""(?:'.{0,2000}?'(?=\s*(?::|\Z))|"[^"]*+"|/[\w.+-]++:|[^:])++""")
_QUOTED = re.compile(r"""['"].*['"]""")
# A "#" before a quote is part of a description.
_COMMENT = re.compile(r"""#[^#'"]*\Z""")
_CLUSTER = re.compile(r"^[^\w\n#]*+Cluster\s+-\s+\W?([\w.-]+)", re.MULTILINE | re.IGNORECASE)
_FILE_NAME = re.compile(r".*(\.(cfg|conf|txt)$|dump|sacctmgr)", re.IGNORECASE)
_HEAD = 256 * 1024


@dataclass(frozen=True)
class Record:
    """A line. `kind` is in lower case, as are the keys of `options`, which has keys with their values."""

    place: Place
    kind: str
    name: str
    options: dict[str, tuple[str, str]]


def find(folder: Folder, cluster: str) -> Path | None:
    """The dump beside slurm.conf. Of several, it is the one of this cluster."""
    dumps: dict[Path, str] = {}
    with suppress(OSError):
        for path in sorted(filter(lambda path: _FILE_NAME.match(path.name), folder.path.iterdir()))[
            :MAX_FILES
        ]:
            if os.path.isfile(path) and os.access(path, os.R_OK):
                with as_text(path.open("rb"), "replace") as file:
                    if found := _CLUSTER.search(file.read(_HEAD)):
                        dumps[path] = found[1].lower()
    fitting = [path for path, name in dumps.items() if name == cluster.lower()] or list(dumps)
    if len(fitting) > 1:
        names = listed([visible(path.name) for path in fitting[:2]], "and")
        folder.place(folder.path).refuse(f"{names} are both dumps of sacctmgr", "name one with --dump")
    return fitting[0] if fitting else None


def read(folder: Folder, path: Path) -> Iterator[Record]:
    file, has_cluster = folder.place(path), False
    for number, line in enumerate(map(str.strip, folder.text(path).split("\n")), 1):
        if not line or line.startswith("#"):
            continue
        where = file._replace(line=number)
        match = _LINE.fullmatch(line)
        fields = _FIELD.findall(_COMMENT.sub("", match[2])) if match and len(line) < 20_000 else []
        if not (match and fields):
            where.refuse("this is not a line of sacctmgr dump", "make the file with: sacctmgr dump CLUSTER")
        if remedy := pasted("".join(_QUOTED.sub("", field) for field in fields)):
            where.refuse("sacctmgr would misread this line", remedy)
        kind = match[1].lower()
        if kind == "cluster" and has_cluster:
            where.refuse("a second cluster starts here", "keep one cluster in a dump")
        has_cluster |= kind == "cluster"
        yield Record(where, kind, _unquoted(fields[0]), _options(fields[1:], where))
    if not has_cluster:
        file.refuse("the dump has no Cluster line", "make the file with: sacctmgr dump CLUSTER")


def _options(fields: list[str], where: Place) -> dict[str, tuple[str, str]]:
    """`QOS+=a` is read as the `QOS='+a'` that sacctmgr writes, and is joined with a `QOS-=b`."""
    options: dict[str, tuple[str, str]] = {}
    for field in fields:
        key, equals, value = field.partition("=")
        if not equals:
            where.refuse("an option has no value", "write Key=Value, with colons between the options")
        key, value = key.strip(), _unquoted(value)
        if key.endswith(("+", "-")):
            key, sign = key[:-1], key[-1]
            earlier = [options[key.lower()][1]] if key.lower() in options else []
            value = ",".join(earlier + [sign + item for item in value.split(",")])
        if value:
            options[key.lower()] = key, value
    return options


def _unquoted(text: str) -> str:
    return text.strip().strip("'\"")
