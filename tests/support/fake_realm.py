"""Runs `sind` in this process against a FakeDocker, and says what that engine then holds."""

import io
import json
import re
import time
from concurrent.futures import Future
from contextlib import redirect_stderr, redirect_stdout
from functools import cache
from typing import NamedTuple
from unittest.mock import patch

from sind_monitoring import parallel
from sind_monitoring.cli import main
from sind_monitoring.engine.client import Engine
from tests.doubles.fake_docker import FakeDocker

REALM = "lab"
PLAIN = "create cluster dev --data volume"
MONITORED = f"{PLAIN} --monitoring --stack lite"
OTHER = MONITORED.replace("dev", "other")


class Result(NamedTuple):
    code: int
    stdout: str
    stderr: str


def sind(docker, line, *, code=0):
    """Fails unless the exit code is `code`; None accepts any."""
    stdout, stderr = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), io.StringIO()
    with (
        patch.object(Engine, "connect", lambda: Engine(docker)),
        redirect_stdout(stdout),
        redirect_stderr(stderr),
    ):
        exit_code = main.run(["--realm", REALM, *line.split()])
    result = Result(exit_code, stdout.buffer.getvalue().decode(), stderr.getvalue())
    assert code in (None, result.code), f"sind {line} exited with {result.code}\n{result.stderr}"
    return result


@cache
def realm_after(*steps):
    """An engine after these command lines, or functions of it. Copy it before you change it."""
    if not steps:
        return FakeDocker()
    docker = realm_after(*steps[:-1]).copy()
    if callable(steps[-1]):
        steps[-1](docker)
    else:
        sind(docker, steps[-1])
    return docker


def new_release(docker):
    """Makes Prometheus's image, and the scripts in the nodes of `dev`, those of another version."""
    docker.moved_tags.add("sind-prometheus")
    files, path = docker.all_volumes[f"{REALM}-state"]["files"], "/records/clusters/dev.json"
    files[path] = json.dumps(json.loads(files[path]) | {"programs": ""}).encode()


def without_fixed_addresses(docker):
    """Makes the cluster `dev` one of the first release."""
    name = f"{REALM}-dev-net"
    (pool,) = docker.all_networks[name]["IPAM"]["Config"]
    docker.all_networks[name] = docker.all_networks[name] | {"IPAM": {"Config": [pool | {"IPRange": ""}]}}
    for container in docker.all_containers.values():
        if name in container.fixed:
            container.fixed[name] = ""


class InTurn:
    """In place of a pool of threads, so that every run of a command makes its calls in the same order."""

    def __init__(self, workers):
        pass

    def submit(self, step, *arguments):
        future = Future()
        try:
            future.set_result(step(*arguments))
        except Exception as error:
            future.set_exception(error)
        return future

    def shutdown(self, cancel_futures):
        pass


def make_repeatable(monkeypatch):
    """Steps run in turn, and time passes only in a sleep, which takes none."""
    slept, wall_clock = [0.0], time.time
    monkeypatch.setattr(parallel, "ThreadPoolExecutor", InTurn)
    monkeypatch.setattr(time, "sleep", lambda seconds: slept.__setitem__(0, slept[0] + max(seconds, 0.001)))
    monkeypatch.setattr(time, "monotonic", lambda: slept[0])
    monkeypatch.setattr(time, "time", lambda: wall_clock() + slept[0])


def contents(docker):
    """What a user could tell of the realm. Ids, times, keys and the choice of subnets are left out."""
    found = {f"volume {name}": True for name in docker.all_volumes}
    for name, network in docker.all_networks.items():
        found[f"network {name}"] = "fixed" if network["IPAM"]["Config"][0].get("IPRange") else "dynamic"
    for one in docker.all_containers.values():
        addresses = {network: _host_part(address) for network, address in sorted(one.fixed.items())}
        found[f"container {one.name}"] = (one.state, one.image_id[-8:], addresses)
        if hosts := docker.read(one, "/usr/local/lib/sind/hosts"):
            found[f"hosts file of {one.name}"] = _host_part(hosts["hosts"].decode())
        if one.memory:
            found[f"Slurm's nodes in {one.name}"] = dict(one.memory)
            found[f"Slurm's job limit in {one.name}"] = _job_limit(one.files["/run/slurm.conf"])
    for name, volume in docker.all_volumes.items():
        for path, content in volume["files"].items():
            if told := _told(name.removeprefix(f"{REALM}-"), path, content):
                found[f"file {name}{path}"] = told
    return found


def _job_limit(conf):
    """The one setting of slurm.conf that tests change."""
    return re.findall(rb"MaxJobCount=(\d+)", conf)


def _host_part(text):
    return re.sub(r"198\.18\.\d+", "", text)


def _told(volume, path, content):
    if path == "/records/realm.json":
        return {"stack": json.loads(content)["stack"]}
    if path.startswith("/records/"):
        record = json.loads(content)
        addresses = {
            node["name"]: _host_part(record["addresses"].get(node["name"], ""))
            for node in record["spec"]["nodes"]
        }
        applies = [event for event in record["events"] if event["action"] == "apply"]
        told = {"ready": bool(record["ready"]), "nodes": addresses, "scripts": bool(record["programs"])}
        unfinished = [event for event in applies[-1:] if not event["finished"] or event["left"] == "failed"]
        changed = {"slurm": record["spec"]["slurm"]["main"], "applying": bool(unfinished)}
        return told | {key: value for key, value in changed.items() if value}
    if path == "/live/dns/hosts":
        return sorted(content.decode().split()[1::2])
    if path == "/live/exporter/nodes.json":
        return {
            one["name"]: [node["name"] for node in one["nodes"]] for one in json.loads(content)["clusters"]
        }
    if path.startswith("/live/"):
        return sorted(set(re.findall(r"[\w.-]+\.sind:\d+", content.decode())))
    if path == "/slurm.conf":
        return _job_limit(content)
    if path.startswith(("/.sind-apply", "/slurm.conf.d/")):
        return content
    if path == "/sind-nodes.conf":
        return re.findall(r"NodeName=(\S+)", content.decode())
    # A node's folder outlives it, as its jobs are the cluster's history.
    if volume == "state":
        return path.endswith("/controller") or path.startswith("/credentials/")
    return volume == "journal" and content is None and not path.startswith("/.archive/")
