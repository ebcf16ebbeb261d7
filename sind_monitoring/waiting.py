"""The one way to wait: try again and again, under a deadline."""

import math
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

from sind_monitoring.errors import NotReadyError, SindError

T = TypeVar("T")


class CancelledError(SindError):
    """A wait that was ended because its operation failed elsewhere."""

    def __init__(self) -> None:
        super().__init__("cancelled")


class Deadline:
    """One time limit, shared by every wait of an operation and by its threads."""

    def __init__(self, seconds: float = math.inf) -> None:
        self.seconds = seconds
        self._end = time.monotonic() + seconds
        self.cancelled = False

    @property
    def left(self) -> float:
        return 0.0 if self.cancelled else max(0.0, self._end - time.monotonic())

    def cancel(self) -> None:
        """Ends all waits, because the operation has failed elsewhere."""
        self.cancelled = True

    def tries(self, pause: float = 0.25) -> Iterator[None]:
        """Paces a loop: yields at once, and then until the time is up, the last time at the deadline.

        The pauses start at a fifth of `pause` and grow to it. A loop's `else` runs on a timeout.

            for _ in Deadline(30).tries():
                if not (jobs := running_jobs()):
                    break
        """
        next_pause = pause / 5
        yield
        while left := self.left:
            time.sleep(min(next_pause, left))
            next_pause = min(next_pause * 1.2, pause)
            yield

    def poll(self, what: str, check: Callable[[], T]) -> T:
        """Calls `check` until it stops raising NotReadyError. Any other error is final."""
        for _ in self.tries():
            try:
                return check()
            except NotReadyError as error:
                last = error
        if self.cancelled:
            raise CancelledError from last
        raise SindError(
            f"{what} is not ready after {self.seconds:g}s: {last}",
            "raise --wait if the host is slow",
            details=last.details,
        ) from last
