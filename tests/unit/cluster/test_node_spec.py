from pathlib import Path

import pytest

from sind_monitoring.cluster import node_spec, preflight
from sind_monitoring.cluster.context import ClusterContext
from sind_monitoring.config.load import parse
from sind_monitoring.config.model import ClusterSpec, DataStorage, Hardware, NodeSpec, SlurmPorts
from sind_monitoring.engine import wire
from sind_monitoring.engine.images.facts import NodeImage
from sind_monitoring.engine.types import Host
from sind_monitoring.errors import InputError
from sind_monitoring.realm.names import Names

IMAGE = NodeImage("image", "image", "26.05.5", programs=frozenset({"setpriv"}))


def body(host, spec=None, **hardware):
    context = ClusterContext(Names("r"), host, spec or ClusterSpec(), SlurmPorts())
    node = NodeSpec("worker-0", "worker", Hardware(**hardware))
    return wire.container_body(node_spec.container(context, node, IMAGE, "10.0.0.2", []))


def cluster(**keys):
    return parse({"kind": "Cluster", **keys}, origin="test", base=Path())


@pytest.mark.parametrize("api", [(1, 48), (1, 52)])
def test_docker_28_on_unified_cgroups_needs_no_capability(api):
    made = body(Host(api_version=api))
    assert made["HostConfig"]["CapAdd"] == ()
    assert made["Entrypoint"][4:] == ("writable",)
    assert "writable-cgroups=true" in made["HostConfig"]["SecurityOpt"]


@pytest.mark.parametrize(
    ("host", "cgroups"),
    [
        (Host(api_version=(1, 47)), "read-only"),
        (Host(security_options=("name=rootless",)), "read-only"),
        (Host(cgroup_version=1), "hybrid"),
    ],
)
def test_elsewhere_sys_admin_is_dropped_after_one_mount_unless_it_was_asked_for(host, cgroups):
    made = body(host)
    assert (made["HostConfig"]["CapAdd"], made["Cmd"]) == (("SYS_ADMIN",), ("/sbin/init",))
    assert made["Entrypoint"][4:6] == (cgroups, "setpriv")
    assert body(host, cap_add=("SYS_ADMIN",))["Entrypoint"][4:] == (cgroups,)


@pytest.mark.parametrize(
    ("main", "dropped", "added"),
    [
        ("TaskPlugin=task/affinity", (), ("SYS_NICE",)),
        ("taskplugin=cgroup,affinity", (), ("SYS_NICE",)),
        ("TaskPlugin=task/affinity\nTaskPlugin=task/cgroup", (), ()),
        ("# TaskPlugin=task/affinity", (), ()),
        ("TaskPlugin=task/affinity", ("SYS_NICE",), ()),
    ],
)
def test_a_worker_may_bind_others_tasks_only_under_task_affinity(main, dropped, added):
    assert body(Host(), cluster(slurm={"main": main}), cap_drop=dropped)["HostConfig"]["CapAdd"] == added


@pytest.mark.parametrize(
    ("keys", "sources"),
    [
        ({}, []),
        ({"users": ["alice"]}, ["r-default-home"]),
        (
            {"users": ["alice"], "storage": {"dataStorage": {"type": "volume", "mountPath": "/home"}}},
            ["r-default-data"],
        ),
    ],
)
def test_home_is_one_volume_where_there_are_users(keys, sources):
    mounts = body(Host(), cluster(**keys))["HostConfig"]["Mounts"]
    assert [mount["Source"] for mount in mounts if mount["Target"] == "/home"] == sources


def test_the_cpu_limit_stops_at_what_the_host_has():
    assert body(Host(cpus=2), cpus=64)["HostConfig"]["NanoCpus"] == 2 * 10**9


def test_devices():
    devices = body(Host(), devices=("/dev/fuse", "/dev/a:/dev/b:r", "/dev/c:rw"))["HostConfig"]["Devices"]
    assert [tuple(device.values()) for device in devices] == [
        ("/dev/fuse", "/dev/fuse", "rwm"),
        ("/dev/a", "/dev/b", "r"),
        ("/dev/c", "/dev/c", "rw"),
    ]


def test_data_defaults_to_this_folder_but_to_a_volume_on_a_remote_engine(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert preflight.with_storage(ClusterSpec(), None, Host()).storage == DataStorage(str(tmp_path))
    assert preflight.with_storage(ClusterSpec(), None, Host(remote=True)).storage == DataStorage()
    assert preflight.with_storage(ClusterSpec(), "volume", Host()).storage == DataStorage()
    with pytest.raises(InputError, match="is not a folder"):
        preflight.with_storage(ClusterSpec(), "missing", Host())


def test_a_listing_of_api_1_52_needs_no_key_that_it_dropped():
    row = {
        "Id": "1",
        "Names": ["/n"],
        "Image": "i",
        "ImageID": "d",
        "State": "exited",
        "Labels": None,
        "Mounts": None,
    }
    assert wire.container(row | {"NetworkSettings": {"Networks": {"net": {}}}}).addresses == {"net": ""}
    assert wire.network({"Id": "1", "Name": "n", "Driver": "bridge", "IPAM": {"Config": None}}).subnet == ""
