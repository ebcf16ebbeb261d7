"""What a change of Slurm's files takes, and when it would cost jobs."""

import pytest

from sind_monitoring.engine.types import File
from sind_monitoring.operations.apply import effects
from sind_monitoring.operations.apply.effects import Config, Job
from sind_monitoring.records.nodes import SlurmNode

BEFORE = {
    "slurm.conf": "ClusterName=dev\ninclude /etc/slurm/more.conf\nNodeName=w[0-1] CPUs=4 Gres=gpu:1\n",
    "more.conf": "PartitionName=a\n",
    "gres.conf": "NodeName=w[0-1] Name=gpu File=/dev/nvidia0\n",
    "slurmdbd.conf": "StorageUser=slurm\n",
}
PENDING = Job("7", "alice", "physics", "normal", ["all", "a"], ())
RUNNING = Job("8", "alice", "physics", "normal", ["all"], ["w0"])


def tree(**texts):
    given = BEFORE | {name.replace("_", "."): text for name, text in texts.items()}
    return {
        path: File(text.encode(), 0o755 if text.startswith("#!") else 0o644) for path, text in given.items()
    }


def more(line):
    return tree(more_conf=f"PartitionName=a\n{line}\n")


def causes(after, *jobs, used="gpu:0"):
    nodes = {"w0": SlurmNode({"GresUsed": used})}
    return [one.cause for one in effects.obstacles(Config.of(tree()), Config.of(after), jobs, nodes)]


@pytest.mark.parametrize(
    ("after", "reconfigure", "restarts"),
    [
        (tree(), False, set()),
        (tree(prolog_sh="#!/bin/sh\n"), False, set()),
        (tree(filter_lua="#!/usr/bin/lua\n"), True, set()),
        (more("MaxJobCount=9"), True, set()),
        (tree(slurmdbd_conf="DebugLevel=debug\n"), False, {"slurmdbd"}),
        (more("CommunicationParameters=NoInAddrAny"), True, {"slurmctld", "slurmd"}),
        (tree(gres_conf="Name=gpu File=/dev/nvidia0 Cores=0-1\n"), True, {"slurmctld"}),
    ],
)
def test_the_daemons_that_must_read_a_change(after, reconfigure, restarts):
    assert effects.daemons(tree(), after) == (reconfigure, restarts)


def test_a_default_that_is_spelled_out_is_no_change():
    lines = "SelectType=select/cons_tres\nAuthType=auth/munge\nSwitchType=switch/none\nclustername=DEV"
    assert causes(more(lines), PENDING, RUNNING) == []


@pytest.mark.parametrize(
    ("after", "key"),
    [(more("ClusterName=tiger"), "ClusterName"), (tree(slurmdbd_conf=""), "StorageUser in slurmdbd.conf")],
)
def test_what_never_changes_in_place(after, key):
    assert causes(after) == [f"{key} cannot change in place"]


@pytest.mark.parametrize(
    ("after", "change", "ids"),
    [
        (more("SelectType=select/linear"), "a change of SelectType", "7, 8"),
        (more("ProctrackType=proctrack/pgid"), "a change of ProctrackType", "8"),
        (tree(more_conf=""), "removing partition a", "7"),
        (more("NodeName=DEFAULT Sockets=2"), "a change of the sockets and cores of w0", "8"),
    ],
)
def test_what_must_wait_for_jobs(after, change, ids):
    assert causes(after, PENDING, RUNNING) == [f"{change} would cost the cluster its jobs ({ids})"]
    assert causes(after) == []


def test_the_gres_of_a_node_can_change_while_no_job_holds_one():
    after = tree(gres_conf="NodeName=w[0-1] Name=gpu File=/dev/nvidia[0-1]\n")
    assert causes(after, RUNNING) == []
    assert len(causes(after, RUNNING, used="gpu:1(IDX:0)")) == 1
    elsewhere = tree(gres_conf="NodeName=w0 Name=gpu File=/dev/nvidia0\n")
    assert causes(elsewhere, RUNNING, used="gpu:1(IDX:0)") == []
