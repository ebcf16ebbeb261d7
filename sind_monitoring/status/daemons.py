"""The verdict on one daemon, with its cause and a next step. Nothing here needs Docker."""

import re
from dataclasses import dataclass

from msgspec.structs import replace

from sind_monitoring.cluster.probes import PROBE_SECONDS
from sind_monitoring.config.model import Watchdog
from sind_monitoring.realm.inventory import MISSING, missing_container
from sind_monitoring.realm.names import Names
from sind_monitoring.slurm.daemon_log import first_error, last_words
from sind_monitoring.status.model import Daemon, DaemonState
from sind_monitoring.status.probe_output import WORKING, Ending, ProbeOutput, Unit
from sind_monitoring.text import counted, visible

HTTP = ("slurmctld", "slurmd")

# How a process ended, as in waitid(2).
_EXITED, _KILLED, _DUMPED = 1, 2, 3
# Linux's numbers, whatever the client runs on.
_SIGNALS = dict(
    enumerate(re.findall(r"\w+", "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE"), 1)
)
_SIGNALS |= {14: "ALRM", 15: "TERM", 24: "XCPU", 25: "XFSZ", 31: "SYS"}


@dataclass(frozen=True)
class Place:
    """A node, and the commands that act on it."""

    names: Names
    cluster: str
    node: str

    @property
    def title(self) -> str:
        return f"{self.node}.{self.cluster}"

    def logs(self, service: str) -> str:
        return f"sind logs {self.title} {service}"

    def systemctl(self, arguments: str) -> str:
        return f"sind exec {self.cluster} --node {self.node} -- systemctl {arguments}"


def judge(
    place: Place, service: str, port: int, container: str, seen: ProbeOutput, watchdog: Watchdog | None
) -> Daemon:
    """`container` is the node's state in Docker, or `missing`."""
    row = Daemon(place.node, service, port or None, "running", False if service in HTTP else None)
    if fault := _of_node(place, service, container, seen):
        return replace(row, state=fault[0], fail_reason=fault[1])
    unit = seen.units[service]
    row = replace(row, restarts=unit.number("NRestarts"))
    if unit.answer == "inactive" and not _in_transit(unit):
        return _ended(place, row, unit, watchdog)
    if row.restarts and unit.ending:
        row = _with_exit(row, unit.ending.code, unit.ending.status)
    if service in HTTP:
        row = replace(row, http_ready=None if unit.answer == "up" else unit.answer == "ready")
    if reason := _ailment(place, row, unit) or _missing_support(place, service, seen):
        return replace(row, state="unhealthy", fail_reason=f"{service} on {place.node} {reason}")
    return row


def restart_note(place: Place, row: Daemon, unit: Unit) -> str:
    """Says that the daemon was restarted, so that a crash stays in sight after the watchdog has mended it."""
    last = f", last after it {_how(unit.ending, row)}" if unit.ending else ""
    return (
        f"{row.service} on {row.node} was restarted {counted(row.restarts or 0, 'time')}{last}; "
        f"see {place.logs(row.service)}"
    )


def _of_node(place: Place, service: str, container: str, seen: ProbeOutput) -> tuple[DaemonState, str] | None:
    node, title = place.node, place.title
    if container == MISSING:
        return "stopped", str(missing_container(place.names, place.cluster, node))
    if container == "paused":
        return "unhealthy", f"{node} is frozen; thaw it with sind power unfreeze {title}"
    if container != "running":
        return "stopped", f"{node} is off; start it with sind power on {title}"
    if service not in seen.units:
        cause = visible(seen.trouble) or "its systemd does not answer"
        return "unhealthy", f"{node} cannot be asked: {cause}; try again, or sind power cycle {title}"
    return None


def _in_transit(unit: Unit) -> bool:
    if unit["ActiveState"] == "deactivating":
        # A unit also stays so after a crash, for as long as its ExecStopPost hooks run.
        return unit["Result"] == "success" or unit.number("MainPID") > 0
    return unit["ActiveState"] == "activating" and "auto-restart" not in unit["SubState"]


def _ailment(place: Place, row: Daemon, unit: Unit) -> str:
    service = row.service
    look = f"see {place.logs(service)}"
    words = f" ({words})" if (words := first_error(unit.lines)) else ""
    match unit.answer:
        case "inactive":
            doing = "starting" if unit["ActiveState"] == "activating" else "stopping"
            return f"is still {doing}{words}; if that lasts, {look}"
        case "suspended":
            resume = place.systemctl(f"kill --signal CONT {service}")
            return f"does not answer: its process is suspended, as by SIGSTOP; resume it with {resume}"
        case "deaf":
            return f"runs but does not listen on port {row.port}{words}; {look}"
        case "silent":
            restart = place.systemctl(f"restart {service}")
            return f"does not answer within {PROBE_SECONDS}s{words}; {look}, or run {restart}"
        case answer if answer not in WORKING:
            said = visible(" ".join(unit.said.split())) or "/livez reports a fault"
            return f"fails its check: {said}{words}; {look}"
    return ""


def _missing_support(place: Place, service: str, seen: ProbeOutput) -> str:
    """Names a service that is down and that this daemon needs, though it answers its probe without it."""
    needs = {"munge": "cannot authenticate anyone"} if service.startswith("slurm") else {}
    if service == "slurmdbd":
        needs["mariadb"] = "has no database"
    for other, effect in needs.items():
        if other in seen.units and seen.units[other].answer not in WORKING:
            words = f" ({words})" if (words := first_error(seen.units[service].lines)) else ""
            restart = place.systemctl(f"restart {other}")
            return f"listens but {effect}, as {other} is down{words}; run {restart}"
    return ""


def _ended(place: Place, row: Daemon, unit: Unit, watchdog: Watchdog | None) -> Daemon:
    service, result = row.service, unit["Result"]
    subject, start = f"{service} on {place.node}", place.systemctl(f"start {service}")
    waiting, refused = "auto-restart" in unit["SubState"], result == "exec-condition"
    # systemd may forget a unit that is down and has not failed. A final note holds until the next start.
    ending = unit.ending
    if ending and ending.outcome == "restart" and ending.invocation != unit["InvocationID"]:
        ending = None
    if ending:
        row, result = _with_exit(row, ending.code, ending.status), ending.result
        row = replace(row, restarts=ending.restarts, gave_up=ending.outcome == "gave-up")
    else:
        row = _with_exit(row, unit.number("ExecMainCode"), unit.number("ExecMainStatus"))

    if unit["LoadState"] != "loaded":
        reason = f"{subject} cannot start: its unit is {visible(unit['LoadState'])}"
        return replace(
            row, state="stopped", fail_reason=f"{reason}; see {place.systemctl(f'status {service}')}"
        )
    if result == "success" and not (waiting or row.gave_up):
        unmet = unit["ConditionResult"] == "no" and unit["ConditionTimestamp"] and not refused
        if unmet:
            reason = f"{subject} was not started, as a condition of its unit is not met"
            return replace(row, state="stopped", fail_reason=f"{reason}; see {place.logs(service)}")
        return replace(row, state="stopped", fail_reason=f"{subject} is stopped; start it with {start}")

    how = _how(ending, row, result)
    words = last_words(unit.lines) if row.exit_code and unit.lines else first_error(unit.lines)
    step = f"see {place.logs(service)}, then run {start}"
    if row.gave_up:
        step = f"the watchdog gave up after {counted(row.restarts or 0, 'restart')}; {step}"
    elif ending and ending.outcome == "maintenance":
        step = f"the watchdog leaves a node in maintenance alone; {step}"
    elif waiting and watchdog:
        count = f"{(row.restarts or 0) + 1} of {watchdog.max_restarts}"
        step = f"the watchdog's restart {count} is due; see {place.logs(service)}"
    elif watchdog and unit["ActiveState"] == "deactivating":
        step = f"the watchdog may yet restart it; see {place.logs(service)}"
    return replace(row, state="failed", fail_reason=f"{subject} {how}{f': {words}' if words else ''}; {step}")


def _with_exit(row: Daemon, code: int, status: int) -> Daemon:
    return replace(
        row,
        exit_code=status if code == _EXITED else None,
        exit_signal=status if code in (_KILLED, _DUMPED) else None,
    )


def _how(ending: Ending | None, row: Daemon, result: str = "") -> str:
    result = ending.result if ending else result
    if ending and ending.hung:
        return "hung and was killed by the watchdog"
    if result == "oom-kill":
        return "was killed for want of memory"
    if result == "timeout":
        return "did not start or stop in time"
    if row.exit_signal:
        name = _SIGNALS.get(row.exit_signal)
        return f"was killed by SIG{name}" if name else f"was killed by signal {row.exit_signal}"
    if row.exit_code is not None:
        return f"exited with code {row.exit_code}"
    return f"could not be started ({visible(result)})"
