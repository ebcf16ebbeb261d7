"""What a validation that waits for jobs learns between its rounds."""

from sind_monitoring.agent.checks.model import CheckedNode
from sind_monitoring.engine.client import Engine
from sind_monitoring.operations import validate
from sind_monitoring.realm.realm import Realm
from tests.support.fake_realm import PLAIN, REALM, make_repeatable, realm_after, sind


def test_a_worker_that_was_put_in_maintenance_meanwhile_is_known_to_be(monkeypatch):
    make_repeatable(monkeypatch)
    docker, rounds = realm_after(PLAIN).copy(), []

    class FakeDirector:
        pairs = suspects = ()

        def __init__(self, *_, in_maintenance):
            rounds.append(set(in_maintenance))

        def run(self, names):
            if len(rounds) == 1:
                sind(docker, "maintenance worker-0.dev on")
            return [CheckedNode(name, "abandoned" if len(rounds) == 1 else "skipped", ()) for name in names]

    monkeypatch.setattr(validate, "Director", FakeDirector)
    validate.run_suite(Realm(Engine(docker), REALM), "dev", wait=60)
    assert rounds == [set(), {"worker-0"}]
