"""What a build says while it runs."""

import logging
import re

import pytest

from sind_monitoring import console
from sind_monitoring.cli.output import show_progress
from sind_monitoring.engine.images import progress
from tests.support.sind import eventually

STEPS = ("Step 1/3 : FROM debian", "Step 2/3 : RUN apt-get install   " + "slurm " * 30, "Unpacking [slurm]")


@pytest.fixture(autouse=True)
def restored_logging(monkeypatch):
    monkeypatch.setattr(console, "style", "auto")
    for name in ("handlers", "propagate"):
        monkeypatch.setattr(console.log, name, getattr(console.log, name))
    yield
    console.log.setLevel(logging.NOTSET)


def build():
    with progress.activity("building image sind-node", "node") as news:
        for line in STEPS:
            news(line)


def test_a_log_gets_the_slow_steps_with_their_times(capsys):
    show_progress()
    build()
    assert re.sub(r"\d+s\]", "Ns]", capsys.readouterr().err).splitlines() == [
        "building image sind-node",
        f"  node step 2/3 [Ns]: RUN apt-get install {'slurm ' * 7}slurm...",
        "  node [Ns]: done",
    ]


def test_a_long_step_says_where_it_is(capsys, monkeypatch):
    monkeypatch.setattr(progress, "SILENCE_SECONDS", 0.05)
    show_progress()
    with progress.activity("building image sind-node", "node") as news:
        for line in STEPS:
            news(line)
        eventually(
            lambda: re.search(r"node step 2/3 \[\d+s\]: Unpacking", capsys.readouterr().err), every=0.1
        )


def test_quiet_is_silent(capsys):
    show_progress(style="none")
    build()
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(("style", "shown"), [("tty", "tools: Unpacking [b]"), ("counter", "building tools")])
def test_builds_at_once_share_a_terminal(capsys, monkeypatch, style, shown):
    monkeypatch.setenv("TERM", "xterm")
    show_progress(style=style)
    with progress.activity("building tools", "tools") as news:
        news("Unpacking [b]")
        build()
    out, err = capsys.readouterr()
    assert out == ""
    assert re.search(rf"\d:\d\d:\d\d\S* \S*{re.escape(shown)}", err)
    assert "node step 2/3" in err
