"""The fixtures of every tier that needs Docker."""

import os
import signal

import pytest

from sind_monitoring.engine.client import Engine
from sind_monitoring.engine.images.store import Images
from sind_monitoring.errors import SindError
from tests.support.sind import Sind

os.environ.setdefault("SIND_OFFLINE", "1")
os.environ["TESTCONTAINERS_RYUK_DISABLED"] = "true"
for _setting in ("REALM", "CLUSTER", "OUTPUT", "VERBOSE", "WAIT", "PULL", "PROGRESS", "LOG_TIMESTAMPS"):
    os.environ.pop(f"SIND_{_setting}", None)
# A shell's background job ignores Ctrl-C, and so would the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

# What takes longest in tests/docker comes first, so that no core idles at the end of a run.
LONGEST_FIRST = (
    *("shared", "test_drains.py", "test_full_stack.py", "test_boards_cluster.py", "test_validate.py"),
    *("test_forwarding.py", "test_machine.py", "test_nodes.py", "test_realms.py", "test_verify.py"),
    *("test_roles.py", "test_archive.py", "test_failures.py", "test_job_figures.py", "test_demo.py"),
    *("test_api.py", "test_job_history.py", "test_status.py", "test_action.py", "test_alert_signals.py"),
    *("test_site.py", "test_incidents.py", "test_upgrade.py", "test_watchdog.py", "test_compare.py"),
    *("test_tutorial.py", "test_main_job.py", "test_alert_rules.py", "test_images_build.py"),
    *("test_boards_figures.py", "test_journal_reader.py", "test_clients.py", "test_job_metrics.py"),
    *("test_site_nodes.py", "test_import.py"),
)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The tests of a file, or of a folder that is a package, share fixtures, and so stay in one process."""

    def group(item):
        return (item.getparent(pytest.Package) or item.getparent(pytest.Module)).nodeid

    for item in items:
        item.add_marker(pytest.mark.xdist_group(group(item)))
    ranks = {f"tests/docker/{name}": rank for rank, name in enumerate(LONGEST_FIRST)}
    items.sort(key=lambda item: ranks.get(group(item), len(ranks)))


@pytest.fixture(scope="session")
def engine():
    try:
        return Engine.connect()
    except SindError as error:
        if os.environ.get("CI"):
            pytest.fail(f"CI must run the Docker tier: {error}")
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def images(engine):
    return Images(engine, offline=True)


def _realms(tmp_path_factory):
    made = []

    def make(**options):
        folder = tmp_path_factory.mktemp("data")
        folder.chmod(0o777)  # the cluster's users write their jobs' output here
        made.append(Sind(folder, **options))
        return made[-1]

    yield make
    for sind in made:
        sind.destroy()


@pytest.fixture
def new_realm(engine, tmp_path_factory):
    """Makes a Sind for an empty realm, which is deleted after the test."""
    yield from _realms(tmp_path_factory)


@pytest.fixture(scope="module")
def module_realm(engine, tmp_path_factory):
    """The same, for a realm that a module's tests share."""
    yield from _realms(tmp_path_factory)


@pytest.fixture(scope="module")
def unified_realm(engine, module_realm):
    """The same, for a module that needs unified cgroups."""
    if engine.host.cgroup_version != 2:
        pytest.skip("this host has hybrid cgroups; scripts/test-vm runs these tests on unified ones")
    return module_realm


@pytest.fixture(scope="session")
def session_realm(engine, tmp_path_factory):
    yield from _realms(tmp_path_factory)


@pytest.fixture
def sind(new_realm):
    return new_realm()
