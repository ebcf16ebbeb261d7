"""A report's events. The lines are as systemd and Slurm 26.05 write them."""

import pytest

from sind_monitoring.boards import events
from sind_monitoring.boards.events import NodeEvent
from sind_monitoring.boards.journal import Journal
from sind_monitoring.boards.sampling import Scope
from tests.doubles.fake_sources import FakeLogs
from tests.support.report_jobs import START, logged

STOPPED, KILLED = "{}: Deactivated successfully.", "{}: Failed with result 'signal'."
STARTED = "Started {} - Slurm daemon."


def unit(at, said, name="slurmd", node="worker-0"):
    return logged(at, said.format(f"{name}.service"), node, f"{name}.service")


def journald(at, said):
    return unit(at, f"Journal {said}", "systemd-journald")


def update(at, node, state, reason=None, by="update_node"):
    head = f"[2027-01-15T08:00:00.000] {by}: node {node}"
    given = [logged(at, f"{head} reason set to: {reason}")] if reason else []
    return [*given, logged(at + 0.001, f"{head} state set to {state}")]


def told(lines, marks=()):
    journal = Journal(FakeLogs(lines), Scope("sind", "dev", START, START + 3600))
    return [(round(event.time - START), event.text) for event in events.joined(events.logged(journal), marks)]


CASES = {
    "a boot": ([journald(1, "started"), unit(2, STARTED)], []),
    "a restart": ([unit(5, STOPPED), unit(6, STARTED)], [(5, "slurmd restarted on worker-0")]),
    "a stop": ([unit(5, STOPPED, "munge")], [(5, "munge stopped on worker-0")]),
    "a long stop": (
        [unit(5, STOPPED), unit(99, STARTED)],
        [(5, "slurmd stopped on worker-0"), (99, "slurmd started on worker-0")],
    ),
    "a crash": (
        [unit(5, KILLED), unit(7, STARTED)],
        [(5, "slurmd failed on worker-0 (signal)"), (7, "slurmd started on worker-0")],
    ),
    "a reboot": ([unit(5, STOPPED), journald(8, "stopped"), journald(12, "started"), unit(14, STARTED)], []),
    "a crash before a reboot": (
        [unit(5, KILLED), journald(8, "stopped"), journald(12, "started"), unit(14, STARTED)],
        [(5, "slurmd failed on worker-0 (signal)")],
    ),
    "a reconfigure": (
        [
            logged(5, "Processing Reconfiguration Request"),
            logged(5.01, "Reconfigure signal (SIGHUP) received"),
        ],
        [(5, "slurmctld reconfigured on controller")],
    ),
    "an apply": (
        [unit(9, f"Started {{}} - sind apply: rolled back a.lua (begun at {START + 5}.100).", "sind-apply")],
        [(5, "sind apply: rolled back a.lua")],
    ),
    "a drain": (
        [
            *update(5, "worker-1", "DRAINING", "fan {{node}}"),
            *update(20, "worker-1", "DRAINED"),
            *update(30, "worker-1", "IDLE"),
            *update(40, "worker-1", "IDLE"),
        ],
        [(5, "worker-1 drained: fan {{node}}"), (30, "worker-1 resumed")],
    ),
    "Slurm's own drain": (
        update(5, "worker-1", "DRAIN", by="drain_nodes"),
        [(5, "worker-1 drained by Slurm")],
    ),
    "many nodes at once": (
        [line for n in range(6, 12) for line in update(5 + n / 100, f"worker-{n}", "DOWN", "rack")],
        [(5, "worker-6, worker-7, worker-8, worker-9 and 2 more set down: rack")],
    ),
}


@pytest.mark.parametrize(("lines", "expected"), CASES.values(), ids=CASES)
def test_the_logs_name_what_happened(lines, expected):
    assert told(lines) == expected


def test_a_mark_stays_only_if_the_logs_do_not_say_more():
    lines = [
        *update(5, "worker-1", "DRAINED", "fan replacement"),
        unit(50, STOPPED, "slurmctld", "controller"),
        unit(51, STARTED, "slurmctld", "controller"),
    ]
    marks = [
        NodeEvent(START + at, kind, node, "{{node}}: {{reason}}", "gray", reason)
        for at, kind, node, reason in (
            (15, events.NODE_STATES, "worker-1", "fan repl"),
            (20, events.NODE_STATES, "worker-2", "fan replacement"),
            (30, events.NODE_STATES, "worker-1", "Not responding"),
            (51, events.RESETS, "controller", "explained"),
            (500, events.RESETS, "controller", "unexplained"),
        )
    ]
    assert told(lines, marks) == [
        (5, "worker-1 drained: fan replacement"),
        (20, "worker-2: fan replacement"),
        (30, "worker-1: Not responding"),
        (50, "slurmctld restarted on controller"),
        (500, "controller: unexplained"),
    ]
