"""Serves what jobs write to `$SIND_METRICS_DIR`, within limits that keep one job from spoiling the scrape.

A worker's folder has `metrics/<job id>/`, on which each running step of that job holds a shared lock.
A job may have made anything of it, so no link is followed.
"""

import fcntl
import os
import re
import stat
import struct
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import islice

from sind_monitoring.exporter import text_format
from sind_monitoring.exporter.history import Sample
from sind_monitoring.exporter.listing import Cluster
from sind_monitoring.exporter.text_format import Series, Skipped, Text

# Of one job on one node. Series count from its start, since Prometheus holds each one that it has seen.
JOB_SERIES = 1000
JOB_BYTES = 256 * 1024
# Of one scrape. The interval is its time limit, up to `LONGEST_SCRAPE`.
SERIES_A_SECOND = 2000
MOST_SERIES = 10_000
TIME_SHARE = 0.2
LONGEST_SCRAPE = 10
MOST_FOLDERS = 20_000
# How long a folder is served after its last step: so many intervals, and at least so many seconds.
LAST_INTERVALS = 3
LAST_SECONDS = 15
LONGEST_NAME = 64

FAMILIES = {
    "sind_job_metrics_skipped_files": "Files in the job's SIND_METRICS_DIR that this scrape could not use.",
    "sind_node_metrics_skipped_jobs": "Jobs on the node for whose own metrics this scrape had no room.",
}
FOLDER = "metrics"
LARGEST_FILE = 64 * 1024
MOST_ENTRIES = 512
# How long a node keeps a folder that no step uses: five of the longest intervals.
KEPT_SECONDS = 600

_JOB_ID = re.compile(r"[1-9][0-9]{0,9}")
_FLOCK = struct.Struct("hhqqi4x")
_READ = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY


@dataclass(slots=True)
class _Folder:
    """What is remembered of one job on one node. `until` is None while it runs, or has not been read."""

    changed: int = 0
    until: float | None = None
    cost: float = 0
    known: set[int] = field(default_factory=set)


class JobMetrics:
    """Reads jobs' own metrics below `root`, which has a folder for each cluster and node. Not thread-safe."""

    def __init__(
        self,
        root: str,
        clock: Callable[[], float] = time.time,
        timer: Callable[[], float] = time.monotonic,
    ) -> None:
        self._root, self._clock, self._timer = root, clock, timer
        self._clusters: dict[str, dict[tuple[str, str], _Folder]] = {}

    def forget_all_but(self, clusters: Collection[str]) -> None:
        self._clusters = {name: known for name, known in self._clusters.items() if name in clusters}

    def samples(self, cluster: Cluster, text: Text) -> Iterator[Sample]:
        """Adds the jobs' own series to `text`, and yields ours about them.

        The cheapest folders come first, so that those which are left out are those which took the room.
        """
        room = min(MOST_SERIES, SERIES_A_SECOND * cluster.interval)
        due = self._due(cluster)
        deadline = self._timer() + TIME_SHARE * min(cluster.interval, LONGEST_SCRAPE)
        left_out: Counter[str] = Counter()
        for (node, job_id), folder in sorted(due.items(), key=lambda item: item[1].cost):
            if room <= 0 or self._timer() > deadline:
                folder.known.clear()
                left_out[node] += 1
                continue
            reading = _Reading(folder.known)
            if reading.read(self._node_dir(cluster, node), job_id):
                folder.until = None
            elif folder.until is None:
                folder.until = self._clock() + max(LAST_SECONDS, LAST_INTERVALS * cluster.interval)
            folder.cost = len(folder.known) + len(reading.skipped) + reading.size / 64
            room -= len(folder.known) + len(reading.skipped)
            place = {"node": node, "role": "worker", "job_id": job_id}
            text.add(reading.values, {"realm": cluster.realm, "cluster": cluster.name} | place)
            for (file, reason, line), count in reading.skipped.items():
                where = {"file": file, "reason": reason, "line": str(line or "")}
                yield "sind_job_metrics_skipped_files", place | where, count
        for node, count in left_out.items():
            yield "sind_node_metrics_skipped_jobs", {"node": node, "role": "worker"}, count

    def _node_dir(self, cluster: Cluster, node: str) -> str:
        return f"{self._root}/{cluster.name}/{node}"

    def _due(self, cluster: Cluster) -> dict[tuple[str, str], _Folder]:
        """The folders to serve now. The start and the end of a step both touch its folder."""
        workers = [node.name for node in cluster.nodes if node.role == "worker"]
        before, now = self._clusters.get(cluster.name, {}), self._clock()
        folders, due = {}, {}
        for node in workers:
            node_dir = self._node_dir(cluster, node)
            for job_id, status in job_folders(node_dir, MOST_FOLDERS // len(workers)).items():
                folder = folders[node, job_id] = before.get((node, job_id)) or _Folder()
                if folder.changed != status.st_ctime_ns:
                    folder.changed, folder.until = status.st_ctime_ns, None
                    old = now - status.st_mtime > KEPT_SECONDS
                    if old and not _in_use(node_dir, job_id):
                        folder.until = 0
                if folder.until is None or now < folder.until:
                    due[node, job_id] = folder
                else:
                    folder.known.clear()
        self._clusters[cluster.name] = folders
        return due


class _Reading:
    """One look at one folder. Each file is served whole or not at all."""

    def __init__(self, known: set[int]) -> None:
        self._known = known
        self.values: dict[Series, float] = {}
        self.skipped: Counter[tuple[str, str, int]] = Counter()
        self.size = 0

    def read(self, node_dir: str, job_id: str) -> bool:
        """Whether a step of the job still runs."""
        running = False
        try:
            with open_folder(node_dir, job_id) as folder:
                running = in_use(folder)
                for name in file_names(folder):
                    try:
                        self._add(folder, name)
                    except Skipped as fault:
                        self._skip(name, fault)
        except Skipped as fault:
            self._skip("", fault)
        except FileNotFoundError:
            pass
        except OSError:
            self._skip("", Skipped("unreadable"))
        return running

    def _add(self, folder: int, name: str) -> None:
        content = read_file(folder, name) if self.size <= JOB_BYTES else b""
        self.size += len(content)
        if self.size > JOB_BYTES:
            raise Skipped("too_large")
        values: dict[Series, float] = {}
        new = set()
        for line, series, value in text_format.samples(content):
            if series in values or series in self.values:
                raise Skipped("duplicate", line)
            values[series] = value
            if (key := hash(series)) not in self._known:
                new.add(key)
            if len(self._known) + len(new) > JOB_SERIES:
                raise Skipped("too_many_series", line)
        self._known |= new
        self.values |= values

    def _skip(self, name: str, fault: Skipped) -> None:
        shown = "".join(letter if letter.isprintable() else "\ufffd" for letter in name[:LONGEST_NAME])
        self.skipped[shown, fault.reason, fault.line] += 1


def _in_use(node_dir: str, job_id: str) -> bool:
    try:
        with open_folder(node_dir, job_id) as folder:
            return in_use(folder)
    except OSError:
        return False


def job_folders(node_dir: str, most: int) -> dict[str, os.stat_result]:
    """The node's folders, by job id."""
    by_job = {}
    with suppress(OSError), open_folder(node_dir) as parent, os.scandir(parent) as entries:
        for entry in islice(entries, most):
            with suppress(OSError):
                if _JOB_ID.fullmatch(entry.name) and entry.is_dir(follow_symlinks=False):
                    by_job[entry.name] = entry.stat(follow_symlinks=False)
    return by_job


@contextmanager
def open_folder(node_dir: str, job_id: str = ".") -> Iterator[int]:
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


def file_names(folder: int) -> list[str]:
    """The names of the files to serve."""
    with os.scandir(folder) as entries:
        listed = [entry.name for entry in islice(entries, MOST_ENTRIES + 1)]
    if len(listed) > MOST_ENTRIES:
        raise Skipped("too_many_files")
    return sorted({name for name in listed if name.endswith(".prom") and not name.startswith(".")})


def read_file(folder: int, name: str) -> bytes:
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
