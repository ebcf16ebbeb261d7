from pathlib import Path

import pytest

from sind_monitoring.config.model import (
    MIB,
    ClusterSpec,
    DataStorage,
    ExtraTarget,
    Hardware,
    Monitoring,
    User,
    UserDashboard,
)
from sind_monitoring.config.values import MAX_NODES
from tests.unit.config.reading import read, refusal


def names(spec):
    return [node.name for node in spec.nodes]


@pytest.mark.parametrize(
    "body",
    [
        "",
        "nodes:",
        "nodes: []",
        "name: ''\nrealm: ''",
        "defaults:\nslurm: {}\nusers: ~\nstorage: {dataStorage: {}}",
    ],
)
def test_empty_keys_give_the_default_cluster(body):
    assert read(body) == ClusterSpec()


@pytest.mark.parametrize("name", ["no", "007", "1e3", "2026-01-01"])
def test_a_name_stays_as_written(name):
    spec = read(f"name: {name}\nrealm: {name}")
    assert (spec.name, spec.realm) == (name, name)


def test_nodes_come_in_role_order_and_workers_count_across_entries():
    spec = read(
        "nodes: [worker: 2, submitter, api, {role: worker, cpus: 3}, db: 1, worker,"
        " {role: controller, backupController: true, memory: 1g}]"
    )
    assert names(spec) == [
        *("controller", "controller-backup", "db", "api", "submitter"),
        *("worker-0", "worker-1", "worker-2", "worker-3"),
    ]
    assert [node.hardware.cpus for node in spec.nodes[5:]] == [1, 1, 3, 1]
    assert (spec.nodes[1].role, spec.nodes[1].hardware.memory) == ("controller", 1024 * MIB)


def test_defaults_reach_every_node():
    spec = read(
        "defaults: {image: mine, cpus: 2, tmpSize: 1Gi, capAdd: [BPF], securityOpt: [apparmor=unconfined]}\n"
        "nodes: [controller, {role: worker, cpus: '4', capAdd: [NET_ADMIN], devices: [/dev/fuse]}]"
    )
    shared = {"image": "mine", "tmp_size": 1024 * MIB, "security_opt": ("apparmor=unconfined",)}
    assert spec.defaults == spec.nodes[0].hardware == Hardware(cpus=2, cap_add=("BPF",), **shared)
    assert spec.nodes[1].hardware == Hardware(
        cpus=4, cap_add=("BPF", "NET_ADMIN"), devices=("/dev/fuse",), **shared
    )
    assert [node.hardware.cpus for node in read("defaults: {cpus: 2}").nodes] == [2, 2]


def test_a_count_of_zero_is_one_and_says_so(caplog):
    assert names(read("nodes: [controller, worker: 0]")) == ["controller", "worker-0"]
    assert "c.yaml:2: nodes[1].worker: a count of 0 makes one worker" in caplog.text


def test_the_largest_cluster():
    assert len(read(f"nodes: [controller, worker: {MAX_NODES - 1}]").nodes) == MAX_NODES


def test_unmanaged_nodes_leave_the_cluster_managed():
    spec = read(
        "nodes: [controller, {role: db, managed: no}, {role: api, managed: 'false'}, worker,"
        " {role: worker, managed: false}]"
    )
    assert spec.managed
    assert [node.name for node in spec.nodes if node.managed] == ["controller", "worker-0"]


def test_an_unmanaged_controller_makes_every_node_unmanaged():
    spec = read(
        "nodes: [worker, db, api, {role: submitter, managed: false},"
        " {role: controller, managed: false, backupController: true}]"
    )
    assert not spec.managed
    assert [node.managed for node in spec.nodes] == [False] * 6


def test_storage(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", "/home/someone")

    def storage(keys):
        return read(f"storage: {{dataStorage: {{{keys}}}}}", base=Path("/elsewhere")).storage

    assert storage("type: volume") == DataStorage(None, "/data")
    assert storage("mountPath: //home/") == DataStorage(None, "/home")
    assert storage("type: hostPath, hostPath: ./a/../b") == DataStorage(str(tmp_path / "b"), "/data")
    assert storage("hostPath: ~/b, mountPath: /mnt") == DataStorage("/home/someone/b", "/mnt")


def test_slurm_sections():
    spec = read(
        "nodes: [controller, db, worker]\n"
        "slurm:\n"
        "  main: {b: B=1, 10: A=1}\n"
        "  cgroup: |\n"
        "    ConstrainCores=yes # {{ stays }}\n"
        "  slurmdbd: DebugLevel=debug\n"
    )
    assert list(spec.slurm.main.items()) == [("10", "A=1"), ("b", "B=1")]
    assert spec.slurm.cgroup == "ConstrainCores=yes # {{ stays }}\n"
    assert spec.slurm.slurmdbd == "DebugLevel=debug"


def test_uids_are_allotted_in_order_around_the_chosen_ones():
    spec = read("users: [ann, {name: bob, accounts: [Physics, bio, physics]}, {name: cy, uid: 2001}]")
    assert spec.users == (User("ann", 2000), User("bob", 2002, ("physics", "bio")), User("cy", 2001))


@pytest.mark.parametrize("value", ["true", "True", "yes", "on", '"true"', "{}"])
def test_monitoring_on(value):
    assert read(f"monitoring: {value}").monitoring == Monitoring()


@pytest.mark.parametrize("value", ["false", "no", "off", "'false'", ""])
def test_monitoring_off(value):
    assert read(f"monitoring: {value}").monitoring is None


@pytest.mark.parametrize(("text", "seconds"), [("1s", 1), ("5", 5), ("2m", 120), ("3000ms", 3)])
def test_interval(text, seconds):
    assert read(f"monitoring: {{interval: {text}}}").monitoring.interval == seconds


def test_targets():
    spec = read(
        "monitoring:\n"
        "  targets:\n"
        "    - {name: app, port: 9100}\n"
        "    - {name: gpu, port: '9400', path: /v1/m, nodes: [controller, worker-0, controller]}\n"
        "    - {name: nic, port: 9100, host: 172.17.0.1}\n"
        "    - {name: far, port: 9100, host: ' GPU-7.example.org'}\n"
    )
    assert spec.monitoring.targets == (
        ExtraTarget("app", 9100),
        ExtraTarget("gpu", 9400, "/v1/m", ("controller", "worker-0")),
        ExtraTarget("nic", 9100, host="172.17.0.1"),
        ExtraTarget("far", 9100, host="gpu-7.example.org"),
    )


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("host: localhost", "the collector's own container"),
        ("host: 127.0.0.1", "the collector's own container"),
        ("host: 'http://a'", "without a scheme or a port"),
        ("host: 'a:9100'", "without a scheme or a port"),
        ("host: 172.17.0.256", "without a scheme or a port"),
        ("host: 172.17", "without a scheme or a port"),
        ("host: [a, b]", "without a scheme or a port"),
        ("host: worker-0", "write nodes: [worker-0]"),
        ("host: a, nodes: [worker]", "both host and nodes"),
    ],
)
def test_a_targets_host_is_one_that_the_collector_can_reach(keys, cause):
    assert cause in refusal(read, f"monitoring: {{targets: [{{name: a, port: 1, {keys}}}]}}")


def test_dashboards_are_read_from_the_files_folder(tmp_path):
    (tmp_path / "boards").mkdir()
    (tmp_path / "boards/queue.yaml").write_bytes("title: Größe\r\n".encode("utf-16"))
    spec = read("monitoring: {dashboards: [boards/queue.yaml]}", tmp_path)
    assert spec.monitoring.dashboards == (UserDashboard("queue.yaml", "title: Größe\n"),)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ("big.json", "larger than 1 MiB"),
        ("0.json, 1.json, 2.json, 3.json, 4.json", "dashboards[4]: the dashboards are over 4 MiB together"),
        ("0.json, ./0.json", 'is called "0.json" too'),
        ("absent.json", "there is no file"),
        pytest.param("a" * 5000 + ".json", "aaa.json; give its path", id="long"),
        ("folder.json", "there is no file"),
        ("notes.txt", ".yaml, .yml or .json"),
    ],
)
def test_bad_dashboards(tmp_path, files, cause):
    (tmp_path / "folder.json").mkdir()
    (tmp_path / "big.json").write_bytes(b" " * (MIB + 1))
    for index in range(5):
        (tmp_path / f"{index}.json").write_bytes(b"{}".ljust(MIB))
    assert cause in refusal(read, f"monitoring: {{dashboards: [{files}]}}", tmp_path)


def test_a_message_has_file_line_key_cause_and_remedy():
    body = "nodes:\n  - controller\n  - role: worker\n    memroy: 1g\n"
    assert refusal(read, body) == 'c.yaml:5: nodes[1]: unknown key "memroy"; did you mean "memory"?'
    body = "defaults:\n  capAdd:\n    - BPF\n    - SYS_NIEC\n"
    assert refusal(read, body) == (
        'c.yaml:5: defaults.capAdd[1]: unknown capability "SYS_NIEC"; did you mean "SYS_NICE"?'
    )


UNMANAGED = "{role: controller, managed: false}"
TARGET = "monitoring: {{targets: [{{{}}}]}}".format


@pytest.mark.parametrize(
    ("body", "start"),
    [
        ("monitorng: true", 'unknown key "monitorng"; did you mean "monitoring"?'),
        ("Nodes: []", 'unknown key "Nodes"; did you mean "nodes"?'),
        ("colour: true", 'unknown key "colour"; use kind, name,'),
        ("cpus: 2", 'unknown key "cpus"; it belongs under "defaults"'),
        ("name: Dev", 'name: cluster name "Dev" is not a DNS label'),
        ("realm: a.b", 'realm: realm name "a.b" is not a DNS label'),
        ("name: [a]", "name: a list does not fit here"),
        ("defaults: big", 'defaults: "big" does not fit here; write a map'),
        ("defaults: {count: 2}", 'defaults: unknown key "count"; it belongs in an entry of "nodes"'),
        ("defaults: {cpus:2}", 'defaults: unknown key "cpus:2"; put a space after "cpus:"'),
        ("defaults: {tmp_size: 1g}", 'defaults: unknown key "tmp_size"; did you mean "tmpSize"?'),
        ("defaults: {cpus: 1.5}", 'defaults.cpus: "1.5" does not fit here; write a whole number'),
        ("defaults: {cpus: true}", 'defaults.cpus: "true" does not fit here'),
        ("defaults: {memory: lots}", 'defaults.memory: "lots" is not a size'),
        ("defaults: {memory: 512}", 'defaults.memory: "512" is too small'),
        ("defaults: {capAdd: BPF}", 'defaults.capAdd: "BPF" does not fit here; write a list'),
        ("defaults: {capAdd: [BPF], capDrop: [BPF]}", "defaults: capability BPF is both"),
        ("nodes: {worker: 2}", "nodes: a map does not fit here; write a list"),
        ("nodes: [worker]", "nodes: the cluster has no controller"),
        ("nodes: [controller]", "nodes: the cluster has no worker"),
        ("nodes: [controller, worker, ~]", "nodes[2]: no value is given"),
        ("nodes: [controller, wroker]", 'nodes[1]: unknown role "wroker"; did you mean "worker"?'),
        ("nodes: [controller, workers: 2]", 'nodes[1]: unknown role "workers"; did you mean "worker"?'),
        ("nodes: [controller, compute: 2]", 'nodes[1]: unknown role "compute"; use controller, db,'),
        ("nodes: [controller, worker:2]", 'nodes[1]: a space is missing after the colon; write "worker: 2"'),
        ("nodes: [controller, worker: -1]", 'nodes[1].worker: "-1" does not fit here'),
        ("nodes: [controller, worker: 1000000]", 'nodes[1].worker: "1000000" does not fit here'),
        ("nodes: [controller, worker: 300, worker: 200]", "nodes: the cluster has 501 nodes"),
        ("nodes: [controller, worker: {cpus: 2}]", "nodes[1]: the short form takes only a count"),
        ("nodes: [controller, {worker: 2, cpus: 2}]", "nodes[1]: the short form takes only a count"),
        ("nodes: [{controller: 1, worker: 2}]", "nodes[0]: controller and worker share one entry"),
        ("nodes: [controller, {count: 2}]", "nodes[1].role: no value is given"),
        ("nodes: [controller, {rol: worker}]", 'nodes[1]: unknown key "rol"; did you mean "role"?'),
        (
            "nodes: [controller, worker, controller]",
            'nodes[2]: a cluster has only one controller; set "backup',
        ),
        ("nodes: [controller, db: 2, worker]", "nodes[1].db: a cluster has only one db"),
        ("nodes: [controller, api, api, worker]", "nodes[2]: a cluster has only one api"),
        (
            "nodes: [controller, {role: worker, backupController: true}]",
            "nodes[1].backupController: the role",
        ),
        ("nodes: [controller, {role: worker, managed: maybe}]", 'nodes[1].managed: "maybe" does not fit'),
        ("nodes: [controller, worker, {role: submitter, managed: no}]", "nodes[2]: a submitter has no Slurm"),
        (f"nodes: [{UNMANAGED}, {{role: worker, managed: true}}]", "nodes[1]: a managed worker needs"),
        (f"slurm: {{main: A=1}}\nnodes: [{UNMANAGED}, worker]", "slurm.main: sind writes no Slurm files"),
        ("slurm: {slurmdbd: A=1}", "slurm.slurmdbd: the cluster has no managed db node"),
        ("slurm: {main: [A=1]}", "slurm.main: a list does not fit here"),
        ("slurm: {main: {a: ' '}}", 'slurm.main.a: " " does not fit here'),
        ("slurm: {main: {a: }}", "slurm.main.a: no value is given"),
        ("slurm: {main: {../a: A=1}}", 'slurm.main."../a": "../a" cannot name a fragment'),
        ("slurm: {main: {a b: A=1}}", 'slurm.main."a b": "a b" cannot name a fragment'),
        ("slurm: {main: {MaxJobCount: 5}}", "slurm.main.MaxJobCount: a key here names a fragment"),
        ('slurm: {main: "A=\\0"}', 'slurm.main: "\\x00" cannot be part of a text'),
        ("storage: {hostPath: a}", 'storage: unknown key "hostPath"; it belongs under "dataStorage"'),
        (
            "storage: {dataStorage: {type: hostpath}}",
            'storage.dataStorage.type: unknown type "hostpath"; did',
        ),
        ("storage: {dataStorage: {type: hostPath}}", "storage.dataStorage.hostPath: no value is given"),
        ("storage: {dataStorage: {mountPath: data}}", 'storage.dataStorage.mountPath: "data" does not fit'),
        (
            "storage: {dataStorage: {mountPath: /a/../etc}}",
            'storage.dataStorage.mountPath: a mount at "/etc"',
        ),
        ("users: alice", 'users: "alice" does not fit here'),
        ("users: [Alice]", 'users[0]: "Alice" is not a user name'),
        ("users: [-rf]", 'users[0]: "-rf" is not a user name'),
        ("users: [root]", 'users[0]: every node has the user "root" already'),
        ("users: [a, {name: a}]", 'users[1]: user "a" is listed twice'),
        ("users: [{uid: 5}]", "users[0].name: no value is given"),
        ("users: [{name: a, uid: 0}]", 'users[0].uid: "0" does not fit here'),
        ("users: [{name: a, uid: 5}, {name: b, uid: 5}]", 'users[1].uid: user "a" has uid 5 too'),
        ("users: [{name: a, accounts: ['x,y']}]", 'users[0].accounts[0]: "x,y" is not an account name'),
        ("monitoring: full", 'monitoring: "full" does not fit here; write true, false or a map'),
        ("monitoring: {retention: a}", 'monitoring: unknown key "retention"'),
        ("monitoring: {interval: 0}", 'monitoring.interval: "0" does not fit here'),
        ("monitoring: {interval: 1500ms}", 'monitoring.interval: "1500ms" does not fit here'),
        ("monitoring: {interval: 121s}", 'monitoring.interval: "121s" does not fit here'),
        ("monitoring: {interval: fast}", 'monitoring.interval: "fast" is not a duration'),
        (TARGET("name: a"), "monitoring.targets[0].port: no value is given"),
        (TARGET("name: a, port: 65536"), 'monitoring.targets[0].port: "65536" does not fit'),
        (TARGET("name: Slurm-x, port: 1"), "monitoring.targets[0].name: names that start with slurm or sind"),
        (TARGET("name: 'a\"', port: 1"), 'monitoring.targets[0].name: "a"" cannot name a target'),
        (TARGET("name: a, port: 1}, {name: a, port: 2"), "monitoring.targets[1].name: another target"),
        (TARGET("name: a, port: 1, path: '/m?a=b'"), 'monitoring.targets[0].path: "/m?a=b" does not fit'),
        (TARGET("name: a, port: 1, nodes: [db]"), "monitoring.targets[0].nodes[0]: the cluster has no node"),
    ],
)
def test_refusals(body, start):
    assert refusal(read, body).startswith(f"c.yaml:2: {start}")
