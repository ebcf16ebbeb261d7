"""What the benchmarks share. Run each from the root of the checkout, as `python -m benchmarks.NAME`."""

import compileall
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from sind_monitoring import bundled
from sind_monitoring.engine.client import Engine
from tests.support.sind import Sind

SIND = str(Path(sys.executable).with_name("sind"))


@contextmanager
def realm() -> Iterator[Sind]:
    # As pip does. Under PYTHONDONTWRITEBYTECODE, each command of a checkout would compile it again.
    compileall.compile_dir(bundled.PACKAGE, quiet=1)
    with tempfile.TemporaryDirectory() as folder:
        sind = Sind(Path(folder), command=[SIND])
        try:
            yield sind
        finally:
            sind.destroy()


def create(sind: Sind, nodes: int, **workers: object) -> None:
    """A cluster of a controller and workers, with the lite stack."""
    roles = ["controller", {"role": "worker", "count": nodes - 1, **workers}]
    sind.create({"monitoring": True, "nodes": roles}, "--stack", "lite", "--wait", "15m")


def docker(*arguments: str, stdin: bytes = b"") -> bytes:
    return subprocess.run(["docker", *arguments], input=stdin, capture_output=True, check=True).stdout.strip()


def timed(step: Callable[[], object]) -> float:
    started = time.perf_counter()
    step()
    return time.perf_counter() - started


def median_time(step: Callable[[], object], runs: int) -> float:
    return statistics.median(timed(step) for _ in range(runs))


def ratio(what: str, ours: float, floor: float, target: float, unit: str = "s") -> None:
    verdict = "holds" if ours <= floor * target else "MISSED"
    figures = f"{ours:7.3f} {unit} against {floor:6.3f} {unit} = {ours / floor:4.2f}"
    print(f"{what:<34}{figures}, target {target:g}: {verdict}")


def bound(what: str, value: float, limit: float, unit: str) -> None:
    print(f"{what:<34}{value:7.2f} {unit}, target under {limit:g}: {'holds' if value < limit else 'MISSED'}")


def equal(what: str, value: float, wanted: float) -> None:
    print(f"{what:<34}{value:7.0f}, target {wanted:.0f}: {'holds' if value == wanted else 'MISSED'}")


def process_folder(sind: Sind, service: str) -> Path:
    """Where /proc describes a service's main process. The engine must be local."""
    return Path(f"/proc/{sind.container(service)['State']['Pid']}")


def resident(process: Path) -> float:
    """MiB."""
    return int((process / "statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1024**2


def usage(container: str) -> tuple[float, float]:
    """A container's CPU seconds so far and its working set in MiB, as Docker counts them."""
    stats = Engine.connect().api.stats(container, stream=False, one_shot=True)
    memory = stats["memory_stats"]
    cache = memory["stats"].get("total_inactive_file", memory["stats"].get("inactive_file", 0))
    return stats["cpu_stats"]["cpu_usage"]["total_usage"] / 1e9, (memory["usage"] - cache) / 1024**2
