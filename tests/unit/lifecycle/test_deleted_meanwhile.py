"""A cluster is deleted under a command that reads it, before each of that command's calls to Docker."""

import threading
from contextlib import nullcontext
from itertools import count

import pytest

from sind_monitoring.boards import events, load, page
from sind_monitoring.engine import wire
from sind_monitoring.engine.client import Engine
from sind_monitoring.realm import presence
from sind_monitoring.realm.realm import Realm
from tests.doubles import fake_readers
from tests.support.fake_realm import MONITORED, OTHER, REALM, make_repeatable, realm_after, sind

DELETE = "delete cluster dev"
# What the realm has besides, and what happens: it goes with the cluster, or gets a namesake. They take turns.
FATES = [((), (DELETE,)), ((OTHER,), (DELETE, MONITORED))]
EXPORT = "export dev --wait 0 --out result"
COMMANDS = {
    EXPORT: 1,
    "report dev --out result": 1,
    "verify dev --wait 0 --junit result": 3,
    "job list --cluster dev": 1,
    "job wait --all --cluster dev": 1,
    "health --cluster dev": 1,
    "status dev": 1,
}


@pytest.fixture(autouse=True)
def result(monkeypatch, tmp_path):
    make_repeatable(monkeypatch)
    fake_readers.install(monkeypatch)
    monkeypatch.setattr(load, "builtin", tuple)  # Each panel would be one more call of the same kind.
    monkeypatch.setattr(events, "marked", lambda _: [])
    monkeypatch.setattr(page, "html", lambda _: "a page")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "result").write_text("earlier")
    return tmp_path / "result"


def deleted_at(call, line, before, fate):
    """What the command gives, or None if it has ended before that call."""
    docker, calls, done = realm_after(MONITORED, *before).copy(), count(), []
    after = realm_after(MONITORED, *before, *fate).copy()

    def intercept(name, arguments, perform):
        if next(calls) == call:
            done.append(name)
            for held in ("all_containers", "all_networks", "all_volumes", "_made"):
                setattr(docker, held, getattr(after, held))
        return perform()

    docker.intercept = intercept
    outcome = sind(docker, f"-q {line}", code=None)
    return outcome if done else None


@pytest.mark.parametrize("line", COMMANDS)
def test_it_fails_in_one_line_and_writes_nothing(line, result):
    # The first call finds the cluster, so a deletion before it is not under the command.
    for call in count(1):
        if not (outcome := deleted_at(call, line, *FATES[call % len(FATES)])):
            break
        said = [text for text in outcome.stderr.splitlines() if not text.startswith("Warning: ")]
        assert said == ['Error: cluster "dev" was deleted while sind was reading it'], call
        assert (outcome.code, outcome.stdout) == (COMMANDS[line], ""), call
        assert [file.read_text() for file in result.parent.iterdir()] == ["earlier"], call
    assert call > 3


def test_an_archive_that_would_hold_nothing_is_not_written(monkeypatch, result):
    docker = realm_after(MONITORED, OTHER, DELETE).copy()
    fake_readers.install(monkeypatch, lambda: "")
    assert 'Error: nothing of cluster "dev" can be read' in sind(docker, EXPORT, code=1).stderr
    assert result.read_text() == "earlier"


@pytest.mark.parametrize(("line", "deleted"), [(DELETE, True), ("power cut worker-0.dev", False)])
def test_a_change_that_has_stopped_or_disconnected_a_node_is_judged_by_its_outcome(line, deleted):
    docker = realm_after(MONITORED).copy()
    realm, listings = Realm(Engine(docker), REALM), []
    inventory = realm.inventory()

    def record(name, arguments, perform):
        answer = perform()
        listings.append([wire.container(one.row()) for one in docker.all_containers.values()])
        return answer

    docker.intercept = record
    sind(docker, line)
    whole = {node.container.name: node.container for node in inventory.nodes}
    changed = [now for now in listings if any(whole.get(one.name, one) != one for one in now)]
    rest = iter([changed[0], [wire.container(one.row()) for one in docker.all_containers.values()]])
    realm.containers = lambda: next(rest)
    with pytest.raises(presence.DeletedError) if deleted else nullcontext():
        presence.check(realm, inventory, "dev")
    assert next(rest, None) is None


def test_a_wait_is_ended_by_the_deletion(monkeypatch):
    docker, ended = realm_after(MONITORED, OTHER).copy(), threading.Event()
    realm = Realm(Engine(docker), REALM)
    monkeypatch.setattr(presence, "WATCH_SECONDS", 0.01)

    def wait():
        with presence.watching(realm, realm.inventory(), "dev", ended.set):
            sind(docker, DELETE)
            ended.wait(60)

    with pytest.raises(presence.DeletedError):
        wait()
    assert ended.is_set()
