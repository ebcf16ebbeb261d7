"""The two-way connection to a process in a container."""

import socket
import struct
import threading
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from sind_monitoring.engine.faults import translated

STDOUT, STDERR = 1, 2
HEADER = struct.Struct(">BxxxL")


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
