"""Keeps a closed, full or broken standard stream from ending a command in a traceback or half way."""

import errno
import io
import os
import select
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, TextIO


class OutputLostError(Exception):
    """Ends a command whose data cannot be written. Not an OSError, which click and others would catch."""


class Sink(io.FileIO):
    """A file that notes its first failure to write, and drops all that comes later."""

    title = ""
    failure: OSError | None = None
    ends_command = False

    def write(self, data: Any, /) -> int:
        if self.failure is None:
            try:
                return super().write(data)
            except OSError as error:
                self.failure = error
                if self.ends_command:
                    raise OutputLostError from error
        return len(data)


# The sinks whose failure is the command's. Standard error is one only once it has carried data.
_carrying_data: set[Sink] = set()


def guard() -> None:
    """Replaces the standard streams. A lost stdout ends the command, and a lost stderr does not."""
    # A closed descriptor would be given to the next socket. Writes to the read-only stand-in fail.
    for descriptor, mode in enumerate((os.O_RDONLY, os.O_RDONLY, os.O_WRONLY)):
        try:
            os.fstat(descriptor)
        except OSError:
            os.set_inheritable(os.open(os.devnull, mode), True)
    sys.stdin = sys.stdin or io.TextIOWrapper(io.BufferedReader(io.FileIO(0, closefd=False)), "utf-8")
    out, err = Sink(1, "w", closefd=False), Sink(2, "w", closefd=False)
    out.title, out.ends_command, err.title = "standard output", True, "standard error"
    _carrying_data.add(out)
    sys.stdout, sys.stderr = _text(out, sys.stdout), _text(err, sys.stderr)


def _text(sink: Sink, was: TextIO | None) -> TextIO:
    encoding, errors = (was.encoding, was.errors) if was else ("utf-8", "replace")
    return io.TextIOWrapper(io.BufferedWriter(sink), encoding, errors, line_buffering=True)


def appending(path: str) -> Sink:
    """Opens a file whose failure lets the command finish, and then fails it."""
    sink = Sink(path, "a")
    sink.title = path
    _carrying_data.add(sink)
    return sink


def relay(data: bytes, *, to_stderr: bool) -> None:
    """Passes on what a command in a node has printed. A closed pipe on either stream ends the command."""
    buffer = (sys.stderr if to_stderr else sys.stdout).buffer
    buffer.write(data)
    buffer.flush()
    if isinstance(sink := getattr(buffer, "raw", None), Sink):
        _carrying_data.add(sink)
        if isinstance(sink.failure, BrokenPipeError):
            raise OutputLostError


@contextmanager
def while_read() -> Iterator[None]:
    """Ends the block once the reader of stdout has gone. A quiet log has no next line to fail on."""
    sink = getattr(sys.stdout.buffer, "raw", None)

    def end(*_: object) -> None:
        if isinstance(sink, Sink) and not (sink.failure or sys.exception()):  # else it is ending already
            sink.failure = BrokenPipeError()
            raise OutputLostError

    def watch(main: int) -> None:
        events = select.poll()
        events.register(1, select.POLLERR)
        if events.poll()[0][1] & select.POLLERR:
            signal.pthread_kill(main, signal.SIGUSR1)

    signal.signal(signal.SIGUSR1, end)
    try:
        if isinstance(sink, Sink):
            threading.Thread(target=watch, args=(threading.get_ident(),), daemon=True).start()
        yield
    finally:
        signal.signal(signal.SIGUSR1, signal.SIG_IGN)


def exit_code(code: int) -> int:
    """Writes what is left, and turns a success into a failure if data was lost."""
    with suppress(OutputLostError):
        sys.stdout.flush()
    for sink in _carrying_data:
        if isinstance(sink.failure, BrokenPipeError):
            code = code or 128 + signal.SIGPIPE
        elif sink.failure:
            cause = "it is closed" if sink.failure.errno == errno.EBADF else sink.failure.strerror
            print(f"Error: cannot write to {sink.title}: {cause}", file=sys.stderr)
            code = code or 1
    return code
