"""Drains workers a few at a time, runs a command on them, and brings them back."""

import math
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from sind_monitoring.cluster import access
from sind_monitoring.console import activity, log
from sind_monitoring.engine.images.store import Images
from sind_monitoring.engine.process import STDERR, STDOUT, Process
from sind_monitoring.errors import InputError, SindError
from sind_monitoring.interrupts import defer_signals
from sind_monitoring.operations import drain, maintenance, undrain
from sind_monitoring.operations.control import Control, choose
from sind_monitoring.realm import lock
from sind_monitoring.realm.realm import Realm
from sind_monitoring.records.nodes import MAINTENANCE, ROLLOUT, DrainReason, SlurmNode
from sind_monitoring.text import quoted
from sind_monitoring.waiting import Deadline

LONGEST_PAUSE = 2
# Takes a worker's name, a line without its end, and whether that is of standard error.
Listener = Callable[[str, bytes, bool], None]

LONGEST_LINE = 65536


@dataclass(frozen=True)
class Plan:
    """`deadline` counts from each batch's drain, as does `wait`, the longest that it may take to empty."""

    command: Sequence[str]
    batch: int = 1
    deadline: float | None = None
    reason: str | None = None
    wait: float | None = None


def rollout(realm: Realm, images: Images, expression: str, plan: Plan, listen: Listener) -> list[str]:
    """Returns the workers' names, or stops at the first failure.

    It first waits for any other rollout in the cluster, which would resume the workers that this one drains.
    The error's details, or a warning after a signal, say how each worker was left.
    """
    if plan.batch < 1:
        raise InputError(f"a batch of {plan.batch} holds no worker", "give 1 or more")
    drain.check_reason(plan.reason)
    (control, names), *others = choose(realm, expression).items()
    if others:
        raise InputError(f'"{expression}" names workers of several clusters', "roll out to one at a time")
    tools, doing = images.any_tools() or images.own("tools"), f'rolling out to cluster "{control.cluster}"'
    with lock.exclusive(realm, tools, realm.names.rollout_lock(control.cluster), doing):
        _roll(control, images, plan, listen, names)
    return names


def _roll(control: Control, images: Images, plan: Plan, listen: Listener, names: Sequence[str]) -> None:
    progress = _Rollout(control, images, plan, listen, names)
    progress.require_free(names)
    batches = [names[first : first + plan.batch] for first in range(0, len(names), plan.batch)]
    try:
        for number, batch in enumerate(batches, 1):
            log.info("Batch %d of %d: %s", number, len(batches), control.titles(batch))
            progress.take(batch)
    except SindError as error:
        error.details = "\n".join(filter(None, [error.details, *progress.state()]))
        raise
    except BaseException:
        log.warning("the rollout was interrupted\n  %s", "\n  ".join(progress.state()))
        raise
    log.info("The rollout is complete on %s", control.titles(names))


class _Rollout:
    def __init__(
        self, control: Control, images: Images, plan: Plan, listen: Listener, names: Sequence[str]
    ) -> None:
        self._control, self._images, self._plan, self._listen = control, images, plan, listen
        self._names = names
        self._done: set[str] = set()
        self._drained: set[str] = set()
        self._marked: set[str] = set()

    def require_free(self, names: Sequence[str]) -> dict[str, SlurmNode]:
        """Refuses workers that someone else has taken out of service, which a rollout would put back."""
        control, inventory = self._control, self._control.realm.inventory()
        for name in names:
            access.require_running(inventory.node(control.cluster, name))
        workers = control.workers(names)
        undrain.refuse_maintenance(control, workers)
        for name, worker in workers.items():
            if not (worker.in_service or worker.drain_reason.kind == ROLLOUT):
                title = control.titles([name])
                raise InputError(
                    f"{title} is out of service for {quoted(worker.reason)}",
                    f"leave it out, or first run sind undrain {title}",
                )
        return workers

    def take(self, batch: Sequence[str]) -> None:
        self._empty(batch)
        faults = self._run(batch)
        faults |= undrain.admit(self._control, [name for name in batch if name not in faults], self._back)
        if faults:
            raise SindError(
                f"the rollout stopped at {self._control.titles(faults)}",
                details=undrain.evidence(self._control, faults),
            )

    def state(self) -> list[str]:
        titles = self._control.titles
        lines = [f"done and in service: {titles(self._done)}"] if self._done else []
        if marked := self._marked:
            lines.append(f"left in maintenance: {titles(marked)}; sind maintenance ... off ends that")
        if drained := self._drained - marked:
            lines.append(f"left drained: {titles(drained)}; sind undrain ends that")
        if untouched := set(self._names) - self._done - self._drained:
            lines.append(f"not begun: {titles(untouched)}")
        if rest := set(self._names) - self._done:
            lines.append(f"to go on, run the rollout again on {titles(rest)}")
        return lines

    def _back(self, names: Sequence[str]) -> None:
        self._done.update(names)
        self._drained.difference_update(names)

    def _empty(self, batch: Sequence[str]) -> None:
        """Drains the batch and waits for its jobs. If that is cut short, the workers go back as they were."""
        control, plan = self._control, self._plan
        before = self.require_free(batch)
        try:
            self._drained.update(batch)
            drain.start(control, before, ROLLOUT, plan.deadline, plan.reason or "")
            self._await_jobs(batch)
        except BaseException:
            with defer_signals():
                ours = [
                    name for name, one in control.workers(batch).items() if one.drain_reason.kind == ROLLOUT
                ]
                control.drain(
                    {name: before[name].drain_reason for name in ours if not before[name].in_service}
                )
                control.resume([name for name in ours if before[name].in_service])
                self._drained -= {name for name in batch if before[name].in_service}
                if plan.deadline is not None:
                    control.set_timers()
            raise

    def _await_jobs(self, batch: Sequence[str]) -> None:
        control, wait = self._control, self._plan.wait
        limit = Deadline(math.inf if wait is None else wait)
        with activity("Waiting until no job is left there") as news:
            for _ in limit.tries(LONGEST_PAUSE):
                jobs = control.running_jobs(batch)
                for name, worker in control.workers(batch).items():
                    if not (worker.drained and worker.drain_reason.kind == ROLLOUT):
                        raise SindError(
                            f"someone else has resumed or drained {control.titles([name])} meanwhile",
                            f"see sind status {control.cluster}",
                        )
                if not jobs:
                    return
                news(drain.named(jobs))
            raise SindError(
                f"{control.titles(batch)} still had {drain.named(jobs)} after {limit.seconds:g}s",
                "raise --wait, or give a --deadline",
            )

    def _run(self, batch: Sequence[str]) -> dict[str, str]:
        """Runs the command. The workers are in maintenance meanwhile, as it may well stop their daemons."""
        control, text = self._control, (self._plan.reason or "").strip()
        during = DrainReason(MAINTENANCE, None, str(DrainReason(ROLLOUT, None, text)))
        faults = dict.fromkeys(batch, "the command was interrupted")
        try:
            self._marked.update(batch)
            control.drain(dict.fromkeys(batch, during))
            maintenance.begin(control, self._images, batch, ROLLOUT)
            log.info("Running the command")
            faults = run_command(control, batch, self._plan.command, self._listen)
        finally:
            with defer_signals():
                ours = maintenance.end(control, self._images, batch, (ROLLOUT,))
                faults |= {name: undrain.TAKEN for name in batch if name not in ours}
                notes = {name: "; ".join(filter(None, (text, faults.get(name)))) for name in ours}
                control.drain({name: DrainReason(ROLLOUT, None, note) for name, note in notes.items()})
                self._marked.difference_update(ours)
                if self._plan.deadline is not None:
                    control.set_timers()
        return faults


def run_command(
    control: Control, names: Sequence[str], command: Sequence[str], listen: Listener
) -> dict[str, str]:
    """Says what went wrong on each worker where anything did. An interruption ends the commands."""
    faults = dict.fromkeys(names, "the command's end was not seen")
    turn = threading.Lock()

    def tell(name: str, line: bytes, channel: int) -> None:
        with turn:
            listen(name, line, channel == STDERR)

    def follow(name: str, process: Process) -> None:
        rests = {STDOUT: b"", STDERR: b""}
        try:
            for channel, data in process.stream.frames():
                *lines, rest = (rests.get(channel, b"") + data).split(b"\n")
                if len(rest) > LONGEST_LINE:
                    lines, rest = [*lines, rest], b""
                rests[channel] = rest
                for line in lines:
                    tell(name, line, channel)
            for channel, rest in rests.items():
                if rest:
                    tell(name, rest, channel)
            code = process.exit_code()
            faults[name] = f"the command exited with {code}" if code else ""
        except (SindError, ValueError) as error:  # the latter once an interruption has closed the stream
            faults[name] = str(error)

    with ExitStack() as running:
        readers = []
        for name in names:
            try:
                where = access.target(control.realm, control.cluster, name)
                process = running.enter_context(access.started(control.realm.engine, where, command))
            except SindError as error:
                faults[name] = str(error)
                continue
            readers.append(threading.Thread(target=follow, args=(name, process), daemon=True))
            readers[-1].start()
        for reader in readers:
            reader.join()
    return {name: fault for name, fault in faults.items() if fault}
