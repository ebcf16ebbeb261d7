"""Brings workers back into service, if they pass the quick check."""

from collections.abc import Callable, Mapping, Sequence

from sind_monitoring.console import log
from sind_monitoring.engine.images.store import Images
from sind_monitoring.errors import InputError, SindError
from sind_monitoring.interrupts import defer_signals
from sind_monitoring.operations import maintenance, validate
from sind_monitoring.operations.control import Control, choose
from sind_monitoring.realm.realm import Realm
from sind_monitoring.records.nodes import DRAIN, DrainReason, SlurmNode
from sind_monitoring.waiting import Deadline

# Slurm gives a resumed node no job until it has answered a ping.
PING_SECONDS = 120
TAKEN = "it was put in maintenance meanwhile"


def undrain(realm: Realm, expression: str) -> None:
    """Resumes the workers that pass the quick check. One that fails it loses its deadline all the same."""
    chosen = {control: control.workers(names) for control, names in choose(realm, expression).items()}
    for control, workers in chosen.items():
        refuse_maintenance(control, workers)
    for control, workers in chosen.items():
        if serving := [name for name, one in workers.items() if one.in_service]:
            log.info("%s: in service already", control.titles(serving))
        _cancel_deadlines(control, {n: one for n, one in workers.items() if one.deadline is not None})
    _admit_all({c: [n for n, one in workers.items() if not one.in_service] for c, workers in chosen.items()})


def end_maintenance(realm: Realm, images: Images, expression: str) -> None:
    """Ends the maintenance and undrains. A worker that fails the check is out of it too, but drained."""
    chosen = {control: control.workers(names) for control, names in choose(realm, expression).items()}
    ending = {control: maintenance.among(control, list(workers)) for control, workers in chosen.items()}
    for control, names in ending.items():
        if others := [name for name in chosen[control] if name not in names]:
            log.info("%s: not in maintenance", control.titles(others))
        if names:
            maintenance.end(control, images, names)
            _cancel_deadlines(control, {name: chosen[control][name] for name in names})
    _admit_all(ending)


def refuse_maintenance(control: Control, workers: Mapping[str, SlurmNode]) -> None:
    if names := maintenance.among(control, list(workers)):
        titles = control.titles(names)
        raise InputError(f"{titles}: in maintenance", f"end that with sind maintenance {titles} off")


def admit(
    control: Control, names: Sequence[str], resumed: Callable[[Sequence[str]], None] = lambda _: None
) -> dict[str, str]:
    """Checks workers that are out of service, and resumes those that pass. Says what ails the others."""
    if not names:
        return {}
    log.info("%s: running the quick check", control.titles(names))
    faults = _check(control, names)
    faults |= dict.fromkeys(maintenance.among(control, names), TAKEN)
    passed = [name for name in names if name not in faults]
    with defer_signals():
        control.resume([name for name, one in control.workers(passed).items() if not one.in_service])
        resumed(passed)
    silent = _await_pings(control, passed)
    if back := [name for name in passed if name not in silent]:
        log.info("%s: back in service", control.titles(back))
    return faults | dict.fromkeys(silent, "it was resumed, but slurmctld does not hear from it")


def evidence(control: Control, faults: Mapping[str, str]) -> str:
    return "\n".join(
        f"{control.titles([name])}: {line}" for name, fault in faults.items() for line in fault.splitlines()
    )


def _cancel_deadlines(control: Control, workers: Mapping[str, SlurmNode]) -> None:
    """Leaves the workers plainly drained."""
    with defer_signals():
        control.drain(
            {name: DrainReason(DRAIN, None, one.drain_reason.text) for name, one in workers.items()}
        )
        if any(one.deadline is not None for one in workers.values()):
            control.set_timers()


def _admit_all(chosen: Mapping[Control, Sequence[str]]) -> None:
    failed = {control: faults for control, names in chosen.items() if (faults := admit(control, names))}
    if failed:
        titles = ",".join(control.titles(faults) for control, faults in failed.items())
        raise SindError(
            f"{titles}: not back in service",
            f"mend the fault below, then run sind undrain {titles}",
            details="\n".join(evidence(control, faults) for control, faults in failed.items()),
        )


def _check(control: Control, names: Sequence[str]) -> dict[str, str]:
    """What each worker failed of the quick check. One that could not be made, or gave way, only warns."""
    faults = {}
    for node in validate.run_suite(control.realm, control.cluster, "quick", names).nodes:
        if node.node not in names:
            continue
        lines = [f"{one.name}: {one.detail}" for one in node.checks if one.status == node.status]
        if node.status == "failed":
            faults[node.node] = "\n".join(f"the quick check failed: {line}" for line in lines)
        elif node.status != "passed":
            log.warning("%s is not fully checked: %s", control.titles([node.node]), "; ".join(lines))
    return faults


def _await_pings(control: Control, names: Sequence[str]) -> list[str]:
    for _ in Deadline(PING_SECONDS).tries():
        if not (silent := [name for name, node in control.workers(names).items() if not node.responding]):
            break
    return silent
