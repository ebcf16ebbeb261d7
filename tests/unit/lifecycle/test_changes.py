"""Changes to a realm on the fake engine: where a good run leads, and what stands in its way."""

import os
from contextlib import ExitStack

import pytest

from sind_monitoring.cluster import change
from sind_monitoring.engine.client import Engine
from sind_monitoring.engine.types import ContainerSpec
from sind_monitoring.errors import SindError
from sind_monitoring.realm.lock import locked
from sind_monitoring.realm.realm import Realm
from tests.doubles import fake_programs
from tests.doubles.fake_docker import FakeDocker, refusal
from tests.support.fake_realm import (
    MONITORED,
    OTHER,
    PLAIN,
    REALM,
    contents,
    new_release,
    realm_after,
    sind,
    without_fixed_addresses,
)

SLURM = "Slurm's nodes in lab-dev-controller"


@pytest.fixture
def docker():
    return realm_after(MONITORED).copy()


def states(docker):
    return {one.name.removeprefix("lab-"): one.state for one in docker.all_containers.values()}


def refuse(docker, method, name, words="the injected fault"):
    """Makes each such call about that container or network fail."""

    def intercept(called, arguments, perform):
        if (called, name) == (method, arguments[0] if arguments else None):
            raise refusal(500, words)
        return perform()

    docker.intercept = intercept


def test_a_create_and_a_new_worker(docker):
    sind(docker, "create worker dev")
    nodes, found = {"controller": ".2", "worker-0": ".3", "worker-1": ".4"}, contents(docker)
    services = ("dns", "prometheus", "blackbox", "exporter")
    assert states(docker) == dict.fromkeys([*services, *(f"dev-{node}" for node in nodes)], "running")
    assert found["file lab-state/records/clusters/dev.json"] == {
        "ready": True,
        "nodes": nodes,
        "scripts": True,
    }
    assert found[SLURM] == {"worker-0": "IDLE", "worker-1": "IDLE"}
    assert found["file lab-state/live/exporter/nodes.json"] == {"dev": list(nodes)}
    assert "worker-1.dev.lab.sind:6818" in found["file lab-state/live/prometheus/probes.json"]
    for node, address in nodes.items():
        assert found[f"container lab-dev-{node}"][2] == {"lab-dev-net": address}
        assert ".4 worker-1 " in found[f"hosts file of lab-dev-{node}"]
    for service in services:
        assert found[f"container lab-{service}"][2].keys() == {"lab-mesh", "lab-dev-net"}


@pytest.mark.parametrize(
    ("before", "there", "back"),
    [
        ((), PLAIN, "delete cluster dev"),
        ((), MONITORED, "delete cluster --all"),
        ((OTHER,), MONITORED, "delete cluster dev"),
        ((MONITORED,), "create worker dev --count 2", "delete worker worker-[1-2].dev"),
        ((MONITORED,), "power shutdown *.dev", "power on *.dev"),
        ((MONITORED,), "power freeze *.dev", "power unfreeze *.dev"),
    ],
)
def test_there_and_back(before, there, back):
    docker = realm_after(*before).copy()
    start = contents(docker)
    sind(docker, there)
    assert contents(docker) != start
    sind(docker, back)
    assert contents(docker) == start


@pytest.mark.parametrize(
    ("action", "state", "boots"),
    [
        ("shutdown", "exited", False),
        ("cut", "exited", False),
        ("freeze", "paused", False),
        ("reboot", "running", True),
        ("cycle", "running", True),
        ("on", "running", False),
    ],
)
def test_a_power_action_touches_only_its_node(docker, action, state, boots):
    before, started = states(docker), {one.name: one.started for one in docker.all_containers.values()}
    sind(docker, f"power {action} worker-0.dev")
    assert states(docker) == before | {"dev-worker-0": state}
    booted = [one.name for one in docker.all_containers.values() if one.started != started[one.name]]
    assert booted == ["lab-dev-worker-0"] * boots


def test_an_upgrade_replaces_only_what_differs(docker):
    before = set(docker.all_containers)
    sind(docker, "upgrade monitoring")
    assert set(docker.all_containers) == before
    new_release(docker)
    sind(docker, "upgrade monitoring")
    assert [one.name for one in docker.all_containers.values() if one.id not in before] == ["lab-prometheus"]
    assert len(docker.all_containers) == len(before)


def harm_the_services(docker):
    engine = Engine(docker)
    engine.kill("lab-blackbox")
    engine.pause("lab-prometheus")
    engine.remove("lab-exporter")
    engine.remove("lab-dns")


def test_an_upgrade_repairs_services_that_were_killed_paused_or_removed(docker):
    healthy = contents(docker)
    harm_the_services(docker)
    sind(docker, "upgrade monitoring")
    assert contents(docker) == healthy


def test_deleting_needs_no_healthy_stack(docker):
    sind(docker, "create worker dev")
    sind(docker, "power freeze worker-0.dev")
    harm_the_services(docker)
    sind(docker, "delete worker worker-1.dev")
    assert contents(docker)[SLURM] == {"worker-0": "IDLE"}
    sind(docker, "delete cluster dev")
    assert contents(docker) == {}


def test_a_switch_of_stacks_is_undone_if_it_fails(docker, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    lite, containers = contents(docker), set(docker.all_containers)
    refuse(docker, "start", "lab-loki")
    assert "logs and configs are in" in sind(docker, "upgrade monitoring --stack full", code=1).stderr
    # Alloy's live file stays, and nothing reads it.
    assert {key: value for key, value in contents(docker).items() if "/live/alloy/" not in key} == lite
    assert set(docker.all_containers) == containers
    docker = docker.copy()
    sind(docker, "upgrade monitoring --stack full")
    assert {"grafana", "loki", "alloy", "blackbox"} & states(docker).keys() == {"grafana", "loki", "alloy"}


def test_an_old_cluster_gets_fixed_addresses_while_it_runs(docker):
    wanted, started = contents(docker), docker.find("lab-dev-controller").started
    without_fixed_addresses(docker)
    sind(docker, "power on worker-0.dev")
    assert (contents(docker), docker.find("lab-dev-controller").started) == (wanted, started)


def test_the_scripts_that_come_with_fixed_addresses_find_their_settings():
    docker = realm_after(MONITORED, new_release, without_fixed_addresses).copy()
    controller, path = docker.find("lab-dev-controller"), "/usr/local/lib/sind/settings.sh"
    docker.write(controller, path, b"")  # the first release has no such file
    sind(docker, "power on worker-0.dev")
    assert b"STATE_FOLDER=/var/spool/slurmctld" in docker.read(controller, path)["settings.sh"]


def test_a_migration_that_loses_its_subnet_goes_on_in_another(docker):
    wanted, subnet = contents(docker), docker.all_networks["lab-dev-net"]["IPAM"]["Config"][0]["Subnet"]
    without_fixed_addresses(docker)
    refuse(docker, "create_network", "lab-dev-net")
    sind(docker, "power on worker-0.dev", code=1)
    docker = docker.copy()
    Engine(docker).create_network("a-user-s", {})
    assert docker.all_networks["a-user-s"]["IPAM"]["Config"][0]["Subnet"] == subnet
    sind(docker, "power on worker-0.dev")
    assert contents(docker) == wanted | {"network a-user-s": "dynamic"}
    assert docker.find("lab-dev-controller").leases["lab-dev-net"][:-1] != subnet[:-4]


def test_a_migration_whose_network_docker_holds_on_to_leaves_the_cluster_connected(docker):
    wanted = contents(docker)
    without_fixed_addresses(docker)
    before = contents(docker)
    refuse(docker, "remove_network", "lab-dev-net", "network lab-dev-net has active endpoints")
    assert "restart Docker, and run this again" in sind(docker, "power on worker-0.dev", code=1).stderr
    assert all("lab-dev-net" in one.leases for one in docker.all_containers.values())
    assert contents(docker).keys() == before.keys()
    docker = docker.copy()
    sind(docker, "power on worker-0.dev")
    assert contents(docker) == wanted


def test_a_cluster_whose_containers_were_pruned_holds_up_no_other():
    docker = realm_after(MONITORED, OTHER, new_release).copy()
    engine = Engine(docker)
    engine.remove_all(engine.containers({"sind.cluster": "dev"}))
    assert "Warning" not in sind(docker, "create worker other").stderr


def test_what_failed_can_be_kept_and_then_deleted():
    docker = FakeDocker()
    refuse(docker, "start", "lab-dev-worker-0")
    assert "has been kept" in sind(docker, f"{MONITORED} --keep-on-failure", code=1).stderr
    assert states(docker)["dev-worker-0"] == "created"
    assert "never became ready" in sind(docker, "power on worker-0.dev", code=1).stderr
    sind(docker, "delete cluster dev")
    assert contents(docker) == {}


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        *(("container", name) for name in ("dev-worker-0", "dns", "lock", "prometheus")),
        *(("network", name) for name in ("mesh", "dev-net")),
        *(("volume", name) for name in ("state", "journal", "prometheus", "dev-config")),
    ],
)
def test_what_somebody_else_made_is_refused_and_left_alone(engine, kind, name):
    docker, name, upstreams = engine.api, f"lab-{name}", {"sind.realm": REALM, "sind.cluster": "dev"}
    if kind == "container":
        engine.create(ContainerSpec(name, "theirs", upstreams))
    else:
        getattr(engine, f"create_{kind}")(name, upstreams)
    theirs = contents(docker)
    assert (
        f"Docker {kind} {name} exists and was not made by sind-monitoring"
        in sind(docker, MONITORED, code=1).stderr
    )
    assert contents(docker) == theirs
    sind(docker, "delete cluster --all")
    assert contents(docker) == theirs


def test_a_worker_that_never_became_ready_is_named_and_can_be_deleted(docker):
    before = contents(docker)
    refuse(docker, "start", "lab-dev-worker-1")
    sind(docker, "create worker dev --keep-on-failure", code=1)
    assert "sind delete worker worker-1.dev" in sind(docker, "power on worker-1.dev", code=1).stderr
    sind(docker, "delete worker worker-1.dev")
    assert contents(docker) == before


@pytest.mark.parametrize(("gres", "name"), [("gres/shard:1", "worker-2"), ("gres/gpu:1", "worker-1")])
def test_a_name_is_not_reused_while_a_job_had_a_part_of_a_gpu_there(docker, monkeypatch, gres, name):
    sind(docker, "create worker dev")
    sind(docker, "delete worker worker-1.dev")
    usual, jobs = fake_programs.run, (0, f"worker-[0-1]|~|N/A|~|{gres}|~|N/A|~|N/A|~|\n".encode())
    monkeypatch.setattr(fake_programs, "run", lambda *call: jobs if "squeue" in call[2] else usual(*call))
    sind(docker, "create worker dev")
    assert set(contents(docker)[SLURM]) == {"worker-0", name}


def test_a_create_warns_once_of_a_line_and_leaves_no_probe(docker, tmp_path):
    (tmp_path / "c.yaml").write_text("kind: Cluster\nslurm: {main: KeepAliveTime=5}")
    said = sind(docker, f"create cluster site --data volume --config {tmp_path}/c.yaml").stderr
    assert said.count("slurm.main line 1") == 1
    assert not [name for name in states(docker) if name.startswith("unnamed")]


def test_a_change_waits_for_the_lock_and_says_for_whom(docker, monkeypatch):
    holder, meanwhile = ExitStack(), []
    holder.enter_context(locked(Realm(Engine(docker), REALM), "sind-tools:any"))

    def sleep(seconds):
        meanwhile.append(states(docker)["dev-worker-0"])
        if len(meanwhile) == 3:
            holder.close()

    monkeypatch.setattr("time.sleep", sleep)
    assert f"(process {os.getpid()}), who is changing" in sind(docker, "power cut worker-0.dev").stderr
    assert (meanwhile, states(docker)["dev-worker-0"]) == (["running"] * 3, "exited")


def test_a_change_that_loses_the_lock_removes_nothing():
    docker = FakeDocker()

    def intercept(method, arguments, perform):
        if (method, *arguments) == ("start", "lab-dev-worker-0"):
            del docker.all_containers[docker.find("lab-lock").id]
        return perform()

    docker.intercept = intercept
    said = sind(docker, PLAIN, code=1).stderr
    assert 'the lock of realm "lab" was taken away' in said
    assert states(docker)["dev-worker-0"] == "running"


def test_a_credential_goes_only_after_the_queue_that_reads_it(docker, tmp_path, monkeypatch):
    def credentials():
        return [path for path in docker.all_volumes[f"{REALM}-state"]["files"] if "remoteWrite" in path]

    store = "{url: 'http://store/write', token: {env: TOKEN}}"
    (tmp_path / "c.yaml").write_text(f"kind: Cluster\nmonitoring: {{remoteWrite: {store}}}")
    monkeypatch.setenv("TOKEN", "s3cret")
    at_reload = []
    monkeypatch.setattr(change, "reroute", lambda *_: at_reload.append(len(credentials())))
    sind(docker, f"create cluster sender --data volume --config {tmp_path}/c.yaml")
    sind(docker, "delete cluster sender --flush-timeout 1s")
    assert (at_reload, credentials()) == ([1, 1], [])


def test_a_delete_whose_stack_takes_no_reload_advises_no_flag_that_it_lacks(docker, monkeypatch):
    def too_slow(*_):
        raise SindError("prometheus is not ready", "raise --wait if the host is slow")

    sind(docker, OTHER)
    monkeypatch.setattr(change, "reroute", too_slow)
    said = sind(docker, "delete cluster other").stderr
    assert "prometheus is not ready; repair it with sind upgrade monitoring" in said


@pytest.mark.parametrize("upgrade", ["upgrade monitoring", "upgrade monitoring --stack lite"])
def test_alloy_stops_while_its_stores_still_run(upgrade):
    def intercept(called, arguments, perform):
        if called == "stop":
            stops.append(arguments[0])
        return perform()

    docker, stops = realm_after(MONITORED, "upgrade monitoring --stack full").copy(), []
    in_use = (one.body["Image"] for one in docker.all_containers.values() if "sind.service" in one.labels)
    docker.moved_tags |= {image.partition(":")[0] for image in in_use}
    docker.intercept = intercept
    sind(docker, upgrade)
    assert stops[0] == "lab-alloy"
    assert {"lab-loki", "lab-prometheus"} <= set(stops[1:])


def test_alloy_hears_of_a_deleted_cluster_while_grafana_is_down(monkeypatch):
    docker, reloads = realm_after(MONITORED, OTHER, "upgrade monitoring --stack full").copy(), []
    docker.kill("lab-grafana")
    monkeypatch.setattr(
        change, "reload", lambda _, plan, __: reloads.append([one.name for one in plan.clusters])
    )
    sind(docker, "delete cluster other")
    assert reloads == [["dev"]]
