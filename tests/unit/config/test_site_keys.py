"""The keys that describe a site: node parameters, files, mounts, groups, accounts and QOS."""

import pytest

from sind_monitoring.config.model import Account, Group, Hardware, HostMount, Identity, Qos, SiteFile
from sind_monitoring.config.values import hardware
from tests.unit.config.reading import read, refusal

DB = "nodes: [controller, db, worker]\n"


def worker(keys, more=""):
    return read(f"nodes: [controller, {{role: worker, {keys}}}]\n{more}").nodes[1].hardware


@pytest.mark.parametrize(
    ("keys", "cpus"),
    [
        ("sockets: 2, coresPerSocket: 8, threadsPerCore: 2", 32),
        ("sockets: 2, coresPerSocket: 8, threadsPerCore: 2, cpus: 16", 16),
        ("sockets: 2, cpus: 12", 12),
        ("threadsPerCore: 2", 2),
        ("coresPerSocket: 3, parameters: {boards: 2, SocketsPerBoard: 2}", 12),
        ("cpus: 0", 1),
    ],
)
def test_cpus_follow_from_the_layout(keys, cpus):
    assert worker(keys).cpus == cpus


def test_defaults_describe_only_workers_and_an_entrys_gres_replace_those_of_their_name():
    spec = read(
        "defaults: {gres: 'gpu:2, nic:1', features: a, weight: 3}\n"
        "nodes: [controller, {role: worker, gres: ['GPU:a100:4'], features: [b, a]}]"
    )
    assert spec.controller.hardware == Hardware()
    assert spec.nodes[1].hardware == Hardware(
        gres=("nic:1", "gpu:a100:4"), features=("a", "b"), parameters={"Weight": "3"}
    )
    assert spec.defaults.gres == ("gpu:2", "nic:1")


def test_the_sites_default_node_sizes_the_workers_that_the_file_does_not():
    site = "slurm: {main: NodeName=DEFAULT Sockets=2 CoresPerSocket=4 RealMemory=9000}"
    assert (worker("weight: 1", site).cpus, worker("weight: 1", site).memory) == (8, 9000 * 1024**2)
    assert worker("memory: 1g", site).memory == 1024**3
    assert read(site).controller.hardware == Hardware()


def test_flags_and_keys_make_the_same_worker():
    flags = hardware(Hardware(), gres="gpu:2", sockets=2, cores_per_socket=2, parameters={"tmpdisk": 5})
    assert flags == worker("gres: 'gpu:2', sockets: 2, coresPerSocket: 2, parameters: {TmpDisk: 5}")


def test_upstreams_edge_values():
    spec = read(
        "defaults: {cpus: 0, image: '', memory: 6m, tmpSize: 10%, securityOpt: [systempaths=unconfined]}\n"
        f"name: {'a' * 63}\nstorage: {{cvmfs: yes, dataStorage: {{type: volume, hostPath: a}}}}"
    )
    assert spec.defaults == Hardware(
        memory=6 * 1024**2, tmp_size="10%", security_opt=("systempaths=unconfined",)
    )
    assert (spec.cvmfs, spec.storage.host_path) == (True, None)


def test_files_keep_their_run_bit_and_lose_windows_line_ends(tmp_path):
    (tmp_path / "hooks").mkdir()
    sources = {
        "hooks/prolog": (b"\xef\xbb\xbf#!/bin/sh\r\ntrue\r\n", 0o700),
        "hooks/.swap": (b"", 0o644),
        "a.lua": ("x = 1\r\n".encode("utf-16"), 0o600),
        "token": (b"secret", 0o600),
        "site.key": (b"a\r\n", 0o644),
        "plugin.so": (b"\x7fELF\0\r\n\xff", 0o644),
        "gres.conf": (b"Name=nic Count=1\n", 0o644),
    }
    for name, (content, mode) in sources.items():
        (tmp_path / name).write_bytes(content)
        (tmp_path / name).chmod(mode)
    slurm = read("slurm: {files: [hooks, a.lua, token, site.key, plugin.so, gres.conf]}", tmp_path).slurm
    assert slurm.files == {
        "hooks/prolog": SiteFile(b"#!/bin/sh\ntrue\n", 0o755),
        "a.lua": SiteFile(b"x = 1\n", 0o644),
        "token": SiteFile(b"secret", 0o600),
        "site.key": SiteFile(b"a\r\n", 0o600),
        "plugin.so": SiteFile(b"\x7fELF\0\r\n\xff", 0o644),
    }
    assert slurm.gres == "Name=nic Count=1\n"


def test_a_file_may_be_given_as_its_text():
    files = r'{prolog: {text: "#!/bin/sh\r\n"}, a.lua: {text: x = 1}, a.key: {text: k}, empty: {text: ""}}'
    assert read(f"slurm: {{files: {files}}}").slurm.files == {
        "prolog": SiteFile(b"#!/bin/sh\n", 0o755),
        "a.lua": SiteFile(b"x = 1", 0o644),
        "a.key": SiteFile(b"k", 0o600),
        "empty": SiteFile(b"", 0o644),
    }


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ("{a: missing}", "c.yaml:2: slurm.files.a: there is no file"),
        ("{a: {txet: x}}", 'slurm.files.a: unknown key "txet"'),
        ("{a: {}}", "slurm.files.a.text: no value is given"),
        ("{../a: a}", "cannot name a file in /etc/slurm"),
        ("{/etc/passwd: a}", "cannot name a file in /etc/slurm"),
        ("{sind-nodes.conf: a}", "sind makes sind-nodes.conf itself"),
        ("{slurm.conf/a: a}", "sind makes slurm.conf itself"),
        ("{b: a, b/c: a}", '"b/c" collides with "b"'),
        ("{a: large}", "is larger than 1 MiB"),
        ("{loop: loop}", "cannot name a file in /etc/slurm"),
        ("{gres.conf: a}, gres: Name=x", "slurm.gres: slurm.files has a gres.conf too"),
    ],
)
def test_bad_files(files, message, tmp_path):
    (tmp_path / "a").touch()
    (tmp_path / "large").write_bytes(bytes(1024**2 + 1))
    (tmp_path / "loop").mkdir()
    (tmp_path / "loop/again").symlink_to(tmp_path / "loop")
    assert message in refusal(read, f"slurm: {{files: {files}}}", tmp_path)


def test_mounts_start_at_the_files_folder(tmp_path):
    spec = read("mounts: ['apps:/opt/apps/:ro', {hostPath: /srv, mountPath: /scratch}]", tmp_path)
    assert spec.mounts == (HostMount(f"{tmp_path}/apps", "/opt/apps", True), HostMount("/srv", "/scratch"))


def test_ids_avoid_those_that_are_given_and_groups_take_the_rest():
    spec = read("users: [a, {name: b, group: x, groups: [x, y]}]\ngroups: [x, {name: y, gid: 2000}]")
    assert [(user.uid, user.group, user.groups) for user in spec.users] == [
        (2001, "", ()),
        (2002, "x", ("y",)),
    ]
    assert spec.groups == (Group("x", 2003), Group("y", 2000))


def test_identity_is_a_mode_or_a_map():
    assert read("identity: nssSlurm").identity == Identity("nssSlurm")
    assert read("identity: {mode: clientIds, controllerUsers: on}").identity == Identity("clientIds", True)


def test_limits_get_one_spelling():
    spec = read(
        DB + "qos: [{name: Short, limits: {maxtrespu: {cpu: 4, gres/gpu: 1}, Preempt: [LOW, normal]}}, low]\n"
        "accounts: [a, {name: b, parent: A, limits: {shares: 010, QosLevel: 'short, low', MaxWall: 1:00:00}}]"
    )
    assert spec.qos[0] == Qos("short", {"MaxTRESPerUser": "cpu=4,gres/gpu=1", "Preempt": "low,normal"})
    assert spec.accounts[1] == Account(
        "b", "a", {"Fairshare": "10", "QOS": "short,low", "MaxWall": "1:00:00"}
    )


def test_a_grace_time_becomes_the_seconds_that_sacctmgr_takes():
    assert read(DB + "qos: [{name: a, limits: {GraceTime: 01:02:03}}]").qos[0].limits == {"GraceTime": "3723"}


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("defaults: {gres: 'gpu:a b'}", 'defaults.gres: "gpu:a b" is not a GRES'),
        ("defaults: {gres: ['gpu:1', 'gpu:a:1']}", "gres[1]: some gpu have a type and some have none"),
        ("defaults: {gres: 'gpu:2k'}", "too many GPUs"),
        ("defaults: {features: 'a&b'}", "cannot name a feature"),
        ("defaults: {cpus: 5, sockets: 2}", "Sockets=2 does not make 5 CPUs"),
        ("defaults: {parameters: {Wieght: 1}}", 'did you mean "Weight"?'),
        ("defaults: {parameters: {NodeAddr: 10.0.0.1}}", "sind sets a worker's NodeAddr"),
        ("defaults: {parameters: {State: FUTURE}}", "cannot start in state"),
        ('defaults: {parameters: {Reason: "a\\nPrologFlags=x"}}', "write one line"),
        ("defaults: {weight: 1, parameters: {weight: 2}}", "Weight is given twice"),
        ("nodes: [{role: controller, gres: 'gpu:1'}, worker]", "describes only managed workers"),
        ("mounts: [apps]", "write HOST:PATH"),
        ("mounts: ['a:/usr']", "would hide the node's /usr"),
        ("mounts: ['a:/etc/slurm/x']", 'put files there with "slurm.files"'),
        ("mounts: ['a:/x', 'b:/x/']", "another mount is at"),
        ("qos: [short]", "qos: the cluster has no managed db node"),
        ("users: [{name: a, adminLevel: admin}]", "adminLevel: the cluster has no managed db node"),
        ("users: [{name: a, group: x}]", 'there is no group "x"'),
        ("users: [a]\ngroups: [a]", "has a group of its own with this name"),
        ("identity: {mode: nssSlurm, controllerUsers: true}", "have the users anyway"),
        (f"{DB}accounts: [{{name: a, parent: b}}, b]", 'account "b" does not come before "a"'),
        (f"{DB}accounts: [{{name: a, limits: {{QOS: shrot}}}}]\nqos: [short]", 'did you mean "short"?'),
        (f"{DB}accounts: [{{name: a, limits: {{Preempt: normal}}}}]", "unknown account limit"),
        (f"{DB}accounts: [{{name: a, limits: {{MaxJobs: }}}}]", "no value is given"),
        (f"{DB}accounts: [{{name: a, limits: {{Comment: 'a\" b'}}}}]", "without double quotes"),
        (
            f"{DB}qos: [{{name: a, limits: {{MaxWall: 1h}}}}]",
            'c.yaml:3: qos[0].limits.MaxWall: MaxWall cannot be "1h"',
        ),
        (f"{DB}qos: [{{name: a, limits: {{GrpTRES: gpu=1}}}}]", "such as cpu=4,mem=8G,gres/gpu=1"),
        (
            f"{DB}qos: [{{name: a, limits: {{Preempt: b}}}}, {{name: b, limits: {{Preempt: a}}}}]",
            "in a circle",
        ),
    ],
)
def test_refusals(body, message):
    assert message in refusal(read, body)


def test_a_description_may_have_an_apostrophe():
    spec = read(f"""{DB}accounts: [{{name: a, limits: {{Description: "Bob's lab"}}}}]""")
    assert spec.accounts[0].limits == {"Description": "Bob`s lab"}


def test_a_bad_parameter_is_given_one_place():
    message = refusal(read, "defaults: {parameters: {Reason: 'a#b'}}")
    assert message.startswith("c.yaml:2: defaults.parameters.Reason: ")
