"""What must hold on both stacks. tests/docker runs it on lite and on doubles, tests/full on real programs.

A subclass provides the fixture `stack`: a Sind whose cluster `default` was made from CLUSTER.
"""

import json
import re
import secrets
from contextlib import contextmanager

from sind_monitoring.realm.realm import Realm
from sind_monitoring.waiting import Deadline
from tests.support.sind import eventually

CLUSTER = {
    "monitoring": {
        "interval": "2s",
        "targets": [{"name": "app", "port": 8000, "path": "/app.txt", "nodes": ["worker"]}],
    },
    "nodes": ["controller", "worker"],
}
APP_PAGE = 'app_answer{node="elsewhere"} 42\n{"app.größe"} 7'
NODES = ("controller", "worker-0")
SLURM_JOBS = {"slurm-jobs", "slurm-nodes", "slurm-partitions", "slurm-scheduler", "slurm-users"}


def mark(sind, node, prefix=""):
    """Logs a line that is like no other."""
    text = f"{prefix}marker {secrets.token_hex(4)}"
    sind.sh(f"echo '{text}' | systemd-cat", node=node)
    return text


def arrived(sind, text):
    """The lines that hold the text, once there are any."""
    return eventually(lambda: sind.logs("--grep", text))


def status(sind, **options):
    return sind.json("get", "monitoring", **options)


def errors(sind):
    return status(sind)["errors"]


def reach(engine, sind):
    return Realm(engine, sind.realm).service_client()


def serve_app(sind):
    """An endpoint for CLUSTER's extra target, which tries to claim another node."""
    sind.sh(
        f"mkdir -p /run/app; echo '{APP_PAGE}' > /run/app/app.txt; "
        "systemctl -q is-active app || systemd-run -q -u app python3 -m http.server -d /run/app 8000",
        node="worker-0",
    )


def rotate_away(sind, node):
    """Makes the node's journal drop all that it holds, as a flood does."""
    sind.sh("for _ in 1 2; do journalctl --rotate; logger rotated; journalctl --sync; done", node=node)
    sind.sh("journalctl -q --vacuum-files=2; journalctl --sync", node=node)


def entries_ever(sind, node):
    """journald writes the entry at which a file overflows into both files, under two numbers."""
    last = "journalctl --sync; journalctl -n1 -o export | sed -n 's/^__SEQNUM=//p'"
    cursors = "journalctl -o export --output-fields=_BOOT_ID | sed -n 's/^__CURSOR=.*;b=//p'"
    numbered, doubled = map(int, sind.sh(f"{last}; {cursors} | uniq -d | wc -l", node=node).split())
    return numbered - doubled


def shown_and_lost(sind, node):
    """How many lines `get logs` gives of the node's present life, and how many it says are lost."""
    since = sind.container(f"default-{node}")["Created"][:26]
    result = sind.run("get", "logs", "--node", node, "-o", "json")
    lost = re.search(r"dropped (\d+) lines", result.stderr)
    shown = [line for line in result.stdout.splitlines() if json.loads(line)["time"] > since]
    return len(shown), int(lost[1]) if lost else 0


def accounts_for_every_line(sind, node):
    """Each line that the node has logged is shown once, or counted. Returns the count."""
    for _ in Deadline(90).tries():
        logged, (shown, lost) = entries_ever(sind, node), shown_and_lost(sind, node)
        if logged == entries_ever(sind, node):  # or systemd has said something meanwhile
            assert shown + lost == logged
            return lost
    raise AssertionError(f"{node} does not stop logging")


@contextmanager
def stopped(engine, sind, *services):
    """The services that the stack has of these are killed, and started again afterwards."""
    there = [one for service in services for one in engine.containers(name=f"{sind.realm}-{service}")]
    for container in there:
        engine.kill(container.id)
    try:
        yield
    finally:
        for container in there:
            engine.start(container.id)


class StackContract:
    def test_every_target_is_scraped_and_every_series_is_placed(self, stack):
        serve_app(stack)
        jobs = {*SLURM_JOBS, "sind-exporter", "sind-probe", "sind-states", "app"}
        eventually(lambda: {labels["job"] for labels, _ in stack.series("up == 1")} == jobs)
        eventually(lambda: stack.values("sum(probe_success)") == [3])
        unplaced = " or ".join(f'{{job=~".+", {name}=""}}' for name in ("realm", "cluster", "node", "role"))
        assert stack.series(unplaced) == []

        def places():
            found = stack.series('{__name__=~"slurm_node_cpus|slurm_nodes_idle|app_answer"}')
            assert {labels["__name__"]: (labels["node"], labels["role"]) for labels, _ in found} == {
                "slurm_node_cpus": ("worker-0", "worker"),
                "slurm_nodes_idle": ("controller", "controller"),
                "app_answer": ("worker-0", "worker"),
            }
            return found

        eventually(places)
        assert stack.values('{"app.größe"}') == [7]

    def test_the_clusters_interval_rules_every_scrape(self, stack):
        fewest = 'min(count_over_time(up{job!="sind-states"}[10s]))'  # that one has a floor
        eventually(lambda: (least := stack.values(fewest)) and least[0] >= 4)

    def test_a_marker_from_each_node_arrives_once_with_its_level(self, stack):
        for node in NODES:
            text = mark(stack, node, "error: ")
            assert [(line["node"], line["level"]) for line in arrived(stack, text)] == [(node, "err")]
        assert {line["node"] for line in stack.logs("--unit", "slurmctld.service")} == {"controller"}

    def test_a_burst_keeps_its_order(self, stack):
        """journald gives thousands of these one time stamp."""
        word = secrets.token_hex(2)
        stack.sh(f"seq 6000 | sed 's/$/ ={word}/' | systemd-cat", node="controller")
        arrived(stack, f"6000 ={word}")
        wanted = [f"{number} ={word}" for number in range(1, 6001)]
        assert [line["message"] for line in stack.logs("--grep", f" ={word}")] == wanted
        assert [line["message"] for line in stack.logs("--grep", f" ={word}", "-n", 3)] == wanted[-3:]

    def test_shipping_outlives_a_power_cycle_of_a_node_that_is_logging(self, stack):
        before = mark(stack, "worker-0")
        arrived(stack, before)
        stack.sh("systemd-run -q sh -c 'while sleep 0.01; do date +%N; done'", node="worker-0")
        stack.run("power", "cycle", "worker-0")
        assert len(arrived(stack, mark(stack, "worker-0"))) == 1
        assert len(arrived(stack, before)) == 1

    def test_a_worker_that_is_made_again_is_collected_again_and_its_lost_lines_are_told(self, stack, engine):
        before = mark(stack, "worker-0")
        arrived(stack, before)
        stack.run("delete", "worker", "worker-0")
        stack.run("create", "worker")
        assert len(arrived(stack, mark(stack, "worker-0"))) == 1
        assert len(arrived(stack, before)) == 1
        made = stack.sh("date +%s", node="worker-0")
        probed = 'probe_success{node="worker-0"}'
        eventually(lambda: stack.values(f"{probed} == 1 and timestamp({probed}) > {made}") == [1])

        # The earlier worker's lines must make up for none of these.
        with stopped(engine, stack, "alloy"):
            stack.sh("seq 1500 | systemd-cat; journalctl --sync", node="worker-0")
            rotate_away(stack, "worker-0")
        lost = accounts_for_every_line(stack, "worker-0")
        assert lost >= 1500
        # Loki's lines at the time of the rotation, which are a few, may be taken off as well.
        eventually(lambda: stack.values(f'abs(sind_node_log_lines_lost{{node="worker-0"}} - {lost}) < 5'))
        assert any("journal of worker-0 overflowed" in error for error in stack.json("status")["errors"])
        assert len(arrived(stack, mark(stack, "worker-0"))) == 1
