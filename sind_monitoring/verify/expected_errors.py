"""The errors that planned downtime or a busy host is known to cause. Any other fails the verdict."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from sind_monitoring.agent import deadlines
from sind_monitoring.config.roles import ROLES, Role
from sind_monitoring.errors import InputError
from sind_monitoring.query.model import SECOND, LogLine, Logs
from sind_monitoring.query.search import log_filter
from sind_monitoring.verify.downtimes import PlannedDowntime
from sind_monitoring.verify.samples import Span
from sind_monitoring.verify.subject import Subject

# A call that began while a node was away can time out this long after its return.
LAG = 60
# slurmctld lists the nodes that did not respond only every five minutes, also if they have since.
_LISTING_LAG = 300 + LAG
# A probe that was sent while the node was away may still be under way.
_PROBE_LAG = 5

_SLURM_UNIT = re.compile(r"slurm(ctld|d|dbd|restd)\.service|.*slurmstepd\.scope")
_BODY = re.compile(r"\berror: (.*)")
_ADDRESS = re.compile(r"[0-9.]+")


@dataclass(frozen=True)
class Effect:
    """An error of a Slurm daemon. All nodes of its `host` must be away, or if it has none, one of `roles`."""

    pattern: re.Pattern[str]
    roles: tuple[Role, ...]
    lag: float


def _effects(roles: tuple[Role, ...], *patterns: str, lag: float = LAG) -> list[Effect]:
    host = r"(?P<host>[-\w.,\[\]]+?)"
    return [Effect(re.compile(one.replace("<host>", host)), roles, lag) for one in patterns]


_BROKEN = (
    r"(Connection (refused|timed out|reset by peer)|No route to host|Broken pipe|No error|Success"
    r"|Socket timed out on send/recv operation|Zero Bytes were transmitted or received"
    r"|Unexpected missing socket error|Transport endpoint is not connected|Communication connection failure"
    r"|Resource temporarily unavailable|Unable to contact slurm controller \(\w+ failure\))"
)
# No daemon ever connects to slurmrestd.
_PEERS = tuple(role for role in ROLES if role != "api")

EFFECTS = (
    # A node that is off answers nobody.
    *_effects(
        _PEERS,
        rf"\w+: \[<host>:\d+\] .*failed: {_BROKEN}",
        rf"\w+: \[(socket:\[\d+\]|\(null\))\] .*failed: {_BROKEN}",
        rf"_rpc_\w+: unable to send message to \w+: {_BROKEN}",
        rf"(Failed to send MESSAGE_TASK_EXIT|connect io): {_BROKEN}",
        rf"Error connecting slurm stream socket at <host>:\d+: {_BROKEN}",
    ),
    *_effects((), r"Nodes <host> not responding", lag=_LISTING_LAG),
    # Jobs lose a worker.
    *_effects(
        ("worker",),
        r"Nodes <host> not responding, setting DOWN",
        r"\*\*\* (JOB|STEP) \S+ ON \S+ CANCELLED AT \S+ DUE TO (NODE FAILURE|JOB REQUEUE).*",
        r"find_job: could not find JobId=\d+ SLUID=\w+ by SLUID but could by job_id",
        r"agent waited too long for nodes to respond, abort .*",
        r"\w+: Revoking job .* due to nodes not responding",
        r"A node ping cycle took more than \d+ seconds\..*",
        r"Node <host> (rebooted \d+ secs ago|unexpectedly rebooted.*)",
        # Saved jobs still name a deleted worker.
        r'\w+: (lookup failure for node|invalid node specified:) "<host>"',
        r"Node <host> has vanished from configuration",
        r"Invalid (req_|exc_)?nodes \(<host>\) for JobId=.*",
    ),
    # A standby that is told of a changed worker, or takes over, zeroes its settings and reads them again. A
    # connection that arrives in that moment is given keepalive times of 0, and a look at the primary
    # finds no StateSaveLocation. No slurm.conf can prevent either.
    *_effects(
        ("controller", "worker"),
        r"Unable to set keepalive (interval|probes|socket time): Invalid argument",
        r"get_last_heartbeat: heartbeat open attempt failed from \(null\)/heartbeat\.",
    ),
    *_effects(
        ("db",),
        r"\w+: failed to open persistent connection to host:<host>:\d+: .*",
        r"\w+: failed to send persistent connection init message to <host>:\d+",
        rf"(Sending PersistInit msg|(Failure sending message|Sending message type \w+): -?\d+): {_BROKEN}",
        r"\w+: No response to persist_init",
        r"\w+: Something happened with the receiving/processing of the persistent .* to <host>:\d+: .*",
        r"Getting response to message type: \w+",
    ),
    *_effects(
        ("controller", "db"),
        r"\w+: persistent connection (for fd )?\d+ experienced .*",
        rf"\w+: read of fd \d+ failed: {_BROKEN}",
    ),
    *_effects(
        ("controller",),
        r"ControlMachine <host> not responding, BackupController\d+ \S+ taking over",
        rf"con_close_on_poll_error: \S+ socket error encountered while polling: {_BROKEN}",
        r"Invalid RPC received \w+ while in standby mode",
        rf"_shutdown_bu_thread:send/recv <host>: {_BROKEN}",
        rf"\w+: TRIGGER_TYPE_BU_CTLD_RES_OP send failure: {_BROKEN}",
        rf"Unable to register: {_BROKEN}",
        r"\w+: REQUEST_CONTROL reply but backup not completely done relinquishing control\..*",
        r"Processing last message from connection .*",
        r"A new registration for cluster .* I am already talking to that cluster .*",
        # It has lost the last seconds of its state.
        r"JobId=\d+ (SLUID=\w+ )?already running, do not launch second copy",
        r"Duplicate jobid on nodes .*",
    ),
)

# What a node says of its own shutdown: Docker's mounts are not its to remove, and its jobs are killed.
_UNMOUNT = re.compile(r"Failed unmounting .*")
_KILLED = re.compile(r"\*\*\* (JOB|STEP) \S+ ON \S+ CANCELLED AT .*")


# slurmctld times 1,000 calls at each start and reconfigure, and complains if they took more than 0.2 ms.
_HIGH_LATENCY = re.compile(r"\berror: High latency for 1000 calls to gettimeofday\(\): \d+ microseconds$")
BUSY_HOST = "the host was busy while slurmctld timed its clock"


def for_any_time(line: LogLine) -> str:
    """Why an error is expected whatever was done to the cluster, or nothing."""
    return BUSY_HOST if line.unit == "slurmctld.service" and _HIGH_LATENCY.search(line.message) else ""


def for_line(subject: Subject, line: LogLine) -> PlannedDowntime | None:
    """The planned downtime that explains an error, if one does."""
    time = line.time / SECOND
    if line.unit.endswith(".mount") and _UNMOUNT.fullmatch(line.message):
        return subject.downtime(line.node, time)
    if not (subject.downtimes and _SLURM_UNIT.fullmatch(line.unit) and (body := _BODY.search(line.message))):
        return None
    if _KILLED.fullmatch(body[1]) and (own := subject.downtime(line.node, time)):
        return own
    for effect in EFFECTS:
        if found := effect.pattern.fullmatch(body[1]):
            return _cause(subject, effect, found.groupdict().get("host"), line.node, time)
    return None


def _cause(
    subject: Subject, effect: Effect, host: str | None, teller: str, time: float
) -> PlannedDowntime | None:
    if host and not _ADDRESS.fullmatch(host):
        named = [subject.downtime(node, time, after=effect.lag) for node in _nodes(subject, host)]
        return named[0] if named and all(named) else None
    # A deleted worker explains for ever only the lines that name it.
    causes = [
        downtime
        for node in subject.downtimes
        if node == teller or subject.nodes[node].role in effect.roles
        if (downtime := subject.downtime(node, time, after=effect.lag)) and time <= downtime.gone + effect.lag
    ]
    return max(causes, key=lambda downtime: (min(downtime.end, time), downtime.start), default=None)


def _nodes(subject: Subject, host: str) -> tuple[str, ...]:
    """The nodes of a host list, of a full name, or of the name that Docker gives an address."""
    name = host.partition(".")[0].removeprefix(f"{subject.realm}-{subject.cluster}-")
    try:
        return log_filter(nodes=[name]).nodes
    except InputError:
        return ()


def for_set_down(subject: Subject, worker: str, time: float) -> PlannedDowntime | None:
    """A worker that has lost jobs sets itself down as it boots, or else once a controller is back."""
    if own := subject.downtime(worker, time):
        return own
    controllers = (
        subject.downtime(node.name, time) for node in subject.record.spec.managed_nodes("controller")
    )
    since = min((downtime.start for downtime in controllers if downtime), default=time)
    return next(
        (downtime for downtime in subject.downtimes.get(worker, ()) if since < downtime.end < time), None
    )


def takeovers(downtime: PlannedDowntime) -> tuple[Span, Span]:
    """Neither controller of a pair answers while control passes, as one leaves and as it returns."""
    return (downtime.start, min(downtime.start + LAG, downtime.end) + LAG), (
        downtime.end - LAG,
        downtime.end + LAG,
    )


def for_probe(subject: Subject, node: str) -> Iterator[tuple[PlannedDowntime, Span]]:
    """The times in which this node's daemon may fail its probes, and why."""
    controllers = [one.name for one in subject.record.spec.managed_nodes("controller")]
    paired = node in controllers and len(controllers) > 1
    for downtime in subject.downtimes.get(node, ()):
        yield downtime, (downtime.start, downtime.end + (LAG if paired else _PROBE_LAG))
    for other in controllers if paired else ():
        for downtime in subject.downtimes.get(other, ()) if other != node else ():
            yield from ((downtime, span) for span in takeovers(downtime))


REASON = "sind drain --deadline"

_REQUEUED = re.compile(rf"{re.escape(deadlines.REQUEUED)} job (\S+) \(JobId=(\d+)\) from \S+")
_KILLED_FOR_REQUEUE = re.compile(
    r"\berror: \*\*\* (?:JOB|STEP) ([\d+]+)\S* ON \S+ CANCELLED AT \S+ DUE TO JOB REQUEUE \*\*\*$"
)


class Requeues:
    """Read from the controllers' own lines, so a requeue by anyone else stays an error."""

    def __init__(self, subject: Subject, logs: Logs) -> None:
        self._subject, self._logs = subject, logs
        self._times: dict[str, list[float]] | None = None

    def reason(self, line: LogLine) -> str:
        """Why this error is expected, or nothing."""
        if not (killed := _KILLED_FOR_REQUEUE.search(line.message)):
            return ""
        time = line.time / SECOND
        return REASON if any(at - 1 <= time <= at + LAG for at in self._read().get(killed[1], ())) else ""

    def _read(self) -> dict[str, list[float]]:
        if self._times is None:
            subject = self._subject
            wider = replace(subject, start=max(subject.start - LAG, subject.record.created))
            self._times = {}
            for line in self._logs.lines(wider.lines(text=deadlines.REQUEUED)):
                if line.unit.startswith(deadlines.UNIT) and (found := _REQUEUED.fullmatch(line.message)):
                    for name in found.groups():
                        self._times.setdefault(name, []).append(line.time / SECOND)
        return self._times
