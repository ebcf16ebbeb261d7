"""`sind compare --workload`, which makes its clusters and removes them."""

import json
import signal

import pytest

from tests.support.schemas import conforming
from tests.support.sind import Sind

# On two CPUs, `wide` must wait for `long`. Only backfill lets `short` use the idle CPU meanwhile.
LOAD = """
jobs:
  - {name: long, runtime: 7s, timeLimit: 5m}
  - {name: wide, runtime: 1s, timeLimit: 5m, cpus: 2, start: 1s}
  - {name: short, runtime: 1s, timeLimit: 1m, start: 2s}
"""
ARGUMENTS = ("compare", "builtin.yaml", "backfill.yaml", "--workload", "load.yaml", "--stack", "lite")


@pytest.fixture
def sind(new_realm):
    sind = new_realm()
    (sind.folder / "load.yaml").write_text(LOAD)
    for name in ("builtin", "backfill"):
        main = f"SchedulerType=sched/{name}\nSchedulerParameters=batch_sched_delay=0,bf_interval=1\n"
        main += "Epilog=/bin/true\n"
        cluster = {"kind": "Cluster", "defaults": {"cpus": 2}, "slurm": {"main": main}}
        (sind.folder / f"{name}.yaml").write_text(json.dumps(cluster))
    return sind


def assert_removed(sind, said, count):
    (line,) = (line for line in said.splitlines() if line.startswith("Using the realms "))
    realms = [Sind(sind.folder, realm=name.rstrip(",")) for name in line.split()[3:]]
    left = [realm.resources() for realm in realms]
    for realm in realms:
        realm.destroy()
    assert left == [[]] * count


def test_only_backfill_starts_the_short_job_first(sind):
    ended = sind.run(*ARGUMENTS, "-o", "json", "--fail-if", "backfilled_share > +0.1", code=1)
    assert_removed(sind, ended.stderr, 2)
    found = conforming("compare", json.loads(ended.stdout))
    builtin, backfill = found["runs"]
    assert builtin["workload"]["digest"] == backfill["workload"]["digest"]
    assert builtin["outcomes"] == backfill["outcomes"] == {"COMPLETED": 3}
    assert [setting["key"] for setting in found["config"]] == ["SchedulerType"]
    # The three run one after another, or the short one beside the long one.
    assert builtin["makespan_seconds"] >= 7 + 1 + 1
    assert backfill["makespan_seconds"] >= 7 + 1
    assert found["differences"][0]["gained"][0]["name"] == "short"
    assert (builtin["backfilled_share"], found["gates"][0]["outcome"]) == (0, "fail")


def test_a_signal_removes_the_clusters(sind):
    said = ""
    with sind.start(*ARGUMENTS, "--serial") as command:
        for line in command.stderr:
            said += line
            if line.startswith("Submitting"):
                command.send_signal(signal.SIGTERM)
    assert_removed(sind, said, 1)
    assert command.returncode == 128 + signal.SIGTERM, said
    assert not (sind.folder / "compare.html").exists()
