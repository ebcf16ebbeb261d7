"""A site's setting works, or is refused with its line before any node exists."""

import json
from types import SimpleNamespace

import pytest

from sind_monitoring.cluster import mounts, preflight, site_checks
from sind_monitoring.config import needs, references
from sind_monitoring.config.model import Hardware, NodeSpec
from sind_monitoring.engine import wire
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
        ("BackupController=controller-backup", "", "backupController: true"),
        ("AccountingStorageHost=dbd1", DB, "not the cluster's"),
        ("AccountingStorageType=accounting_storage/slurmdbd", "", 'add "db"'),
        ("AccountingStorageEnforce=limits", "", 'add "db"'),
        ("AccountingStorageType=accounting_storage/none", DB, "unused"),
        ("NodeName=DEFAULT Gres=gpu:a:b:c", "", "is not a GRES"),
        ("SlurmUser=root", "", "not the user"),
        ("AuthType=auth/slurm", "", "identity: clientIds"),
        ("CryptoType=crypto/munge", "identity: clientIds", "does not fit"),
        ("AuthInfo=ttl=5,socket=/opt/munge.sock", "", "remove the socket"),
        ("FastSchedule=1", "", "gone from Slurm"),
        ("AcctGatherEnergyType=acct_gather_energy/rapl", "", "hardware"),
        ("JobContainerType=job_container/tmpfs", "", "SYS_ADMIN"),
        ("ClusterName=a.b", DB, "does not suit Slurm's database"),
        ("NodeName=worker-[0-1] Gres=gpu:1", "", "describes worker-0, as sind does"),
        ("NodeName=gpu[01-64] CPUs=8", "", 'names the host "gpu01"'),
        ("NodeName=worker-9 NodeAddr=10.0.0.9", "", 'names the host "10.0.0.9"'),
        ("NodeName=x[1-999999999]", "", "up to 65536 names"),
        ("NodeName=DEFAULT State=CLOUD", "", "cannot start in state"),
        ("NodeName=DEFAULT Port=7000", "", "SlurmdPort"),
        ("NodeName=DEFAULT Sockets=2", "defaults: {cpus: 3}", "does not make 3 CPUs"),
        ("NodeName=DEFAULT MemSpecLimit=4096", "", "leaves nothing for jobs"),
        ("PartitionName=p Nodes=worker-[0-1]", "", 'names "worker-1", which is no worker'),
        ("PartitionName=p Nodes=ALL QOS=short", DB, 'add it to "qos"'),
        ("PartitionName=p AllowAccounts=x\nAccountingStorageEnforce=qos", DB, 'add it to "accounts"'),
        ("JobSubmitPlugins=lua", "", "needs /etc/slurm/job_submit.lua"),
        ("TopologyPlugin=topology/tree", "", "needs /etc/slurm/topology.conf"),
        ("Epilog=/etc/slurm/epilog", "", 'add "epilog" to "slurm.files"'),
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
        ("Prolog=/etc/slurm/prolog.d/*", ""),
    ],
)
def test_lines_that_work_on_any_host(line, more):
    assert check(line, more, host=HYBRID) == check(line, more)


@pytest.mark.parametrize(
    ("section", "line", "refusing", "other"),
    [
        ("main", "ProctrackType=proctrack/cgroup", HYBRID, UNIFIED),
        ("main", "TaskPlugin=task/affinity,task/cgroup", HYBRID, UNIFIED),
        ("main", "PrologFlags=Alloc,X11", HYBRID, UNIFIED),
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
        ("slurmdbd", "StorageHost=sql1", "not where MariaDB runs"),
        ("slurmdbd", "DefaultQOS=short", 'add it to "qos"'),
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


def test_a_topology_that_is_in_use_names_only_workers():
    text = "slurm: {topology: 'SwitchName=s Nodes=worker-[0-3]', main: TopologyPlugin=topology/%s}"
    preflight.check_spec(read(text % "flat"))
    assert refusal(preflight.check_spec, read(text % "tree")).startswith("slurm.topology line 1: ")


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
    missing = needs.left_to_images(check("Epilog=/opt/site/epilog", more), remote=False)
    assert f"needs the program {tmp_path}/epilog" in refusal(list, missing)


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
