"""QOS, accounts, users and groups, with a dump and without."""

import pytest

from sind_monitoring.api import InputError
from sind_monitoring.site_import.database import MOST_ACCOUNTS, MOST_USERS

HEAD = "Cluster - 'tiger':Fairshare=1\nParent - 'root'\n"


def test_without_a_dump_what_the_partitions_name_is_made(imported):
    site = imported(
        "NodeName=a\nPartitionName=p Nodes=a QOS=Part AllowQos=long AllowAccounts=lab AllowGroups=staff,hpc\n"
        "PartitionName=q Nodes=a AllowQos=ALL DenyAccounts=guests AllowGroups=root"
    ).document
    assert site["nodes"][:2] == ["controller", "db"]
    assert site["qos"] == ["part", "long"]
    assert site["accounts"] == [{"name": "root", "limits": {"QOS": "normal,part,long"}}, "lab", "guests"]
    assert site["users"] == [{"name": "tester", "accounts": ["users", "lab"], "groups": ["staff-2", "hpc"]}]
    assert "AllowGroups=staff-2,hpc" in site["slurm"]["main"]


def test_a_site_without_accounting_gets_no_database(imported):
    assert "db" not in imported("AccountingStorageType=accounting_storage/none").document["nodes"]
    assert "db" in imported("AccountingStorageType=accounting_storage/mysql").document["nodes"]


def test_a_dump_keeps_its_tree_and_its_limits(imported):
    dump = f"""QOS - 'high':Description='it's: so':GrpTRES=gres/gpu:a100=4,fs/lustre=1:PreemptExemptTime=3700
{HEAD}Account - 'Lab':Fairshare=5:QOS+=high,old:QOS-=normal
Parent - 'lab'
Account - 'sub'
User - 'alice':DefaultAccount='lab':AdminLevel='Operator':Coordinator='sub':Fairshare=2147483647
User - 'bob@site.invalid':Partition='p':WCKeys='x'
Parent - 'sub'
User - 'alice':DefaultAccount='lab':MaxJobs=2
"""
    site = imported("", {"tiger.cfg": dump}).document
    assert site["qos"] == [
        {"name": "high", "limits": {"GrpTRES": "gres/gpu:a100=4", "PreemptExemptTime": "1:01:40"}},
        "old",
    ]
    assert site["accounts"] == [
        {"name": "lab", "limits": {"Fairshare": "5", "QOS": "+high,+old,-normal"}},
        {"name": "sub", "parent": "lab"},
    ]
    assert site["users"] == [
        {
            "name": "alice",
            "accounts": ["lab"],
            "coordinator": ["sub"],
            "adminLevel": "operator",
            "limits": {"Fairshare": "parent"},
        },
        {"name": "alice-2", "accounts": ["sub"], "limits": {"MaxJobs": "2"}},
        {"name": "user-1", "accounts": ["lab"]},
    ]


def test_a_large_dump_is_cut_down_but_for_what_partitions_name(imported):
    accounts = "".join(f"Account - 'a{n}':Fairshare=2\n" for n in range(3000))
    users = "".join(f"Parent - 'a{n}'\nUser - 'u{n}'\nUser - 'v{n}'\n" for n in range(3000))
    main = "NodeName=a\nPartitionName=p Nodes=a AllowAccounts=a2999"
    site = imported(main, {"tiger.cfg": HEAD + accounts + users})
    assert (len(site.document["accounts"]), len(site.document["users"])) == (MOST_ACCOUNTS, MOST_USERS)
    assert site.document["users"][0] == {"name": "u2999", "accounts": ["a2999"]}
    assert "tiger.cfg:502-3001 an account: only 500 are taken" in site.summary()


def test_normal_stays_among_too_many_qos(imported):
    qos = "".join(f"QOS - 'q{n}'\n" for n in range(300))
    site = imported("", {"tiger.cfg": f"{qos}Cluster - 'tiger':QOS='normal,q0,q299'"})
    assert site.document["accounts"] == [{"name": "root", "limits": {"QOS": "normal,q0"}}]
    assert "tiger.cfg:301 an item of QOS: its QOS is left out" in site.summary()


def test_of_several_dumps_the_clusters_own_is_read(imported):
    dumps = {"a.cfg": f"{HEAD}Account - 'mine'", "b.cfg": "Cluster - 'lion'\nAccount - 'other'"}
    assert imported("ClusterName=Tiger", dumps).document["accounts"] == ["mine"]
    with pytest.raises(
        InputError, match=r"a\.cfg and b\.cfg are both dumps of sacctmgr; name one with --dump"
    ):
        imported("ClusterName=puma", dumps)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("Parent - 'absent'", 'account "absent" is not defined above'),
        ("Account - 'a':MaxJobs=many", 'MaxJobs cannot be "many"'),
        ("Account - 'a':MaxJobs", "an option has no value"),
        ("Cluster - 'lion'", "a second cluster starts here"),
    ],
)
def test_a_bad_dump_is_refused_with_its_place(imported, line, message):
    with pytest.raises(InputError, match=f"tiger.cfg:3: {message}"):
        imported("", {"tiger.cfg": HEAD + line})


@pytest.mark.parametrize("description", ["'room #1'", "'ends in \\\\'", "'a: b'"])
def test_a_description_does_not_cost_an_account_its_limits(imported, description):
    dump = f"Cluster - 'c'\nAccount - 'a':Description={description}:Fairshare=10 # since May"
    assert imported("", {"c.cfg": dump}).document["accounts"] == [
        {"name": "a", "limits": {"Fairshare": "10"}}
    ]


def test_an_odd_name_changes_alike_in_a_partition_and_in_the_dump(imported):
    main = 'NodeName=n\nPartitionName=p Nodes=n AllowAccounts="lab/a, b" AllowQos="x, y"'
    site = imported(main, {"c.cfg": "Cluster - 'c'\nAccount - 'lab/a'\nAccount - 'b'"})
    assert "AllowAccounts=lab_a,b AllowQos=x,y" in site.document["slurm"]["main"]
    assert site.document["accounts"] == ["lab_a", "b"]
    assert "c.cfg:2 a name: now lab_a" in site.summary()
