"""Lets the builds of one host wait for each other."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sind_monitoring import console
from sind_monitoring.engine.images.progress import stop_if_cancelled
from sind_monitoring.waiting import Deadline

# Not TMPDIR, which differs between the users and jobs that share an engine.
FOLDER = Path("/tmp")


@contextmanager
def building(name: str) -> Iterator[None]:
    """The lock only saves work, so a build goes ahead if there is no place for it."""
    descriptor = _open(FOLDER / f"sind-image-{name}.lock")
    if descriptor is None:
        yield
        return
    try:
        if not _take(descriptor):
            console.log.info("waiting for another build of the %s image", name)
            for _ in Deadline().tries():
                if _take(descriptor):
                    break
                stop_if_cancelled()
        yield
    finally:
        os.close(descriptor)


def _take(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _open(path: Path) -> int | None:
    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
    with suppress(OSError):
        descriptor = os.open(path, flags | os.O_CREAT | os.O_EXCL)
        os.fchmod(descriptor, 0o444)
        return descriptor
    # Linux refuses O_CREAT on another user's file in /tmp.
    with suppress(OSError):
        return os.open(path, flags)
    return None
