"""Makes the daemons take up new files, and finds out whether each one did."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from sind_monitoring import bundled
from sind_monitoring.cluster import events, incident_hooks, startup
from sind_monitoring.cluster.daemons import Daemons
from sind_monitoring.config.model import NodeSpec
from sind_monitoring.config.roles import ROLES
from sind_monitoring.errors import NotReadyError, SindError
from sind_monitoring.parallel import each
from sind_monitoring.realm.session import Session
from sind_monitoring.records.nodes import REGISTRATION_FAULT, SlurmNode
from sind_monitoring.slurm.client import SlurmSilentError
from sind_monitoring.slurm.daemon_log import last_words
from sind_monitoring.text import some, visible
from sind_monitoring.waiting import Deadline

_EVIDENCE_LINES = 12
_GRACE_SECONDS = 5
_RESUMED = "Resuming operation, reconfigure failed"
_FAILED = re.compile(rf"{_RESUMED}|\bfatal: |slurmd initialization failed")
_COMPLAINT = re.compile(r"\b(error|fatal): ")


@dataclass(frozen=True)
class Process:
    """A node's Slurm daemon at a `time` of the nodes' clock. `pid` is 0 if it does not run."""

    node: NodeSpec
    time: float
    pid: int


def running(daemons: Daemons, daemon: str) -> list[Process]:
    """The daemon on each managed node that runs it now. For slurmctld, the first is in control."""
    role = next(role for role, row in ROLES.items() if row.daemon == daemon)
    up = {node.name for node in daemons.slurm.running(role)}
    nodes = [node for node in daemons.context.spec.managed_nodes(role) if node.name in up]
    return [process for process in each(lambda node: look(daemons, node), nodes) if process.pid]


def look(daemons: Daemons, node: NodeSpec) -> Process:
    script = 'date +%s.%6N && systemctl show --value --property=MainPID "$1"'
    command = ["sh", "-c", script, "sh", str(ROLES[node.role].daemon)]
    time, pid = daemons.must(node, "ask systemd", command).split()
    return Process(node, float(time), int(pid))


def reconfigure(daemons: Daemons) -> list[Process]:
    """Returns the workers' daemons as they were before, once each has been replaced.

    A daemon whose successor fails goes on with its old settings. slurmctld then still has every slurmd try,
    unless it has never been reconfigured.
    """
    controllers, workers = running(daemons, "slurmctld"), running(daemons, "slurmd")
    outcome = daemons.slurm.run("scontrol", "reconfigure")
    lines = _lines(daemons, controllers[0]) if outcome.code and controllers else ""
    passed_on = not outcome.code or _RESUMED in lines
    nodes = daemons.deadline.poll("slurmctld", daemons.slurm.nodes) if passed_on else {}
    workers = [one for one in workers if one.node.name in nodes and _is_told(nodes[one.node.name])]
    if outcome.code:
        grace = Deadline(_GRACE_SECONDS)
        with suppress(SindError):  # so that the rollback does not meet a slurmd halfway
            each(lambda worker: _refusal(daemons, worker, grace), workers)
        raise _refused(controllers[:1], lines if _COMPLAINT.search(lines) else outcome.complaint)
    refusals = each(lambda one: _refusal(daemons, one, daemons.deadline), workers, deadline=daemons.deadline)
    if refused := [(worker, said) for worker, said in zip(workers, refusals, strict=True) if said]:
        raise _refused([worker for worker, _ in refused], refused[0][1])
    return workers


def restart(session: Session, daemons: Daemons, nodes: Sequence[NodeSpec]) -> None:
    """Restarts the daemon of these nodes, which have one role, as `sind restart` does."""

    def one(node: NodeSpec) -> None:
        now = look(daemons, node)
        # A daemon that has just failed may have used up its starts.
        script = 'systemctl reset-failed "$1"; systemctl restart "$1"'
        try:
            daemons.must(node, f"restart {unit}", ["sh", "-c", script, "sh", unit])
            startup.wait_for_port(daemons, node)
        except SindError as error:
            if _COMPLAINT.search(lines := _lines(daemons, now)):
                raise _refused([now], lines) from error
            raise

    if nodes:
        unit = f"{ROLES[nodes[0].role].daemon}.service"
        places = [(daemons.context.spec.name, node.name) for node in nodes]
        with events.recorded(session, events.RESTART, places, unit):
            each(one, nodes)


def settle(daemons: Daemons, workers: Sequence[Process], before: Mapping[str, SlurmNode]) -> None:
    """Waits until these workers have registered anew, and raises if Slurm no longer accepts one.

    A worker that registered with its old settings meanwhile has been drained for that, and is resumed.
    """

    def registered() -> dict[str, SlurmNode]:
        nodes = daemons.slurm.nodes()
        if late := [one.node.name for one in workers if not _is_fresh(nodes.get(one.node.name), one.time)]:
            raise NotReadyError(f"slurmctld has not heard from {some(late)}")
        return nodes

    nodes = daemons.deadline.poll("Slurm", registered)
    were_valid = [name for name, node in before.items() if name in nodes and not node.has("INVALID_REG")]
    if invalid := [name for name in were_valid if nodes[name].has("INVALID_REG")]:
        raise SindError(f"slurmctld refuses {some(invalid)}: {visible(nodes[invalid[0]].reason)}")
    drained = (name for name in were_valid if nodes[name].drained and not before[name].drained)
    daemons.slurm.set_state(
        [name for name in drained if REGISTRATION_FAULT.match(nodes[name].reason)], "undrain"
    )
    with suppress(SlurmSilentError):
        daemons.slurm.run(*incident_hooks.REVIEW_NOW)  # other partitions make for other peers


def _is_told(node: SlurmNode) -> bool:
    """slurmctld sends nothing to a node that it takes to be absent."""
    return not (node.has("FUTURE") or (node.has("CLOUD") and node.has("POWERED_DOWN", "POWERING_DOWN")))


def _is_fresh(node: SlurmNode | None, since: float) -> bool:
    started = node.fields.get("SlurmdStartTime", "") if node else ""
    return started.isdecimal() and int(started) >= int(since)


def _refusal(daemons: Daemons, before: Process, deadline: Deadline) -> str:
    """Waits for a slurmd's successor. Returns the daemon's lines if there will be none."""
    command = ["sh", "-c", bundled.text("apply/successor.sh"), "sh", str(before.pid), f"{before.time:.6f}"]

    def attempt() -> str:
        pid, _, lines = daemons.must(before.node, "ask systemd", command).partition("\n")
        if int(pid) not in (0, before.pid):
            return ""
        if _FAILED.search(lines) or not int(pid):
            return lines or "it has ended"
        raise NotReadyError("it has not read the new files")

    return deadline.poll(f"slurmd on {before.node.name}", attempt)


def _lines(daemons: Daemons, since: Process) -> str:
    script = 'journalctl --sync; journalctl --no-pager --quiet --output cat --unit "$1" --since "@$2"'
    daemon = str(ROLES[since.node.role].daemon)
    return daemons.run(since.node, ["sh", "-c", script, "sh", daemon, f"{since.time:.6f}"]).text


def _refused(processes: Iterable[Process], lines: str) -> SindError:
    nodes = [process.node for process in processes]
    who = f"{ROLES[nodes[0].role].daemon} on {some(node.name for node in nodes)}" if nodes else "slurmctld"
    # What follows comes from the old daemon, as it takes up its work again.
    own = [line for line in lines.partition(_RESUMED)[0].splitlines() if _COMPLAINT.search(line)]
    shown = "\n".join(own[-_EVIDENCE_LINES:])
    return SindError(f"{who} refuses the new files: {last_words(shown or lines)}", details=shown)
