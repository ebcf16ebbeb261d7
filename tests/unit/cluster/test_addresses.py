"""How a cluster's subnet is shared out."""

import pytest

from sind_monitoring.cluster import addresses
from sind_monitoring.engine.types import Pool
from sind_monitoring.errors import InputError


@pytest.mark.parametrize(
    "pool",
    [
        Pool("172.19.0.0/16", "172.19.0.1", "172.19.192.0/18"),
        Pool("192.168.16.0/20", "192.168.16.1", "192.168.28.0/22"),
        Pool("10.1.2.0/24", "10.1.2.1", "10.1.2.192/26"),
        Pool("10.1.2.16/28", "10.1.2.17", "10.1.2.24/29"),
    ],
    ids=lambda pool: pool.subnet,
)
def test_docker_hands_out_only_the_end_of_a_subnet(pool):
    assert addresses.pool(pool.subnet) == pool


def test_nodes_keep_their_addresses_and_new_ones_fill_the_gaps():
    known = {"controller": "10.0.0.3", "worker-1": "10.0.0.5"}
    nodes = ["controller", "worker-1", "worker-2", "worker-3", "worker-4"]
    assert addresses.assigned(addresses.pool("10.0.0.0/24"), known, nodes) == known | {
        "worker-2": "10.0.0.2",
        "worker-3": "10.0.0.4",
        "worker-4": "10.0.0.6",
    }


def test_a_subnet_that_is_full_is_named():
    pool, nodes = addresses.pool("10.0.0.0/24"), [f"worker-{number}" for number in range(191)]
    assert addresses.assigned(pool, {}, nodes[:-1])["worker-189"] == "10.0.0.191"
    with pytest.raises(InputError, match="/24 has no room for 191 nodes"):
        addresses.assigned(pool, {}, nodes)
