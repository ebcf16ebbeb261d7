import dataclasses

import pytest

from sind_monitoring.engine.types import Host
from sind_monitoring.realm.names import Names
from sind_monitoring.stack import exporter
from sind_monitoring.stack.plan import PlanCluster, PlanNode, StackPlan

HYBRID = Host(api_version=(1, 41), cgroup_version=1)


def plan(host):
    return StackPlan(Names("lab"), "lite", host)


def binds(host):
    return [mount.source for mount in exporter.service(plan(host)).container.mounts if mount.type == "bind"]


@pytest.mark.parametrize("host", [Host(), HYBRID, Host(remote=True)])
def test_it_can_change_nothing(host):
    spec = exporter.service(plan(host)).container
    assert (spec.user, spec.cap_drop, spec.cap_add, spec.read_only) == ("65534:65534", ("ALL",), (), True)
    assert {mount.read_only for mount in spec.mounts} == {True}


def test_a_unified_host_needs_no_path_of_its_own_and_a_hybrid_one_binds_each_tree():
    assert (binds(Host()), exporter.service(plan(Host())).container.cgroupns) == ([], "host")
    assert binds(HYBRID) == [
        f"/sys/fs/cgroup/{tree}" for tree in ("unified", "memory", "cpu", "blkio", "freezer")
    ]


def test_it_asks_for_the_hosts_pids_unless_the_engine_would_refuse():
    assert exporter.service(plan(Host(security_options=("name=rootless",)))).container.host_pids
    assert not exporter.service(plan(Host(security_options=("name=userns",)))).container.host_pids


def test_a_new_cluster_changes_the_file_and_not_the_container():
    empty = plan(HYBRID)
    grown = dataclasses.replace(
        empty, clusters=(PlanCluster("dev", (PlanNode("db", "db", True, "a" * 64),)),)
    )
    assert exporter.service(grown).container == exporter.service(empty).container
    assert exporter.live_files(grown) != exporter.live_files(empty)
