"""The line that Slurm's parser stops at is the one that the user is told of."""

import os
import subprocess
from types import SimpleNamespace

import pytest

from sind_monitoring.cluster import syntax
from sind_monitoring.engine.images import probe
from sind_monitoring.engine.images.facts import NodeImage
from sind_monitoring.engine.types import Host
from tests.unit.config.reading import read, refusal

SCONTROL_DOUBLE = """#!/bin/sh
if grep -q '^Bogus' "$SLURM_CONF"; then
    echo "scontrol: error: _parse_next_key: Parsing error at unrecognized key: Bogus"
elif grep -q '^PreemptType' "$SLURM_CONF" && ! grep -q '^PreemptMode' "$SLURM_CONF"; then
    echo "scontrol: error: PreemptType and PreemptMode values incompatible"
else
    echo "scontrol: error: cannot find auth plugin"
    exit 1
fi
echo "scontrol: fatal: Unable to process configuration file"
exit 1
"""


@pytest.fixture
def check(tmp_path, monkeypatch):
    """Runs the real script on this machine."""
    (tmp_path / "scontrol").write_text(SCONTROL_DOUBLE)
    (tmp_path / "scontrol").chmod(0o755)
    env = {"PATH": f"{tmp_path}:{os.defpath}", "TMPDIR": str(tmp_path)}

    def run(_engine, _image, script):
        return subprocess.check_output(["sh", "-c", script], env=env, cwd=tmp_path, text=True)

    monkeypatch.setattr(probe, "run", run)
    engine, image = SimpleNamespace(host=Host()), NodeImage("mine", "", "26.05.5")
    return lambda main: syntax.check(engine, read(f"slurm: {{main: {main}}}"), image)


@pytest.mark.parametrize(
    ("main", "start"),
    [
        ("Bogus=1", 'slurm.main line 1: "Bogus=1" has the key "Bogus", which Slurm 26.05.5 does not know'),
        ('{a: A=1, b: "# c\\nPreemptType=x\\nBogus=1\\nPreemptMode=y"}', 'slurm.main fragment "b" line 3: '),
        (
            '"A=1\\nPreemptType=x\\nB=2"',
            'slurm.main line 2: "PreemptType=x" is refused by Slurm (PreemptType',
        ),
    ],
)
def test_the_line_is_named(check, main, start):
    assert refusal(check, main).startswith(start)


def test_lines_that_slurm_takes_reach_it_as_text(check, tmp_path):
    check("\"PreemptType=x\\nPreemptMode='$(touch${IFS}ran)'\\\\#a\"")
    assert (tmp_path / "slurm.conf").read_text().endswith("\nPreemptMode='$(touch${IFS}ran)'\\#a\n")
    assert not (tmp_path / "ran").exists()


def test_a_daemon_that_stops_at_a_key_gets_the_users_line():
    spec = read('slurm: {gres: "# c\\nName=gpu Fiel=/dev/a"}')
    assert (
        syntax.remedy(spec, "error: Parsing error at unrecognized key: Fiel") == "correct slurm.gres line 2"
    )
    assert not syntax.remedy(spec, "error: out of memory")
