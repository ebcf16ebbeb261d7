"""Runs the commands of Slurm, munge and systemd inside a node."""

from __future__ import annotations

import fcntl
import os
import re
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from sind_monitoring.records.jobs import LIST_JOBS, QueuedJob, parse_jobs
from sind_monitoring.records.nodes import LIST_NODES, SlurmNode, parse_nodes

# Slurm's commands wait 30 s for a takeover.
SECONDS = 45
TRIES = 3
RETRY_SECONDS = 30
SLURM_CONF = Path("/etc/slurm/slurm.conf")
WITHOUT_PRIMARY = "/usr/local/lib/sind/without-primary.sh"

_FOLDERS = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/opt/slurm/sbin:/opt/slurm/bin"


class CommandError(Exception):
    """A command that failed, in its last words."""


def extend_path() -> None:
    """Adds the folders in which an image may have Slurm, as systemd does not pass on the image's PATH."""
    os.environ["PATH"] = ":".join(dict.fromkeys(f"{os.environ.get('PATH', _FOLDERS)}:{_FOLDERS}".split(":")))


def run(*command: str, stdin: str = "") -> str:
    """Returns the output. A command that a frozen primary controller leaves unanswered goes to the backup."""
    try:
        return _run(command, command[0], stdin)
    except CommandError as error:
        if "Socket timed out" not in str(error) or not _has_backup():
            raise
    return _run(("sh", WITHOUT_PRIMARY, *command), command[0], stdin)


def insist(*command: str) -> str:
    """Runs a command up to TRIES times, as a daemon is deaf for a moment while it reconfigures."""
    end = time.monotonic() + RETRY_SECONDS
    for _ in range(TRIES - 1):
        try:
            return run(*command)
        except CommandError:
            if time.monotonic() > end:
                raise
            time.sleep(1)
    return run(*command)


def nodes(*names: str) -> dict[str, SlurmNode]:
    return parse_nodes(insist(*LIST_NODES, *names))


def jobs(*filters: str) -> list[QueuedJob]:
    """`filters` are options of squeue."""
    return parse_jobs(run(*LIST_JOBS, *filters))


def printable(text: str) -> str:
    """One short line, without colours."""
    plain = re.sub(r"\x1b\[[0-9;]*[A-Za-z]", "", text)
    return " ".join("".join(c if c.isprintable() else " " for c in plain).split())[:200]


def _has_backup() -> bool:
    return b"SlurmctldHost=controller-backup" in SLURM_CONF.read_bytes().split()


def _run(command: Sequence[str], name: str, stdin: str) -> str:
    try:
        done = subprocess.run(command, input=stdin, capture_output=True, errors="replace", timeout=SECONDS)
    except subprocess.TimeoutExpired:
        raise CommandError(f"{name} got no answer within {SECONDS}s") from None
    except OSError as problem:
        raise CommandError(f"cannot run {name}: {problem.strerror}") from None
    if done.returncode:
        last = (done.stderr.strip() or done.stdout.strip()).rpartition("\n")[2]
        raise CommandError(printable(last) or f"{name} exited with {done.returncode}")
    return done.stdout


@contextmanager
def locked(path: str, *, wait: bool = True) -> Iterator[None]:
    """Holds a lock file. Without `wait`, raises BlockingIOError if another process has it."""
    # Any user may lock what it can open, so only the owner can open this.
    with open(os.open(path, os.O_CREAT | os.O_WRONLY | os.O_NOFOLLOW, 0o600), "wb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield
