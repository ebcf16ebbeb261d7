"""Stands in for the checking programs of a cluster's nodes, so that a test decides what happens when."""

import json
from dataclasses import asdict

from sind_monitoring.agent.checks.model import Check, Pair


class FakeAgents:
    """`steps` replaces a step's answer by a function of the node and the step's arguments."""

    def __init__(self, workers, **steps):
        self.states = {name: {"State": "IDLE"} for name in workers}
        self.gave_way = {}
        self.recorded = {}
        self.open = set()
        self.steps = {
            "hello": lambda node, **_: {"version": 1, "scripts": {"own": 1}},
            "states": lambda node: self.states,
            "quick": lambda node, **_: [Check("space", "passed", "")],
            "script": lambda node, **_: Check("script:own", "passed", ""),
            "listen": lambda node: [1, 2],
            "measure": lambda node, target, ports: Pair(node, target, "", 0),
            "has_mpi": lambda node: True,
            "lead": lambda node, nodes: dict.fromkeys(nodes[1:], "true"),
            "reduced": lambda node, seconds: Check("allreduce", "passed", ""),
            "record": lambda node, checks: self.recorded.update({node: checks}),
            **steps,
        }

    @property
    def faults(self):
        return {
            (node, one["name"]) for node, checks in self.recorded.items() for one in checks if one["fault"]
        }

    def connect(self, node):
        self.open.add(node)
        return _FakeLine(self, node)


class _FakeLine:
    def __init__(self, agents, node):
        self.agents, self.node = agents, node

    def exchange(self, request, seconds):
        arguments = json.loads(request)
        answer = self.agents.steps.get(arguments.pop("step"), lambda *_, **__: None)(self.node, **arguments)
        return json.dumps(
            {"answer": answer, "gave_way": self.agents.gave_way.get(self.node, "")}, default=asdict
        )

    def close(self):
        self.agents.open.remove(self.node)
