"""Runs independent steps at once."""

import threading
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

from sind_monitoring.errors import SindError
from sind_monitoring.interrupts import defer_signals
from sind_monitoring.waiting import CancelledError, Deadline

T = TypeVar("T")
R = TypeVar("R")

WORKERS = 8


def each(
    step: Callable[[T], R], items: Iterable[T], *, workers: int = WORKERS, deadline: Deadline | None = None
) -> list[R]:
    """Runs `step` on every item and reports all failures together.

    No step is still running when this returns or raises, even on Ctrl-C, so a rollback that follows sees
    everything that was made. With a `deadline`, the first failure cancels it, which ends the others' waits.
    """

    def guarded(item: T) -> R:
        try:
            if deadline and deadline.cancelled:
                raise CancelledError
            return step(item)
        except BaseException:
            if deadline:
                deadline.cancel()
            raise

    pool = ThreadPoolExecutor(workers)
    try:
        with defer_signals():
            futures = [pool.submit(guarded, item) for item in items]
        failures = [error for future in futures if (error := future.exception())]
    except BaseException:
        if deadline:
            deadline.cancel()
        raise
    finally:
        with defer_signals():
            pool.shutdown(cancel_futures=True)
    if failures:
        raise _joined([error for error in failures if not isinstance(error, CancelledError)] or failures)
    return [future.result() for future in futures]


def together(*steps: Callable[[], object], deadline: Deadline | None = None) -> None:
    each(lambda step: step(), steps, deadline=deadline)


class Background(Generic[T, R]):
    """Starts steps at once. Unlike `each`, it leaves a slow step behind, which does not delay the exit."""

    def __init__(self, steps: Mapping[T, Callable[[], R]], *, workers: int | None = None) -> None:
        self._results: dict[T, R] = {}
        self._failures: list[Exception] = []
        self._turns = threading.Semaphore(workers or len(steps))
        self._threads = [threading.Thread(target=self._run, args=item, daemon=True) for item in steps.items()]
        for thread in self._threads:
            thread.start()

    def _run(self, key: T, step: Callable[[], R]) -> None:
        with self._turns:
            try:
                self._results[key] = step()
            except Exception as error:
                self._failures.append(error)

    def results(self, deadline: Deadline) -> dict[T, R]:
        """The results of the steps that end by the deadline. Raises the first error that a step raised."""
        for thread in self._threads:
            thread.join(min(deadline.left, threading.TIMEOUT_MAX))
        if self._failures:
            raise self._failures[0]
        return dict(self._results)


def _joined(failures: list[BaseException]) -> BaseException:
    first = next((error for error in failures if not isinstance(error, SindError)), failures[0])
    if isinstance(first, SindError):
        others = [f"also: {message}" for message in list(dict.fromkeys(map(str, failures)))[1:]]
        first.details = "\n".join(filter(None, [first.details, *others]))
    return first
