"""Commands in running containers, and the two-way connection to one."""

import socket
import struct
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from types import TracebackType
from typing import Any, Self

import docker

from sind_monitoring.engine.faults import tolerating, translated
from sind_monitoring.engine.types import EngineError, Outcome
from sind_monitoring.waiting import Deadline

STDOUT, STDERR = 1, 2
HEADER = struct.Struct(">BxxxL")
# On a terminal the engine always watches for keys that detach from the command, by default Ctrl-P Ctrl-Q,
# and holds the first back until another follows. These are keys that nobody types.
DETACH_KEYS = "ctrl-^,ctrl-@,ctrl-_,ctrl-],ctrl-@,ctrl-_"


class Stream:
    """Wraps what the SDK returns for `socket=True`. One thread may read while another sends."""

    def __init__(self, hijacked: Any, *, tty: bool = False) -> None:
        self._response = hijacked._response
        self._socket = getattr(hijacked, "_sock", hijacked)
        # Output that came in one packet with the HTTP header is in this buffer, not in the socket.
        self._reader = self._response.raw._fp.fp
        # For an ssh:// engine the socket is a stand-in for the pipes of this ssh command.
        self._ssh = getattr(self._socket, "proc", None)
        self._tty = tty
        self.set_timeout(None)

    def set_timeout(self, seconds: float | None) -> None:
        self._timeout = seconds
        self._socket.settimeout(seconds)

    def frames(self) -> Iterator[tuple[int, bytes]]:
        """Yields STDOUT or STDERR with a piece of that output, until the process closes both."""
        with translated("read from the container"), suppress(ConnectionResetError):
            if self._tty:
                while data := self._reader.read1(65536):
                    yield STDOUT, data
                return
            while len(header := self._read(HEADER.size)) == HEADER.size:
                channel, size = HEADER.unpack(header)
                yield channel, self._read(size)

    def send(self, data: bytes) -> bool:
        """Writes to the process's input. Returns False once it no longer takes any."""
        try:
            if self._ssh:
                self._ssh.stdin.write(data)
                self._ssh.stdin.flush()
            else:
                self._socket.sendall(data)
        except (OSError, ValueError):
            return False
        return True

    def end_input(self) -> None:
        self._shutdown(socket.SHUT_WR)

    def close(self) -> None:
        if self._ssh:
            self._ssh.kill()
            self._ssh.wait()
        self._shutdown(socket.SHUT_RDWR)
        with suppress(OSError, ValueError):
            self._response.close()

    def _read(self, size: int) -> bytes:
        if not (self._ssh and self._timeout):
            return bytes(self._reader.read(size))
        # A pipe has no timeout of its own.
        ssh, expired = self._ssh, threading.Event()

        def give_up() -> None:
            expired.set()
            ssh.kill()

        alarm = threading.Timer(self._timeout, give_up)
        alarm.start()
        try:
            data = bytes(self._reader.read(size))
        finally:
            alarm.cancel()
        if expired.is_set():
            raise TimeoutError
        return data

    def _shutdown(self, how: int) -> None:
        with suppress(OSError):
            if self._ssh:
                self._ssh.stdin.close()
            else:
                # SSLSocket.shutdown would drop the TLS state that reading still needs.
                socket.socket.shutdown(self._socket, how)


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

    def is_running(self) -> bool:
        """Asks the engine, which may leave the stream open when it kills the command with its container."""
        with tolerating(404), translated(self._action):
            return bool(self._api.exec_inspect(self._id)["Running"])
        return False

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
