"""Prometheus judges what real Alloy collects, and tells a real Alertmanager."""

from tests.docker.test_forwarding import cluster
from tests.support import alertmanager
from tests.support.sind import eventually


def test_a_fault_of_one_cluster_fires_and_is_resolved(sind, engine, images):
    sind.create(cluster("quiet"), "--stack", "full")
    started = sind.container("prometheus")["State"]["StartedAt"]
    with alertmanager.running(sind, engine, images) as pager:
        sind.create(cluster("c", alertmanager=alertmanager.DESTINATION), env=alertmanager.ENVIRONMENT)
        alertmanager.slurmd(sind, "stop", "quiet", "c")
        listed = alertmanager.is_told_of_one_clusters_fault(sind, pager, "c", "quiet")
        eventually(lambda: sind.json("get", "alerts", "c")["warnings"] == [])
        assert alertmanager.daemons_down(sind, "--since", "1h")["c"]["since"] == listed["since"]
        sind.run("delete", "cluster", "c")
    assert sind.container("prometheus")["State"]["StartedAt"] == started
