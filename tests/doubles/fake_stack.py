"""A realm whose engine and services are fakes that hold state, for faults that are slow to make for real."""

import json
import time
from dataclasses import replace

from sind_monitoring.config.model import ClusterSpec
from sind_monitoring.engine.types import Container
from sind_monitoring.realm import labels
from sind_monitoring.realm.realm import Realm
from sind_monitoring.realm.service_client import Reply, ServiceClient
from sind_monitoring.realm.state import ClusterRecord, State
from sind_monitoring.services import STACKS
from sind_monitoring.stack.targets import GROUPS, targets


class FakeEngine:
    """Containers are kept by id, and a service's id is its name."""

    def __init__(self):
        self.held, self.output, self.start_times, self.restarts = {}, {}, {}, []

    def add(self, identity, name, given, addresses):
        given = labels.stamp("lab") | given
        self.held[identity] = Container(identity, name, "image", "image", "running", given, addresses)
        self.start_times[identity] = time.time()

    def change(self, identity, **fields):
        self.held[identity] = replace(self.held[identity], **fields)

    def containers(self, wanted):
        return list(self.held.values())

    def logs(self, container, lines=20, *, since=None):
        return self.output.get(container.removeprefix("lab-"), "")

    def started(self, container):
        return self.start_times[container]

    def exit_code(self, container):
        return 137

    def stop(self, container, grace):
        self.output.pop(container, None)

    def start(self, container):
        self.restarts.append(container)


class FakeStack(Realm):
    """Healthy at first. `faults` replaces answers, by service and path, with a Reply or a function."""

    def __init__(self, plan):
        super().__init__(FakeEngine(), plan.names.realm)
        self.plan, self.faults, self.counters = plan, {}, ""
        networks = [self.names.mesh, *(self.names.network(cluster.name) for cluster in plan.clusters)]
        for number, name in enumerate(STACKS[plan.kind], 2):
            given = {labels.SERVICE: name, labels.STACK: plan.kind}
            self.engine.add(
                name, self.names.service(name), given, dict.fromkeys(networks, f"192.0.2.{number}")
            )
        self.nodes = {(cluster.name, node.name): node for cluster in plan.clusters for node in cluster.nodes}
        for (cluster, name), node in self.nodes.items():
            given = {labels.CLUSTER: cluster, labels.NODE: name, labels.ROLE: node.role}
            given |= {labels.MANAGED: "true", labels.MONITORING: "true", labels.SLURM_VERSION: "26.05.5"}
            self.engine.add(node.container_id, self.names.node(cluster, name), given, {})
        self.last_lines = dict.fromkeys(self.nodes, time.time() + 1)

    def state(self, inventory=None):
        clusters = {
            one.name: ClusterRecord(ClusterSpec(one.name, monitoring=one.monitoring), one.ports, 1, 2)
            for one in self.plan.clusters
        }
        return State(self.plan.kind, clusters)

    def service_client(self, inventory=None):
        stack = self

        class FakeReach(ServiceClient):
            def request(self, service, method, path, params=(), **_):
                self.running(service)
                fault = stack.faults.get((service, path))
                reply = fault() if callable(fault) else fault
                return reply or Reply(200, stack.answer(path, dict(params)).encode())

        return FakeReach(self.engine, inventory or self.inventory())

    def answer(self, path, params):
        wanted = targets(self.plan)
        if path == "/metrics":
            gauge = 'prometheus_scrape_targets_gauge{{component_id="prometheus.scrape.{}"}} {}\n'
            return "".join(gauge.format(g, sum(t.group == g for t in wanted)) for g in GROUPS) + self.counters
        if path == "/nodes":
            return json.dumps({"nodes": [{"container_id": c, "seen": True} for c in self.engine.held]})
        if path == "/loki/api/v1/query_range":
            node = tuple(params["query"].split('"')[1::2])
            found = self.last_lines.get(node, 0) * 1e9 >= params["start"]
            return json.dumps({"data": {"result": ["a stream"] if found else []}})
        data = {"activeTargets": [{"labels": target.labels} for target in wanted], "result": ["a sample"]}
        return json.dumps({"status": "OK", "data": data})
