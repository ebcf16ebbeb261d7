"""Runs `sind` in a process that is forked from one with everything imported.

Starting Python and importing take most of a short command's CPU time, and the tests run thousands.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from sind_monitoring.cli import main

_SERVER = multiprocessing.get_context("forkserver")
_SERVER.set_forkserver_preload([__name__, "tests.support.preloaded"])
_STREAMS = {"stdin": "r", "stdout": "w", "stderr": "w"}


def _command(arguments, cwd, env, folder):
    os.chdir(cwd or os.getcwd())
    os.environ.clear()
    os.environ.update(env)
    for number, (name, mode) in enumerate(_STREAMS.items()):
        with open(folder / name, mode) as file:
            os.dup2(file.fileno(), number)
        setattr(sys, name, open(number, mode, encoding="utf-8", closefd=False))  # noqa: SIM115
    sys.argv = ["sind", *arguments]
    main.main()


def run(arguments, *, input, cwd, env, timeout):
    """Like `subprocess.run` with captured output. The streams are files."""
    text = isinstance(input, str)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "stdin").write_bytes(input.encode() if text else input)
        child = _SERVER.Process(target=_command, args=(arguments, cwd, env, folder))
        child.start()
        try:
            child.join(timeout)
            if child.exitcode is None:
                raise subprocess.TimeoutExpired(["sind", *arguments], timeout)
        finally:
            child.kill()
        read = Path.read_text if text else Path.read_bytes
        return subprocess.CompletedProcess(
            arguments, child.exitcode, read(folder / "stdout"), read(folder / "stderr")
        )
