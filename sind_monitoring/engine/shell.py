"""Many commands in one container through one `docker exec`, which takes longer than most of them."""

import secrets
import shlex
import threading
import weakref
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from sind_monitoring import bundled
from sind_monitoring.engine.client import Engine
from sind_monitoring.engine.process import STDERR, STDOUT, Process
from sind_monitoring.engine.types import Outcome

_CODE_DIGITS = 3


class Shell:
    """Runs commands one at a time, for any number of threads. `options` are those of Process.

    The container needs bash. A shell that has ended is replaced at the next command.
    """

    def __init__(self, engine: Engine, container: str, **options: Any) -> None:
        self.container = container
        self._engine, self._options = engine, options
        self._process: Process | None = None
        self._turn = threading.Lock()

    def run(self, command: Sequence[str], *, stdin: bytes = b"", timeout: float = 60) -> Outcome:
        """`timeout` is the longest silence that is accepted."""
        mark = secrets.token_hex(8).encode()
        output = {STDOUT: bytearray(), STDERR: bytearray()}
        with self._turn:
            try:
                process = self._started()
                process.stream.set_timeout(timeout)
                process.stream.send(b"%s %d %s\0%s" % (mark, len(stdin), shlex.join(command).encode(), stdin))
                for channel, data in process.stream.frames():
                    output[channel].extend(data)
                    if all(mark in one for one in output.values()):
                        said, complained = (bytes(one).partition(mark)[0] for one in output.values())
                        return Outcome(int(said[-_CODE_DIGITS:]), said[:-_CODE_DIGITS], complained)
                # It has been killed, and the command has not succeeded.
                return Outcome(process.exit_code() or 1, b"", bytes(output[STDERR]))
            except BaseException:
                self.close()  # what is left of the answer would pass for the next one
                raise

    def close(self) -> None:
        if self._process:
            self._process.stream.close()
            self._process = None

    def _started(self) -> Process:
        if not (self._process and self._process.is_running()):
            self.close()
            command = ["bash", "-c", bundled.text("realm/shell.sh")]
            self._process = self._engine.spawn(self.container, command, stdin=True, **self._options)
        return self._process


class Shells:
    """Keeps the shells that it opens in any containers, until it is dropped.

    Commands that run at the same time get a shell each, so that one that hangs holds up no other.
    """

    def __init__(self, engine: Engine, **options: Any) -> None:
        self._engine, self._options = engine, options
        self._idle: defaultdict[str, list[Shell]] = defaultdict(list)
        self._cleanup = ExitStack()
        weakref.finalize(self, self._cleanup.close)

    def run(self, container: str, command: Sequence[str], *, timeout: float = 60) -> Outcome:
        """Unlike `Engine.run`, it may wait until `timeout` in a container that is paused."""
        try:
            shell = self._idle[container].pop()
        except IndexError:
            shell = Shell(self._engine, container, **self._options)
            self._cleanup.callback(shell.close)
        try:
            return shell.run(command, timeout=timeout)
        finally:
            self._idle[container].append(shell)
