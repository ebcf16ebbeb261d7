"""Commands in running containers."""

import threading
from collections.abc import Mapping, Sequence
from types import TracebackType
from typing import Self

import docker

from sind_monitoring.engine.faults import tolerating, translated
from sind_monitoring.engine.stream import STDERR, STDOUT, Stream
from sind_monitoring.engine.types import EngineError, Outcome
from sind_monitoring.waiting import Deadline

# On a terminal the engine always watches for keys that detach from the command, by default Ctrl-P Ctrl-Q,
# and holds the first back until another follows. These are keys that nobody types.
DETACH_KEYS = "ctrl-^,ctrl-@,ctrl-_,ctrl-],ctrl-@,ctrl-_"


class Process:
    """A started command. Use it as a context manager, and read `stream.frames()` to its end."""

    def __init__(
        self,
        api: docker.APIClient,
        container: str,
        command: Sequence[str],
        *,
        user: str = "",
        workdir: str | None = None,
        environment: Mapping[str, str] | None = None,
        stdin: bool = False,
        tty: bool = False,
    ) -> None:
        self._api = api
        self._action = f"run {command[0]} in {container}"
        with translated(self._action):
            self._id = api.exec_create(
                container,
                list(command),
                stdin=stdin,
                tty=tty,
                user=user,
                workdir=workdir,
                environment=dict(environment or {}),
                detach_keys=DETACH_KEYS if tty else None,
            )["Id"]
            self.stream = Stream(api.exec_start(self._id, tty=tty, socket=True), tty=tty)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self.stream.close()

    def resize(self, rows: int, columns: int) -> None:
        with tolerating(400, 404, 409, 500), translated(self._action):  # it may have ended
            self._api.exec_resize(self._id, height=rows, width=columns)

    def exit_code(self) -> int:
        """Waits for the end, which the engine may record a moment after the output closes."""
        for _ in Deadline().tries(0.05):
            with translated(self._action):
                state = self._api.exec_inspect(self._id)
            if not state["Running"] and state["ExitCode"] is not None:
                break
        return int(state["ExitCode"])

    def finish(self, stdin: bytes | None = None, timeout: float | None = None) -> Outcome:
        """Feeds the input and gathers all output. `timeout` is the longest silence that is accepted."""

        def feed(data: bytes) -> None:
            self.stream.send(data)
            self.stream.end_input()

        self.stream.set_timeout(timeout)
        if stdin is not None:
            threading.Thread(target=feed, args=(stdin,), daemon=True).start()
        output = {STDOUT: bytearray(), STDERR: bytearray()}
        try:
            for channel, data in self.stream.frames():
                output.get(channel, output[STDERR]).extend(data)
        except EngineError as error:
            if isinstance(error.__cause__, TimeoutError):
                raise EngineError(f"cannot {self._action}: no answer within {timeout:g}s") from error
            raise
        return Outcome(self.exit_code(), bytes(output[STDOUT]), bytes(output[STDERR]))
