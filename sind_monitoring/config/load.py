"""Reads a cluster file into a ClusterSpec."""

import os
import select
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from sind_monitoring.config.files import read_file, read_stream
from sind_monitoring.config.model import MIB, ClusterSpec
from sind_monitoring.console import log
from sind_monitoring.errors import InputError
from sind_monitoring.waiting import Deadline

# How long a pipe may stay silent before it counts as one that the caller merely left open.
STDIN_SECONDS = 2


def load(source: str | None) -> ClusterSpec:
    """The cluster of a file, of standard input for "-", or the default one for None."""
    if source is None:
        return ClusterSpec()

    if source == "-":
        if sys.stdin is None:
            raise InputError("standard input is closed", "pipe the cluster file in, or name it")
        return parse(read_stream(sys.stdin.buffer), origin="<stdin>", base=Path())
    if not source:
        raise InputError("the name of the cluster file is empty", 'give a path, or "-" for standard input')
    path = Path(source)
    data = read_file(path)
    # A pipe, such as a shell's <(...), has no folder that holds the user's files.
    return parse(data, origin=source, base=path.parent if path.is_file() else Path())


def load_piped() -> ClusterSpec:
    """The cluster of a file that has been piped in without being asked for, or else the default one."""
    if not (start := _first_text()):
        return ClusterSpec()
    try:
        return parse(start + read_stream(sys.stdin.buffer), origin="<stdin>", base=Path())
    except InputError as error:
        error.add_note("Standard input was read as the cluster file. If it is not one, add </dev/null.")
        raise


def _first_text() -> bytes:
    """What standard input starts with. Empty if it is a terminal, unreadable, blank or idle."""
    start, deadline = b"", Deadline(STDIN_SECONDS)
    with suppress(OSError):  # nohup, for one, opens it for writing only
        while sys.stdin and not sys.stdin.isatty() and not start.strip() and len(start) <= MIB:
            if not select.select([sys.stdin], [], [], deadline.left)[0]:
                log.info("No cluster file came on standard input in %d s; --config - waits", STDIN_SECONDS)
                break
            if not (more := os.read(sys.stdin.fileno(), MIB)):
                break
            start += more
    return start if start.strip() else b""


def parse(data: bytes | str | Mapping[str, Any], *, origin: str, base: Path) -> ClusterSpec:
    """The cluster of YAML or of a mapping. Messages call it `origin`; the files it names start at `base`."""
    from sind_monitoring.config.document import from_mapping
    from sind_monitoring.config.keys.cluster import read_cluster

    if not isinstance(data, bytes | str):
        return read_cluster(from_mapping(data, origin), base)

    from sind_monitoring.config.yaml_document import from_yaml

    return read_cluster(from_yaml(data, origin), base)
