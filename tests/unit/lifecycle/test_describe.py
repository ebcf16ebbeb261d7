"""The JSON of `sind get`, from an engine in memory."""

import base64
import json

import pytest

from tests.doubles import fake_programs
from tests.support.fake_realm import MONITORED, PLAIN, realm_after, sind


def get(docker, what):
    return json.loads(sind(docker, f"get {what} -o json").stdout)


@pytest.fixture
def pair(tmp_path, monkeypatch):
    """An engine with a pair of controllers, and what the probe of each one's slurmctld answers."""
    file = tmp_path / "pair.yaml"
    nodes = "[{role: controller, backupController: true}, worker, {role: worker, managed: false}]"
    file.write_text(f"kind: Cluster\nnodes: {nodes}\n")
    docker = realm_after(f"{MONITORED} --config {file}").copy()
    answers, run = {"controller": "ready", "controller-backup": "live"}, fake_programs.run

    def probed(docker, container, command, stdin):
        node = container.labels.get("sind.node")
        if "sind-status" in command:
            records = (("munge", "up"), ("slurmctld", answers[node]))
            return 0, "".join(
                f"\x1edaemon\x1f{name}\x1f{said}\x1f\x1f\x1f" for name, said in records
            ).encode()
        if {"scontrol", "squeue"} & set(command):
            assert answers[node] == "ready", "a standby logs an error for each question"
        return run(docker, container, command, stdin)

    monkeypatch.setattr(fake_programs, "run", probed)
    return docker, answers


def in_control(docker):
    healths = (node["health"] for node in get(docker, "cluster dev")["nodes"])
    return {health["ha"]["position"]: health["ha"]["in_control"] for health in healths if "ha" in health}


def test_a_pair_shows_who_is_in_control_and_a_worker_what_slurm_says(pair):
    docker, answers = pair
    assert in_control(docker) == {"primary": True, "backup": False}
    docker.find("lab-dev-controller").state, answers["controller-backup"] = "paused", "ready"
    docker.find("lab-dev-controller-backup").memory["worker-0"] = "DOWN+DRAIN"
    assert in_control(docker) == {"primary": False, "backup": True}
    assert get(docker, "node worker-0.dev")["slurm"] == {"state": "drained", "reason": "", "registered": True}
    counts = {"nodes": 1, "nodes_down": 1, "nodes_drain": 1, "jobs_running": 0, "jobs_pending": 0}
    assert get(docker, "monitoring")["clusters"][0]["slurm"] == counts
    unmanaged = get(docker, "node worker-1.dev")
    assert (unmanaged["managed"], unmanaged.keys() & {"ha", "slurm"}) == (False, set())


@pytest.mark.parametrize(
    ("state", "answer", "status"),
    [("exited", "ready", "stopped"), ("paused", "ready", "paused"), ("running", "silent", "running")],
)
def test_without_a_controller_in_control_slurm_s_fields_are_null(pair, state, answer, status):
    docker, answers = pair
    docker.find("lab-dev-controller").state, answers["controller"] = state, answer
    assert in_control(docker) == {"primary": False, "backup": False}
    assert get(docker, "node controller.dev")["status"] == status
    assert get(docker, "node worker-0.dev")["slurm"] is None
    assert get(docker, "monitoring")["clusters"][0]["slurm"] is None


@pytest.mark.parametrize(
    ("monitoring", "reads"),
    [("true", set()), ("{lokiPush: {url: 'http://store/write'}}", {"get_archive"})],
)
def test_the_table_of_the_stack_asks_no_node_and_reads_records_only_for_forwarding(
    tmp_path, monitoring, reads
):
    (tmp_path / "cluster.yaml").write_text(f"kind: Cluster\nmonitoring: {monitoring}\n")
    docker, calls = realm_after(f"{PLAIN} --stack full --config {tmp_path}/cluster.yaml").copy(), []

    def watch(method, arguments, perform):
        calls.append((method, *arguments))
        return perform()

    docker.intercept = watch
    sind(docker, "get monitoring")
    assert {call[1] for call in calls if call[0] == "execute"} == {"lab-exporter"}
    assert {call[0] for call in calls} & {"get_archive"} == reads


def test_a_stopped_service_is_not_ok():
    docker = realm_after(MONITORED).copy()
    docker.stop("lab-prometheus", 0)
    network = get(docker, "cluster dev")["network"]
    assert (network["prometheus_ok"], network["exporter_ok"], "grafana_ok" in network) == (False, True, False)
    assert "prometheus_ok" not in get(realm_after(PLAIN).copy(), "cluster dev")["network"]


def test_lists_sort_numbers_by_value():
    docker = realm_after(PLAIN.replace("dev", "dev10"), PLAIN.replace("dev", "dev2")).copy()
    keys = {"clusters": "name", "nodes": "cluster", "networks": "name", "volumes": "name", "dns": "hostname"}
    for what, key in keys.items():
        assert "dev2" in get(docker, what)[0][key], what


def test_the_nodes_of_an_unknown_cluster_are_an_error():
    assert 'no cluster "deb"' in sind(realm_after(PLAIN).copy(), "get nodes deb", code=1).stderr


@pytest.mark.parametrize(
    ("settings", "option", "kind", "file"),
    [
        ("", "", "munge", "/etc/munge/munge.key"),
        ("identity: clientIds", "", "slurm", "/etc/slurm/slurm.key"),
        ("slurm: {main: AuthAltTypes=auth/jwt}", "--type jwt", "jwt", "/etc/slurm/jwt_hs256.key"),
        (
            'slurm: {main: "AuthAltParameters=jwt_key=/etc/slurm/own", files: {own: cluster.yaml}}',
            "--type jwt",
            "jwt",
            "/etc/slurm/own",
        ),
    ],
)
def test_a_key_is_the_one_that_the_daemons_read(tmp_path, settings, option, kind, file):
    (tmp_path / "cluster.yaml").write_text(f"kind: Cluster\n{settings}\n")
    docker = realm_after(f"{PLAIN} --config {tmp_path}/cluster.yaml", "power cut controller.dev").copy()
    (key,) = docker.read(docker.find("lab-dev-controller"), file).values()
    assert get(docker, f"auth-key dev {option}") == {"type": kind, "key": base64.b64encode(key).decode()}
    assert base64.b64decode(sind(docker, f"get auth-key dev {option}").stdout) == key


@pytest.mark.parametrize(("kind", "remedy"), [("slurm", "identity: clientIds"), ("jwt", "an api node")])
def test_a_key_that_the_cluster_lacks_is_an_error(kind, remedy):
    assert remedy in sind(realm_after(PLAIN).copy(), f"get auth-key dev --type {kind}", code=1).stderr


def test_the_corefile_forwards_the_zone_to_the_dns_server():
    docker = realm_after(PLAIN).copy()
    server = docker.find("lab-dns").leases["lab-mesh"]
    corefile = f"lab.sind:53 {{\n    forward . {server}\n}}\n"
    assert get(docker, "coredns-config") == {"zone": "lab.sind", "server": server, "corefile": corefile}
    docker.stop("lab-dns", 0)
    assert "is stopped" in sind(docker, "get coredns-config", code=1).stderr


@pytest.mark.parametrize("what", ["config", "private-key", "public-key", "known-hosts"])
def test_what_belongs_to_ssh_names_the_commands_to_use(what):
    said = sind(realm_after().copy(), f"get ssh-{what}", code=1).stderr
    assert "sind exec --node" in said
    assert "sind enter" in said


def test_nodes_carry_their_identity_mode_and_whether_they_have_cvmfs():
    given = realm_after(PLAIN).find("lab-dev-worker-0").labels
    assert (given["sind.identity"], given["sind.cvmfs"]) == ("local", "false")
