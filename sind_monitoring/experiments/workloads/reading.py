"""Reads a workload file of any kind, which it tells by the content."""

import gzip
import heapq
import io
import os
import sys
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from itertools import chain, count, islice
from operator import attrgetter
from typing import Any

from msgspec.structs import replace

from sind_monitoring.config.document import from_mapping
from sind_monitoring.config.files import MAX_FILE_SIZE, as_text, place
from sind_monitoring.config.yaml_document import from_yaml
from sind_monitoring.console import log
from sind_monitoring.errors import InputError
from sind_monitoring.experiments.workloads import classes, sacct, swf
from sind_monitoring.experiments.workloads.model import LONGEST_SECONDS, MOST_JOBS, Request, Row, Workload
from sind_monitoring.text import visible

Source = str | os.PathLike[str] | Mapping[str, Any]

BEYOND_LIMIT = "it comes after the first {} jobs"
_LONGEST_LINE = MAX_FILE_SIZE
_HEAD_LINES = 20
_NEWS_LINES = 250_000


def read(source: Source, *, limit: int | None = None, seed: int | None = None) -> Workload:
    """The first `limit` jobs by their arrival. The whole file is checked, and no more than those are held."""
    if limit is not None and not 1 <= limit <= MOST_JOBS:
        raise InputError(f"cannot replay {limit} jobs", f"give a limit from 1 to {MOST_JOBS}")
    if isinstance(source, Mapping):
        workload = Workload("workload", "yaml", seed=seed)
        return _filled(workload, classes.read(from_mapping(source, workload.origin), workload), limit)
    path = os.fspath(source)
    origin = "<stdin>" if path == "-" else path
    try:
        with ExitStack() as cleanup:
            stream: Any = sys.stdin.buffer if path == "-" else cleanup.enter_context(open(path, "rb"))
            if stream.peek(2).startswith(b"\x1f\x8b"):
                stream = gzip.GzipFile(fileobj=stream)
            text = as_text(stream, "surrogateescape")
            cleanup.callback(text.detach)

            def lines() -> Iterator[tuple[int, str]]:
                for number in count(1):
                    if not (line := text.readline(_LONGEST_LINE + 1)):
                        return
                    if len(line) > _LONGEST_LINE or "\0" in line:
                        raise InputError(
                            f"{place(origin, number)}: this is not a line of text",
                            "name a text file, plain or gzipped",
                        )
                    if not number % _NEWS_LINES:
                        log.info("Reading %s: %d lines so far", visible(origin), number)
                    yield number, line.rstrip("\n").lstrip("\ufeff")

            return _parse(lines(), origin, limit, seed)
    except (OSError, EOFError, ValueError, zlib.error) as error:
        reason = (getattr(error, "strerror", None) or str(error)).lower()
        raise InputError(f"cannot read {visible(origin)}: {reason}", "name a whole, readable file") from None


def _parse(lines: Iterator[tuple[int, str]], origin: str, limit: int | None, seed: int | None) -> Workload:
    head = list(islice(lines, _HEAD_LINES))
    written = [line for _, line in head if line.strip() and not line.lstrip().startswith("#")]
    lines = chain(head, lines)
    name = origin.lower().removesuffix(".gz")
    if not name.endswith((".yaml", ".yml")):
        if name.endswith(".swf") or any(map(swf.starts, written[:1])):
            return _from_zero(_filled(Workload(origin, "swf"), swf.rows(lines, origin), limit))
        if any(map(sacct.is_header, written)):
            return _from_zero(_filled(Workload(origin, "sacct"), sacct.rows(lines, origin), limit))
        if written and written[0].count("|") > 1 and ": " not in written[0]:
            raise InputError(
                f"{place(origin, 1)}: there is no header that names sacct's columns",
                f"make the file with {sacct.COMMAND}",
            )
    text = io.StringIO()
    for _, line in lines:
        if text.write(f"{line}\n") and text.tell() > MAX_FILE_SIZE:
            break
    document = from_yaml(text.getvalue().encode(errors="surrogateescape"), origin)
    if isinstance(document.item.data, list):
        document.fail("the job classes have no key above them", 'put a line "jobs:" before the list')
    if not document.is_map:
        raise InputError(
            f"{place(origin, document.item.line or 1)}: this is not a workload",
            "name a YAML file with the key jobs, an SWF trace, or the output of sacct -P",
        )
    workload = Workload(origin, "yaml", seed=seed)
    return _filled(workload, classes.read(document, workload), limit)


def _filled(workload: Workload, rows: Iterable[Row], limit: int | None) -> Workload:
    usable = 0

    def requests() -> Iterator[Request]:
        nonlocal usable
        for row in rows:
            if isinstance(row, str):
                workload.skipped[row] += 1
            elif (row.runtime or 0) > LONGEST_SECONDS:
                workload.skipped["its run time is more than ten years"] += 1
            else:
                usable += 1
                yield row

    most = limit or MOST_JOBS
    # Jobs of the same moment stay in the file's order.
    workload.requests = heapq.nsmallest(most, requests(), key=attrgetter("submit"))
    if not usable:
        reasons = "; ".join(f"{jobs} skipped as {why}" for why, jobs in workload.skipped.most_common())
        raise InputError(f"{visible(workload.origin)}: there is no job to replay", reasons or "add one")
    if usable > most:
        workload.skipped[BEYOND_LIMIT.format(most)] = usable - most
        if limit is None:
            log.warning("the file has %d jobs, and only the first %d can be replayed", usable, most)
    return workload


def _from_zero(trace: Workload) -> Workload:
    first = trace.requests[0].submit
    trace.requests = [replace(job, submit=job.submit - first) for job in trace.requests]
    return trace
