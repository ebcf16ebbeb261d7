"""The figures behind a pending job's reason. The records have the form of scontrol's."""

import pytest

from sind_monitoring.exporter.history_lines import Run
from sind_monitoring.query.jobs.reasons import Reasons

SHOWN = {
    "nodes": "NodeName=a Gres=gpu:4 Partitions=all,other\nNodeName=b Gres=gpu:8 Partitions=other",
    "partitions": "PartitionName=all AllowQos=long QoS=part MaxNodes=1 MaxTime=1-00:00:00 "
    "MinNodes=0 State=DOWN MaxMemPerNode=UNLIMITED TRES=cpu=8,mem=1G,node=2,billing=8\n"
    "PartitionName=other QoS=N/A MaxTime=00:01:00",
    "flags=qos": "QOS Records\nQOS=part(3) GrpJobs=7(7) MaxWallPJ= MaxTRESPN=cpu=1\n"
    "QOS=short(2) GrpJobs=N(0) GrpTRES=cpu=6(5),mem=100(64),gres/gpu=2(2),node=N(1) "
    "GrpTRESRunMins=cpu=60(58),mem=N(0) MaxWallPJ=5 MaxTRESPJ=node=1 MaxTRESPN= MinTRESPJ=cpu=4 "
    "Account Limits= physics={MaxJobsPA=3(3) MaxTRESPA=cpu=N(0)} User Limits= bob(2001)={MaxJobsPU=1(0)} "
    "alice(2000)={MaxJobsPU=1(1) MaxTRESPU=cpu=2(1),mem=N(0)}",
    "flags=assoc": "Association Records\n"
    "Account=root UserName= Partition= Lineage=/ GrpTRES=cpu=N(3) MaxJobs=9(0)\n"
    "Account=physics UserName= Partition= Lineage=/physics/ GrpTRES=cpu=4(3) MaxJobs=\n"
    "Account=physics UserName=bob(2001) Partition= Lineage=/physics/0-bob/ GrpTRES=cpu=1(1) MaxJobs=5(1)\n"
    "Account=physics UserName=alice(2000) Partition= Lineage=/physics/0-alice/ GrpTRES=cpu=N(2) MaxJobs=2(2)",
}
ASKED = "it asks for 1 node, 2 CPUs, gpu:1"


def explain(reason, state="PENDING", **more):
    fields = {
        "user": "alice",
        "account": "physics",
        "partition": "all",
        "qos": "short",
        "cpus": 2,
        "gres": "gpu:1",
    }
    run = Run(9, state, 0, reason=reason, time_limit=540, **fields, **more)
    return Reasons(lambda *what: SHOWN[what[-1]]).explain(run)


@pytest.mark.parametrize(
    ("reason", "limit"),
    [
        ("QOSMaxJobsPerUserLimit", "QOS short has MaxJobsPerUser=1, with 1 in use"),
        ("MaxJobsPerAccount", "QOS short has MaxJobsPerAccount=3, with 3 in use"),
        ("QOSMaxCpuPerUserLimit", "QOS short has MaxTRESPerUser=cpu=2, with 1 in use"),
        ("QOSMaxNodePerJobLimit", "QOS short has MaxTRESPerJob=node=1"),
        ("QOSMaxCpuPerNode", "QOS part has MaxTRESPerNode=cpu=1"),
        ("QOSMinCpuNotSatisfied", "QOS short has MinTRESPerJob=cpu=4"),
        ("QOSGrpJobsLimit", "QOS part has GrpJobs=7, with 7 in use"),
        ("QOSGrpMemLimit", "QOS short has GrpTRES=mem=100M, with 64M in use"),
        ("QOSGrpGRES", "QOS short has GrpTRES=gres/gpu=2, with 2 in use"),
        ("QOSGrpCPURunMinutesLimit", "QOS short has GrpTRESRunMins=cpu=60, with 58 in use"),
        ("AssocMaxJobsLimit", "user alice in account physics has MaxJobs=2, with 2 in use"),
        ("AssocGrpCpuLimit", "account physics has GrpTRES=cpu=4, with 3 in use"),
    ],
)
def test_a_limit_is_named_with_its_owner_and_use(reason, limit):
    assert explain(reason) == f"{limit}; {ASKED}"


@pytest.mark.parametrize(
    ("reason", "more", "explanation"),
    [
        (
            "QOSMaxWallDurationPerJobLimit",
            {},
            "QOS short has MaxWall=00:05:00; its time limit is 00:09:00",
        ),
        ("PartitionTimeLimit", {}, "its time limit is 00:09:00; partition all has MaxTime=1-00:00:00"),
        ("PartitionDown", {}, "partition all has State=DOWN"),
        (
            "Resources",
            {},
            f"{ASKED}; partition all has cpu=8,mem=1G,node=2, MaxNodes=1; its nodes have the GRES gpu:4",
        ),
        ("JobArrayTaskLimit", {"array_tasks": "3-9%2"}, "its array may run 2 tasks at once"),
        (
            "DependencyNeverSatisfied",
            {"state": "CANCELLED", "unmet": "afterany:2(unfulfilled),afterok:3_*(failed)"},
            "its dependency afterok:3_* can no longer be met",
        ),
        ("JobHeldUser", {"state": "CANCELLED"}, None),
        ("BeginTime", {}, None),
        (
            "launch failed requeued held",
            {},
            "a prolog or its launch failed, as sind job logs shows, so it is held; "
            "scontrol release 9 lets it run",
        ),
    ],
)
def test_other_reasons(reason, more, explanation):
    assert explain(reason, **more) == explanation
