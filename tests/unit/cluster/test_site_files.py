"""What a site's keys make of /etc/slurm, of the database and of the nodes."""

import pytest

from sind_monitoring.agent import weights
from sind_monitoring.cluster import accounting, identity, preflight, site_paths, slurm_files
from sind_monitoring.config import slurmconf
from sind_monitoring.engine.types import Host
from tests.unit.config.reading import read

GPUS = "nodes: [controller, db, {role: worker, gres: ['gpu:a100:2', 'gpu:t4:1', 'shard:a100:8', 'bw:4G']}]\n"


def made(spec, host=None):
    return slurm_files.files(spec, preflight.check_spec(spec), host or Host(), {})


def values(text, key):
    return [line.settings[0].value for line in slurmconf.lines(text) if line.key == key]


def texts(text):
    return [line.text for line in slurmconf.lines(text)]


def test_gres_join_the_sites_lists_in_one_line_each():
    files = made(read(f"{GPUS}slurm: {{main: 'grestypes=fpga,gpu\n\n SlurmdParameters=allow_ecores'}}"))
    assert values(files["slurm.conf"], "grestypes") == ["fpga,gpu,bw,shard"]
    assert values(files["slurm.conf"], "slurmdparameters") == ["allow_ecores,config_overrides"]
    assert values(files["slurm.conf"], "accountingstoragetres") == [
        "gres/gpu,gres/gpu:a100,gres/gpu:t4,gres/shard,gres/shard:a100,gres/bw"
    ]
    assert texts(files["gres.conf"]) == [
        "NodeName=worker-0 Name=gpu Type=a100 File=/dev/nvidia[0-1]",
        "NodeName=worker-0 Name=gpu Type=t4 File=/dev/nvidia2",
        "NodeName=worker-0 Name=shard Type=a100 File=/dev/nvidia[0-1] Count=8",
        "NodeName=worker-0 Name=bw Count=4294967296 Flags=CountOnly",
    ]


def test_the_sites_gres_lines_replace_ours_and_get_their_devices():
    line = "NodeName=worker-[0-3] Name=gpu File=/dev/dri/renderD[128-129]"
    spec = read(f"slurm: {{main: 'NodeName=DEFAULT Gres=gpu:2', gres: '{line}'}}")
    assert texts(made(spec)["gres.conf"]) == [line]
    assert site_paths.listing(spec, spec.nodes[1]).split()[2::3] == [
        "/dev/dri/renderD128",
        "/dev/dri/renderD129",
    ]


def test_an_included_file_counts_as_the_section_does(tmp_path):
    (tmp_path / "more.conf").write_text(
        "ClusterName=Tiger\nControlMachine=controller\nPartitionName=all Nodes=ALL"
    )
    (tmp_path / "db.conf").write_text("StoragePass=hidden")
    spec = read(
        f"{GPUS}slurm: {{files: [more.conf, db.conf], main: Include more.conf, slurmdbd: Include db.conf}}",
        tmp_path,
    )
    files, tree = made(spec), slurm_files.tree(spec, preflight.check_spec(spec), Host(), {})
    assert values(files["slurm.conf"], "clustername") == values(files["more.conf"], "controlmachine") == []
    assert values(files["sind-nodes.conf"], "partitionname") == []
    assert accounting.cluster_name(spec) == "tiger"
    assert "hidden" in accounting.database_script(spec)
    assert (tree["db.conf"].mode, tree["more.conf"].mode) == (0o600, 0o644)


def test_a_sites_plugstack_is_read_beside_the_job_hook():
    files = made(read("monitoring: true\nslurm: {main: PlugStackConfig=/opt/site/plugstack.conf}"))
    assert values(files["slurm.conf"], "plugstackconfig") == ["/etc/slurm/plugstack.conf"]
    assert texts(files["plugstack.conf"])[::2] == [
        "include /etc/sind-plugstack*.conf",
        "include /opt/site/plugstack.conf",
    ]


@pytest.mark.parametrize(
    ("cgroups", "memory"), [(2, "RealMemory=1024 Weight=9"), (1, "RealMemory=1000 Weight=9 MemSpecLimit=0")]
)
def test_memory_that_is_kept_from_jobs_is_so_on_any_host(cgroups, memory):
    spec = read("defaults: {memory: 1g}\nslurm: {main: NodeName=DEFAULT MemSpecLimit=24 Weight=9}")
    lines = texts(made(spec, Host(cgroup_version=cgroups))["sind-nodes.conf"])
    assert lines[:2] == ["DefMemPerCPU=1000", f"NodeName=worker-0 CPUs=1 {memory}"]


def test_the_default_memory_of_a_job_stays_within_the_sites_limits():
    assert values(made(read("slurm: {main: MaxMemPerCPU=100}"))["sind-nodes.conf"], "defmempercpu") == ["100"]


def test_our_cgroup_plugins_give_way_to_settings_that_rule_them_out():
    disabled = made(read(f"{GPUS}slurm: {{cgroup: CgroupPlugin=disabled}}"))["slurm.conf"]
    assert "cgroup" not in disabled
    shared = made(read(f"{GPUS}slurm: {{main: JobAcctGatherParams=UsePSS}}"))["slurm.conf"]
    assert values(shared, "jobacctgathertype") == ["jobacct_gather/linux"]


def test_a_lemon_returns_to_its_configured_weight():
    text = made(read("nodes: [controller, {role: worker, weight: 7}]"))["sind-nodes.conf"]
    assert weights.workers(weights.weighed(text, {"worker-0"})) == {"worker-0": 7}
    assert weights.weighed(weights.weighed(text, {"worker-0"}), ()) == text


def test_a_new_worker_leaves_gpus_that_were_made_by_hand():
    present = made(read("name: a"))
    present["sind-nodes.conf"] = present["sind-nodes.conf"].replace("CPUs=1", "CPUs=1 Gres=gpu:1")
    present["slurm.conf"] += "GresTypes=gpu\nKillWait=3\n"
    present["gres.conf"] = "NodeName=worker-0 Name=gpu File=/dev/tty0\n"
    grown = read("nodes: [controller, worker, {role: worker, gres: 'nic:1'}]")
    new = slurm_files.for_workers(grown, Host(), present)
    assert "NodeName=worker-0 CPUs=1 Gres=gpu:1 RealMemory=512" in texts(new["sind-nodes.conf"])
    assert (values(new["slurm.conf"], "grestypes"), values(new["slurm.conf"], "killwait")) == (
        ["gpu,nic"],
        ["3"],
    )
    assert len(texts(new["gres.conf"])) == 2
    assert slurm_files.for_workers(grown, Host(), present | new) == {}
    assert (
        slurm_files.for_workers(read("name: a"), Host(), present | new)["gres.conf"] == present["gres.conf"]
    )


def test_the_database_is_filled_in_an_order_that_sacctmgr_takes():
    spec = read(
        """nodes: [controller, db, worker]
qos: [{name: high, limits: {Preempt: low, GrpTRES: license/x=1}}, low, {name: normal, limits: {Priority: 5}}]
accounts: [{name: a, limits: {Description: The A team}}, {name: b, parent: a}]
users: [{name: u, accounts: [b, c], coordinator: [a], adminLevel: admin, limits: {MaxJobs: 2}}, v]"""
    )
    assert accounting.commands(spec) == [
        "add cluster default",
        "add qos name=high",
        "add qos name=low",
        "modify qos where name=high set Preempt=low GrpTRES=license/x=1",
        "modify qos where name=normal set Priority=5",
        'add account name=a parent=root Description="The A team"',
        "add account name=b parent=a",
        "add account name=c parent=root",
        "add account name=users parent=root",
        "add user name=u account=b,c defaultaccount=b MaxJobs=2 adminlevel=admin",
        "add coordinator account=a names=u",
        "add user name=v account=users defaultaccount=users",
    ]
    assert "'license', 'x'" in accounting.database_script(spec)
    assert values(made(spec)["slurm.conf"], "accountingstoragetres") == ["license/x"]


@pytest.mark.parametrize(
    ("mode", "roles", "having"),
    [
        ("local", "submitter", "controller db submitter worker-0 worker-1"),
        ("nssSlurm", "submitter", "controller db submitter worker-1"),
        ("clientIds", "submitter", "submitter worker-1"),
        ("clientIds", "api", "controller worker-1"),
        ("{mode: clientIds, controllerUsers: true}", "submitter", "controller submitter worker-1"),
    ],
)
def test_which_nodes_have_the_users(mode, roles, having):
    spec = read(f"identity: {mode}\nnodes: [controller, db, {roles}, worker, {{role: worker, managed: no}}]")
    assert [node.name for node in spec.nodes if identity.has_users(spec, node)] == having.split()


def test_client_ids_are_set_up_in_both_daemons_files():
    files = made(
        read("identity: clientIds\nnodes: [controller, db, api, worker]\nslurm: {main: AuthInfo=ttl=9}")
    )
    assert values(files["slurm.conf"], "authinfo") == ["ttl=9,use_client_ids"]
    assert values(files["slurm.conf"], "launchparameters") == ["enable_nss_slurm"]
    for name in ("slurm.conf", "slurmdbd.conf"):
        assert values(files[name], "authtype") == ["auth/slurm"]
        assert values(files[name], "authaltparameters") == [
            "jwt_key=/etc/slurm/jwt_hs256.key,use_jwt_client_ids"
        ]
