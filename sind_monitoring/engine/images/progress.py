"""Progress of image work that may run in several threads, and the way to stop it."""

import re
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from sind_monitoring import console, parallel
from sind_monitoring.waiting import CancelledError, Deadline

T = TypeVar("T")
R = TypeVar("R")
News = Callable[[str], None]

# Without a terminal, work that has logged nothing for this long says what it is doing.
SILENCE_SECONDS = 15
LONGEST_NEWS = 70

_STEP = re.compile(r"Step (\d+/\d+) : (.*)")
_batch: ContextVar[Deadline | None] = ContextVar("batch", default=None)


def each(step: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Like `parallel.each`, but Ctrl-C or a failure stops the other steps at their next news."""
    batch = Deadline()

    def in_batch(item: T) -> R:
        _batch.set(batch)
        return step(item)

    return parallel.each(in_batch, items, deadline=batch)


def stop_if_cancelled() -> None:
    if (batch := _batch.get()) and batch.cancelled:
        raise CancelledError


class _Work:
    """Follows the news of one piece of work, and logs its steps with the elapsed time."""

    def __init__(self, name: str, show: News) -> None:
        self._name = name
        self._show = show
        self._step = self._latest = ""
        self._began = self._logged = time.monotonic()

    def news(self, text: str) -> None:
        stop_if_cancelled()
        if step := _STEP.match(text):
            self._step, text = f" step {step[1]}", step[2]
        self._latest = text
        self._show(f"{self._name}{self._step}: {text}")
        if step and text.startswith("RUN"):  # the other steps take no time
            self._log(text)

    def finish(self) -> None:
        self._step = ""
        self._log("done")

    def break_silence(self, over: threading.Event) -> None:
        while not over.wait(SILENCE_SECONDS / 10):
            if time.monotonic() - self._logged >= SILENCE_SECONDS:
                self._log(self._latest or "still working")

    def _log(self, text: str) -> None:
        self._logged, text = time.monotonic(), " ".join(text.split())
        short = text if len(text) <= LONGEST_NEWS else f"{text[: LONGEST_NEWS - 3]}..."
        console.log.info("  %s%s [%.0fs]: %s", self._name, self._step, self._logged - self._began, short)


@contextmanager
def activity(title: str, name: str) -> Iterator[News]:
    """Like `console.activity`, and logs a build's steps under `name`, so that a CI log is never silent."""
    with console.activity(title) as show:
        work, over = _Work(name, show), threading.Event()
        if not console.redraws():
            threading.Thread(target=work.break_silence, args=(over,), daemon=True).start()
        try:
            yield work.news
        finally:
            over.set()
        work.finish()
