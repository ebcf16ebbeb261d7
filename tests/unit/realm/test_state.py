import pytest

from sind_monitoring.config.model import ClusterSpec, Monitoring, SlurmPorts
from sind_monitoring.errors import SindError
from sind_monitoring.realm.state import ClusterRecord, DamagedStateError, Event, State

# As format 1 wrote them. Every later version must go on reading these bytes.
FORMAT_1 = {
    "records/realm.json": b'{"format":1,"stack":"lite"}',
    "records/clusters/dev.json": b"""{"spec":{"name":"dev","realm":null,"nodes":[{"name":"controller",
        "role":"controller","hardware":{"image":"sind-node:26.05","cpus":1,"memory":536870912,
        "tmp_size":268435456,"cap_add":[],"cap_drop":[],"devices":[],"security_opt":[]},"managed":true}],
        "storage":{"host_path":null,"mount_path":"/data"},"slurm":{"main":{"a":"MaxJobCount=7"}},
        "users":[{"name":"bob","uid":2000,"accounts":["bio"]}],
        "monitoring":{"interval":2,"targets":[],"dashboards":[]}},
        "ports":{"slurmctld":7000,"slurmd":6818,"slurmdbd":6819,"slurmrestd":6820},"created":1.5,"ready":2.5,
        "events":[{"node":"controller","action":"cut","time":3.0,"finished":4.0}],
        "addresses":{"controller":"192.0.2.7"}}""",
}


def test_format_1_opens():
    state = State.decode("r", FORMAT_1)
    record = state.clusters["dev"]
    assert (state.stack, record.ports.slurmctld, record.spec.monitoring.interval) == ("lite", 7000, 2)
    assert (record.spec.slurm.main, record.spec.users[0].accounts) == ({"a": "MaxJobCount=7"}, ("bio",))
    assert record.events == (Event("controller", "cut", 3.0, 4.0),)


def test_what_is_written_is_read_back():
    state = State("full", {"a": ClusterRecord(ClusterSpec("a", monitoring=Monitoring()), SlurmPorts(), 1.0)})
    state.dropped = {"b": 2.0}
    assert State.decode("r", state.encode()) == state


def test_a_later_format_asks_for_an_upgrade():
    with pytest.raises(SindError, match="in format 2"):
        State.decode("r", {"records/realm.json": b'{"format":2,"stack":{"kind":"new"}}'})


def test_a_damaged_record_names_its_file_and_the_way_out():
    with pytest.raises(DamagedStateError, match=r"dev\.json .* sind delete cluster --all --realm "):
        State.decode("r", FORMAT_1 | {"records/clusters/dev.json": b'{"spec":'})
