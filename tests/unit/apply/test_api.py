"""`Cluster.apply`."""

import pytest

from sind_monitoring.api import Difference, InputError
from sind_monitoring.api.apply import ApplyCommands
from sind_monitoring.engine.client import Engine
from tests.support.fake_realm import MONITORED, REALM, realm_after


@pytest.fixture
def cluster(monkeypatch):
    docker = realm_after(MONITORED).copy()
    monkeypatch.setattr(Engine, "connect", lambda: Engine(docker))
    cluster = ApplyCommands()
    cluster.name, cluster.realm = "dev", REALM
    return cluster


def test_a_mapping_is_applied_to_this_cluster_whatever_its_name(cluster):
    config = {"name": "other", "slurm": {"main": "MaxJobCount=500"}}
    planned, done, again = (cluster.apply(config, dry_run=dry) for dry in (True, False, False))
    assert isinstance(done, Difference)
    assert "+MaxJobCount=500" in str(planned)
    assert [(one.differs, one.applied) for one in (planned, done, again)] == [
        (True, False),
        (True, True),
        (False, False),
    ]


def test_every_obstacle_is_named(cluster):
    with pytest.raises(InputError, match="watchdog cannot change") as caught:
        cluster.apply({"watchdog": True, "slurm": {"main": "ClusterName=tiger"}})
    assert "ClusterName cannot change" in caught.value.details
