"""What is judged: a cluster's record, a window of time, and the state of its nodes at the end of it."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from sind_monitoring.config import slurmconf
from sind_monitoring.config.model import NodeSpec
from sind_monitoring.query.model import SECOND, LogFilter
from sind_monitoring.realm.state import ClusterRecord
from sind_monitoring.records.nodes import SlurmNode
from sind_monitoring.render.environment import quoted
from sind_monitoring.verify import downtimes
from sind_monitoring.verify.downtimes import PlannedDowntime
from sind_monitoring.verify.jobs import JobRecords
from sind_monitoring.verify.model import Finding, Status
from sind_monitoring.verify.samples import Sample

# The settings of Slurm that a verdict depends on.
Setting = Literal["DebugLevel", "HealthCheckProgram", "SlurmctldDebug", "SlurmdSyslogDebug", "TaskEpilog"]


@dataclass(frozen=True)
class NodeState:
    """`container` is Docker's word for its state, or `missing`. `slurm` is a worker's, if it is known."""

    container: str
    slurm: SlurmNode | None = None


@dataclass(frozen=True)
class Subject:
    """All from `states` on is from the last look, which began at `end` and took `looking` seconds.

    `samples` is None if no look was taken, and `settings` is empty if slurmctld did not answer.
    `health_check_reasons` tells how the reasons of the HealthCheckProgram's drains may start.
    """

    realm: str
    record: ClusterRecord
    start: float
    end: float
    states: Mapping[str, NodeState] = field(default_factory=dict)
    looking: float = 0
    samples: Sequence[Sample] | None = None
    settings: Mapping[str, str] = field(default_factory=dict)
    jobs: JobRecords = field(default_factory=JobRecords)
    health_check_reasons: Callable[[], tuple[str, ...]] = tuple

    @property
    def cluster(self) -> str:
        return self.record.spec.name

    @property
    def selector(self) -> str:
        return f"realm={quoted(self.realm)},cluster={quoted(self.cluster)}"

    @property
    def running(self) -> set[str]:
        return {name for name, state in self.states.items() if state.container == "running"}

    def last(self, seconds: float | None) -> "Subject":
        """The subject with only the end of its window, or for None with all of it."""
        return self if seconds is None else replace(self, start=max(self.start, self.end - seconds))

    @cached_property
    def downtimes(self) -> dict[str, list[PlannedDowntime]]:
        by_node: dict[str, list[PlannedDowntime]] = {}
        for downtime in downtimes.of(self.record.events, self.present):
            by_node.setdefault(downtime.node, []).append(downtime)
        return by_node

    @cached_property
    def nodes(self) -> dict[str, NodeSpec]:
        """Deleted workers too. Nobody knows any more whether they were managed."""
        gone = {name: NodeSpec(name, "worker", managed=False) for name in self.downtimes}
        return gone | {node.name: node for node in self.record.spec.nodes}

    @cached_property
    def present(self) -> set[str]:
        """The nodes that have not been deleted."""
        return {node.name for node in self.record.spec.nodes}

    def born(self, node: str) -> float:
        """When the first node of this name was ordered."""
        first = next((event for event in self.record.events if event.node == node), None)
        return first.time if first and first.action == "create" else self.record.created

    def downtime(
        self, node: str, time: float, *, before: float = 0, after: float = 0
    ) -> PlannedDowntime | None:
        """The latest that holds at this time, if each begins `before` earlier and lasts `after` longer."""
        own = (one for one in reversed(self.downtimes.get(node, ())) if one.affects_slurm)
        return next((one for one in own if one.start - before <= time <= one.end + after), None)

    def absence(
        self, node: str, time: float, *, unit: str = "", before: float = 0, after: float = 0
    ) -> PlannedDowntime | None:
        """As `downtime`, but the restart of a service counts only for that `unit`."""
        own = (one for one in reversed(self.downtimes.get(node, ())) if one.unit in ("", unit))
        return next((one for one in own if one.start - before <= time <= one.end + after), None)

    def setting(self, key: Setting) -> str:
        """One of slurm.conf or slurmdbd.conf, as slurmctld has it or else as the cluster was created."""
        sections = self.record.spec.slurm
        given = {**slurmconf.effective(sections, "slurm.slurmdbd"), **slurmconf.effective(sections)}
        if "slurmddebug" in given:  # sind makes the one follow the other
            given.setdefault("slurmdsyslogdebug", given["slurmddebug"])
        return self.settings.get(key.lower()) or (given[key.lower()].value if key.lower() in given else "")

    def lines(
        self, *, units: tuple[str, ...] = (), levels: tuple[str, ...] = (), text: str = ""
    ) -> LogFilter:
        start, end = int(self.start * SECOND), math.ceil(self.end * SECOND)
        return LogFilter(self.cluster, (), units, levels, text, start, end)

    def at_end(self, check: str, status: Status, node: str, summary: str, *evidence: str) -> Finding:
        return Finding(check, status, node, self.end, self.end, summary, evidence)
