"""Which scrapes a verdict rests on."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from sind_monitoring.config.roles import ROLES
from sind_monitoring.stack.targets import (
    DEFAULT_INTERVAL,
    LONGEST_TIMEOUT,
    SHORTEST_STATES_INTERVAL,
    SLURM_ENDPOINTS,
    STATES_JOB,
)
from sind_monitoring.verify.rules import Rules
from sind_monitoring.verify.subject import Subject

_BY_USER = re.compile(r"\bslurm_(user|account)_")
_OTHER_SLURM = re.compile(r"\bslurm_(?!user_|account_)")
_STATES = re.compile(r"\bsind_slurm_")


@dataclass(frozen=True)
class Source:
    """Samples that must keep coming from one of `nodes`. `labels` tell their series from the others.

    Where a scrape that brought no data leaves a sample too, `value` is that of the others.
    """

    title: str
    metric: str
    nodes: tuple[str, ...]
    interval: int
    labels: tuple[tuple[str, str], ...] = ()
    value: float | None = None

    @property
    def node(self) -> str:
        """The one that a finding is about, if there is only one."""
        return self.nodes[0] if len(self.nodes) == 1 else ""

    def owns(self, labels: dict[str, str]) -> bool:
        return all(labels.get(name) == value for name, value in self.labels)

    def counts(self, value: float) -> bool:
        return self.value in (None, value)


def interval(subject: Subject, default: int = DEFAULT_INTERVAL) -> int:
    monitoring = subject.record.spec.monitoring
    return (monitoring and monitoring.interval) or default


def longest_pause(seconds: int) -> float:
    """Long enough for one lost scrape at the default interval, and not for two."""
    return 2 * seconds + LONGEST_TIMEOUT


def sources(subject: Subject, rules: Rules | None) -> Iterator[Source]:
    """Those that the built-in checks and the rules need. None stands for any rules."""

    def needed(names: re.Pattern[str]) -> bool:
        return rules is None or any(names.search(rule.query) for rule in rules.metrics)

    every = interval(subject)
    for node in subject.nodes.values():
        yield Source("resource use", "sind_node_up", (node.name,), every)
        yield Source("OOM kills", "sind_node_oom_kills_total", (node.name,), every)
        daemon = ROLES[node.role].daemon or ""
        for check in ROLES[node.role].probes if node.managed else ():
            labels = (("service", daemon), ("check", check))
            yield Source(f"the {check} probe of {daemon}", "probe_success", (node.name,), every, labels)

    controllers = tuple(node.name for node in subject.record.spec.managed_nodes("controller"))
    if not controllers:
        return
    for job, _, default in SLURM_ENDPOINTS:
        if needed(_BY_USER if job == "slurm-users" else _OTHER_SLURM):
            yield Source(job, "up", controllers, interval(subject, default), (("job", job),), value=1)
    if needed(_STATES):
        # A standby answers this scrape too, but without the series.
        seconds = max(every, SHORTEST_STATES_INTERVAL)
        yield Source(STATES_JOB, "sind_slurm_in_control", controllers, seconds, value=1)


def own_targets(subject: Subject) -> Iterator[Source]:
    """The user's endpoints. They need not run all the time, so only an attempt at each is waited for."""
    monitoring = subject.record.spec.monitoring
    for target in monitoring.targets if monitoring else ():
        nodes = [node.name for node in subject.record.spec.nodes if target.is_on(node.name, node.role)]
        for place in [target.host] if target.host else nodes:
            yield Source(target.name, "up", (place,), interval(subject), (("job", target.name),))


def due(subject: Subject, rules: Rules | None, running: Collection[str]) -> Iterator[Source]:
    """The scrapes that a verdict waits for. Only rules need any, as the last look does for all else."""
    if rules and not rules.metrics:
        return
    monitoring = subject.record.spec.monitoring
    hosts = {target.host for target in (monitoring.targets if monitoring else ()) if target.host}
    for source in (*sources(subject, rules), *own_targets(subject)):
        # The exporter also reports on a node that is off, which proves it alive when all are.
        listed = source.metric == "sind_node_up" and source.node in subject.present
        if listed or any(node in running or node in hosts for node in source.nodes):
            yield source
