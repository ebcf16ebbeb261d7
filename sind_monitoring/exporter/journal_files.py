"""Finds the journal files on the realm's volume and reads their headers.

    <cluster>/<node>/<machine-id>/*.journal
    <cluster>/<node>.json                          {"version": 1, "role": ...}
    .archive/<epoch seconds>/<cluster>/<node>      a deleted node, with its .json beside it

A node writes its own folder, so nothing here follows a link.
"""

import json
import os
import struct
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple

ARCHIVE = ".archive"
RETENTION = 7 * 24 * 3600
# Entries are numbered from 1, but some versions of journald count those of early boot twice. They are fewer.
EARLY_ENTRIES = 1000

# The start of systemd's documented file header, which every version keeps.
_HEADER = struct.Struct("<8s16x16s32x16s64xQQQ8xQQ")
_SIGNATURE = b"LPKSHHRH"


class Header(NamedTuple):
    """`id` outlasts rotation and archiving. Times are in microseconds."""

    id: bytes
    sequence: bytes
    entries: int
    last_number: int
    first_number: int
    first_time: int
    last_time: int


@dataclass(frozen=True)
class Node:
    cluster: str
    name: str
    role: str
    folder: str
    archived: bool

    def __str__(self) -> str:
        return f"{self.cluster}/{self.name}"


@dataclass(frozen=True)
class JournalFile:
    """`header` is None for a file that cannot be opened or is not a journal any more."""

    node: Node
    path: str
    header: Header | None


def nodes(root: str, cluster: str = "", names: Collection[str] = ()) -> list[Node]:
    """Lists the nodes, live ones first: one that is archived meanwhile is then listed twice, not never."""
    folders = list(_nodes_in(root, cluster, names, archived=False))
    for moment in _folders(os.path.join(root, ARCHIVE)):
        if moment.name.isdecimal() and int(moment.name) > time.time() - RETENTION:
            folders += _nodes_in(moment.path, cluster, names, archived=True)
    return folders


def created(node: Node) -> int:
    """When the node's folder was made, in nanoseconds. Earlier lines are those of a deleted namesake."""
    try:
        return os.stat(f"{node.folder}.json").st_mtime_ns
    except OSError:
        return 0


def files(node: Node) -> list[JournalFile]:
    """The node's files that hold entries."""
    while True:
        try:
            listed = paths(node)
        except PermissionError as error:
            return [JournalFile(node, error.filename, None)]
        journals = []
        for path in listed:
            try:
                descriptor = open_file(path)
            except FileNotFoundError:
                continue
            except OSError:
                journals.append(JournalFile(node, path, None))
                continue
            try:
                header = read_header(descriptor)
                # A file that journald is just making has no header yet.
                if header.entries if header else _settled(descriptor):
                    journals.append(JournalFile(node, path, header))
            finally:
                os.close(descriptor)
        # A rotation in between would have hidden the renamed file.
        if listed == paths(node):
            return journals


def open_file(path: str) -> int:
    return os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)


def read_header(descriptor: int) -> Header | None:
    try:
        signature, *fields = _HEADER.unpack(os.pread(descriptor, _HEADER.size, 0))
    except (OSError, struct.error):
        return None
    return Header(*fields) if signature == _SIGNATURE else None


def _settled(descriptor: int) -> bool:
    status = os.fstat(descriptor)
    return status.st_nlink > 0 and status.st_size > 0 and time.time() - status.st_mtime > 1


def _nodes_in(root: str, cluster: str, names: Collection[str], *, archived: bool) -> Iterator[Node]:
    for parent in _folders(root):
        if parent.name.startswith(".") or cluster not in ("", parent.name):
            continue
        for folder in _folders(parent.path):
            if not names or folder.name in names:
                yield Node(parent.name, folder.name, _role(folder.path), folder.path, archived)


def _role(folder: str) -> str:
    try:
        with open(f"{folder}.json", "rb") as file:
            return str(json.load(file)["role"])
    except (OSError, ValueError, LookupError, TypeError):
        return ""


def paths(node: Node) -> list[str]:
    # journald adds the tilde to a file that it did not close, such as after a power cut.
    return [
        entry.path
        for machine in _folders(node.folder)
        for entry in _entries(machine.path)
        if entry.name.endswith((".journal", ".journal~")) and entry.is_file(follow_symlinks=False)
    ]


def _folders(path: str) -> list[os.DirEntry[str]]:
    return [entry for entry in _entries(path) if entry.is_dir(follow_symlinks=False)]


def _entries(path: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(path) as entries:
            return sorted(entries, key=lambda entry: entry.name)
    except (FileNotFoundError, NotADirectoryError):
        return []
