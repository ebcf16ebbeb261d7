"""A user's container on the realm's networks."""

from sind_monitoring.api import Cluster
from sind_monitoring.engine.types import ContainerSpec

REACH = """
import sys, urllib.request
for url in sys.argv[1:]:
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=30)
"""


def test_a_connected_container_and_the_realm_reach_each_other_by_name(shared, engine, images):
    name, zone = f"app-of-{shared.realm}", f"{shared.realm}.sind"
    urls = (f"http://prometheus.{zone}:9090/-/ready", f"http://controller.default.{zone}:6817/livez")
    engine.create(ContainerSpec(name, images.own("tools"), command=("sleep", "600"), network="bridge"))
    try:
        engine.start(name)
        shared.run("connect", "container", name)
        outcome = engine.run(name, ["python3", "-c", REACH, *urls])
        assert outcome.code == 0, outcome.complaint
        address = engine.containers(name=name)[0].addresses[f"{shared.realm}-default-net"]
        assert shared.sh(f"getent hosts {name}", node="worker-0").split()[0] == address

        Cluster.attach("default", realm=shared.realm).disconnect(name)
        (container,) = engine.containers(name=name)
        assert (container.running, list(container.addresses)) == (True, ["bridge"])
    finally:
        engine.remove(name)
