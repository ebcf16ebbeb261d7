"""Looks into the folders of `$SIND_METRICS_DIR`, of which a job may have made anything. No link is followed.

A worker's node_dir has `metrics/<job id>/`, on which each running step of that job holds a shared lock.
"""

import fcntl
import os
import re
import stat
import struct
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice

from sind_monitoring.exporter.text_format import Skipped

FOLDER = "metrics"
LARGEST_FILE = 64 * 1024
MOST_ENTRIES = 512
# How long a node keeps a folder that no step uses: five of the longest intervals.
KEPT_SECONDS = 600

_JOB_ID = re.compile(r"[1-9][0-9]{0,9}")
_FLOCK = struct.Struct("hhqqi4x")
_READ = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY


def jobs(node_dir: str, most: int) -> dict[str, os.stat_result]:
    """The node's folders, by job id."""
    by_job = {}
    with suppress(OSError), opened(node_dir) as parent, os.scandir(parent) as entries:
        for entry in islice(entries, most):
            with suppress(OSError):
                if _JOB_ID.fullmatch(entry.name) and entry.is_dir(follow_symlinks=False):
                    by_job[entry.name] = entry.stat(follow_symlinks=False)
    return by_job


@contextmanager
def opened(node_dir: str, job_id: str = ".") -> Iterator[int]:
    with ExitStack() as stack:
        folder = None
        for name in (f"{node_dir}/{FOLDER}", job_id):
            folder = os.open(name, _READ | os.O_DIRECTORY, dir_fd=folder)
            stack.callback(os.close, folder)
        assert folder is not None
        yield folder


def in_use(folder: int) -> bool:
    """Whether a step holds the folder's lock, which the kernel drops however the step or its node ends."""
    answer = fcntl.fcntl(folder, fcntl.F_OFD_GETLK, _FLOCK.pack(fcntl.F_WRLCK, os.SEEK_SET, 0, 0, 0))
    return bool(_FLOCK.unpack(answer)[0] != fcntl.F_UNLCK)


def names(folder: int) -> list[str]:
    """The names of the files to serve."""
    with os.scandir(folder) as entries:
        listed = [entry.name for entry in islice(entries, MOST_ENTRIES + 1)]
    if len(listed) > MOST_ENTRIES:
        raise Skipped("too_many_files")
    return sorted({name for name in listed if name.endswith(".prom") and not name.startswith(".")})


def read(folder: int, name: str) -> bytes:
    """Reads a job's file. One that has gone meanwhile is empty."""
    try:
        # Before it is opened, which a device would notice; and after, as it may have been swapped.
        _check(os.stat(name, dir_fd=folder, follow_symlinks=False))
        descriptor = os.open(name, _READ, dir_fd=folder)
        try:
            _check(os.fstat(descriptor))
            return os.read(descriptor, LARGEST_FILE)
        finally:
            os.close(descriptor)
    except FileNotFoundError:
        return b""
    except OSError:
        raise Skipped("unreadable") from None


def _check(status: os.stat_result) -> None:
    if not stat.S_ISREG(status.st_mode):
        raise Skipped("not_a_file")
    if status.st_size > LARGEST_FILE:
        raise Skipped("too_large")
