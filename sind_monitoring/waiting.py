"""Polls a check under a deadline."""

import time
from collections.abc import Callable
from typing import TypeVar

from sind_monitoring.errors import NotReadyError, SindError

T = TypeVar("T")


class CancelledError(SindError):
    """A wait that was ended because its operation failed elsewhere."""

    def __init__(self) -> None:
        super().__init__("cancelled")


class Deadline:
    """One time limit, shared by every wait of an operation and by its threads."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._end = time.monotonic() + seconds
        self.cancelled = False

    @property
    def left(self) -> float:
        return 0.0 if self.cancelled else max(0.0, self._end - time.monotonic())

    def cancel(self) -> None:
        """Ends all waits, because the operation has failed elsewhere."""
        self.cancelled = True

    def poll(self, what: str, check: Callable[[], T]) -> T:
        """Calls `check` until it stops raising NotReadyError. Any other error is final."""
        pause = 0.05
        while True:
            try:
                return check()
            except NotReadyError as error:
                if self.cancelled:
                    raise CancelledError from error
                if not self.left:
                    raise SindError(
                        f"{what} is not ready after {self.seconds:g}s: {error}",
                        "raise --wait if the host is slow",
                        details=error.details,
                    ) from error
            time.sleep(min(pause, self.left))
            pause = min(pause * 1.2, 0.25)
