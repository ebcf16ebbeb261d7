"""What a cluster's methods return."""

from collections.abc import Mapping
from dataclasses import dataclass

from sind_monitoring.errors import SindError


@dataclass(frozen=True)
class Result:
    """How a command ended. Bytes that are not UTF-8 are replaced."""

    code: int
    stdout: str
    stderr: str


@dataclass(frozen=True)
class Sample:
    """The present value of a series."""

    labels: Mapping[str, str]
    value: float


class CommandError(SindError):
    """A command that did not exit with 0."""

    def __init__(self, message: str, result: Result, remedy: str = "") -> None:
        super().__init__(message, remedy, details=result.stderr or result.stdout)
        self.result = result
        if self.details:
            self.add_note(self.details[-4000:].rstrip())
