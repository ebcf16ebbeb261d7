"""Commands that pass on a node's output, cut short."""

import subprocess

import pytest


@pytest.mark.parametrize("line", ["exec -- yes", "exec -- sh -c 'yes >&2' 2>&1"])
def test_a_reader_that_leaves_ends_the_command_quietly(shared, line):
    script = ["bash", "-o", "pipefail", "-c", f'"$@" {line} | head -1', "bash", *shared.command]
    done = subprocess.run(script, env=shared.env, input="", capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout, done.stderr) == (141, "y\n", "")


def test_the_tail_of_a_journal(shared):
    assert len(shared.run("logs", "controller", "systemd-journald", "-n", "1").stdout.splitlines()) == 1
