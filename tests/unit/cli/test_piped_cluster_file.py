"""A cluster file on standard input, without --config. `render` reads it as `create cluster` does."""

import os
import subprocess

import pytest

from tests.support.sind import Sind

DEV = "kind: Cluster\nname: dev\n"


@pytest.fixture
def sind(tmp_path):
    return Sind(tmp_path)


def rendered_name(sind):
    lines = (sind.folder / "out/slurm/slurm.conf").read_text().splitlines()
    return next(line.removeprefix("ClusterName=") for line in lines if line.startswith("ClusterName="))


@pytest.mark.parametrize(
    ("piped", "name"),
    [
        (DEV, "dev"),
        (f"\n\n{DEV}", "dev"),
        (DEV.encode("utf-16"), "dev"),
        ("", "default"),
        (" \r\n", "default"),
    ],
)
def test_it_is_used_unless_it_is_blank(sind, piped, name):
    sind.run("render", "--out", "out", input=piped)
    assert rendered_name(sind) == name


def test_a_named_file_wins(sind):
    (sind.folder / "c.yaml").write_text("kind: Cluster\nname: named\n")
    sind.run("render", "--out", "out", "--config", "c.yaml", input=DEV)
    assert rendered_name(sind) == "named"


def test_other_text_is_refused_with_the_way_out(sind):
    said = sind.run("render", "--out", "out", input="echo the rest of a script\n", code=1).stderr
    assert "Error: <stdin>" in said
    assert "</dev/null" in said


def test_a_pipe_that_stays_open_and_silent_gives_the_default_cluster(sind):
    with sind.start("render", "--out", "out", stdin=subprocess.PIPE) as render:
        assert render.wait(60) == 0
        assert "No cluster file came on standard input" in render.stderr.read()
    assert rendered_name(sind) == "default"


@pytest.mark.parametrize("redirection", ["<&-", "0>/dev/null", "</dev/null"])
def test_input_that_cannot_be_read_gives_the_default_cluster(sind, redirection):
    sind.command = ["sh", "-c", f'exec "$@" {redirection}', "sh", *sind.command]
    sind.run("render", "--out", "out")
    assert rendered_name(sind) == "default"


def test_a_terminal_is_left_alone(sind):
    keyboard, terminal = os.openpty()
    os.write(keyboard, DEV.encode())
    with sind.start("render", "--out", "out", stdin=terminal) as render:
        assert render.wait(60) == 0
    os.close(keyboard)
    os.close(terminal)
    assert rendered_name(sind) == "default"
