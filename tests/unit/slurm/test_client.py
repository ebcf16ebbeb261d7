"""Which controller the client asks, and what it makes of the answer."""

from types import SimpleNamespace

import pytest

from sind_monitoring.engine.types import Container, EngineError, Outcome
from sind_monitoring.errors import NotReadyError, SindError
from sind_monitoring.realm.inventory import Inventory, Node
from sind_monitoring.realm.names import Names
from sind_monitoring.slurm import client
from sind_monitoring.slurm.client import Slurm, SlurmSilentError
from tests.doubles.fake_programs import node_state

ANSWER = Outcome(0, b"NodeName=worker-0 State=IDLE\n", b"")
SILENCES = [
    Outcome(124, b"", b""),
    Outcome(1, b"", b"slurm_load_node error: Socket timed out on send/recv operation\n"),
    Outcome(1, b"slurm_load_node error: Unable to contact slurm controller (connect failure)\n", b""),
    EngineError("the container is not running"),
]


@pytest.fixture(autouse=True)
def without_shells(monkeypatch):
    monkeypatch.setattr(client, "Shells", lambda engine, **_: engine)


class FakeRealm:
    """A pair of controllers. Each is in a state of Docker's, or runs and gives every command one outcome."""

    def __init__(self, primary, backup):
        self.controllers, self.asked = {"controller": primary, "controller-backup": backup}, []
        self.engine = SimpleNamespace(run=self._run)

    def inventory(self):
        def node(name, given):
            container = Container(name, name, "", "", given if isinstance(given, str) else "running", {}, {})
            return Node(Names("sind"), "dev", name, "controller", True, False, "", "", container)

        return Inventory(Names("lab"), tuple(node(*item) for item in self.controllers.items()), {})

    def _run(self, container, command, **_):
        self.asked.append(container)
        if isinstance(outcome := self.controllers[container], Exception):
            raise outcome
        return outcome


@pytest.mark.parametrize(
    ("primary", "asked"),
    [
        (ANSWER, ["controller"]),
        ("exited", ["controller-backup"]),
        ("paused", ["controller-backup"]),
        *((silence, ["controller", "controller-backup"]) for silence in SILENCES),
    ],
)
def test_the_backup_is_asked_only_if_the_primary_gives_no_answer(primary, asked):
    realm = FakeRealm(primary, ANSWER)
    assert (list(Slurm(realm, "dev").nodes()), realm.asked) == (["worker-0"], asked)


def test_a_refusal_is_an_answer_and_final():
    realm = FakeRealm(Outcome(1, b"", b"slurm_update error: Invalid node name specified\n"), ANSWER)
    with pytest.raises(SindError, match="Invalid node name") as caught:
        Slurm(realm, "dev").set_state(["worker-9"], "resume")
    assert (isinstance(caught.value, NotReadyError), set(realm.asked)) == (False, {"controller"})


def test_each_call_looks_for_a_controller_afresh():
    realm = FakeRealm("paused", "exited")
    slurm = Slurm(realm, "dev", seconds=7)
    with pytest.raises(SlurmSilentError, match=r"start one with sind power on controller\.dev"):
        slurm.nodes()
    realm.controllers["controller-backup"] = SILENCES[0]
    with pytest.raises(SlurmSilentError, match=r"controller-backup\.dev: no answer within 7s"):
        slurm.nodes()


@pytest.mark.parametrize(
    ("state", "reason", "since", "saves"),
    [
        (
            "drain",
            "drain: é",
            "drain: é",
            [{}, {"worker-1": "drain: é"}, {"worker-1": "drain: é", "w": "drain: é"}],
        ),
        ("drain", "drain: new", "drain: new", [{"w": "drain"}, {"w": "drain: newer"}, {"w": "drain: new"}]),
        ("resume", None, "", [{"w": "drain"}, {"w": ""}]),
        ("drain", "drain", "somebody else's", [{"w": ""}, {"w": "somebody else's"}]),
    ],
)
def test_a_change_of_state_returns_once_it_is_saved(state, reason, since, saves):
    realm, left = FakeRealm(ANSWER, "exited"), list(saves)

    def run(_container, command, **_):
        if "node_state" in command[-1]:
            return Outcome(0, node_state(left.pop(0)), b"")
        return Outcome(0, f"NodeName=w State=IDLE Reason={since}\n".encode(), b"")

    realm.engine.run = run
    Slurm(realm, "dev").set_state(["w"], state, reason)
    assert left == []
