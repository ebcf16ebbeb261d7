"""From a dump of Slurm's database and two cluster files to sacctmgr's commands."""

import os
import subprocess
from types import SimpleNamespace

import pytest

from sind_monitoring.api.arguments import cluster_spec
from sind_monitoring.errors import SindError
from sind_monitoring.operations.apply import database, limit_values, sacctmgr
from sind_monitoring.operations.apply.database import Entry
from sind_monitoring.operations.apply.leftovers import Leftovers

DUMP = """\
# To edit this file start with a cluster line for the new cluster
QOS - 'normal':Description='Normal QOS default'
QOS - 'short':Description='a: b':GrpTRES=cpu=4,gres/gpu:a100=2:MaxJobsPU=1:PreemptExemptTime=330:Priority=5
QOS - 'mine':Description='mine'
Cluster - 'tiger':Fairshare=1:QOS='normal'
Parent - 'root'
User - 'root':DefaultAccount='root':AdminLevel='Administrator':Fairshare=1
Account - 'physics':Description='physics':DefaultQOS='short':Fairshare=1:MaxJobs=9:QOS='short'
Parent - 'physics'
User - 'alice':DefaultAccount='physics':Fairshare=2147483647
User - 'alice':Partition='quick':DefaultAccount='physics':Fairshare=7
"""
SHORT = {"GrpTRES": "gres/gpu:a100=2", "GrpCPUs": 4, "MaxJobsPerUser": 1, "PreemptExemptTime": "00:05:30"}
FILE = {
    "nodes": ["controller", "db", "worker"],
    "qos": [{"name": "short", "limits": SHORT}],
    "accounts": [{"name": "physics", "limits": {"QOS": "short", "DefaultQOS": "short"}}],
    "users": [{"name": "alice", "accounts": ["physics"], "limits": {"Fairshare": "parent"}}],
}


def databases(dump=DUMP, **keys):
    old, new = (database.declared(cluster_spec(file)) for file in (FILE, FILE | keys))
    live = database.parse_dump(dump, old)
    return live, database.wanted(live, old, new)


def commands(before, after):
    changes = list(database.changes(before, after))
    steps = (sacctmgr.additions, sacctmgr.settings, sacctmgr.removals)
    return [" ".join(command) for step in steps for command in step(changes)]


def test_a_dump_is_read_with_the_cluster_files_names():
    live, _ = databases()
    assert live[Entry("qos", "short")] == {
        "Description": "a: b",
        "GrpTRES": "cpu=4,gres/gpu:a100=2",
        "MaxJobsPerUser": "1",
        "PreemptExemptTime": "5:30",
        "Priority": "5",
    }
    assert live[Entry("association", "alice", "physics")] == {"Fairshare": "parent"}


def test_the_same_file_changes_nothing_and_what_was_made_by_hand_stays():
    assert commands(*databases()) == []


def test_a_declared_limit_that_was_changed_by_hand_is_put_back():
    changed = DUMP.replace("MaxJobsPU=1", "MaxJobsPU=8")
    assert commands(*databases(changed)) == ["modify qos where name=short set MaxJobsPerUser=1"]


def test_a_limit_or_an_item_that_leaves_the_file_is_cleared():
    assert commands(*databases(qos=[{"name": "short", "limits": {"GrpTRES": "cpu=2"}}])) == [
        "modify qos where name=short set GrpTRES=cpu=2,gres/gpu:a100=-1"
        " MaxJobsPerUser=-1 PreemptExemptTime=-1"
    ]


def test_a_default_qos_is_allowed_at_every_step():
    accounts = [{"name": "physics", "limits": {"QOS": "long", "DefaultQOS": "long"}}]
    assert commands(*databases(qos=["long"], accounts=accounts)) == [
        "add qos name=long",
        "modify account where name=physics set QOS+=long",
        "modify account where name=physics set DefaultQOS=long",
        "modify account where name=physics set QOS=long",
        "delete qos where name=short",
    ]


def test_a_user_moves_before_the_old_account_goes_and_back_again():
    accounts = ["science", {"name": "optics", "parent": "science"}]
    alice = {"name": "alice", "accounts": ["optics"], "coordinator": ["science"], "adminLevel": "admin"}
    live, wanted = databases(accounts=accounts, users=[alice])
    assert commands(live, wanted) == [
        "add account name=science parent=root",
        "add account name=optics parent=science",
        "add user name=alice account=optics",
        "add coordinator account=science names=alice",
        "modify user where name=alice set DefaultAccount=optics AdminLevel=Administrator",
        "delete user where name=alice account=physics",
        "delete account where name=physics",
    ]
    assert commands(wanted, live)[-3:] == [
        "delete user where name=alice account=optics",
        "delete account where name=optics",
        "delete account where name=science",
    ]


@pytest.mark.parametrize(
    ("key", "dumped", "same", "other"),
    [
        ("MaxWall", "1560", "1-2", "1-2:01"),
        ("MaxWall", "11", "10:30", "10:30:00"),
        ("MaxWall", "", "UNLIMITED", "0"),
        ("GraceTime", "", "0", "30"),
        ("GrpTRES", "cpu=2,mem=2G", "mem=2048,CPU=2,node=-1", "cpu=2,mem=2"),
        ("GrpTRES", "billing=2048", "billing=2k", "billing=2000"),
        ("Flags", "DenyOnLimit,NoDecay", "nodecay,denyonlimit", "NoDecay"),
        ("UsageFactor", "0.500000", ".5", "5"),
        ("UsageFactor", "", "1.0", "0"),
        ("PreemptMode", "", "Off", "Cancel"),
        ("Priority", "", "0", "1"),
    ],
)
def test_a_value_is_compared_as_slurm_stores_it(key, dumped, same, other):
    assert not limit_values.differ("qos", key, dumped, same)
    assert limit_values.differ("qos", key, dumped, other)


def test_a_time_limit_is_shown_as_sacctmgr_lists_it():
    live, _ = databases("QOS - 'short':GrpWall=1510:MaxWallDurationPerJob=10")
    assert list(live[Entry("qos", "short")].values()) == ["1-01:10:00", "00:10:00"]


def test_what_a_killed_run_added_is_not_taken_for_made_by_hand():
    live, _ = databases()
    left = Leftovers(
        entries=frozenset({Entry("qos", "mine")}), keys=frozenset({(Entry("account", "physics"), "MaxJobs")})
    )
    file = database.declared(cluster_spec(FILE))
    assert commands(live, database.wanted(live, left.with_entries(file), file)) == [
        "modify account where name=physics set MaxJobs=-1",
        "delete qos where name=mine",
    ]


def test_commands_run_once_each_up_to_the_one_that_is_refused(tmp_path):
    (fake := tmp_path / "sacctmgr").write_text(
        '#!/bin/sh\necho "$2" >> ran; echo noise\n'
        'case $2 in same) echo "Nothing modified" >&2; exit 1 ;; bad) echo "a loop"; exit 1 ;; esac'
    )
    fake.chmod(0o755)

    def run(*command, role):
        environment = {"PATH": f"{tmp_path}:{os.defpath}"}
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, check=False)
        return SimpleNamespace(code=done.returncode, text=done.stdout.decode(), stderr=done.stderr)

    words = [*map(str, range(25)), "same", "it's $HOME", "bad"]
    with pytest.raises(SindError, match=r'^sacctmgr refuses "bad": noise a loop$'):
        sacctmgr.run(SimpleNamespace(run=run), [(word,) for word in (*words, "never")])
    assert (tmp_path / "ran").read_text().splitlines() == words


def test_a_user_is_deleted_before_another_who_may_have_the_uid_is_added():
    assert commands(*databases(users=[{"name": "carol", "accounts": ["physics"]}])) == [
        "delete user where name=alice",
        "add user name=carol account=physics",
    ]
