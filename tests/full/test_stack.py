"""The full stack on real Alloy and Loki."""

import time

import pytest

from tests.support.full_stack import FullStackContract, shipped
from tests.support.sind import eventually
from tests.support.stack_contract import accounts_for_every_line, errors, mark


@pytest.fixture(scope="module")
def stack(full):
    return full


class TestOnTheRealPrograms(FullStackContract):
    pass


def test_a_flood_leaves_no_line_unaccounted_for(sind, engine):
    sind.create({"monitoring": {"interval": "2s"}}, "--stack", "full")
    sind.sh("seq -f '%0200.0f' 400000 | systemd-cat; journalctl --sync", node="worker-0")
    if errors(sind):  # The flood may end the reader.
        sind.run("upgrade", "monitoring")
    shipped(engine, sind, mark(sind, "worker-0"))
    lost = accounts_for_every_line(sind, "worker-0")
    # The exporter's figure may be short by a burst, which has fewer lines than this.
    eventually(lambda: 0 <= lost - sind.values('sind_node_log_lines_lost{node="worker-0"}')[0] < 1000)


def test_a_worker_that_is_made_again_at_once_has_no_hole_in_its_series(sind):
    interval, series = 20, 'probe_success{node="worker-1"}'
    sind.create(
        {"monitoring": {"interval": f"{interval}s"}, "nodes": ["controller", {"worker": 2}]},
        "--stack",
        "full",
    )
    began = eventually(lambda: sind.values(f"timestamp({series}) > {time.time() - 3}"), every=0.3)[0]
    sind.run("delete", "worker", "worker-1")
    time.sleep(5)  # Alloy takes up a list of targets this often, and must see the one without the worker.
    sind.run("create", "worker")
    eventually(lambda: sind.values(f"timestamp({series}) > {began + 3.5 * interval}"), timeout=180)
    assert sind.values(f"count_over_time({series}[{3 * interval}s:1s])") == [3 * interval]
