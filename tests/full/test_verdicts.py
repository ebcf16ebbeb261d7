"""The Docker tier's tests of `sind verify`, on real Alloy and Loki."""

import pytest

from tests.docker import test_verify as lite
from tests.support.verdicts import having, verify


@pytest.fixture(scope="module")
def roles(module_realm):
    sind = module_realm()
    sind.create({"monitoring": lite.MONITORING, "nodes": lite.NODES}, "--stack", "full")
    return sind


# In this order, since they damage the cluster more and more.
test_a_fresh_cluster_passes = lite.test_a_fresh_cluster_passes_with_nothing_allowed
test_power_actions_are_expected = lite.test_power_actions_and_changes_of_workers_are_expected
test_a_silent_node_cannot_pass = lite.test_a_silent_node_cannot_pass
test_a_dead_collector_cannot_pass = lite.test_a_dead_collector_cannot_pass_nor_hide_the_error_of_a_moment_ago


def test_a_deleted_workers_last_error_counts_once(roles):
    roles.sh("echo 'error: last words' | systemd-cat && journalctl --sync", node="worker-1")
    roles.run("delete", "worker", "worker-1")
    verdict = verify(roles, code=1)
    assert ("errors", "worker-1") in having(verdict, "violation")
    assert [one["count"] for one in verdict["findings"] if "last words" in one["summary"]] == [1]


test_no_namesake_counts = lite.test_neither_a_deleted_namesake_nor_a_neighbour_counts
