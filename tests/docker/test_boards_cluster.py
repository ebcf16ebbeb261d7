"""The report's figures against Slurm's commands and known traffic."""

from collections import Counter

import pytest

from tests.support import node_exporter
from tests.support.reports import Figures, LiveFigures
from tests.support.sind import eventually

OWN = """
title: Queue
panels:
  - {title: Held, type: stat, query: sum($slurm(slurm_jobs_hold))}
  - {title: Broken, query: "sum(up{$scope}"}
  - {title: Allocations, type: logs, logs: {units: [slurmctld.service], text: "ALLOCATE jobid="}}
"""
MAIN = {
    "monitoring": {"interval": "2s"},
    "users": [{"name": "alice", "accounts": ["physics"]}, {"name": "bob", "accounts": ["biology"]}],
    "nodes": [
        {"role": "controller", "backupController": True},
        "db",
        {"role": "worker", "count": 4, "cpus": 2},
    ],
    # By default, a node that is set down is back in service as soon as it answers a ping.
    "slurm": {"main": "ReturnToService=0\nSlurmctldTimeout=10\nPartitionName=short Nodes=worker-[1-2]\n"},
}
OTHER = {"name": "other", "monitoring": {"interval": "2s", "dashboards": ["queue.yaml"]}}
SUBMIT = "sbatch --parsable --output=/dev/null"
LONG = "--wrap 'sleep 9999'"

ASK = """
sinfo -h -N -O 'NodeList:|,StateComplete:|,CPUsState:|,Memory:|,AllocMem:|,PartitionName:|' | sed 's/^/node|/'
squeue -h -r -o 'job|%T|%u|%a|%P|%C|%r'
"""

MB = 10**6
RECEIVE = """
import socket, threading
server = socket.create_server(("", 7000))
def drain(link):
    while link.recv(2**20):
        pass
for _ in range(3):
    threading.Thread(target=drain, args=(server.accept()[0],)).start()
"""
# 25 datagrams that bear the congestion mark, and then 1 MB/s.
SEND = """
import itertools, socket, time
marked = socket.socket(type=socket.SOCK_DGRAM)
marked.setsockopt(socket.IPPROTO_IP, socket.IP_TOS, 3)
while (link := socket.socket()).connect_ex(("worker-0", 7000)):
    time.sleep(0.1)
for _ in range(25):
    marked.sendto(b"x", ("worker-0", 7000))
began = time.monotonic()
for tick in itertools.count():
    time.sleep(max(0, began + tick / 10 - time.monotonic()))
    link.sendall(bytes(100_000))
"""
# A port's files in sysfs with their growth in a second, and the chart and the series that must show each.
COUNTERS = {
    "hw_counters/np_ecn_marked_roce_packets": (100, "ECN marks by receiver", ""),
    "hw_counters/np_cnp_sent": (200, "Congestion notifications", "sent"),
    "hw_counters/rp_cnp_handled": (400, "Congestion notifications", "handled"),
    "hw_counters/rp_cnp_ignored": (800, "Congestion notifications", "ignored"),
    "counters/port_xmit_wait": (1600, "Waiting to send", ""),
    "hw_counters/out_of_sequence": (3200, "RDMA retransmits and timeouts", "out of sequence"),
    "hw_counters/roce_adp_retrans": (150, "RDMA retransmits and timeouts", "retransmits"),
    "hw_counters/packet_seq_err": (300, "RDMA retransmits and timeouts", "sequence errors"),
    "hw_counters/local_ack_timeout_err": (600, "RDMA retransmits and timeouts", "timeouts"),
    "hw_counters/req_cqe_error": (1200, "Completion queue errors", "requester"),
    "hw_counters/resp_cqe_error": (2400, "Completion queue errors", "responder"),
    "hw_counters/out_of_buffer": (4800, "Lost at the adapter", "out of buffer"),
}
MORE_ERRORS = (
    "symbol_error",
    "link_downed",
    "port_rcv_errors",
    "port_xmit_discards",
    "port_rcv_constraint_errors",
)


@pytest.fixture(scope="module")
def sind(module_realm):
    sind = module_realm()
    (sind.folder / "queue.yaml").write_text(OWN)
    adapters = {"name": "node", "host": f"adapters-{sind.realm}", "port": 9100}
    sind.create(MAIN | {"monitoring": MAIN["monitoring"] | {"targets": [adapters]}}, "--stack", "lite")
    sind.create(OTHER)
    sind.sh(f"{SUBMIT} --mem=10 --wrap 'exit 3'; {SUBMIT} -w worker-0 -c 2 --mem=300 {LONG}", user="alice")
    sind.sh(
        f"{SUBMIT} -p short -w worker-1 --mem=100 {LONG}; {SUBMIT} --hold {LONG}; "
        f"{SUBMIT} -p short --begin=now+1day --array=1-5 {LONG}",
        user="bob",
    )
    sind.sh(f"{SUBMIT} --mem=64 {LONG}; {SUBMIT} --hold --array=1-2 {LONG}", cluster="other")
    eventually(lambda: sind.sh("squeue -h -t running | wc -l") == "2")
    eventually(lambda: sind.sh("squeue -h -t running | wc -l", cluster="other") == "1")
    return sind


class Slurm:
    """What Slurm's own commands say."""

    def __init__(self, sind, cluster, node):
        rows = [line.split("|") for line in sind.sh(ASK, cluster=cluster, node=node).splitlines()]
        self.placed = [
            {
                "name": name,
                "state": set(state.split("+")),
                "cpus": int(cpus.split("/")[3]),
                "cpus allocated": int(cpus.split("/")[0]),
                "memory": int(memory),
                "memory allocated": int(allocated),
                "partition": partition,
            }
            for _, name, state, cpus, memory, allocated, partition, *_ in (
                row for row in rows if row[0] == "node"
            )
        ]
        self.nodes = list({node["name"]: node for node in self.placed}.values())
        keys = ("state", "username", "account", "partition", "cpus", "reason")
        self.jobs = [dict(zip(keys, row[1:], strict=True)) for row in rows if row[0] == "job"]

    def count(self, state, **same):
        return sum(job["state"] == state and same.items() <= job.items() for job in self.jobs)


def total(nodes, key):
    return sum(node[key] for node in nodes)


def having(nodes, state):
    return sum(state in node["state"] for node in nodes)


def charted(state):
    busy = state & {"mixed", "allocated", "completing"}
    if "down" in state:
        return "down"
    if "drain" in state:
        return "draining" if busy else "drained"
    return "busy" if busy else "idle"


def agreed(sind, cluster="default", node="controller", *, sacct=True):
    """The report, once its figures are those of Slurm's commands."""

    def compare():
        slurm, found = Slurm(sind, cluster, node), LiveFigures(sind, cluster)
        nodes = slurm.nodes
        assert list(found.stat("In control")) == [node]
        usable = sum(not each["state"] & {"down", "drain"} for each in nodes)
        assert found.stat("Usable nodes") == {"usable": usable, "total": len(nodes)}
        assert found.stat("Nodes out of service") == {
            "down": having(nodes, "down"),
            "drained": having(nodes, "drain"),
        }
        assert found.last("Nodes by state") == Counter(charted(each["state"]) for each in nodes)
        assert found.stat("Jobs") == {"running": slurm.count("RUNNING"), "pending": slurm.count("PENDING")}
        assert sum(found.last("Jobs by state").values()) == len(slurm.jobs)
        assert found.last("Jobs by state")["pending on hold"] == sum(
            "Held" in job["reason"] for job in slurm.jobs
        )
        for title, key in (("CPUs allocated", "cpus"), ("Memory allocated", "memory")):
            assert found.stat(title) == {
                "allocated": total(nodes, f"{key} allocated"),
                "total": total(nodes, key),
            }
        assert found.last("Memory allocated by Slurm") == {
            each["name"]: each["memory allocated"] for each in nodes if each["memory allocated"]
        }
        assert found.table("Partitions") == {
            name: partition_row(slurm, name) for name in {each["partition"] for each in slurm.placed}
        }
        for title, key in (("Users now", "username"), ("Accounts now", "account")):
            assert {name: (row["Running"], row["Pending"]) for name, row in found.table(title).items()} == {
                name.replace("(null)", ""): (
                    slurm.count("RUNNING", **{key: name}),
                    slurm.count("PENDING", **{key: name}),
                )
                for name in {job[key] for job in slurm.jobs}
            }
        if sacct:
            # By id, as a time window leaves out held jobs.
            history = sind.sh("sacct -anXP --array -j $(seq -s, 30) -o State,Start", node=node).splitlines()
            states = Counter(row.partition("|")[0] for row in history)
            started = len(history) - states["PENDING"]
            assert found.stat("Jobs in this period") == {"submitted": len(history), "started": started}
            assert found.stat("Failed jobs") == {"in this period": states["FAILED"]}
        return found

    return eventually(compare, timeout=150)


def await_event(sind, start):
    """The report's events, once one starts so. A scrape may arrive between two queries of one report."""

    def events():
        found = LiveFigures(sind).events
        return found if any(event.startswith(start) for event in found) else None

    return eventually(events)


def partition_row(slurm, name):
    nodes = [each for each in slurm.placed if each["partition"] == name]
    return {
        "Nodes": len(nodes),
        "Down": having(nodes, "down"),
        "Drained": having(nodes, "drain"),
        "CPUs allocated": total(nodes, "cpus allocated"),
        "CPUs": total(nodes, "cpus"),
        "Memory allocated": total(nodes, "memory allocated"),
        "Memory": total(nodes, "memory"),
        "Running": slurm.count("RUNNING", partition=name),
        "Pending": slurm.count("PENDING", partition=name),
    }


def test_with_a_standby_and_two_partitions(sind):
    found = agreed(sind)
    assert found.stat("Jobs") == {"running": 2, "pending": 6}
    assert found.stat("Memory allocated") == {"allocated": 400, "total": 2048}
    assert found.last("Nodes by state") == {"busy": 2, "idle": 2}
    assert eventually(lambda: agreed(sind).table("Probes")["controller-backup"] == {"slurmctld": "standby"})
    assert "Queue" not in [board["title"] for board in found.report["dashboards"]]


def test_a_second_cluster_has_its_own_figures_and_its_own_dashboard(sind):
    found = agreed(sind, "other", sacct=False)
    assert found.stat("Jobs") == {"running": 1, "pending": 2}
    assert {line["node"] for line in found.panels["Journal"]["data"]["lines"]} == {"controller", "worker-0"}
    assert found.stat("Held") == {"": 2}
    assert [title for title, panel in found.panels.items() if panel["error"]] == ["Broken"]
    assert "unclosed left parenthesis" in found.panels["Broken"]["error"]


def test_known_traffic_shows_on_its_links_and_no_hardware_is_made_up(sind):
    senders = ["worker-1", "worker-2", "worker-3"]
    for node, program in {"worker-0": RECEIVE, **dict.fromkeys(senders, SEND)}.items():
        sind.run("exec", "--node", node, "--", "systemd-run", "--unit=traffic", "python3", "-c", program)

    def check():
        found = LiveFigures(sind)
        sent, received = found.last("Sent by link"), found.last("Received by link")
        assert [sent.get(f"{node} eth0") for node in senders] == pytest.approx([MB] * 3, rel=0.1)
        assert received.get("worker-0 eth0") == pytest.approx(3 * MB, rel=0.1)
        assert found.last("Busiest link against the mean") == pytest.approx({"workers' links": 2}, rel=0.03)
        assert found.stat("Imbalance") == pytest.approx({"of the mean, on worker-0": 2}, rel=0.03)
        assert found.stat("ECN marks") == {"IP packets": 75}
        assert found.stat("NIC errors") == {"on interfaces": 0}
        return found

    try:
        found = eventually(check, timeout=150)
    finally:
        sind.sh("systemctl stop traffic", node="worker-0")  # The senders end with their connections.
    for title in ("Pauses", "Pauses by port", "RDMA ports", "Congestion notifications", "RDMA firmware"):
        assert found.panel(title)["data"] is None
        assert "takes the hardware and node_exporter" in found.panel(title)["note"]


def test_a_real_node_exporters_counters_reach_their_panels(sind, images, tmp_path):
    host = f"adapters-{sind.realm}"
    rates = {path: rate for path, (rate, _, _) in COUNTERS.items()} | {
        f"counters/{name}": 7 for name in MORE_ERRORS
    }
    errors = list(rates)[6:]
    # These two count words of four bytes: 20 % and 40 % of the port's 12.5 GB/s.
    rates |= {"counters/port_rcv_data": 625 * MB, "counters/port_xmit_data": 1250 * MB}
    adapter = node_exporter.Adapter(tmp_path, "mlx5_0", "20.1", "4: ACTIVE", rates)
    node_exporter.Adapter(tmp_path, "mlx5_1", "20.2", "1: DOWN", {})

    def charts():
        found, port = LiveFigures(sind), f"{host} mlx5_0/1"
        for rate, title, name in COUNTERS.values():
            assert found.last(title).get(f"{port} {name}".strip()) == pytest.approx(60 * rate, rel=0.15), (
                title
            )
        use = {f"{port} received": 0.2, f"{port} sent": 0.4}
        assert found.last("Use of RDMA ports") == pytest.approx(use, rel=0.15)
        return True

    def totals():
        found, grown = LiveFigures(sind), sorted(adapter.grown[path] for path in errors)
        assert found.stat("RDMA ports") == {"active": 1, "not active": 1, "errors": sum(grown)}
        assert found.tones("NIC errors")["on RDMA ports"] == sum(grown)
        assert sorted(row[-1] for row in found.rows("Errors of RDMA ports")) == grown
        assert found.stat("ECN marks")["RoCE packets"] == adapter.grown[next(iter(COUNTERS))]
        return found

    with node_exporter.container(images, host, f"{sind.realm}-mesh", tmp_path):
        eventually(lambda: sind.values('node_infiniband_state_id{role="host"}'))
        with adapter.counting():
            eventually(charts, timeout=150)
        found = eventually(totals)
    assert found.stat("Versions in use") == {"of a driver": 1, "of a firmware": 2}
    assert found.rows("RDMA firmware") == [["MT4123", "SAMPLE_1", each, host, 1] for each in ("20.1", "20.2")]
    assert [row[0] for row in found.rows("Drivers")] == ["veth"]
    assert found.last("State of RDMA ports") == {f"{host} mlx5_0/1": 4, f"{host} mlx5_1/1": 1}
    assert found.panel("Pauses")["data"] is None  # veth counts none


def test_with_drained_draining_and_down_nodes(sind):
    sind.sh("scontrol update nodename=worker-[1-2] state=drain reason=test")
    found = agreed(sind)
    assert found.last("Nodes by state") == {"busy": 1, "idle": 1, "draining": 1, "drained": 1}
    assert found.stat("Usable nodes") == {"usable": 2, "total": 4}

    sind.sh("scontrol update nodename=worker-3 state=down reason=test")
    found = agreed(sind)
    assert found.tones("Nodes out of service")["down"] == 1
    assert found.tones("Nodes out of service")["drained"] == 2

    # Slurm's own gauges are the same for one node that is down and drained as for one of each.
    sind.sh("scontrol update nodename=worker-3 state=resume")
    sind.sh("scontrol update nodename=worker-2 state=down reason=both")
    sind.sh("scontrol update nodename=worker-2 state=drain reason=both")
    found = agreed(sind)
    assert found.last("Nodes by state") == {"busy": 1, "idle": 1, "draining": 1, "down": 1}
    reasons = {"worker-1": "test", "worker-2": "both"}
    eventually(
        lambda: {row[0]: row[2] for row in agreed(sind).rows("Why nodes are out") if not row[-1]} == reasons
    )
    assert found.events[-4:] == [
        "worker-1, worker-2 drained: test",
        "worker-3 set down: test",
        "worker-3 resumed",
        "worker-2 set down: both",
    ]


def test_after_slurmctld_has_restarted(sind):
    before = agreed(sind).stat("Jobs in this period")["submitted"]
    sind.sh("systemctl restart slurmctld", node="controller")
    eventually(lambda: sind.sh(f"{SUBMIT} --hold --array=1-2 {LONG}", user="alice"))
    found = agreed(sind)
    assert found.stat("Jobs in this period")["submitted"] == before + 2
    # A cluster with a backup controller is reconfigured once while it is created.
    assert [text for text in found.events if "slurmctld" in text] == [
        "slurmctld reconfigured on controller",
        "slurmctld restarted on controller",
    ]


def test_after_a_takeover(sind):
    before = agreed(sind).stat("Jobs in this period")
    sind.sh("systemctl stop slurmctld", node="controller")
    eventually(
        lambda: sind.values('up{cluster="default", job="slurm-jobs", node="controller-backup"}') == [1]
    )
    sind.sh(f"{SUBMIT} --hold {LONG}", user="alice", node="controller-backup")
    # sacct is no measure here: it was seen to lack, for minutes, a job that the backup had taken.
    eventually(lambda: sind.values('slurm_sdiag_jobs_submitted{node="controller-backup"}') == [1])
    found = agreed(sind, node="controller-backup", sacct=False)
    assert found.stat("Jobs in this period") == before | {"submitted": before["submitted"] + 1}
    assert await_event(sind, "controller-backup took control")[-1] == "controller-backup took control"
    assert found.table("Probes")["controller"] == {"slurmctld": "down"}


def test_a_power_action_is_marked(sind):
    sind.run("power", "cut", "worker-0.other")
    eventually(lambda: sind.values('sind_node_power_action_timestamp_seconds{cluster="other"}'))
    eventually(lambda: LiveFigures(sind, "other").events == ["power cut: worker-0"])


def test_a_deleted_cluster_can_still_be_reported_on(sind):
    eventually(lambda: sind.values('max_over_time(slurm_jobs_running{cluster="other"}[1h])') == [1])
    eventually(lambda: sind.values('slurm_sdiag_jobs_submitted{cluster="other"} >= 3'))
    sind.run("delete", "cluster", "other")
    found = Figures(sind.json("report", "other"))
    assert found.stat("Jobs in this period") == {"submitted": 3, "started": 1}
    assert 1 in found.chart("Jobs by state")["running"]
    assert found.messages("Journal")
    assert (found.report["verdict"], found.report["jobs"]) == (None, [])
    assert any(warning.startswith("there is no verdict: ") for warning in found.report["warnings"])
