"""`sind get logs`, and what is promised of the nodes' journals, on real clusters of the lite stack."""

import json
import re
import secrets
import signal
from collections import Counter
from datetime import datetime

import pytest

from tests.support.sind import eventually

MIB = 1024 * 1024


@pytest.fixture
def marker():
    return f"marker-{secrets.token_hex(4)}"


def say(sind, node, text):
    sind.sh(f"logger -- '{text}'; journalctl --sync", node=node)


def test_nodes_are_merged_in_time_order_and_see_only_their_own(shared, marker):
    order = ["worker-1", "controller", "worker-0", "worker-1"]
    for number, node in enumerate(order):
        say(shared, node, f"{marker} {number}")
    lines = shared.logs("--grep", marker.upper(), "--since", "10m")
    assert [(line["node"], line["message"]) for line in lines] == [
        (node, f"{marker} {number}") for number, node in enumerate(order)
    ]
    assert list(lines[0]) == ["time", "cluster", "node", "unit", "level", "message"]
    assert datetime.fromisoformat(lines[0]["time"]) < datetime.fromisoformat(lines[1]["time"])
    relayed = shared.run("get", "logs", "--grep", marker, "-n", 1, "-o", "json", env={"SIND_RELAY": "1"})
    assert json.loads(relayed.stdout) == lines[-1]
    own = shared.sh(f"ls /var/log/journal | wc -l; journalctl --merge -o cat -g {marker}", node="worker-0")
    assert own.splitlines() == ["1", f"{marker} 2"]


def test_a_step_s_error_is_there_once_and_so_are_slurmd_s_lines(shared, marker):
    shared.sh(f"! srun -w worker-0 /{marker}")
    [error] = eventually(lambda: shared.logs("--level", "err", "--grep", marker))
    assert (error["node"], error["level"]) == ("worker-0", "err")
    assert "error: execve()" in error["message"]
    step = re.match(r"\[(\d+\.0)\]", error["message"])[1]
    launches = shared.logs(
        "--unit", "slurmd", "--node", "worker-[0-1]", "--grep", f"launch task StepId={step} "
    )
    assert len(launches) == 1
    # A line that came both on stdout and through syslog would differ in its time stamp alone.
    started = shared.logs("default", "--grep", "version", "--unit", "slurmd,slurmctld,slurmdbd.service")
    counts = Counter(
        (line["node"], line["message"].partition(" version ")[0].split()[-1])
        for line in started
        if line["message"].count(" started")
    )
    assert counts == {
        ("worker-0", "slurmd"): 1,
        ("worker-1", "slurmd"): 1,
        ("controller", "slurmctld"): 1,
        ("db", "slurmdbd"): 1,
    }


def test_systemd_s_words_about_a_unit_belong_to_it(shared):
    rows = shared.run("get", "logs", "--unit", "slurmctld", "--grep", "Started slurmctld").stdout.splitlines()
    assert rows[0].split()[1:6] == [
        "controller.default",
        "slurmctld.service",
        "info",
        "Started",
        "slurmctld.service",
    ]


def test_names_that_never_existed(shared):
    assert shared.error("get", "logs", "nope").startswith(f'no cluster "nope" in realm "{shared.realm}"')
    assert "did you mean slurmctld.service?" in shared.run("get", "logs", "--unit", "slurmctl").stderr


@pytest.fixture(scope="module")
def own(module_realm):
    """A cluster that these tests may flood, and that they leave with its stack stopped."""
    sind = module_realm()
    sind.create({"monitoring": True, "nodes": ["controller", "worker"]}, "--stack", "lite")
    return sind


def test_a_flood_stays_under_the_cap_that_provisioning_raised(own):
    usage = own.sh(
        r"""
        for file in journald.conf journald.conf.d/99-site.conf journald.conf.d/zz-site.conf; do
            printf '[Journal]\nSystemMaxUse=4G\nSystemMaxFileSize=1G\n' > /etc/systemd/$file
        done
        systemctl restart systemd-journald
        for round in 1 2 3 4 5 6 7 8 9 10; do
            head -c 10M /dev/urandom | base64 -w 20000 | systemd-cat
            logger "round $round"; journalctl --sync
            du -sk /var/log/journal | cut -f1
        done
        """,
        node="worker-0",
    )
    peak = max(map(int, usage.split())) * 1024
    # The folders take a few blocks of their own.
    assert 48 * MIB < peak <= 64 * MIB + 64 * 1024
    result = own.run("get", "logs", "--grep", "round ")
    rounds = [int(row.split()[-1]) for row in result.stdout.splitlines()]
    assert rounds[0] > 1
    assert rounds == list(range(rounds[0], 11))
    assert re.fullmatch(
        r"Warning: worker-0.default filled its journal, which dropped \d+ lines from before \S+\n",
        result.stderr,
    )


def test_follow_sees_a_new_worker_whose_lines_outlive_it(own, marker):
    say(own, "controller", f"{marker} before")
    with own.start("get", "logs", "-f", "--grep", marker, "-o", "json") as following:
        try:
            assert json.loads(following.stdout.readline())["message"] == f"{marker} before"
            own.run("create", "worker")
            say(own, "worker-1", f"{marker} after")
            assert json.loads(following.stdout.readline())["node"] == "worker-1"
            own.run("delete", "worker", "worker-1")
            before = own.resources()
        finally:
            following.terminate()
        assert (following.stdout.read(), following.wait()) == ("", 128 + signal.SIGTERM)
    assert len(own.resources()) == len(before) - 1
    assert [line["message"] for line in own.logs("--node", "worker-1", "--grep", marker)] == [
        f"{marker} after"
    ]


def test_logs_need_no_running_stack_but_a_query_does(own, engine):
    prometheus, exporter = f"{own.realm}-prometheus", f"{own.realm}-exporter"
    remedy = "; repair it with sind upgrade monitoring"
    engine.remove(exporter)
    assert own.run("query", "1").stderr.startswith("Warning: exporter is not running")
    engine.pause(prometheus)
    assert own.error("query", "up") == f"prometheus is paused (container {prometheus}){remedy}"
    engine.unpause(prometheus)
    engine.kill(prometheus)
    assert (
        own.error("query", "--wait", "9m", "up") == f"prometheus is stopped (container {prometheus}){remedy}"
    )
    engine.remove(prometheus)
    assert own.error("query", "up") == f"prometheus is missing (container {prometheus}){remedy}"
    assert own.logs("default", "--grep", "Running as primary controller")
