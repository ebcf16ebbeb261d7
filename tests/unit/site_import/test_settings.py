"""How slurm.conf is read, and which settings stay."""

import pytest

from sind_monitoring.api import InputError
from sind_monitoring.site_import import folder

DEFAULTS = ("DefMemPerNode=0", "ReturnToService=0", "SchedulerParameters=batch_sched_delay=3")


def settings(site):
    lines = site.document["slurm"]["main"].splitlines()
    return [line for line in lines if not line.startswith(("PartitionName", *DEFAULTS))]


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ("priorityweightage = 10 # and more", "PriorityWeightAge=10"),
        ("KillWait=1\nKillWait=\\\n2", "KillWait=2"),
        ('PriorityFlags="FAIR_TREE, MAX_TRES"', "PriorityFlags=MAX_TRES"),
        ("SelectType=select/cons_res", "SelectType=select/cons_tres"),
        ("SelectTypeParameters=CR_Memory", "SelectTypeParameters=CR_Memory SelectType=select/linear"),
        (
            "SelectType=cons_res\nSelectTypeParameters=CR_Memory",
            "SelectType=select/cons_tres SelectTypeParameters=CR_CPU_Memory",
        ),
        ("SelectTypeParameters=CR_CPU,CR_ONE_TASK_PER_CORE", "SelectTypeParameters=CR_CPU"),
        (
            "SchedulerParameters=defer,preempt_reorder_count=3\nPreemptParameters=strict_order",
            "SchedulerParameters=defer PreemptParameters=strict_order,reorder_count=3",
        ),
        ("SchedulerParameters==defer,max_job_bf=9", "SchedulerParameters=defer,bf_max_job_test=9"),
        ("SchedulerParameters=bf_interval=30s,defer=yes", "SchedulerParameters=bf_interval=30,defer"),
        ("PriorityMaxAge=7-", "PriorityMaxAge=7-"),
        ("PriorityWeightTRES=cpu=-10,Mem=.03", "PriorityWeightTRES=cpu=-10,Mem=.03"),
        ("AccountingStoreJobComment=YES", "AccountingStoreFlags=job_comment"),
        ("AccountingStorageEnforce=all", "AccountingStorageEnforce=associations,limits,qos,safe"),
        ("PreemptType=preempt/job_prio\nPreemptMode=SUSPEND,GANG", "PreemptMode=GANG"),
        ("DefMemPerCPU=1\nDefMemPerNode=2", "DefMemPerNode=2"),
        ("MessageTimeout=300\nUnkillableStepTimeout=60", "MessageTimeout=100 UnkillableStepTimeout=500"),
        ("PrivateData=cloud", ""),
        ("PrivateData=jobs", "PrivateData=jobs MetricsParameters=ignore_private_data"),
        ("ClusterName=hpc.site.invalid", "ClusterName=hpc"),
        (
            "Licenses=a@one:2,a@two:3,b*4\nPriorityWeightTRES=license/a@two=5,fs/lustre=1",
            "Licenses=a:2,a-2:3,b:4 PriorityWeightTRES=license/a-2=5 AccountingStorageTRES=license/a-2",
        ),
        ("JobSubmitPlugins=job_submit/lua,require_timelimit,ours", "JobSubmitPlugins=require_timelimit"),
        ("TopologyPlugin=topology/tree", ""),
        ("Prolog=\nCacheGroups=0\nFastSchedule=2\nDownNodes=n1 State=DOWN", ""),
    ],
)
def test_what_stays(imported, given, kept):
    assert settings(imported(given)) == kept.split()


@pytest.mark.parametrize(
    "line",
    [
        "NewSetting=s3cret.invalid",
        "SchedulerParameters=defer,url=s3cret.invalid",
        "SchedulerParameters=bf_window=s3cret.invalid",
        "SlurmctldParameters=/s3cret",
        "Licenses=a@s3cret.invalid:1,27000@s3cret:x",
        "AccountingStorageTRES=license/a@s3cret,bb/s3cret",
        "PowerAction=s3cret Program=/s3cret",
        "c2VjcmV0s3cret==",
        "NodeName=s3cret Reason=s3cret Features=s3cret,a.s3cret.org Comment=s3cret",
        "NodeName=a\nPartitionName=p Nodes=a AllowAccounts=a@s3cret.invalid",
        "NodeName=a\nPartitionName=p Nodes=a AllocNodes=s3cret AllowGroups=a@s3cret New=s3cret",
    ],
)
def test_a_value_that_is_left_out_is_listed_but_not_shown(imported, line):
    site = imported(f"{line} # s3cret")
    assert "s3cret" not in site.text()
    assert any(change.lines and change.subject != "NodeName" for change in site.changes)


def test_slurms_defaults_hold_and_not_sinds(imported):
    site = imported("")
    assert set(DEFAULTS) < set(site.document["slurm"]["main"].splitlines())
    assert site.document["slurm"]["cgroup"] == "ConstrainRAMSpace=no\n"
    assert set(DEFAULTS) < {change.subject for change in site.changes if change.action == "added"}
    own = "DefMemPerCPU=1\nReturnToService=1\nSchedulerParameters=defer\n"
    assert imported(own).document["slurm"]["main"].startswith(f"{own}PartitionName")


def test_a_slip_in_a_key_is_pointed_out(imported):
    assert "slurm.conf:1 PriorityWieghtAge: Slurm 26.05 does not have it; is it PriorityWeightAge?" in (
        imported("PriorityWieghtAge=1").summary()
    )


def test_only_the_limits_of_memory_stay_of_cgroup_conf(imported):
    cgroup = "CgroupAutomount=yes\nConstrainCores=yes\nConstrainRAMSpace=no\nAllowedRAMSpace=99.5"
    assert imported("", {"cgroup.conf": cgroup}).document["slurm"]["cgroup"] == (
        "ConstrainRAMSpace=no\nAllowedRAMSpace=99.5\n"
    )


def test_includes_are_found_in_a_copy_of_the_folder(imported):
    site = imported(
        "ClusterName=Tiger\nKillWait=1\ninclude /opt/slurm/etc/more/%c.conf\nWaitTime=3",
        {"more/tiger.conf": b"# caf\xe9\nKillWait=2\nInclude last.conf", "last.conf": "WaitTime=2"},
    )
    assert settings(site) == ["ClusterName=Tiger", "KillWait=2", "WaitTime=3"]
    assert "last.conf:1 WaitTime" in site.summary()


@pytest.mark.parametrize(
    ("main", "message"),
    [
        ("\nnonsense", "slurm.conf:2: Slurm cannot parse this line"),
        (
            "AccountingStoragePass=two words",
            "slurm.conf:1: Slurm cannot parse what follows AccountingStoragePass;",
        ),
        ("KillWait=1 WaitTime=2", "slurm.conf:1: Slurm cannot parse what follows KillWait"),
        ("KillWait=70000", "slurm.conf:1: KillWait has a bad value"),
        ("ClusterName={{ name }}", "slurm.conf:1: this is a template"),
        ("Include absent.conf", 'slurm.conf:1: the included file "absent.conf" is missing'),
        ("Include /dev/zero", 'slurm.conf:1: the included file "zero" is missing'),
        ("Include slurm.conf", 'slurm.conf:1: "slurm.conf" includes itself'),
        ("Include *.conf", r"slurm.conf:1: Slurm takes no \* in an Include"),
        ("PreemptType=preempt/qos", "slurm.conf:1: Slurm refuses a PreemptType without"),
        ("# NodeName", "slurm.conf: no line defines a node"),
        ("NodeName=a[1-", "slurm.conf:1: .* is not a list"),
        ("NodeName=a[1-999999999]", "slurm.conf:1: .* is not a list of up to 65536"),
        ("NodeName=a[1-2]\nNodeName=a2", "slurm.conf:2: a node is defined twice, first in slurm.conf:1"),
        ("NodeName=a Gres=gpu:", "slurm.conf:1: .* is not a GRES"),
        ("NodeName=a\nPartitionName=p Nodes=b", 'slurm.conf:2: no NodeName or NodeSet line defines "b"'),
        ("NodeName=a\nPartitionName=p MaxTime=soon", "slurm.conf:2: MaxTime has a bad value"),
        ("NodeName=a\nPartitionName=p\nPartitionName=p", 'slurm.conf:3: partition "p" is defined twice'),
        ("NodeName=a\n\0", "slurm.conf:2: this is not plain text"),
    ],
)
def test_a_bad_file_is_refused_with_its_place(imported, main, message):
    with pytest.raises(InputError, match=message):
        imported(main)


def test_includes_that_multiply_meet_the_limit(imported):
    files = {f"{n}.conf": f"Include {n + 1}.conf\n" * 9 for n in range(9)} | {"9.conf": ""}
    with pytest.raises(InputError, match=f"or {folder.MAX_FILES} files"):
        imported("Include 0.conf", files)
