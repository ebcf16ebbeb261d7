"""The errors that planned downtime or a busy host is known to cause. Any other fails the verdict."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sind_monitoring.cluster.events import MIGRATE
from sind_monitoring.config.roles import ROLES, Role
from sind_monitoring.errors import InputError
from sind_monitoring.query.model import SECOND, LogLine
from sind_monitoring.query.search import log_filter
from sind_monitoring.verify import applies
from sind_monitoring.verify.downtimes import PlannedDowntime, command, reason
from sind_monitoring.verify.samples import Span
from sind_monitoring.verify.slurm_lines import SlurmError
from sind_monitoring.verify.subject import Subject

# A call that began while a node was away can time out this long after its return.
LAG = 60
# slurmctld lists the nodes that did not respond only every five minutes, also if they have since.
_LISTING_LAG = 300 + LAG
# A probe that was sent while the node was away may still be under way.
PROBE_LAG = 5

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
    *_effects((), r"Munge (en|de)code failed: Failed to (access|connect to) .*|If munged is up, restart .*"),
    # Jobs lose a worker.
    *_effects(
        ("worker",),
        r"Nodes <host> not responding, setting DOWN",
        r"find_job: could not find JobId=\d+ SLUID=\w+ by SLUID but could by job_id",
        r"agent waited too long for nodes to respond, abort .*",
        r"\w+: Revoking job .* due to nodes not responding",
        r"A node ping cycle took more than \d+ seconds\..*",
        r"Node <host> (rebooted \d+ secs ago|unexpectedly rebooted.*)",
        # Saved jobs still name a deleted worker.
        r'\w+: (lookup failure for node|invalid node specified:) "<host>"',
        r"Could not find record for node '<host>'",
        r"Node <host> has vanished from configuration",
        r"Invalid (req_|exc_)?nodes \(<host>\) for JobId=.*",
    ),
    *_effects(
        ("controller", "worker"),
        r"_slurm_rpc_epilog_complete: could not find JobId=.*",
        # slurmctld ends, or reconfigures, while it still calls a node that does not answer.
        r"agent_fini: left \d+ agent threads active",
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
        r"\w+: Something happened with the receiving/processing of the persistent .* to <host>:\d+: .*",
        r"Getting response to message type: \w+",
        r"Association database appears down, reading from state files\.",
        # slurmdbd without its MariaDB.
        r"mysql_\w+ failed: (1053|1927|2002|2006|2013) (?s:.*)",
        r"unable to re-connect to as_mysql database|DBD_\w+ is 7000",
    ),
    *_effects(
        ("controller", "db"),
        r"\w+: persistent connection (for fd )?\d+ experienced .*",
        rf"\w+: read of fd \d+ failed: {_BROKEN}",
        # A backup that takes over sends itself SIGTERM, which may cut its first call to slurmdbd short.
        r"\w+: No response to persist_init|Sending PersistInit msg: Resource temporarily unavailable",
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
# A slurmd may register between the change of a worker and the reconfigure, or have slept through that.
_OTHER_CONFIG = re.compile(r"Node (\S+) appears to have a different slurm.conf than the slurmctld\..*")
# getaddrinfo finds no name, not even in /etc/hosts, while a node has no network.
_NO_LOOKUP = re.compile(r"_xgetaddrinfo: getaddrinfo\(.*|slurm_set_addr: Unable to resolve .*")
_LOST_A_NODE = re.compile(r"\*\*\* .* DUE TO (NODE FAILURE|JOB REQUEUE).*")


# slurmctld times 1,000 calls at each start and reconfigure, and complains if they took more than 0.2 ms.
_HIGH_LATENCY = re.compile(r"High latency for 1000 calls to gettimeofday\(\): \d+ microseconds")
BUSY_HOST = "the host was busy while slurmctld timed its clock"
# slurmctld says this at each start, and goes on. sstat and the memory limits work without a database.
_NOT_STORED = "Job accounting information gathered, but not stored"
RECONFIGURE = "Slurm read its settings again"


def for_unmount(subject: Subject, line: LogLine) -> PlannedDowntime | None:
    is_unmount = line.unit.endswith(".mount") and _UNMOUNT.fullmatch(line.message)
    return subject.absence(line.node, line.time / SECOND) if is_unmount else None


def for_error(subject: Subject, error: SlurmError) -> str:
    """Why an error is expected, or nothing."""
    if error.daemon == "slurmctld" and _HIGH_LATENCY.fullmatch(error.text):
        return BUSY_HOST
    if error.daemon == "slurmctld" and error.text == _NOT_STORED:
        return "the cluster has a JobAcctGatherType and no accounting database"
    if not subject.downtimes:
        return ""
    if _KILLED.fullmatch(error.text) and (own := subject.absence(error.node, error.time)):
        return own.reason
    if _NO_LOOKUP.fullmatch(error.text):
        return _new_network(subject, error)
    if stale := _OTHER_CONFIG.fullmatch(error.text):
        return _change_of_workers(subject, stale[1], error.time)
    if _LOST_A_NODE.fullmatch(error.text):
        return reason(_lost_node(subject, error))
    for effect in EFFECTS:
        if found := effect.pattern.fullmatch(error.text):
            return reason(_cause(subject, effect, found.groupdict().get("host"), error.node, error.time))
    return ""


def _new_network(subject: Subject, error: SlurmError) -> str:
    own = (one for one in subject.record.events if (one.action, one.node) == (MIGRATE, error.node))
    return next((command(one) for one in own if one.time <= error.time <= (one.finished or one.time)), "")


def _change_of_workers(subject: Subject, worker: str, time: float) -> str:
    own = subject.downtime(worker, time, after=LAG)
    changes = (event for event in subject.record.events if event.action in ("create", "delete"))
    since = min(own.start, time) if own else time
    near = (one for one in changes if one.time <= time and (one.finished or one.time) + LAG >= since)
    return next(map(command, near), "")


def _lost_node(subject: Subject, error: SlurmError) -> PlannedDowntime | None:
    """That of one of the job's own nodes, or where its record is lost, of any worker."""
    runs = list(subject.jobs.runs(error.time - LAG, error.time, error.job_id)) if error.job_id else []
    workers = [name for name, node in subject.nodes.items() if node.role == "worker"]
    nodes = workers if subject.jobs.lack and not runs else [node for run in runs for node in run.nodes]
    found = (
        subject.absence(node, error.time, after=LAG) or for_set_down(subject, node, error.time)
        for node in nodes
    )
    return next((one for one in found if one and error.time <= one.gone + LAG), None)


def _cause(
    subject: Subject, effect: Effect, host: str | None, teller: str, time: float
) -> PlannedDowntime | None:
    host = next((name for name, address in subject.record.addresses.items() if address == host), host)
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
    if own := subject.absence(worker, time):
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


def for_probe(subject: Subject, node: str, reconfigures: Sequence[float]) -> Iterator[tuple[str, Span]]:
    """Why, and when, this node's daemon may fail its probes."""

    def lagged(end: float) -> float:
        """The last look waits out the lag itself."""
        return end if end >= subject.end else min(end + PROBE_LAG, math.nextafter(subject.end, 0))

    controllers = [one.name for one in subject.record.spec.managed_nodes("controller")]
    paired = node in controllers and len(controllers) > 1
    for downtime in subject.downtimes.get(node, ()):
        if downtime.affects_slurm:
            yield downtime.reason, (downtime.start, downtime.end + LAG if paired else lagged(downtime.end))
    for other in controllers if paired else ():
        for downtime in subject.downtimes.get(other, ()) if other != node else ():
            yield from ((downtime.reason, span) for span in takeovers(downtime) if downtime.affects_slurm)
    if node in subject.nodes and subject.nodes[node].role in ("controller", "worker"):
        # slurmctld and every slurmd start themselves again to reconfigure, as they do for a changed worker.
        for event in subject.record.events:
            if event.action in ("create", "delete"):
                yield command(event), (event.time, lagged(event.finished or event.time + LAG))
        for event, (start, end) in applies.spans(
            subject, f"{ROLES[subject.nodes[node].role].daemon}.service"
        ):
            yield command(event), (start, lagged(end))
        yield from ((RECONFIGURE, (time, lagged(time))) for time in reconfigures)
