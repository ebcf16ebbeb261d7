"""Every change to a realm, with a failure, a signal and a kill at each of its calls to the engine."""

import gc
import re
import signal
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.doubles.fake_docker import refusal
from tests.support.fake_realm import (
    MONITORED,
    OTHER,
    PLAIN,
    REALM,
    contents,
    make_repeatable,
    new_release,
    realm_after,
    sind,
    without_fixed_addresses,
)

INTERRUPTED = 128 + signal.SIGINT
WORKER, NO_WORKER, DELETE = "create worker dev", "delete worker worker-1.dev", "delete cluster dev"
CHANGED_FILE = Path(__file__).with_name("changed.yaml")

# An empty volume, a replaced service, or the record of nodes whose scripts are yet to be updated.
UNTIDY = re.compile(r"volume lab-journal|container lab-\w+\.\w+|file .*/clusters/dev.json")


class Change(NamedTuple):
    """`steps` lead up to it. If it `rolls_back` and is killed, `clean_up` removes what is left."""

    command: str
    steps: tuple = ()
    rolls_back: bool = False
    clean_up: str = ""


CHANGES = {
    "create": Change(PLAIN, (), True, DELETE),
    "create monitored": Change(MONITORED, (), True, DELETE),
    "create beside another": Change(MONITORED, (OTHER,), True, DELETE),
    "create worker": Change(WORKER, (MONITORED,), True, NO_WORKER),
    "upgrade": Change("upgrade monitoring", (MONITORED, new_release), True),
    "apply": Change(f"apply dev --config {CHANGED_FILE}", (MONITORED,), True),
    "delete worker": Change(NO_WORKER, (MONITORED, WORKER)),
    "delete": Change(DELETE, (MONITORED,)),
    "delete beside another": Change(DELETE, (OTHER, MONITORED)),
    **{
        f"power {action}": Change(f"power {action} worker-0.dev", (MONITORED,))
        for action in ("shutdown", "cut", "reboot", "cycle", "freeze")
    },
    "power on": Change("power on worker-0.dev", (MONITORED, "power cut worker-0.dev")),
    "power unfreeze": Change("power unfreeze worker-0.dev", (MONITORED, "power freeze worker-0.dev")),
    "migrate": Change("power on worker-0.dev", (MONITORED, without_fixed_addresses)),
}


def fail(perform):
    raise refusal(500, "the injected fault")


def interrupt(perform):
    """Docker carries out the call, and the client never learns of that unless it defers the signal."""
    try:
        return perform()
    finally:
        signal.raise_signal(signal.SIGINT)


@cache
class Sweep:
    """From a good run of a change: its `calls`, the engine as each found it, and the `goal`."""

    def __init__(self, name):
        self.change, self.start = CHANGES[name], realm_after(*CHANGES[name].steps)
        self.calls, self.moments, self._repaired = [], [], set()
        docker = self.start.copy()

        def watch(method, arguments, perform):
            self.calls.append(f"at call {len(self.calls)}, {method}{str(arguments)[:200]}")
            self.moments.append(docker.copy())
            return perform()

        docker.intercept = watch
        sind(docker, self.change.command)
        self.before, self.goal = contents(self.start), contents(docker)
        assert self.calls

    def runs(self, fault):
        """Yields each call, and the engine and the result of a run that has the fault there.

        A signal that is deferred arrives at the same moment from each call until then, so those are one run.
        """
        number = 0
        while number < len(self.calls):
            call, (docker, result, next_number) = self.calls[number], self._run(fault, number)
            assert f"{REALM}-lock" not in (one.name for one in docker.all_containers.values()), call
            self.assert_others_are_untouched(call, docker)
            yield call, docker, result
            number = next_number

    def _run(self, fault, number):
        docker, made, next_number = self.start.copy(), 0, number + 1

        def intercept(method, arguments, perform):
            nonlocal made
            made += 1
            return fault(perform) if made == number + 1 else perform()

        def on_signal(*_):
            nonlocal next_number
            next_number = made
            raise KeyboardInterrupt

        docker.intercept, handler = intercept, signal.signal(signal.SIGINT, on_signal)
        try:
            result = sind(docker, self.change.command, code=None)
        finally:
            signal.signal(signal.SIGINT, handler)
        assert made > number, "the run differs from the good one"
        return docker, result, next_number

    def assert_others_are_untouched(self, call, docker):
        for identity, container in self.start.all_containers.items():
            if container.labels.get("sind.cluster") == "other":
                assert docker.all_containers.get(identity) == container, call
        for name, volume in self.start.all_volumes.items():
            if volume["Labels"].get("sind.cluster") == "other":
                assert docker.all_volumes.get(name) == volume, call

    def assert_is_as_before(self, call, docker):
        assert contents(docker) == self.before, call
        assert docker.all_containers.keys() == self.start.all_containers.keys(), call

    def assert_is_done(self, call, docker):
        """At most the tidying up may be left, for the next change."""
        if (found := contents(docker)) != self.goal:
            left = [key for key in found | self.goal if found.get(key) != self.goal.get(key)]
            assert all(UNTIDY.fullmatch(key) for key in left), call
            sind(docker, self.change.command if "upgrade" in self.change.command else "power on *.*")
            assert contents(docker) == self.goal, call

    def assert_can_be_repaired(self, call, docker):
        """Many faults leave the same behind, which is repaired only once."""
        left = contents(docker)
        if (key := repr(sorted(left.items()))) in self._repaired:
            return
        # A lock that never started is for its next holder to remove.
        left.pop(f"container {REALM}-lock", None)
        if self.change.clean_up and left != self.before:
            self._assert_leads_to(self.before, self.change.clean_up, call, docker.copy())
        # What has a node, or is recorded as having one, must be cleaned up first.
        if not (self.change.clean_up and _nodes(left) != _nodes(self.before)):
            self._assert_leads_to(self.goal, self.change.command, call, docker.copy())
        self._repaired.add(key)

    def _assert_leads_to(self, wanted, command, call, docker):
        said = sind(docker, command, code=None).stderr
        assert contents(docker) == wanted, f"{call}, and then {command}\n{said}"
        self.assert_others_are_untouched(call, docker)


def _nodes(found):
    record = found.get("file lab-state/records/clusters/dev.json", {})
    return [key for key in found if key.startswith("container lab-dev-")], record["nodes"] if record.get(
        "ready"
    ) else None


@pytest.fixture(params=CHANGES)
def sweep(request, monkeypatch):
    make_repeatable(monkeypatch)
    gc.freeze()  # or each collection walks through all that pytest has loaded
    yield Sweep(request.param)
    gc.unfreeze()


def test_a_failure_is_told_and_then_undone_or_repaired(sweep):
    for call, docker, result in sweep.runs(fail):
        if result.code == 0:
            assert "Warning: " in result.stderr or contents(docker) == sweep.goal, call
            sweep.assert_is_done(call, docker)
            continue
        assert (result.code, result.stderr.count("Error: ")) == (1, 1), call
        assert "the injected fault" in result.stderr, call
        if sweep.change.rolls_back:
            sweep.assert_is_as_before(call, docker)
        else:
            sweep.assert_can_be_repaired(call, docker)


def test_a_signal_ends_it_and_leaves_nothing_half_done_for_good(sweep):
    for call, docker, result in sweep.runs(interrupt):
        assert result.code == INTERRUPTED, call
        if not sweep.change.rolls_back:
            sweep.assert_can_be_repaired(call, docker)
        elif "Rolling back" in result.stderr or contents(docker) == sweep.before:
            sweep.assert_is_as_before(call, docker)
        else:  # it came after the change had worked
            sweep.assert_is_done(call, docker)


def test_what_a_kill_leaves_can_be_removed_or_repaired(sweep):
    for call, docker in zip(sweep.calls, sweep.moments, strict=True):
        sweep.assert_can_be_repaired(call, docker)
