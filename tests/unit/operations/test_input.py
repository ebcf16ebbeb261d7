"""What is refused before anything is drained."""

from types import SimpleNamespace

import pytest

from sind_monitoring.engine.types import Container
from sind_monitoring.errors import InputError
from sind_monitoring.operations import control, drain, rollout
from sind_monitoring.realm.inventory import Inventory, Node
from sind_monitoring.realm.names import Names
from tests.support.sind import Sind


def node(cluster, name, managed=True):
    container = Container("", "", "", "", "running", {}, {})
    return Node(Names("sind"), cluster, name, name.partition("-")[0], managed, False, "", "", container)


NODES = (
    *(node("default", name) for name in ("controller", "worker-0", "worker-1")),
    node("default", "worker-2", managed=False),
    *(node("dev", name) for name in ("controller", "worker-0")),
)
FAKE_REALM = SimpleNamespace(inventory=lambda: Inventory(Names("lab"), NODES, {}))


def test_a_star_stands_for_the_managed_workers():
    chosen = control.choose(FAKE_REALM, "*.*")
    assert [one.titles(names) for one, names in chosen.items()] == ["worker-[0-1].default", "worker-0.dev"]


@pytest.mark.parametrize(
    ("nodes", "reason", "words"),
    [
        ("worker-*,controller", None, "controller.default is not a worker"),
        ("worker-2", None, "worker-2.default is unmanaged"),
        ("contr*", None, "no managed worker matches"),
        ("worker-[0-7]", None, 'no node "worker-3"'),
        ("worker-0", "a\nb", "write one plain line"),
        ("worker-0", "x" * 201, "use at most 200"),
    ],
)
def test_bad_nodes_and_reasons(nodes, reason, words):
    with pytest.raises(InputError, match=words):
        drain.drain(FAKE_REALM, nodes, reason=reason)


@pytest.mark.parametrize(("nodes", "batch", "words"), [("*.*", 1, "one at a time"), ("*", 0, "1 or more")])
def test_bad_rollouts(nodes, batch, words):
    with pytest.raises(InputError, match=words):
        rollout.rollout(FAKE_REALM, None, nodes, rollout.Plan(["true"], batch), print)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("drain worker-0 --deadline -5m", "is not a duration"),
        ("maintenance worker-0 worker-1", "is not one of 'on', 'off'"),
        ("maintenance worker-0 off --reason x", "--reason goes only with on"),
        ("rollout worker-0 hostname", "write it after --"),
        ("rollout worker-0 --batch 0 -- true", "--batch"),
    ],
)
def test_bad_command_lines(tmp_path, arguments, words):
    assert words in Sind(tmp_path, env={"DOCKER_HOST": f"unix://{tmp_path}/none"}).error(*arguments.split())
