from pathlib import Path

import pytest

from sind_monitoring.cluster import slurm_files
from sind_monitoring.config import prerequisites, slurmconf
from sind_monitoring.config.load import parse
from sind_monitoring.config.model import DEFAULT_IMAGE
from sind_monitoring.engine.images.facts import NodeImage
from sind_monitoring.engine.types import Host


def spec(**keys):
    return parse({"kind": "Cluster", **keys}, origin="test", base=Path())


def files(host=None, version="26.05.5", **keys):
    cluster = spec(**keys)
    images = {DEFAULT_IMAGE: NodeImage(DEFAULT_IMAGE, DEFAULT_IMAGE, version)}
    return slurm_files.files(cluster, prerequisites.ports(cluster), host or Host(), images)


def settings(text):
    return {key: setting.value for key, setting in slurmconf.effective(text).items()}


def test_a_default_that_the_user_sets_is_left_out_as_slurm_would_object():
    made = files(slurm={"main": {"b": "returntoservice=1", "a": "MaxJobCount=7"}})
    assert "ReturnToService" not in made["slurm.conf"]
    assert [line.text for line in slurmconf.lines(made["slurm.conf"])][-3:] == [
        "include /etc/slurm/slurm.conf.d/a.conf",
        "include /etc/slurm/slurm.conf.d/b.conf",
        "include /etc/slurm/sind-nodes.conf",
    ]
    assert made["slurm.conf.d/b.conf"] == "returntoservice=1\n"


def test_the_users_text_is_not_read_as_a_template():
    text = "# {{ 7 * 7 }} {% raw %} $HOME `id`\nMaxJobCount=7"
    assert text in files(slurm={"main": text})["slurm.conf"]


def test_workers_and_the_default_memory_of_a_job():
    nodes = [
        "controller",
        {"role": "worker", "cpus": 4, "memory": "1.5g"},
        "worker",
        {"role": "worker", "managed": False},
    ]
    lines = [line for line in files(nodes=nodes)["sind-nodes.conf"].splitlines() if not line.startswith("#")]
    assert lines == [
        "DefMemPerCPU=384",
        "NodeName=worker-0 CPUs=4 RealMemory=1536",
        "NodeName=worker-1 CPUs=1 RealMemory=512",
        "PartitionName=all Nodes=worker-0,worker-1 Default=YES",
    ]


def test_the_users_partitions_and_memory_default_win():
    text = slurm_files.nodes_file(
        spec(slurm={"main": "DefMemPerNode=9\nPartitionName=p Nodes=ALL Default=YES"}), Host()
    )
    assert "DefMemPerCPU" not in text
    assert "Default=NO" in text
    assert "PartitionName" not in slurm_files.nodes_file(
        spec(slurm={"main": "PartitionName=all Nodes=ALL"}), Host()
    )


@pytest.mark.parametrize(
    ("version", "keys"),
    [
        ("25.11.8", set()),
        ("26.05.1", {"enableextracontrollers"}),
        ("26.05.2", {"enableextracontrollers", "cgroupjobidpaths"}),
        ("26.11.0", {"enableextracontrollers", "cgroupjobidpaths"}),
    ],
)
def test_cgroup_keys_are_written_only_for_a_slurm_that_knows_them(version, keys):
    assert (
        settings(files(version=version)["cgroup.conf"]).keys()
        & {"enableextracontrollers", "cgroupjobidpaths"}
        == keys
    )


def test_a_hybrid_host_gets_no_cgroup_plugin():
    made = files(Host(cgroup_version=1))
    assert settings(made["cgroup.conf"]) == {"cgroupplugin": "disabled"}
    assert settings(made["slurm.conf"])["proctracktype"] == "proctrack/linuxproc"


@pytest.mark.parametrize(
    ("main", "flags"),
    [
        ("MaxJobCount=9", None),
        ("DebugFlags=Backfill", "Backfill,NO_CONF_HASH"),
        ("SlurmctldParameters=enable_configless", "GLOB_SILENCE,NO_CONF_HASH"),
    ],
)
def test_debug_flags_allow_for_the_weight_of_a_lemon(main, flags):
    lines = files(slurm={"main": main})["slurm.conf"].splitlines()
    assert [line for line in lines if line.startswith("DebugFlags")] == [f"DebugFlags={flags}"] * bool(flags)


def test_slurmds_debug_level_reaches_the_journal():
    assert (
        settings(files(slurm={"main": "SlurmdDebug=debug2"})["slurm.conf"])["slurmdsyslogdebug"] == "debug2"
    )


def test_an_unmanaged_db_is_not_slurms():
    made = files(nodes=["controller", {"role": "db", "managed": False}, "worker"])
    assert "slurmdbd.conf" not in made
    assert "accountingstoragetype" not in settings(made["slurm.conf"])
