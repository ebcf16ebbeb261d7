"""The network series and the rules on a real cluster: idle, under a steady load, and with a bad link."""

import shutil

import pytest

from tests.support import traffic
from tests.support.packet_loss import losing
from tests.support.sind import eventually

WORKERS = ("worker-0", "worker-1", "worker-2")
CLUSTER = {"monitoring": {"interval": "3s"}, "nodes": ["controller", {"role": "worker", "count": 3}]}
# More than any rule about links waits before it fires, in rounds of 5 s.
ROUNDS = 5

# Each is marked, too large for one packet, and for a port on which nothing listens.
DATAGRAMS = """python3 -c '
import socket, time
out = socket.socket(type=socket.SOCK_DGRAM)
out.setsockopt(socket.IPPROTO_IP, socket.IP_TOS, 3)
for _ in range(100):
    out.sendto(bytes(4000), ("worker-1", 9))
    time.sleep(0.002)
'"""


@pytest.fixture(scope="module")
def sind(module_realm):
    sind = module_realm()
    sind.create(CLUSTER, "--stack", "lite")
    return sind


@pytest.fixture(scope="module")
def load(sind):
    shutil.copy(traffic.__file__, sind.folder)
    sind.sh(f"sbatch --nodes=3 --wrap 'srun python3 /data/traffic.py 262144 0.05 {' '.join(WORKERS)}'")
    eventually(lambda: len(sind.values("sind:job_link_bytes:rate > 1e5")) == 2 * len(WORKERS))


def by_node(sind, promql):
    return {labels["node"]: value for labels, value in sind.series(promql)}


def fired(sind):
    """Every alert that has fired since the cluster was made."""
    found = sind.series('present_over_time(ALERTS{alertstate="firing"}[1h])')
    return {(labels["alertname"], labels.get("node"), labels.get("direction")) for labels, _ in found}


def judged(sind, series, count):
    """Waits until the rules have worked out so many of these series for ROUNDS rounds."""
    eventually(lambda: len(sind.values(f"count_over_time({series}[1h]) >= {ROUNDS}")) == count, 180)


def test_the_series_count_what_a_node_receives(sind):
    def kernel():
        return int(sind.sh("cat /sys/class/net/eth0/statistics/rx_bytes", node="worker-1"))

    sind.sh(DATAGRAMS, node="worker-0")
    before = kernel()
    assert before > 100 * 4000
    received = 'sind_node_network_receive_bytes_total{node="worker-1", interface="eth0"}'
    (seen,) = eventually(lambda: sind.values(f"{received} >= {before}"))
    assert seen <= kernel()
    nothing = dict.fromkeys(("controller", *WORKERS), 0)
    fragments = by_node(sind, "sind_node_ip_received_fragments_total")["worker-1"]
    assert fragments >= 100
    assert by_node(sind, "sind_node_ecn_marked_packets_total") == nothing | {"worker-1": fragments}
    assert by_node(sind, "sind_node_ip_reassembled_packets_total") == nothing | {"worker-1": 100}


def test_an_idle_cluster_fires_nothing(sind):
    judged(sind, "sind:node_packets_undelivered:increase", 1 + len(WORKERS))
    assert fired(sind) == set()


def test_a_steady_load_fires_nothing(sind, load):
    judged(sind, "sind:job_link_imbalance:ratio", 2)
    assert fired(sind) == set()


def test_inbound_loss_names_the_worker_although_its_peers_retransmit(sind, load):
    before = fired(sind)
    with losing(sind, "worker-1", "inbound", 5):
        assert eventually(lambda: fired(sind) - before, 180) == {("SindPacketLoss", "worker-1", "inbound")}
    assert set(by_node(sind, "max_over_time(sind:node_tcp_losing:ratio[1h])")) >= {"worker-0", "worker-2"}
    gaps = by_node(sind, "sind_node_tcp_out_of_order_segments_total")
    assert max(gaps, key=gaps.get) == "worker-1"


def test_outbound_loss_names_the_worker(sind, load):
    before = fired(sind)
    with losing(sind, "worker-2", "outbound", 5):
        assert eventually(lambda: fired(sind) - before, 180) == {("SindPacketLoss", "worker-2", "outbound")}
