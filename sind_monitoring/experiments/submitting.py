"""The client's side of `agent/submitter.py`: it starts that in a node, and keeps what it tells."""

import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import msgspec

from sind_monitoring import bundled
from sind_monitoring.agent.submitter import (
    COMMAND_SECONDS,
    LAST_ANSWER_SECONDS,
    MOST_IDS,
    Settings,
    Submission,
)
from sind_monitoring.cluster.access import Target
from sind_monitoring.console import log
from sind_monitoring.engine.client import Engine
from sind_monitoring.engine.process import STDOUT, Stream
from sind_monitoring.engine.types import EngineError, Outcome
from sind_monitoring.errors import SindError
from sind_monitoring.interrupts import defer_signals
from sind_monitoring.slurm.client import Slurm
from sind_monitoring.text import counted, one_line

# The shell gives a missing python3 a message on standard error.
_RUN = 'exec python3 -I -c "$1"'


@dataclass
class Progress:
    """`ids` and `refused` are by the job's place in the workload. `stuck` counts jobs by their reason.

    `start` and `end` are by the node's clock, as the jobs' times are.
    """

    start: float = 0
    end: float = 0
    ids: dict[int, int] = field(default_factory=dict)
    late: list[float] = field(default_factory=list)
    refused: dict[int, str] = field(default_factory=dict)
    stuck: Counter[str] = field(default_factory=Counter)
    running: int = 0
    waiting: int = 0
    others_run: bool = False
    done: bool = False
    cancelled: int | None = None
    failure: str = ""
    over: threading.Event = field(default_factory=threading.Event)

    def take(self, event: dict[str, Any]) -> None:
        self.end = max(self.end, event["time"])
        match event:
            case {"event": "start", "time": start}:
                self.start = start
            case {"event": "submitted", "index": index, "id": number, "late": late}:
                self.ids[index] = number
                self.refused.pop(index, None)
                self.late.append(late)
            case {"event": "refused", "index": index, "reason": reason}:
                self.refused[index] = one_line(reason)
            case {"event": "stuck", "reason": reason}:
                self.stuck[one_line(reason)] += 1
            case {"event": "queue", "running": running, "waiting": waiting, "others": others}:
                self.running, self.waiting, self.others_run = running, waiting, others
            case {"event": "cancelled", "jobs": jobs}:
                self.cancelled = jobs
            case {"event": "failed", "reason": reason}:
                self.failure = one_line(reason)
            case {"event": "done"}:
                self.done = True

    def news(self, total: int) -> str:
        refused = f", {len(self.refused)} refused" if self.refused else ""
        behind = " beside other jobs" if self.others_run else ""
        queue = f"{self.waiting} waiting, {self.running} running{behind}"
        return f"{len(self.ids)} of {total} submitted{refused}, {queue}"


def _source() -> str:
    return (bundled.PACKAGE / "agent" / "submitter.py").read_text(encoding="utf-8")


def _input(settings: Settings, submissions: Sequence[Submission]) -> bytes:
    return msgspec.json.Encoder().encode_lines([settings._asdict(), *submissions])


@contextmanager
def submitting(
    slurm: Slurm, where: Target, settings: Settings, submissions: Sequence[Submission], progress: Progress
) -> Iterator[None]:
    """Runs the submitter, which fills `progress`. Leaving the block cancels the jobs that have not ended."""
    command = ["sh", "-c", _RUN, "sh", _source()]
    with slurm.realm.engine.spawn(
        where.container, command, user="0", workdir=where.workdir, stdin=True
    ) as run:
        threading.Thread(target=_listen, args=(run.stream, progress), daemon=True).start()
        try:
            run.stream.send(_input(settings, submissions))
            yield
        finally:
            with defer_signals():
                run.stream.end_input()
                progress.over.wait(2 * LAST_ANSWER_SECONDS + COMMAND_SECONDS)
                if not progress.done:
                    _confirm_cancel(slurm, progress)


def _listen(stream: Stream, progress: Progress) -> None:
    rest = errors = b""
    try:
        with suppress(EngineError, OSError, ValueError):
            for channel, data in stream.frames():
                if channel != STDOUT:
                    errors += data
                    continue
                *lines, rest = (rest + data).split(b"\n")
                for line in lines:
                    progress.take(msgspec.json.decode(line))
        if not (progress.done or progress.failure):
            progress.failure = one_line(Outcome(0, b"", errors).complaint) if errors else "it was stopped"
    finally:
        progress.over.set()


def _confirm_cancel(slurm: Slurm, progress: Progress) -> None:
    """A submitter that has died with its node could not cancel the jobs itself."""
    if progress.cancelled is None and (ids := list(map(str, progress.ids.values()))):
        try:
            for at in range(0, len(ids), MOST_IDS):
                slurm.run("scancel", "--quiet", *ids[at : at + MOST_IDS])
        except SindError as error:
            log.warning("cannot cancel the workload's jobs: %s", error)
    elif progress.cancelled:
        log.info(
            'Cancelled %s of the workload in cluster "%s"', counted(progress.cancelled, "job"), slurm.cluster
        )


def submit(engine: Engine, where: Target, submissions: Sequence[Submission], *, unit: str = "") -> None:
    """Submits the jobs strictly in their order, and does not watch them.

    With `unit`, it leaves that to a unit of this name in the node, and returns at once.
    """
    settings = Settings(len(submissions), "", watch=False, overlap=1)
    command = ["sh", "-c", bundled.text("workload/detach.sh") if unit else _RUN, "sh", _source(), unit]
    outcome = engine.run(where.container, command, stdin=_input(settings, submissions), workdir=where.workdir)
    progress = Progress()
    for line in () if outcome.code else outcome.stdout.splitlines():
        progress.take(msgspec.json.decode(line))
    if outcome.code or progress.refused:
        raise SindError(
            f"the workload does not start: {min(progress.refused.values(), default=outcome.complaint)}"
        )
