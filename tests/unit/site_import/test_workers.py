"""Which nodes become workers, and what partitions and topology make of them."""

import pytest
import yaml

SITE = """
NodeName=DEFAULT CPUs=8 RealMemory=1000
NodeName=c[08-1000]
NodeName=big[1-4] RealMemory=9000 Features=big
NodeName=v[1-9] Gres=gpu:v100:2
NodeName=a[1-2] Gres=gpu:a100:4(S:0-1)
NodeName=login
NodeSet=gpus Nodes=v[1-9],a[1-2]
PartitionName=DEFAULT MaxTime=60
PartitionName=cpu Nodes=c[08-1000],feature{big} Default=YES
PartitionName=gpu Nodes=gpus
PartitionName=wide Nodes=c[08-1000] MinNodes=3
"""


def workers(site):
    entries = [entry for entry in site.document["nodes"] if isinstance(entry, dict)]
    return [entry for entry in entries for _ in range(entry["count"])]


def partitions(site):
    lines = [line.split() for line in site.document["slurm"]["main"].splitlines() if "Name=" in line]
    return {words[0].partition("=")[2]: " ".join(words[1:]) for words in lines}


def test_the_default_budget_shows_each_kind(imported):
    site = imported(SITE)
    kinds = [(*worker.get("gres", ()), *worker.get("features", ())) for worker in workers(site)]
    assert kinds == [()] * 3 + [("big",)] * 2 + [("gpu:v100:2",)] * 2 + [("gpu:a100:4",)]
    assert partitions(site) == {
        "cpu": "Nodes=worker-[0-4] MaxTime=60 Default=YES",
        "gpu": "Nodes=gpus MaxTime=60",
        "wide": "Nodes=worker-[0-2] MaxTime=60 MinNodes=3",
        "all": 'Nodes="" State=INACTIVE Hidden=YES',
    }
    assert "NodeSet=gpus Nodes=worker-[5-7]" in site.document["slurm"]["main"]
    assert "slurm.conf:7 NodeName: a node in no partition runs no job" in site.summary()


@pytest.mark.parametrize("budget", range(1, 12))
def test_each_partition_can_run_a_job_within_any_budget(imported, budget):
    site = imported(SITE, workers=budget)
    assert len(workers(site)) == site.workers == budget
    assert all('Nodes=""' not in partitions(site)[name] for name in ("cpu", "gpu", "wide"))
    assert f"MinNodes={min(3, max(1, budget - 2))}" in partitions(site)["wide"]


def test_what_the_budget_costs_is_said(imported):
    summary = imported(SITE, workers=1).summary()
    assert "slurm.conf:11 a partition: --workers leaves it none of its own" in summary
    assert "big, gpu:v100, gpu:a100" in summary


def test_the_default_budget_grows_with_the_partitions(imported):
    lines = (f"NodeName=n{n}-[1-9]\nPartitionName=p{n} Nodes=n{n}-[1-9]\n" for n in range(20))
    assert imported("".join(lines)).workers == 20


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("", (1, 1, 1, 1, "1024m")),
        ("Procs=16 CoresPerSocket=4 ThreadsPerCore=2 RealMemory=2k", (16, 2, 4, 2, "2048m")),
        ("CPUs=8 Sockets=2 CoresPerSocket=4 ThreadsPerCore=2", (8, 2, 4, 2, "8192m")),
        ("CPUs=7 Sockets=2 CoresPerSocket=4 RealMemory=900 MemSpecLimit=100", (8, 2, 4, 1, "800m")),
        ("Boards=2 SocketsPerBoard=2 CoresPerSocket=2\nDefMemPerCPU=2000", (8, 4, 2, 1, "16000m")),
    ],
)
def test_hardware_is_inferred_as_by_slurm(imported, line, expected):
    (worker,) = workers(imported(f"NodeName=a {line}"))
    assert (
        tuple(worker[key] for key in ("cpus", "sockets", "coresPerSocket", "threadsPerCore", "memory"))
        == expected
    )


def test_an_open_partition_becomes_the_default_of_a_site_without_one(imported):
    site = imported("NodeName=a\nPartitionName=x Nodes=a Hidden=YES\nPartitionName=all Nodes=ALL")
    assert partitions(site) == {"x": "Nodes=worker-0 Hidden=YES", "all": "Nodes=ALL Default=YES"}


def test_a_gres_that_is_listed_twice_is_added_up(imported):
    (worker,) = workers(imported("NodeName=a Gres=gpu:k80:1,gpu:k80,gpu:t4:2"))
    assert worker["gres"] == ["gpu:k80:2", "gpu:t4:2"]


def test_a_node_set_with_the_name_of_a_node_of_the_cluster_is_written_out(imported):
    site = imported("NodeName=a\nNodeSet=worker-0 Nodes=a\nNodeSet=db Nodes=a\nPartitionName=p Nodes=db")
    assert "NodeSet" not in site.document["slurm"]["main"]
    assert partitions(site)["p"] == "Nodes=worker-0 Default=YES"


def test_dynamic_nodes_are_made_up(imported):
    site = imported("# NodeName\nMaxNodeCount=9\nNodeSet=s Feature=f\nPartitionName=p Nodes=s")
    assert [worker["features"] for worker in workers(site)] == [["f"], ["f"]]


def test_a_tree_keeps_the_switches_that_lead_to_workers(imported):
    tree = """
        SwitchName=l1 Nodes=n[1-2] LinkSpeed=9
        SwitchName=l2 Nodes=n[3-4]
        SwitchName=l3 Nodes=gone
        SwitchName=m Switches=l3
        SwitchName=top Switches=l[1-2],m
    """
    site = imported("TopologyPlugin=topology/tree", {"topology.conf": tree}, workers=2)
    assert site.document["slurm"]["topology"].splitlines() == [
        "SwitchName=switch-0 Nodes=worker-0",
        "SwitchName=switch-1 Nodes=worker-1",
        "SwitchName=switch-2 Switches=switch-[0-1]",
    ]


def test_topology_yaml_is_cut_down_too(imported):
    text = """
    - {topology: a, cluster_default: true, block: {block_sizes: [2], blocks: [{block: x, nodes: "n[1-4]"}]}}
    - {topology: b, torus3d: {toruses: []}}
    """
    files = imported("", {"topology.yaml": text}, workers=2).document["slurm"]["files"]
    assert yaml.safe_load(files["topology.yaml"]["text"]) == [
        {
            "topology": "a",
            "cluster_default": True,
            "block": {"blocks": [{"block": "block-0", "nodes": "worker-[0-1]"}], "block_sizes": [2]},
        },
        {"topology": "b", "cluster_default": False, "flat": True},
    ]
