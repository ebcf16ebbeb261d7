"""`sind connect` and `sind disconnect`, against an engine in memory."""

import itertools
import json
import signal
from ipaddress import IPv4Address, IPv4Network

import pytest

from sind_monitoring.engine.client import Engine
from sind_monitoring.engine.types import ContainerSpec
from tests.doubles.fake_docker import refusal
from tests.support.fake_realm import PLAIN, make_repeatable, realm_after, sind, without_fixed_addresses

CONNECT, DISCONNECT = "connect container app idle", "disconnect container app idle"
SECOND = PLAIN.replace("dev", "other")
OWN, ALL = {"own"}, {"own", "lab-mesh", "lab-dev-net"}


def with_containers(docker):
    """The user has `app`, which runs, and `idle`, which is stopped."""
    engine = Engine(docker)
    engine.create_network("own", {})
    for name in ("app", "idle"):
        engine.create(ContainerSpec(name, "image", network="own"))
    engine.start("app")


def after(*steps):
    return realm_after(with_containers, *steps).copy()


def networks(docker):
    """Those that both containers are on."""
    app, idle = docker.find("app"), docker.find("idle")
    assert (app.state, idle.state, app.leases.keys()) == ("running", "created", idle.fixed.keys())
    return set(app.leases)


def recorded(docker):
    return json.loads(docker.all_volumes["lab-state"]["files"]["/records/realm.json"])["connected"]


def test_each_can_be_repeated():
    docker = after(PLAIN)
    for command, expected in ((CONNECT, ALL), (CONNECT, ALL), (DISCONNECT, OWN), (DISCONNECT, OWN)):
        assert (sind(docker, command), networks(docker)) == ((0, "", ""), expected)
    sind(docker, SECOND)
    assert networks(docker) == OWN


def test_an_id_names_a_container_too_but_not_a_few_of_its_letters():
    docker = after(PLAIN)
    identity = docker.find("app").id
    assert "has no container" in sind(docker, f"connect container {identity[:3]}", code=1).stderr
    sind(docker, f"connect container {identity[:12]} {identity} idle idle")
    assert networks(docker) == ALL


@pytest.mark.parametrize(("command", "before"), [(CONNECT, ()), (DISCONNECT, (CONNECT,))])
@pytest.mark.parametrize(
    ("name", "complaint"),
    [
        ("ap", 'has no container "ap"'),
        ("lab-dev-worker-0", "is one of sind's"),
        ("lab-dns", "is one of sind's"),
    ],
)
def test_a_bad_name_changes_nothing(command, before, name, complaint):
    docker = after(PLAIN, *before)
    assert complaint in sind(docker, f"{command} {name}", code=1).stderr
    assert networks(docker) == (ALL if before else OWN)


@pytest.mark.parametrize("mode", ["host", "none", "container:app"])
def test_a_container_that_can_join_no_network_is_refused(mode):
    docker = after(PLAIN)
    Engine(docker).create(ContainerSpec("alone", "image", network=mode))
    assert f"--network {mode}" in sind(docker, f"{CONNECT} alone", code=1).stderr
    assert networks(docker) == OWN


def test_a_realm_that_does_not_exist_is_not_made():
    docker = after()
    assert "sind create cluster" in sind(docker, CONNECT, code=1).stderr
    sind(docker, DISCONNECT)
    assert (docker.all_volumes, docker.all_networks.keys()) == ({}, OWN)


def fail(perform):
    raise refusal(500, "the injected fault")


def interrupt(perform):
    signal.raise_signal(signal.SIGINT)
    return perform()


@pytest.mark.parametrize("fault", [fail, interrupt])
@pytest.mark.parametrize(
    ("command", "steps", "before", "goal"), [(CONNECT, (), OWN, ALL), (DISCONNECT, (CONNECT,), ALL, OWN)]
)
def test_all_or_nothing_with_a_fault_at_each_call(monkeypatch, fault, command, steps, before, goal):
    make_repeatable(monkeypatch)
    for number in itertools.count():
        docker, calls = after(PLAIN, *steps), itertools.count()

        def intercept(method, arguments, perform, calls=calls, number=number):
            return fault(perform) if next(calls) == number else perform()

        docker.intercept = intercept
        code = sind(docker, command, code=None).code
        assert networks(docker) in {0: [goal], 1: [before], 130: [before, goal]}[code], number
        assert len(recorded(docker)) == (2 if networks(docker) == ALL else 0), number
        if next(calls) <= number:
            break
    assert number > 10


def test_they_follow_the_clusters_and_outlive_the_realm():
    docker = after(PLAIN, CONNECT, SECOND)
    assert networks(docker) == ALL | {"lab-other-net"}
    sind(docker, "delete cluster other")
    assert networks(docker) == ALL
    sind(docker, "delete cluster dev")
    assert (networks(docker), docker.all_networks.keys(), docker.all_volumes) == (OWN, OWN, {})
    sind(docker, PLAIN)
    assert networks(docker) == OWN


def test_one_that_is_gone_or_cannot_join_fails_no_create():
    docker = after(PLAIN, CONNECT)
    Engine(docker).remove("idle")
    docker.intercept = lambda method, given, perform: fail(perform) if given[:1] == ("app",) else perform()
    assert "try sind connect container app" in sind(docker, SECOND).stderr


def test_one_that_docker_s_command_connected_is_named_and_can_be_disconnected():
    docker = after(PLAIN, SECOND)
    Engine(docker).join("app", "lab-other-net")
    assert "run sind disconnect container app, and" in sind(docker, "delete cluster other", code=1).stderr
    sind(docker, "disconnect container app")
    sind(docker, "delete cluster other")
    assert (networks(docker), "lab-other-net" in docker.all_networks) == (OWN, False)


@pytest.mark.parametrize("release", [(), (without_fixed_addresses,)], ids=["fixed", "network made again"])
def test_it_takes_no_address_of_a_node(release):
    docker = after(
        PLAIN, *release, "power cut worker-0.dev", CONNECT, "power on worker-0.dev", "create worker dev"
    )
    (pool,) = docker.all_networks["lab-dev-net"]["IPAM"]["Config"]
    assert networks(docker) == ALL
    assert IPv4Address(docker.find("app").leases["lab-dev-net"]) in IPv4Network(pool["IPRange"])
    workers = (docker.find(f"lab-dev-worker-{number}").leases["lab-dev-net"] for number in (0, 1))
    assert [address.rpartition(".")[2] for address in workers] == ["3", "4"]
