"""Joins this process's standard streams to a command in a container."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress

from sind_monitoring.cli import streams
from sind_monitoring.engine.process import STDERR, Process, Stream


def interactive() -> bool:
    return os.isatty(0) and os.isatty(1)


def connect(process: Process, *, stdin: bool, tty: bool) -> int:
    """Returns the command's exit code."""
    if stdin:
        threading.Thread(target=_feed, args=(process.stream,), daemon=True).start()
    with _raw(process) if tty else nullcontext():
        for channel, data in process.stream.frames():
            streams.relay(data, to_stderr=channel == STDERR)
    return process.exit_code()


def _feed(stream: Stream) -> None:
    """Reads the descriptor itself: a thread blocked in sys.stdin would abort the interpreter's exit."""
    with suppress(OSError):
        while (data := os.read(0, 65536)) and stream.send(data):
            pass
    stream.end_input()


@contextmanager
def _raw(process: Process) -> Iterator[None]:
    import termios
    import tty

    def resize(*_: object) -> None:
        columns, rows = os.get_terminal_size(1)
        process.resize(rows, columns)

    saved = termios.tcgetattr(0)
    handler = signal.signal(signal.SIGWINCH, resize)
    try:
        tty.setraw(0, termios.TCSANOW)
        resize()
        yield
    finally:
        signal.signal(signal.SIGWINCH, handler)
        termios.tcsetattr(0, termios.TCSADRAIN, saved)
