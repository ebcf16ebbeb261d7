"""Runs a rollout's command on several workers at once."""

import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack

from sind_monitoring.cluster import access
from sind_monitoring.engine.process import Process
from sind_monitoring.engine.stream import STDERR, STDOUT
from sind_monitoring.errors import SindError
from sind_monitoring.operations.control import Control

# Takes a worker's name, a line without its end, and whether that is of standard error.
Listener = Callable[[str, bytes, bool], None]

LONGEST_LINE = 65536


def run(control: Control, names: Sequence[str], command: Sequence[str], listen: Listener) -> dict[str, str]:
    """Says what went wrong on each worker where anything did. An interruption ends the commands."""
    faults = dict.fromkeys(names, "the command's end was not seen")
    turn = threading.Lock()

    def tell(name: str, line: bytes, channel: int) -> None:
        with turn:
            listen(name, line, channel == STDERR)

    def follow(name: str, process: Process) -> None:
        rests = {STDOUT: b"", STDERR: b""}
        try:
            for channel, data in process.stream.frames():
                *lines, rest = (rests.get(channel, b"") + data).split(b"\n")
                if len(rest) > LONGEST_LINE:
                    lines, rest = [*lines, rest], b""
                rests[channel] = rest
                for line in lines:
                    tell(name, line, channel)
            for channel, rest in rests.items():
                if rest:
                    tell(name, rest, channel)
            code = process.exit_code()
            faults[name] = f"the command exited with {code}" if code else ""
        except (SindError, ValueError) as error:  # the latter once an interruption has closed the stream
            faults[name] = str(error)

    with ExitStack() as running:
        readers = []
        for name in names:
            try:
                where = access.target(control.realm, control.cluster, name)
                process = running.enter_context(access.started(control.realm.engine, where, command))
            except SindError as error:
                faults[name] = str(error)
                continue
            readers.append(threading.Thread(target=follow, args=(name, process), daemon=True))
            readers[-1].start()
        for reader in readers:
            reader.join()
    return {name: fault for name, fault in faults.items() if fault}
