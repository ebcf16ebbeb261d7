"""Commands whose output, input or current folder is broken. Each runs as a process, from a shell."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
# sind on a fake engine. It leaves the names of the containers in the file $LEFT.
PROGRAM = """
import atexit, os
from pathlib import Path
from sind_monitoring.cli.main import main
from sind_monitoring.engine.client import Engine
from tests.doubles.fake_docker import FakeDocker
docker = FakeDocker()
Engine.connect = lambda: Engine(docker)
left = Path(os.environ["LEFT"])
atexit.register(lambda: left.write_text(" ".join(one.name for one in docker.all_containers.values())))
main()
"""


@pytest.fixture
def shell(tmp_path):
    """Runs a script in which `sind` is the program, and `fake` is it on a fake engine."""

    def run(script, **streams):
        functions = 'sind() { "$PY" -m sind_monitoring "$@"; }; fake() { "$PY" -c "$PROGRAM" "$@"; }; '
        env = {"PY": sys.executable, "PROGRAM": PROGRAM, "PYTHONPATH": str(ROOT), "LEFT": f"{tmp_path}/left"}
        streams = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
        } | streams
        done = subprocess.run(["sh", "-c", functions + script], cwd=tmp_path, env=os.environ | env, **streams)
        return done.returncode, (done.stderr or b"").decode()

    return run


@pytest.fixture
def unread_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


@pytest.mark.parametrize("line", ["sind --help", "sind version --json"])
def test_lost_output_fails_in_one_line_and_a_closed_pipe_quietly(shell, unread_pipe, line):
    start = "Error: cannot write to standard output"
    assert shell(f"{line} > /dev/full") == (1, f"{start}: No space left on device\n")
    assert shell(f"{line} >&-") == (1, f"{start}: it is closed\n")
    assert shell(f"{line} > /dev/full 2>&1") == (1, "")
    assert shell(line, stdout=unread_pipe) == (141, "")


def test_following_a_quiet_log_ends_with_its_reader(shell):
    program = """
import threading
from unittest.mock import Mock
from sind_monitoring.cli import get_logs, main
def follow(_):
    yield "the only line"
    threading.Event().wait()
source = Mock(follow=follow, gaps=lambda _: [])
main.run = lambda: get_logs._follow(source, Mock(units=()), None, str)
main.main()
"""
    assert shell(f"""{{ timeout 60 "$PY" -c '{program}'; echo $? >&2; }} | head -1""") == (0, "141\n")


def test_a_command_goes_on_without_the_streams_that_it_does_not_need(shell, unread_pipe, tmp_path):
    for redirections, streams in (("2> /dev/full", {}), ("<&- >&- 2>&-", {}), ("", {"stderr": unread_pipe})):
        assert shell(f"fake create cluster -v --data volume {redirections}", **streams) == (0, "")
        assert "sind-default-worker-0" in (tmp_path / "left").read_text()


def test_an_error_keeps_its_exit_code_without_stderr(shell):
    assert shell("sind nothing 2> /dev/full") == shell("sind nothing 2>&-") == (1, "")


def test_a_closed_input_is_an_empty_one(shell):
    code, said = shell("sind render --config - --out out <&-")
    assert (code, len(said.splitlines())) == (1, 1)
    assert "empty" in said


def test_a_full_progress_log_fails_the_command_once_it_is_done(shell, tmp_path):
    said = "Error: cannot write to /dev/full: No space left on device\n"
    assert shell("sind render -q --out out --progress-log /dev/full") == (1, said)
    assert list((tmp_path / "out").rglob("slurm.conf"))


@pytest.mark.parametrize(
    "line",
    [
        "echo '{kind: Cluster, storage: {dataStorage: {hostPath: data}}}' | sind render --config - --out o",
        "sind render --out out",
        "sind render --config cluster.yaml --out out",
        "fake report",
    ],
)
def test_a_deleted_current_folder_is_named(shell, line):
    said = "Error: the current folder has been deleted; change to another one\n"
    assert shell(f"mkdir gone; cd gone; rmdir ../gone; {line}") == (1, said)


def test_a_deleted_current_folder_is_not_blamed_for_a_file_elsewhere(shell, tmp_path):
    _, said = shell(f"mkdir gone; cd gone; rmdir ../gone; sind render --config {tmp_path}/none --out out")
    assert f"cannot read {tmp_path}/none" in said
