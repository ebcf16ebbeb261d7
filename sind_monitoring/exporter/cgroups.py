"""The figures of a cgroup of the unified tree with its descendants, and of a hybrid host's v1 controllers."""

import os
from functools import lru_cache

from sind_monitoring.exporter import files
from sind_monitoring.exporter.figures import Usage
from sind_monitoring.exporter.tree import Hierarchy

BLOCK_DEVICES = "/sys/dev/block"
# A v1 cgroup without a limit reports the largest number of pages that the kernel can count.
_UNLIMITED = 2**62


def usage(cgroup: str, *, controllers: bool) -> Usage:
    """Without `controllers`, as on a hybrid host, the kernel still counts CPU time."""
    figures = Usage()
    used, throttled = files.table(f"{cgroup}/cpu.stat", "usage_usec", "throttled_usec")
    if used is not None:
        figures.cpu_seconds_total = used / 1e6
    if throttled is not None:
        figures.cpu_throttled_seconds_total = throttled / 1e6
    if controllers:
        figures.cpu_limit_cores = _cpu_limit(cgroup)
        _add_memory(figures, cgroup)
        _add_io(figures, cgroup)
    return figures


def frozen(cgroup: str) -> bool | None:
    (state,) = files.table(f"{cgroup}/cgroup.events", "frozen")
    return None if state is None else bool(state)


def _cpu_limit(cgroup: str) -> float | None:
    """Docker and systemd set a quota; Slurm confines a job to a set of CPUs."""
    limits: list[float] = []
    quota = files.words(f"{cgroup}/cpu.max")
    if len(quota) == 2 and quota[0].isdigit():
        limits.append(int(quota[0]) / int(quota[1]))
    for cpus in files.words(f"{cgroup}/cpuset.cpus"):
        spans = [span.split(b"-") for span in cpus.split(b",")]
        limits.append(sum(int(span[-1]) - int(span[0]) + 1 for span in spans))
    return min(limits, default=None)


def _add_memory(figures: Usage, cgroup: str) -> None:
    charged = files.number(f"{cgroup}/memory.current")
    if charged is None:
        return
    figures.memory_charged_bytes = charged
    inactive, anonymous, shared = files.table(f"{cgroup}/memory.stat", "inactive_file", "anon", "shmem")
    if inactive is not None:
        figures.memory_bytes = max(0, charged - inactive)
    if anonymous is not None and shared is not None:
        figures.memory_unreclaimable_bytes = anonymous + shared
    figures.memory_peak_bytes = files.number(f"{cgroup}/memory.peak")
    figures.memory_limit_bytes = files.number(f"{cgroup}/memory.max")
    (figures.oom_kills_total,) = files.table(f"{cgroup}/memory.events", "oom_kill")


def _add_io(figures: Usage, cgroup: str) -> None:
    content = files.read(f"{cgroup}/io.stat")
    if content is None:
        return
    totals = {"rbytes": 0, "wbytes": 0}
    for line in content.decode().splitlines():
        # A device without counters has no line end of its own, so the last name is the one that counts.
        fields = line.split()
        devices = [field for field in fields if "=" not in field]
        if devices and not is_stacked(devices[-1]):
            for key, _, value in (field.partition("=") for field in fields):
                if key in totals:
                    totals[key] += int(value)
    figures.io_read_bytes_total, figures.io_written_bytes_total = totals["rbytes"], totals["wbytes"]


@lru_cache(maxsize=256)
def is_stacked(device: str) -> bool:
    """Whether a device (LVM, LUKS, RAID) hands its I/O to others, where the kernel counts it again."""
    try:
        return bool(os.listdir(f"{BLOCK_DEVICES}/{device}/slaves"))
    except OSError:
        return False


class Controllers:
    def __init__(self, root: str) -> None:
        self.memory = Hierarchy(f"{root}/memory")
        self._cpu = Hierarchy(f"{root}/cpu")
        self._blkio = Hierarchy(f"{root}/blkio")
        self._freezer = Hierarchy(f"{root}/freezer")

    def add_usage(self, figures: Usage, container_id: str) -> None:
        for hierarchy, add in (
            (self.memory, _add_v1_memory),
            (self._cpu, _add_v1_cpu),
            (self._blkio, _add_v1_io),
        ):
            if cgroup := hierarchy.find(container_id):
                add(figures, cgroup)

    def frozen(self, container_id: str) -> bool | None:
        cgroup = self._freezer.find(container_id)
        state = files.words(f"{cgroup}/freezer.state") if cgroup else []
        return state == [b"FROZEN"] if state else None


def _add_v1_memory(figures: Usage, cgroup: str) -> None:
    charged = figures.memory_charged_bytes = files.number(f"{cgroup}/memory.usage_in_bytes")
    inactive, anonymous, shared = files.table(
        f"{cgroup}/memory.stat", "total_inactive_file", "total_rss", "total_shmem"
    )
    if charged is not None and inactive is not None:
        figures.memory_bytes = max(0, charged - inactive)
    if anonymous is not None and shared is not None:
        figures.memory_unreclaimable_bytes = anonymous + shared
    figures.memory_peak_bytes = files.number(f"{cgroup}/memory.max_usage_in_bytes")
    limit = files.number(f"{cgroup}/memory.limit_in_bytes")
    figures.memory_limit_bytes = limit if limit is not None and limit < _UNLIMITED else None
    (figures.oom_kills_total,) = files.table(f"{cgroup}/memory.oom_control", "oom_kill")


def _add_v1_cpu(figures: Usage, cgroup: str) -> None:
    quota, period = files.number(f"{cgroup}/cpu.cfs_quota_us"), files.number(f"{cgroup}/cpu.cfs_period_us")
    if quota and period:
        figures.cpu_limit_cores = quota / period
    (throttled,) = files.table(f"{cgroup}/cpu.stat", "throttled_time")
    if throttled is not None:
        figures.cpu_throttled_seconds_total = throttled / 1e9


def _add_v1_io(figures: Usage, cgroup: str) -> None:
    totals = {"Read": 0, "Write": 0}
    for line in (files.read(f"{cgroup}/blkio.throttle.io_service_bytes_recursive") or b"").splitlines():
        fields = line.decode().split()
        if len(fields) == 3 and fields[1] in totals and not is_stacked(fields[0]):
            totals[fields[1]] += int(fields[2])
    # Some kernels count nothing here until a throttle is set, and that looks the same as no I/O.
    if any(totals.values()):
        figures.io_read_bytes_total, figures.io_written_bytes_total = totals["Read"], totals["Write"]
