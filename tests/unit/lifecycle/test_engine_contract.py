"""What the lifecycle relies on of an engine. It runs here on the fake, and in tests/docker on a real one."""

import secrets
import time
from contextlib import contextmanager
from ipaddress import IPv4Address, IPv4Network

import pytest

from sind_monitoring.cluster import addresses
from sind_monitoring.config.model import NodeSpec
from sind_monitoring.engine.sidecar import sidecar
from sind_monitoring.engine.types import ContainerSpec, EngineError, Mount
from sind_monitoring.realm import journals, labels, mesh, node_dirs
from sind_monitoring.realm.lock import locked
from sind_monitoring.realm.names import JOURNAL_MOUNT, STATE_MOUNT
from sind_monitoring.realm.realm import Realm

IDLE = ("bash", "-c", "trap exit TERM; sleep infinity & wait")


class Lab(Realm):
    """A realm of its own, with containers that do nothing."""

    def __init__(self, engine, image):
        super().__init__(engine, f"t{secrets.token_hex(3)}")
        self.image, self.stamp = image, labels.stamp(self.name)

    def spec(self, name, **fields):
        return ContainerSpec(f"{self.name}-{name}", self.image, self.stamp, IDLE, (), **fields)

    def make(self, name, **fields):
        return self.engine.create(self.spec(name, **fields))

    def row(self, container):
        (row,) = [row for row in self.containers() if row.id == container]
        return row

    def fixed_network(self):
        addresses.make_network(self, "dev")
        return addresses.network(self, "dev")


@pytest.fixture
def lab(engine, images):
    lab = Lab(engine, images.own("tools"))
    yield lab
    engine.remove_all(lab.containers())
    for network in engine.networks(lab.stamp):
        engine.remove_network(network.name)
    for volume in engine.volumes(lab.stamp):
        engine.remove_volume(volume.name)
    assert not lab.exists()


@contextmanager
def refused(status=None, words=""):
    """Without a status, any refusal will do: Docker's versions differ."""
    with pytest.raises(EngineError) as caught:
        yield
    assert caught.value.status == status if status else caught.value.status >= 400
    assert words in caught.value.reply


def test_a_container_s_states(engine, lab):
    container, states = lab.make("a"), []
    for step in (
        engine.start,
        engine.start,
        engine.pause,
        engine.unpause,
        engine.stop,
        engine.stop,
        engine.start,
    ):
        states.append(lab.row(container).state)
        step(container)
    assert states == ["created", "running", "running", "paused", "running", "exited", "exited"]
    assert engine.exit_code(container) is None
    assert abs(engine.started(container) - time.time()) < 300
    engine.kill(container)
    engine.kill(container)
    assert engine.exit_code(container) == 137
    engine.remove(container)
    engine.remove(container)
    assert lab.containers() == []


def test_what_a_container_s_state_forbids(engine, lab):
    container = lab.make("a")
    for step in (engine.pause, lambda container: engine.run(container, ["true"])):
        with refused(409):
            step(container)
    engine.start(container)
    with refused():
        engine.unpause(container)
    with refused(409):
        engine.remove(container, force=False)
    engine.pause(container)
    with refused():
        engine.start(container)
    with refused(409):
        engine.run(container, ["true"])
    engine.remove(container)
    with refused(404, "No such container"):
        engine.run(container, ["true"])


def test_a_name_has_one_container(engine, lab):
    first, name = lab.make("a"), f"{lab.name}-a"
    with refused(409):
        lab.make("a")
    engine.rename(first, f"{name}.old")
    second = lab.make("a")
    with refused():
        engine.rename(first, name)
    assert [row.id for row in engine.containers(name=name)] == [second]
    assert {row.name for row in engine.containers(lab.stamp)} == {name, f"{name}.old"}
    assert engine.containers(lab.stamp | {labels.CLUSTER: "none"}) == []
    assert lab.row(second).image_id == engine.image_id(lab.image)


def test_a_volume_comes_with_its_first_mount_and_outlives_its_containers(engine, lab):
    name = f"{lab.name}-data"
    writer = lab.make("a", mounts=(Mount(name, "/one", labels=lab.stamp),))
    engine.put_files(writer, {"one/sub/shared": "both", "/srv/own": "mine"})
    assert engine.get_files(writer, "/srv/own") == {"own": b"mine"}
    assert engine.create_volume(name, {"other": "labels"}).labels == lab.stamp
    with refused(409):
        engine.remove_volume(name)
    engine.remove(writer)
    reader = lab.make("b", mounts=(Mount(name, "/two", read_only=True),))
    assert engine.get_files(reader, "/two/sub") == {"sub/shared": b"both"}
    assert engine.get_files(reader, "/srv/own") == {}
    assert lab.row(reader).mounts == (Mount(name, "/two", read_only=True),)
    engine.remove(reader)
    engine.remove_volume(name)
    engine.remove_volume(name)
    assert engine.volumes(lab.stamp) == []


def test_a_fixed_address_outlasts_a_stop_and_a_dynamic_one_does_not(engine, lab):
    network = lab.fixed_network()
    address = str(IPv4Network(network.subnet)[5])
    fixed, dynamic = lab.make("a", network=network.name, address=address), lab.make("b", network=network.name)
    engine.start(fixed)
    engine.start(dynamic)
    assert IPv4Address(lab.row(dynamic).addresses[network.name]) in IPv4Network(network.dynamic_range)
    with refused(words="already in use"):
        engine.start(lab.make("c", network=network.name, address=address))
    engine.kill(fixed)
    engine.kill(dynamic)
    assert [lab.row(one).addresses for one in (fixed, dynamic)] == [
        {network.name: address},
        {network.name: ""},
    ]


def test_a_network_has_its_name_and_its_subnet_to_itself(engine, lab):
    first = lab.fixed_network()
    with refused(409):
        engine.create_network(first.name, lab.stamp)
    with refused(words="overlaps"):
        engine.create_network(lab.names.mesh, lab.stamp, addresses.pool(first.subnet))
    engine.create_network(lab.names.mesh, lab.stamp)
    (second,) = [network for network in engine.networks(lab.stamp) if network.name == lab.names.mesh]
    assert not IPv4Network(second.subnet).overlaps(IPv4Network(first.subnet))
    assert second.dynamic_range == ""


def test_joining_and_leaving_a_network(engine, lab):
    network = lab.fixed_network()
    engine.create_network(lab.names.mesh, lab.stamp)
    container, address = lab.make("a", network=lab.names.mesh), str(IPv4Network(network.subnet)[5])
    engine.start(container)
    engine.join(container, network.name, ["alias"], address)
    assert lab.row(container).addresses[network.name] == address
    with refused(words="already exists"):
        engine.join(container, network.name)
    with refused(words="active endpoints"):
        engine.remove_network(network.name)
    engine.leave(container, network.name)
    assert list(lab.row(container).addresses) == [lab.names.mesh]
    engine.remove_network(network.name)
    engine.remove_network(network.name)
    with refused(words="not found"):
        engine.join(container, network.name)

    engine.kill(container)
    engine.remove_network(lab.names.mesh)
    with refused(404):
        engine.start(container)


def test_a_sidecar_holds_its_name_until_it_ends(engine, lab):
    with sidecar(engine, lab.spec("a")) as container:
        assert engine.run(container, ["true"]).code == 0
        with refused(409), sidecar(engine, lab.spec("a")):
            pass
        assert lab.row(container).running
    assert lab.containers() == []


def test_readers_share_a_sidecar_unless_it_holds_a_clusters_volume(lab):
    config = Mount(lab.names.volume("dev", "config"), "/config", labels=lab.stamp)
    with lab.keeping_sidecars() as keeping:
        for mount in (config, lab.journal_mount(), lab.journal_mount()):
            with keeping.sidecar(lab.image, [mount]) as reader:
                assert lab.row(reader).running
        assert [row.id for row in lab.containers()] == [reader]
    assert lab.containers() == []


def test_the_lock_s_scripts(engine, lab):
    def files(mount):
        found = engine.get_files(lab.names.lock, mount)
        return sorted(path.partition("/")[2] for path in found if "/marks/" not in path)

    with locked(lab, lab.image) as session:
        session.state.stack = "lite"
        session.save()
        session.publish({"dns/old": "1", "dns/hosts": "2"}, ("dns",))
    with locked(lab, lab.image) as session:
        assert session.state.stack == "lite"
        assert session.publish({"dns/hosts": "2"}, ("dns",))
        node_dirs.prepare(session, "dev", ["worker-0"])
        engine.put_files(lab.names.lock, {"note": "3"}, f"{STATE_MOUNT}/nodes/dev/worker-0")
        assert files(STATE_MOUNT) == ["live/dns/hosts", "nodes/dev/worker-0/note", "records/realm.json"]
        node_dirs.discard(session, "dev")
        assert files(STATE_MOUNT) == ["live/dns/hosts", "records/realm.json"]

        journals.prepare(session, "dev", [NodeSpec(name, "worker") for name in "abc"])
        journals.archive(session, "dev", ["a"])
        journals.discard(session, "dev", ["b"])
        archived, kept = files(JOURNAL_MOUNT)
        assert (archived[:9], archived[-11:], kept) == (".archive/", "/dev/a.json", "dev/c.json")
        journals.discard(session, "dev")
        assert files(JOURNAL_MOUNT) == [archived]

        mesh.remove_realm(session)
        assert files(STATE_MOUNT) == files(JOURNAL_MOUNT) == []
    assert not lab.exists()
