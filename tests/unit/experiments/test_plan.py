"""How a workload is fitted to a cluster, and what sbatch is then told."""

import math
import re

import pytest

from sind_monitoring.errors import InputError
from sind_monitoring.experiments.workloads import capacity, plan, reading
from sind_monitoring.experiments.workloads.capacity import Capacity, Partition, Worker
from sind_monitoring.experiments.workloads.model import Request, Workload

CLUSTER = Capacity(
    {
        "all": Partition([Worker(4, 1024, {"gpu": 2}), Worker(4, 1024)], is_default=True),
        "short": Partition([Worker(4, 1024)], max_time=300),
    },
    users=["alice", "bob"],
    logins=["root", "alice", "bob"],
    accounts={"alice": {"physics": ["normal", "high"]}, "bob": {"biology": ["normal"], "art": ["normal"]}},
    cpus=8,
)


def planned(*jobs, speed=1, on=CLUSTER):
    usual = {"submit": 0, "runtime": 10, "name": "a", "cpus": 1, "time_limit": 600}
    return plan.make(Workload("trace", "sacct", [Request(**usual | job) for job in jobs]), on, speed)


def given(found, option):
    options = (dict(one[2:].split("=", 1) for one in each.options) for each in found.submissions)
    return [own.get(option) for own in options]


def sleeps(found):
    return [one.script.split()[-1] for one in found.submissions]


def test_a_class_is_submitted_as_it_is_written():
    own = {
        "runtime": 90,
        "timeLimit": "10m",
        "cpus": 99,
        "nodes": 2,
        "memory": "1g",
        "user": "bob",
        "start": 30,
    }
    scripted = {
        "name": "b c",
        "runtime": 1,
        "command": "#!/bin/bash\necho $A",
        "options": ["--hold"],
        "start": 60,
    }
    found = plan.make(reading.read({"jobs": [own, scripted]}), CLUSTER, 4)
    assert [(one.due, one.user, " ".join(one.options)) for one in found.submissions] == [
        (7.5, "bob", "--job-name=class-1 --output=/dev/null --time=3 --ntasks=99 --nodes=2 --mem=1024"),
        (15, "root", "--job-name=b c --output=/tmp/slurm-%j.out --hold"),
    ]
    assert [(one.script, one.environment) for one in found.submissions] == [
        ("#!/bin/sh\nsleep 22.5\n", {}),
        ("#!/bin/bash\necho $A", {"SIND_RUNTIME": "0.25"}),
    ]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (
            {"user": ["bob", "alise"]},
            'jobs[0].user[1]: the cluster has no user "alise"; did you mean "alice"?',
        ),
        (
            {"partition": "all,long"},
            'jobs[0].partition: the cluster has no partition "long"; use all or short',
        ),
    ],
)
def test_a_class_with_a_name_that_the_cluster_lacks_is_refused(keys, message):
    with pytest.raises(InputError, match=re.escape(message)):
        plan.make(reading.read({"jobs": [{"runtime": 1, **keys}]}), CLUSTER)


def test_a_trace_that_fits_is_left_as_it_is():
    found = planned({"cpus": 8, "nodes": 2, "memory_per_cpu": 256, "user": "bob"}, {"memory_per_cpu": 1000})
    assert [given(found, key) for key in ("ntasks", "nodes", "mem-per-cpu")] == [
        ["8", "1"],
        ["2", None],
        ["256", "1000"],
    ]
    assert (found.fitted.shrunk, found.fitted.changed, found.notes) == ({}, {}, [])


def test_the_widest_job_becomes_as_wide_as_its_partition():
    widths = [{"cpus": cpus} for cpus in (64, 32, 9, 1)]
    found = planned(*widths, {"cpus": 8, "nodes": 4, "partition": "short", "time_limit": 60})
    assert given(found, "ntasks") == ["8", "4", "2", "1", "4"]
    assert given(found, "partition") == [None, None, None, None, "short"]
    assert found.fitted.shrunk == {
        "its CPUs are scaled to the cluster's": 4,
        "its count of nodes does not fit, and is left to Slurm": 1,
    }
    assert "multiplied by 8/64" in found.notes[0]


def test_a_job_without_cpus_gets_one_on_each_node():
    found = planned({"cpus": None}, {"cpus": None, "nodes": 2})
    assert (given(found, "ntasks"), found.fitted.changed.total()) == (["1", "2"], 2)


def test_memory_and_gres_are_cut_to_the_workers():
    found = planned(
        {"memory_per_cpu": 4096, "gres": "gpu:8", "cpus": 8}, {"memory_per_cpu": 0.1, "gres": "fpga:1"}
    )
    assert [given(found, key) for key in ("mem-per-cpu", "gres", "ntasks")] == [
        ["256", "16"],
        ["gpu:2", None],
        ["4", "1"],
    ]
    assert found.fitted.shrunk.total() == 4


def test_memory_is_kept_if_some_workers_have_enough():
    mixed = Capacity({"all": Partition([Worker(4, 512), Worker(2, 4096)], is_default=True)})
    assert given(planned({"cpus": 2, "memory_per_cpu": 2048}, on=mixed), "mem-per-cpu") == ["2048"]
    assert given(planned({"cpus": 2, "nodes": 2, "memory_per_cpu": 2048}, on=mixed), "mem-per-cpu") == ["128"]


def test_no_job_of_a_trace_is_killed_by_its_limit_or_barred_by_the_partitions():
    found = planned(
        {"runtime": 120, "time_limit": 120},
        {"runtime": 200, "time_limit": 60},
        {"runtime": 200, "time_limit": None},
        {"runtime": 200, "time_limit": math.inf},
        {"runtime": 20, "partition": "short"},
        {"runtime": 900, "time_limit": 1000, "partition": "short"},
    )
    assert given(found, "time") == ["3", "4", "4", None, "5", "5"]
    assert sleeps(found)[-2:] == ["20", "298"]
    assert (found.fitted.changed.total(), found.fitted.shrunk.total()) == (2, 2)


def test_users_accounts_and_qos_are_mapped_to_the_clusters():
    owners = [("ann", "x", "high")] * 3 + [("bob", "art", "high"), ("cy", "y", ""), ("di", "", "")]
    found = planned(*({"user": user, "account": account, "qos": qos} for user, account, qos in owners))
    assert [one.user for one in found.submissions] == ["alice"] * 3 + ["bob"] * 3
    assert given(found, "account") == ["physics"] * 3 + ["art", "biology", None]
    assert given(found, "qos") == ["high"] * 3 + [None] * 3
    assert found.fitted.changed == {"its QOS is not one of its user's, and is left out": 1}
    bare = planned({"user": "ann", "account": "x"}, on=Capacity(CLUSTER.partitions))
    assert (bare.submissions[0].user, given(bare, "account")) == ("root", [None])


def test_a_speed_divides_the_times_and_tells_what_it_cannot_divide():
    found = planned(
        {"submit": 50, "runtime": 300}, {"submit": 100, "runtime": 2000, "time_limit": 6000}, speed=100
    )
    assert ([one.due for one in found.submissions], sleeps(found)) == (
        [0.5, 1],
        ["3", "20"],
    )
    distortion = found.distortion
    assert (distortion.limits_rounded, distortion.limit_factor, distortion.short_jobs) == (1, 5.5, 1)
    assert "period of 30s stands for 50m" in found.notes[1]
    assert found.digest != planned({"submit": 50, "runtime": 300}, speed=100).digest


@pytest.mark.parametrize("speed", [0, -1, math.nan, math.inf])
def test_an_impossible_speed_is_refused(speed):
    with pytest.raises(InputError, match="cannot replay at a speed"):
        planned({}, speed=speed)


def test_the_capacity_is_what_slurm_has_in_service():
    node = "NodeName={} CPUTot={} Gres={} RealMemory=512 State={} Partitions=all,gpu\n"
    found = capacity.parse(
        ["alice"],
        node.format("a", 2, "(null)", "IDLE")
        + node.format("b", 4, "gpu:a100:2(S:0-1),gpu:t4:1", "MIXED")
        + node.format("c", 8, "(null)", "IDLE+DRAIN"),
        "PartitionName=all Default=YES MaxNodes=UNLIMITED MaxTime=UNLIMITED State=UP\n"
        "PartitionName=gpu Default=NO MaxNodes=1 MaxTime=1-00:00:00 State=UP\n",
        "MinJobAge = 20 sec\nSchedulerParameters     = bf_interval=5,sched_interval=2\n"
        "SchedulerType   = sched/builtin\n",
        "root:x:0:0::/root:/bin/sh\nalice:x:1000:1000::/home/alice:/bin/sh\n",
        "|physics|normal\nalice|physics|high,normal\n",
    )
    workers = [Worker(4, 512, {"gpu": 3}), Worker(2, 512)]
    assert found.partitions == {
        "all": Partition(workers, is_default=True),
        "gpu": Partition(workers, 86400, 1),
    }
    assert (found.cpus, found.main_interval, found.backfill_interval, found.min_job_age) == (6, 2, None, 20)
    assert (found.logins, found.accounts["alice"]) == (["root", "alice"], {"physics": ["high", "normal"]})
