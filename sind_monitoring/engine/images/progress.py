"""Progress of image work that may run in several threads, and the way to stop it."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import TypeVar

from sind_monitoring import console, parallel
from sind_monitoring.waiting import CancelledError, Deadline

T = TypeVar("T")
R = TypeVar("R")
News = Callable[[str], None]

_spinner = threading.Lock()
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


@contextmanager
def activity(title: str) -> Iterator[News]:
    """Like `console.activity`, but only the first of several gets the terminal's one spinner."""
    with ExitStack() as stack:
        show: News | None = None
        if _spinner.acquire(blocking=False):
            stack.callback(_spinner.release)
            show = stack.enter_context(console.activity(title))
        else:
            console.log.info("%s", title)

        def news(text: str) -> None:
            stop_if_cancelled()
            if show:
                show(text)
            else:
                console.log.debug("%s", text)

        yield news
