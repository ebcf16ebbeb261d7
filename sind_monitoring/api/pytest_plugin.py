"""The `sind_cluster` fixture. Every pytest run loads this file, so it imports the rest only on use."""

from __future__ import annotations

import re
import signal
import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from pathlib import Path

    from sind_monitoring.api.cluster import Cluster

FIXTURE = "sind_cluster"
SCOPES = ("function", "class", "module", "package", "session")


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("sind", "Slurm clusters in Docker")
    group.addoption("--sind-stack", choices=("auto", "full", "lite"), help="the stack of sind_cluster")
    group.addoption(
        "--sind-reports",
        metavar="FOLDER",
        default="sind-reports",
        help="where the report and the export of a failed test go (default: sind-reports)",
    )
    parser.addini("sind_scope", "how long a sind_cluster lives (default: function)", default="function")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", f"{FIXTURE}(config, **options): the arguments of the fixture's Cluster"
    )
    if config.getini("sind_scope") not in SCOPES:
        raise pytest.UsageError(
            f"sind_scope is {config.getini('sind_scope')!r}; use one of {', '.join(SCOPES)}"
        )


def _scope(fixture_name: str, config: pytest.Config) -> Any:
    return config.getini("sind_scope")


@pytest.fixture(scope=_scope)
def sind_cluster(request: pytest.FixtureRequest) -> Iterator[Cluster]:
    """A monitored Slurm cluster in a realm of its own. The marker of the same name describes it."""
    from sind_monitoring.errors import SindError

    with _interruptible():
        try:
            cluster = _described(request)
            cluster.create()
        except SindError as error:
            raise pytest.fail.Exception(f"{error}\n{error.details}".strip(), pytrace=False) from None
        try:
            yield cluster
        finally:
            cluster.delete()


def _described(request: pytest.FixtureRequest) -> Cluster:
    import os
    import secrets

    from sind_monitoring.api.cluster import Cluster

    marker = request.node.get_closest_marker(FIXTURE)
    options = dict(marker.kwargs) if marker else {}
    config = marker.args[0] if marker and marker.args else options.pop("config", None)
    config = getattr(request, "param", config)
    if isinstance(config, str | os.PathLike):
        config = request.config.rootpath / config
    if stack := request.config.getoption("sind_stack"):
        options["stack"] = stack
    # Not the realm of the cluster file, which another worker or another run would use too.
    return Cluster(config, **{"realm": f"pytest-{secrets.token_hex(4)}", **options})


@contextmanager
def _interruptible() -> Iterator[None]:
    """Makes SIGTERM and SIGHUP act as Ctrl-C does, after which pytest still runs its fixtures' ends."""
    main = threading.current_thread() is threading.main_thread()
    numbers = [n for n in (signal.SIGTERM, signal.SIGHUP) if main and signal.getsignal(n) is signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
    report = (yield).get_result()
    cluster = (getattr(item, "funcargs", None) or {}).get(FIXTURE)
    if cluster is None or not report.failed or report.when == "teardown":
        return

    from sind_monitoring.api.cluster import Cluster

    if isinstance(cluster, Cluster):  # a suite may have a fixture of that name itself
        report.sections.append(("sind", _evidence(item, cluster)))


def _evidence(item: pytest.Item, cluster: Cluster) -> str:
    """Never raises, as that would end the whole run."""
    parts: dict[str, Callable[[], str]] = {
        "verdict": lambda: str(cluster.verify()),
        "report": lambda: f"Report: {cluster.report(_path(item, '.html'))}",
        "export": lambda: f"Export: {cluster.export(_path(item, '.tar.gz'))}",
    }
    said = []
    for name, make in parts.items():
        try:
            said.append(make())
        except Exception as error:
            said.append(f"No {name}: {error}")
    return "\n".join(said)


def _path(item: pytest.Item, suffix: str) -> Path:
    import zlib

    folder: Path = item.config.invocation_params.dir / item.config.getoption("sind_reports")
    folder.mkdir(parents=True, exist_ok=True)
    words = re.sub(r"[^-\w.]+", "-", item.name, flags=re.ASCII).strip("-")[:100]
    return folder / f"{words}-{zlib.crc32(item.nodeid.encode(errors='replace')):08x}{suffix}"
