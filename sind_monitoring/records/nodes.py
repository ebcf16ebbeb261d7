"""A node as Slurm lists it, and the state of a worker that every command and dashboard goes by."""

from __future__ import annotations

import calendar
import re
import time
from collections.abc import Mapping
from typing import Literal, NamedTuple

DRAIN = "drain"
MAINTENANCE = "maintenance"
ROLLOUT = "rollout"
# The reason with which sind sets a worker down to delete it.
DELETING = "sind delete worker"

_TIME = "%Y-%m-%dT%H:%M:%SZ"
# Slurm appends its own findings after " : ".
_REASON = re.compile(
    rf"({DRAIN}|{MAINTENANCE}|{ROLLOUT})(?:, deadline (\d{{4}}-\d\d-\d\dT\d\d:\d\d:\d\dZ))?(?:$| ?: (.*))"
)
# How the reasons start with which slurmctld drains a worker that has less than its settings say.
REGISTRATION_FAULT = re.compile(
    r"Low (RealMemory|TmpDisk|CPUs|socket)|Bad core count|gres/\S+ (count|GRES|autodetected)", re.IGNORECASE
)
LIST_NODES = ("scontrol", "--all", "--oneliner", "show", "nodes")

State = Literal[
    "ready",
    "reserved",
    "rebooting",
    "powered_down",
    "draining",
    "drained",
    "maintenance",
    "unresponsive",
    "down",
    "frozen",
    "off",
    "unknown",
]
# Nothing is wrong with such a worker, though only one that is ready can run a job now.
SOUND: tuple[State, ...] = ("ready", "reserved", "rebooting", "powered_down")

_FAULTS = {"INVALID_REG": "inval", "DOWN": "down", "FAIL": "fail"}
_SWITCHED_OFF = ("POWERING_DOWN", "POWERED_DOWN", "POWERING_UP")
_FIELD = re.compile(
    r"(?:^| )(NodeName|State|CPUTot|RealMemory|Weight|Partitions|SlurmdStartTime|Gres|GresUsed)=(\S+)"
)
# Who gave the reason and when, and the fields that follow it.
_SIGNATURE = re.compile(r" \[[^\s@\]]+@[^\]]+\](?: \w+=.*)?\s*$")


class DrainReason(NamedTuple):
    """A node's reason in Slurm, such as `drain, deadline 2026-12-25T08:30:00Z: new firmware`.

    There a deadline passes to a backup controller as the drain does, and ends with it. `kind` is empty for
    a reason that sind did not give. `deadline` is in epoch seconds.
    """

    kind: str = ""
    deadline: int | None = None
    text: str = ""

    @classmethod
    def parse(cls, reason: str) -> DrainReason:
        match = _REASON.match(reason)
        if not match:
            return cls(text=reason)
        try:
            deadline = calendar.timegm(time.strptime(match[2], _TIME)) if match[2] else None
        except ValueError:
            return cls(text=reason)
        return cls(match[1], deadline, match[3] or "")

    def __str__(self) -> str:
        head = self.kind if self.deadline is None else f"{self.kind}, deadline {stamp(self.deadline)}"
        return ": ".join(filter(None, (head, self.text)))


def stamp(seconds: float) -> str:
    return time.strftime(_TIME, time.gmtime(seconds))


class SlurmNode(NamedTuple):
    """`fields` has scontrol's names. It is also how the check agent sends a node."""

    fields: Mapping[str, str]

    @property
    def flags(self) -> frozenset[str]:
        """The base state and the flags, such as MIXED and DRAIN."""
        return frozenset(self.fields.get("State", "UNKNOWN").split("+"))

    def has(self, *flags: str) -> bool:
        """Whether it has any of these."""
        return not self.flags.isdisjoint(flags)

    @property
    def reason(self) -> str:
        return self.fields.get("Reason", "")

    @property
    def weight(self) -> int:
        return int(self.fields.get("Weight", 1))

    @property
    def partitions(self) -> list[str]:
        return self.fields["Partitions"].split(",") if "Partitions" in self.fields else []

    @property
    def busy(self) -> bool:
        return self.has("ALLOCATED", "MIXED", "COMPLETING")

    @property
    def free(self) -> bool:
        """Idle, and neither reserved nor planned for a job."""
        return self.flags == {"IDLE"}

    @property
    def drained(self) -> bool:
        """Also while it is still draining."""
        return self.has("DRAIN")

    @property
    def fault(self) -> str:
        """The word for what has taken it out of service, if that is no drain, which is somebody's choice."""
        return next((word for flag, word in _FAULTS.items() if self.has(flag)), "")

    @property
    def in_service(self) -> bool:
        return not (self.drained or self.fault)

    @property
    def responding(self) -> bool:
        """Slurm expects no answer from a node that its power saving has switched off."""
        return not self.has("NOT_RESPONDING") or self.has(*_SWITCHED_OFF)

    @property
    def state(self) -> State:
        """Whether it can run a job now, and if not, why.

        A busy node that is due for a reboot or for power saving gets further jobs until it is idle. A node
        in an ordinary reservation runs that reservation's jobs, so only one for maintenance counts here.
        """
        has, idle = self.has, not self.busy
        states: tuple[tuple[State, bool], ...] = (
            ("down", bool(self.fault)),
            ("unresponsive", not self.responding),
            ("drained" if idle else "draining", self.drained),
            ("unknown", not has("IDLE", "MIXED", "ALLOCATED")),
            ("reserved", has("MAINTENANCE")),
            ("rebooting", has("REBOOT_ISSUED") or (idle and has("REBOOT_REQUESTED"))),
            ("powered_down", has(*_SWITCHED_OFF) or (idle and has("POWER_DOWN"))),
        )
        return next((state for state, applies in states if applies), "ready")

    @property
    def availability(self) -> str:
        """`state`, as the dashboards divide it. A blocked node is held for a job on its neighbours."""
        if self.state == "ready":
            return "busy" if self.busy or self.has("BLOCKED") else "idle"
        return "fail" if self.fault == "fail" else self.state

    @property
    def schedulable(self) -> bool:
        """Whether a job without a reservation can count on it. Slurm boots a node for a job, or waits."""
        return self.in_service and self.responding and not self.has("FUTURE", "MAINTENANCE", "RESERVED")

    @property
    def registered(self) -> bool:
        """Whether slurmctld has heard from the node since it started, and still does."""
        started = self.fields.get("SlurmdStartTime") not in ("None", "Unknown")
        return started and not self.has("NOT_RESPONDING", "UNKNOWN")

    @property
    def drain_reason(self) -> DrainReason:
        return DrainReason.parse(self.reason)

    @property
    def deadline(self) -> int | None:
        """When its drain requeues the jobs, in epoch seconds."""
        return self.drain_reason.deadline if self.drained else None

    @property
    def sinfo_state(self) -> str:
        """The word of `sinfo --format %T`, without its suffix. The order is that of node_state_string()."""
        has, allocated = self.has, self.has("ALLOCATED", "MIXED")
        words = (
            ("inval", has("INVALID_REG")),
            ("maint", has("MAINTENANCE") and not (allocated or has("DRAIN", "DOWN"))),
            ("reboot", has("REBOOT_REQUESTED", "REBOOT_ISSUED") and not allocated),
            ("draining" if self.busy else "drained", has("DRAIN")),
            ("failing" if self.busy else "fail", has("FAIL")),
            ("down", has("DOWN")),
            ("allocated", has("ALLOCATED")),
            ("completing", has("COMPLETING")),
            ("mixed", has("MIXED")),
            ("future", has("FUTURE")),
            ("unknown", not has("IDLE")),
            ("idle", has("NOT_RESPONDING", "POWER_DOWN", "POWERING_DOWN", "POWERED_DOWN", "POWERING_UP")),
            ("reserved", has("RESERVED")),
            ("blocked", has("BLOCKED")),
            ("planned", has("PLANNED")),
        )
        return next((word for word, applies in words if applies), "idle")


def parse_nodes(listing: str) -> dict[str, SlurmNode]:
    """Reads the output of LIST_NODES. Free text comes last in a line, so the first field of a name counts."""
    nodes = {}
    for line in listing.split("\n"):
        head, _, reason = line.partition(" Reason=")
        fields = dict(reversed(_FIELD.findall(head)))
        if "NodeName" in fields and "State" in fields:
            nodes[fields["NodeName"]] = SlurmNode({**fields, "Reason": _SIGNATURE.sub("", reason)})
    return nodes


def saved_reason(node_state: bytes, name: str) -> str | None:
    """A node's reason in slurmctld's file `node_state`, or None if the file lacks the node.

    The node's name and host name are followed by its comment, its extra and its reason. Each text has its
    length before it, and a NUL after it unless it is unset.
    """
    _, found, rest = node_state.rpartition(((len(name) + 1).to_bytes(4, "big") + f"{name}\0".encode()) * 2)
    for _ in range(3):
        end = 4 + int.from_bytes(rest[:4], "big")
        text, rest = rest[4:end], rest[end:]
    return text[:-1].decode(errors="replace") if found else None


def partitions(nodes: Mapping[str, SlurmNode]) -> dict[str, list[str]]:
    """The members of each partition."""
    members: dict[str, list[str]] = {}
    for name, node in nodes.items():
        for partition in node.partitions:
            members.setdefault(partition, []).append(name)
    return members


def worker_state(
    node: SlurmNode | None, container: str = "running", *, maintenance: bool = False, outage: bool = False
) -> State:
    """`node` is None if Slurm did not tell, and `container` is Docker's word for its state.

    An open `outage` counts as down, as Slurm takes minutes to notice a slurmd that has crashed.
    """
    states: tuple[tuple[State, bool], ...] = (
        ("maintenance", maintenance),
        ("frozen", container == "paused"),
        ("off", container != "running"),
        ("down", outage),
    )
    return next((state for state, applies in states if applies), node.state if node else "unknown")
