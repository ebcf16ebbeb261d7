"""A site's setting works, or is refused with its line before any node exists."""

import json
from types import SimpleNamespace

import pytest

from sind_monitoring.cluster import accounting, mounts, preflight, site_checks, slurm_files
from sind_monitoring.config import needs, references
from sind_monitoring.config.model import SECTIONS, Hardware, NodeSpec, SlurmPorts
from sind_monitoring.engine import wire
from sind_monitoring.engine.images import probe
from sind_monitoring.engine.images.facts import DEFAULT_IMAGE, NodeImage
from sind_monitoring.engine.types import ContainerSpec, Host
from tests.unit.config.reading import read, refusal

UNIFIED, HYBRID = Host(), Host(cgroup_version=1)
DB = "nodes: [controller, db, worker]"


def check(line, more="", section="main", host=UNIFIED, base=None):
    """`line` is the second of its section."""
    files = "files: [prolog, plain, loop.conf], " if base else ""
    spec = read(
        f"{more}\nslurm: {{{files}{section}: {json.dumps(f'# site{chr(10)}{line}')}}}", *filter(None, [base])
    )
    preflight.check_spec(spec)
    site_checks.check_host(spec, host)
    return spec


@pytest.mark.parametrize(
    ("line", "more", "words"),
    [
        ("SlurmctldHost=head1\nSlurmctldHost=controller", "", "not the cluster's"),
        ("slurmctldhost=controller(10.0.0.1)", "", "not the cluster's"),
        ("ControlMachine=head1", "", "not the cluster's"),
        ("AccountingStorageHost=dbd1", DB, "not the cluster's"),
        ("AccountingStorageType=accounting_storage/slurmdbd", "", 'add "db"'),
        ("NodeName=DEFAULT Gres=gpu:a:b:c", "", "is not a GRES"),
        ("SlurmUser=root", "", "not the user"),
        ("AuthType=auth/slurm", "", "identity: clientIds"),
        ("CryptoType=crypto/munge", "identity: clientIds", "does not fit"),
        ("AuthInfo=ttl=5,socket=/opt/munge.sock", "", "remove the socket"),
        ("FastSchedule=2", "", "gone from Slurm"),
        ("JobContainerType=job_container/tmpfs", "", "SYS_ADMIN"),
        ("ClusterName=a.b", DB, "does not suit Slurm's database"),
        ("NodeName=worker-[0-1] Gres=gpu:1", "", "describes worker-0, as sind does"),
        ("NodeName=x[1-999999999]", "", "up to 65536 names"),
        ("NodeName=DEFAULT State=CLOUD", "", "cannot start in state"),
        ("NodeName=DEFAULT Port=7000", "", "SlurmdPort"),
        ("NodeName=DEFAULT Sockets=2", "defaults: {cpus: 3}", "does not make 3 CPUs"),
        ("NodeName=DEFAULT MemSpecLimit=4096", "", "leaves nothing for jobs"),
        ("PartitionName=p Nodes=worker-[0-1]", "", 'names "worker-1", which is no worker'),
        ("PartitionName=p Nodes=ALL QOS=short", DB, 'add it to "qos"'),
        ("JobSubmitPlugins=lua", "", "needs /etc/slurm/job_submit.lua"),
        ("TopologyPlugin=topology/tree", "", "needs /etc/slurm/topology.conf"),
        ("EpilogSlurmctld=/etc/slurm/epilog", "", 'add "epilog" to "slurm.files"'),
        ("NodeSet=s Nodes=worker-1\nPartitionName=p Nodes=s", "", "no worker"),
        ("Include nodes.conf", "", 'add "nodes.conf" to "slurm.files"'),
        ("Include conf.d/*", "", "wildcard"),
        ("AuthAltParameters=jwt_key=/etc/slurm/a.key", "", 'add "a.key"'),
    ],
)
def test_a_line_that_cannot_work(line, more, words):
    message = refusal(check, line, more)
    assert message.startswith("slurm.main line 2: ")
    assert words in message


@pytest.mark.parametrize(
    ("line", "more"),
    [
        ("SlurmctldHost=controller\nControlMachine=controller\nSlurmUser=slurm\nAuthType=auth/munge", ""),
        ("AccountingStorageHost=db\nAccountingStorageType=accounting_storage/slurmdbd", DB),
        ("SwitchType=switch/none\nJobAcctGatherType=jobacct_gather/none\nMpiDefault=none", ""),
        ("AuthInfo=/var/run/munge/munge.socket.2\nAuthAltTypes=auth/jwt", ""),
        (
            "NodeName=cloud[1-9] State=FUTURE\nNodeSet=s Feature=a\nPartitionName=p Nodes=s,cloud1,worker-0",
            "",
        ),
        ('PartitionName=p Nodes="" AllowQos=ALL\nPartitionName=q Nodes=all DenyQos=normal', DB),
        ("SlurmUser=root\nSlurmUser=slurm", ""),
        ("JobAcctGatherType=jobacct_gather/linux", ""),
        ("Prolog=/etc/slurm/prolog.d/*", ""),
        ("AccountingStorageHost=localhost", ""),
        ("AuthType=auth/none\nAcctGatherInterconnectType=acct_gather_interconnect/sysfs", ""),
        ("AccountingStorageHost=db.default.sind.sind", DB),
        ("SelectType=select/cons_res\nFastSchedule=0", "defaults: {image: old-slurm}"),
    ],
)
def test_lines_that_work_on_any_host(line, more, caplog):
    assert check(line, more, host=HYBRID) == check(line, more)
    assert not caplog.records


@pytest.mark.parametrize(
    ("section", "line", "more", "words", "stays"),
    [
        ("main", "BackupController=controller-backup", "", "backupController: true", False),
        ("main", "AccountingStorageEnforce=limits", "", 'add "db"', False),
        ("main", "AccountingStorageBackupHost=dbd2", DB, "not the cluster's", False),
        ("main", "FastSchedule=1", "", "gone from Slurm", False),
        ("main", "AcctGatherEnergyType=acct_gather_energy/rapl", "", "hardware", False),
        ("cgroup", "CgroupAutomount=yes", "", "gone from Slurm", False),
        ("slurmdbd", "StorageHost=sql1", DB, "not where MariaDB runs", False),
        ("main", "AccountingStorageType=accounting_storage/none", DB, "unused", True),
        ("main", "KeepAliveTime=5", "", "has moved", True),
        ("main", "PrologFlags=Alloc,X11", "", "hybrid", True),
        ("main", "NodeName=gpu[01-64] CPUs=8", "", 'names the host "gpu01"', True),
        ("main", "NodeName=worker-9 NodeAddr=10.0.0.9", "", 'names the host "10.0.0.9"', True),
        ("main", "DownNodes=worker-1", "", "no worker", True),
        ("main", "PartitionName=p AllowAccounts=x\nAccountingStorageEnforce=qos", DB, '"accounts"', True),
        ("main", "Epilog=/etc/slurm/epilog", "", 'add "epilog" to "slurm.files"', True),
        ("main", "CliFilterPlugins=lua", "", "cli_filter.lua", True),
    ],
)
def test_a_line_with_which_slurm_starts_gets_one_warning(section, line, more, words, stays, caplog):
    spec = check(line, more, section, HYBRID)
    (warning,) = caplog.messages
    assert warning.startswith(f"slurm.{section} line 2: ")
    assert words in warning
    text = slurm_files.files(spec, SlurmPorts(), HYBRID, {})[SECTIONS[section]]
    assert (f"\n{line}" in text) == stays


def test_slurmdbd_makes_its_default_qos_in_place_of_normal():
    text = DB + "\nqos: %s\nslurm: {slurmdbd: DefaultQOS=short, main: PartitionName=p AllowQos=%s}"
    preflight.check_spec(read(text % ("[]", "short")))
    assert 'QOS "normal"' in refusal(preflight.check_spec, read(text % ("[]", "normal")))
    assert accounting.commands(read(text % ("[short, normal]", "normal")))[1:] == ["add qos name=normal"]


def test_gpus_are_no_tres_where_the_db_node_is_unused():
    spec = check("AccountingStorageType=accounting_storage/none", f"{DB}\ndefaults: {{gres: 'gpu:1'}}")
    assert "AccountingStorageTRES" not in slurm_files.files(spec, SlurmPorts(), UNIFIED, {})["slurm.conf"]


@pytest.mark.parametrize(
    ("conf", "line"),
    [
        ("include /etc/slurm/sind-nodes.conf\n%s", "NodeName=worker-0 CPUs=4 RealMemory=512"),
        (
            "%s\ninclude /etc/slurm/sind-nodes.conf",
            "NodeName=worker-0 CPUs=4 RealMemory=512 CoresPerSocket=2",
        ),
    ],
)
def test_default_lines_do_not_count_in_a_cluster_that_reads_its_workers_first(conf, line):
    default = "NodeName=DEFAULT Sockets=2"
    new = slurm_files.for_workers(
        check(default, "defaults: {cpus: 4}"), UNIFIED, {"slurm.conf": conf % default}
    )
    assert line in new["sind-nodes.conf"].splitlines()


@pytest.mark.parametrize(
    ("section", "line", "refusing", "other"),
    [
        ("main", "ProctrackType=proctrack/cgroup", HYBRID, UNIFIED),
        ("main", "TaskPlugin=task/affinity,task/cgroup", HYBRID, UNIFIED),
        ("cgroup", "CgroupPlugin=autodetect", HYBRID, UNIFIED),
        ("cgroup", "ConstrainDevices=yes", UNIFIED, HYBRID),
    ],
)
def test_a_line_that_needs_other_cgroups(section, line, refusing, other):
    gpus = "defaults: {gres: 'gpu:1'}"
    assert refusal(check, line, gpus, section, refusing).startswith(f'slurm.{section} line 2: "{line}"')
    check(line, gpus, section, other)


def test_a_new_worker_is_refused_for_what_it_brings_about():
    spec = check("ConstrainDevices=yes", section="cgroup")
    site_checks.check_new_workers(spec, [NodeSpec("worker-1", "worker")], UNIFIED)
    with_gpu = [NodeSpec("worker-1", "worker", Hardware(gres=("gpu:1",)))]
    assert "ConstrainDevices" in refusal(site_checks.check_new_workers, spec, with_gpu, UNIFIED)


@pytest.mark.parametrize(
    ("section", "line", "words"),
    [
        ("gres", "NodeName=worker-0 AutoDetect=nvml", "looks for real GPUs"),
        ("gres", "Name=gpu Count=2", "has no File"),
        ("gres", "Name=gpu Type=a100 File=/dev/nvidia0", "gives worker-0 1 of gpu:a100, and its gres says 2"),
    ],
)
def test_the_other_files(section, line, words):
    assert words in refusal(check, line, f"{DB}\ndefaults: {{gres: 'gpu:a100:2'}}", section)


def test_a_user_must_be_able_to_use_the_default_qos_of_its_parents():
    text = (
        DB + "\nqos: [a, b]\nusers: [{name: u, accounts: [low]}]\n"
        "accounts: [{name: top, limits: {QOS: a, DefaultQOS: a}},"
        " {name: low, parent: top, limits: {QOS: %s}}]"
    )
    preflight.check_spec(read(text % "+b"))
    for allowed in ("b", "'+b,-a'"):
        assert 'may not use the DefaultQOS "a"' in refusal(preflight.check_spec, read(text % allowed))


def test_a_topology_may_name_workers_that_come_later(caplog):
    text = "slurm: {topology: 'SwitchName=s Nodes=worker-[0-3]', main: TopologyPlugin=topology/%s}"
    for plugin in ("flat", "tree"):
        site_checks.check_host(read(text % plugin), UNIFIED)
    assert [message.partition(":")[0] for message in caplog.messages] == ["slurm.topology line 1"]


def test_programs_and_includes_among_the_sites_files(tmp_path):
    for name, text in {"prolog": "", "plain": "", "loop.conf": "Include loop.conf"}.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "prolog").chmod(0o755)
    check("Prolog=prolog", base=tmp_path)
    assert "lacks its run bit" in refusal(check, "Prolog=plain", base=tmp_path)
    assert "includes itself" in refusal(check, "Include loop.conf", base=tmp_path)


def test_only_an_image_is_asked_for_what_lies_in_no_shared_folder(tmp_path):
    more = f"mounts: ['{tmp_path}:/opt/site']"
    spec = check("Prolog=/data/later\nMailProg=/usr/bin/mail", more)
    assert [need.name for need in needs.left_to_images(spec, remote=False)] == ["/usr/bin/mail"]
    missing = needs.left_to_images(check("EpilogSlurmctld=/opt/site/epilog", more), remote=False)
    assert f"needs the program {tmp_path}/epilog" in refusal(list, missing)


def test_only_a_program_that_slurmctld_starts_with_must_be_in_the_image(monkeypatch, caplog):
    monkeypatch.setattr(probe, "run", lambda *_: "0\n")
    engine, images = SimpleNamespace(host=UNIFIED), {DEFAULT_IMAGE: NodeImage("mine", "")}
    later, now = check("Prolog=/opt/p"), check("PrologSlurmctld=/opt/p")
    site_checks.check_images(engine, later, later.nodes, images)
    assert "needs /opt/p" in caplog.text
    assert "needs /opt/p" in refusal(site_checks.check_images, engine, now, now.nodes, images)


def test_a_plugin_that_the_image_lacks():
    images = {DEFAULT_IMAGE: NodeImage("mine", "", plugins=frozenset({"auth_munge", "job_submit_throttle"}))}
    spec, engine = check("JobSubmitPlugins=job_submit/throttle,site"), SimpleNamespace(host=UNIFIED)
    message = refusal(site_checks.check_images, engine, spec, spec.nodes, images)
    assert "needs the plugin job_submit_site.so, which image mine lacks" in message


@pytest.mark.parametrize(("enforce", "warnings"), [("associations", 1), ("Limits,qos", 0)])
def test_limits_that_slurm_would_not_enforce_get_a_warning(enforce, warnings, caplog):
    more = f"{DB}\nqos: [{{name: a, limits: {{MaxWall: 5}}}}]"
    references.warn_of_unenforced_limits(check(f"AccountingStorageEnforce={enforce}", more))
    assert len(caplog.records) == warnings


def engine_with(*drivers, remote=False):
    api = SimpleNamespace(info=lambda: {"Plugins": {"Volume": ["local", *drivers]}})
    return SimpleNamespace(api=api, host=Host(remote=remote))


def test_cvmfs_comes_from_the_plugin_else_from_the_host(monkeypatch, tmp_path):
    def mount(engine):
        shared = tuple(mounts.of_host(engine, read("storage: {cvmfs: true}")))
        return wire.container_body(ContainerSpec("", "", mounts=shared))["HostConfig"]["Mounts"][0]

    assert mount(engine_with("cvmfs:latest"))["VolumeOptions"]["DriverConfig"] == {"Name": "cvmfs:latest"}
    bind = mount(engine_with(remote=True))
    assert (bind["Source"], bind["ReadOnly"], bind["BindOptions"]) == (
        "/cvmfs",
        True,
        {"Propagation": "rslave"},
    )
    monkeypatch.setattr(mounts, "CVMFS", str(tmp_path / "absent"))
    assert "Docker has no volume plugin cvmfs" in refusal(mount, engine_with())


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("mounts: ['absent:/opt/a']", "there is no"),
        ("mounts: ['.:/data']", "the data folder is at /data too"),
        ("mounts: ['.:/opt:ro', '.:/opt/inner']", "/opt/inner lies in a read-only mount"),
    ],
)
def test_mounts_that_docker_could_not_make(body, words, tmp_path):
    assert words in refusal(mounts.of_host, engine_with(), read(body, tmp_path))
