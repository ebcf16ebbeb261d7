"""The notes of faults and recoveries: JSON lines in `<worker>.<writer>.jsonl`, one writer to a file."""

from __future__ import annotations

import json
import os
import stat
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

VERSION = 1
SUFFIX = ".jsonl"
# A file that grows beyond this loses its older half.
LARGEST_FILE = 256 * 1024


class Note(NamedTuple):
    time: float
    event: str  # "fault" or "recovery"
    cause: str
    evidence: str = ""
    writer: str = ""


class Log(NamedTuple):
    """The notes are in the order of time. `newer` counts the lines of a later version, which are left out."""

    notes: list[Note]
    newer: int


def parse(texts: Iterable[bytes]) -> Log:
    """Reads one worker's files. A line that is torn, or no note, is skipped."""
    notes, newer = [], 0
    for line in (line for text in texts for line in text.splitlines()):
        try:
            fields = json.loads(line)
            if fields["version"] > VERSION:
                newer += 1
                continue
            words = fields["event"], fields["cause"], fields.get("evidence", ""), fields.get("writer", "")
            note = Note(float(fields["time"]), *words)
        except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
            continue
        readable = all(isinstance(word, str) and word.isprintable() for word in words)
        if readable and note.event in ("fault", "recovery") and 0 < note.time < 1e11:
            notes.append(note)
    return Log(sorted(notes), newer)


def worker_of(file_name: str) -> str | None:
    return file_name.partition(".")[0] if file_name.endswith(SUFFIX) else None


def files(folder: str) -> dict[str, list[str]]:
    """The paths of each worker's files."""
    found: dict[str, list[str]] = {}
    try:
        names = [] if os.path.islink(folder) else sorted(os.listdir(folder))
    except OSError:
        return found
    for name in names:
        if worker := worker_of(name):
            found.setdefault(worker, []).append(f"{folder}/{name}")
    return found


def load(paths: Iterable[str]) -> Log:
    return parse(map(content, paths))


def read(folder: str, worker: str) -> Log:
    return load(files(folder).get(worker, ()))


def append(folder: str, worker: str, note: Note) -> None:
    """The caller holds its node's lock."""
    path = f"{folder}/{worker}.{note.writer}{SUFFIX}"
    text = content(path)
    if text and not text.endswith(b"\n"):
        text += b"\n"
    text += json.dumps({"version": VERSION, **note._asdict()}).encode() + b"\n"
    if len(text) > LARGEST_FILE:
        text = text[-LARGEST_FILE // 2 :].partition(b"\n")[2]
    replace(path, text)


def replace(path: str, text: bytes) -> None:
    """A reader finds the old text or the new, even if the node is killed meanwhile."""
    draft = f"{path}.new"
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW, 0o644), "wb") as file:
        os.fchmod(file.fileno(), 0o644)
        file.write(text)
    os.replace(draft, path)


def content(path: str) -> bytes:
    """Follows no link and waits on no pipe, as the exporter reads what root in a node has written."""
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            facts = os.fstat(file.fileno())
            if not stat.S_ISREG(facts.st_mode):
                return b""
            file.seek(max(0, facts.st_size - LARGEST_FILE))
            return file.read(LARGEST_FILE)
    except OSError:
        return b""


# Where the nodes see it, and its name beside their own folders.
MOUNT = "/var/lib/sind-shared"
NAME = "shared"

INCIDENTS = "incidents"
# Empty files named `<node>.<mark>`. A daemon's name marks it from its start until it ends or is ended on
# purpose, so a mark that outlives its daemon tells of a node that died.
MARKS = "marks"
DAEMONS = ("munge", "slurmd")
FROZEN = "frozen"
NO_PYTHON = "no-python"
# The one mark with content: when the node was made, in seconds since the epoch.
CREATED = "created"
# While this file exists, a controller has to review the workers. Slurm's user may make it too.
DUE = "due/review"
REVIEW = "review.json"
REVIEW_VERSION = 1


class Review(NamedTuple):
    """What the last review learnt from Slurm: each partition's workers, and those that were down.

    `weights` holds what the user had given a lemon through scontrol.
    """

    partitions: Mapping[str, Sequence[str]] | None = None
    down: Sequence[str] = ()
    weights: Mapping[str, int] = {}

    def encode(self) -> bytes:
        return json.dumps({"version": REVIEW_VERSION, **self._asdict()}).encode() + b"\n"

    @classmethod
    def decode(cls, text: bytes | None) -> Review:
        """What cannot be read is as good as no review."""
        try:
            fields = json.loads(text or b"")
            if fields["version"] != REVIEW_VERSION:
                return cls()
            partitions = {name: list(map(str, members)) for name, members in fields["partitions"].items()}
            weights = {name: int(weight) for name, weight in fields["weights"].items()}
            return cls(partitions, list(map(str, fields["down"])), weights)
        except (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError):
            return cls()


def created(shared: str, worker: str) -> float | None:
    return seconds(content(f"{shared}/{MARKS}/{worker}.{CREATED}"))


def seconds(mark: bytes) -> float | None:
    return float(mark) if mark.strip().isdigit() and len(mark) < 13 else None
