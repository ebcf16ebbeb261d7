"""A Docker engine in memory, in place of the SDK's client: `Engine(FakeDocker())`.

tests/unit/lifecycle/test_engine_contract.py holds it to a real one. fake_programs.py runs its commands.
"""

import hashlib
import posixpath
import re
import shlex
import threading
import time
from copy import copy
from dataclasses import replace
from datetime import UTC, datetime
from functools import wraps
from ipaddress import IPv4Network
from types import SimpleNamespace

from docker.errors import APIError

from sind_monitoring import bundled
from sind_monitoring.engine.images.probe import PROBE_LABEL
from sind_monitoring.engine.process import HEADER, STDERR, STDOUT
from tests.doubles import fake_programs
from tests.doubles.fake_container import FakeConnection, FakeContainer
from tests.doubles.fake_programs import RELAY_PROGRAM


def refusal(status, words):
    return APIError(words, SimpleNamespace(status_code=status, url="fake", reason=words), words)


def request(method):
    """One call to the engine, which goes through its `intercept`."""

    @wraps(method)
    def call(self, *args, **options):
        def perform():
            with self._lock:
                return method(self, *args, **options)

        return self.intercept(method.__name__, args, perform)

    return call


class FakeDocker:
    """It has every image. A volume's `files` are keyed by absolute path within it, and a folder is None."""

    api_version = "1.49"
    cgroup_version = 2
    base_url = "http+docker://localhost"

    def __init__(self):
        self.all_containers, self.all_networks, self.all_volumes = {}, {}, {}
        self.moved_tags = set()
        self._made = 0
        self._start_afresh()

    def _start_afresh(self):
        self.intercept = lambda name, args, perform: perform()
        self._lock, self._commands = threading.RLock(), {}

    def copy(self):
        """The engine as it would be if every client were killed now."""
        other = copy(self)
        other._start_afresh()
        other.all_containers = {
            key: replace(
                one, **{name: copy(getattr(one, name)) for name in ("fixed", "leases", "files", "memory")}
            )
            for key, one in self.all_containers.items()
            if not (one.body["HostConfig"].get("AutoRemove") and one.alive)
        }
        other.all_networks = dict(self.all_networks)
        other.all_volumes = {
            name: row | {"files": dict(row["files"])} for name, row in self.all_volumes.items()
        }
        other.moved_tags = set(self.moved_tags)
        return other

    def _new_id(self):
        self._made += 1
        return hashlib.sha256(b"%d" % self._made).hexdigest()

    def info(self):
        return {
            "ServerVersion": "28.1.0",
            "CgroupVersion": self.cgroup_version,
            "NCPU": 2,
            "OperatingSystem": "Docker Desktop",
        }

    def _image_id(self, reference):
        content = f"{reference} {reference.partition(':')[0] in self.moved_tags}"
        return (
            reference
            if reference.startswith("sha256:")
            else f"sha256:{hashlib.sha256(content.encode()).hexdigest()}"
        )

    @request
    def inspect_image(self, reference):
        return {"Id": self._image_id(reference), "Config": {"Labels": fake_programs.IMAGE_LABELS}}

    # Containers

    def find(self, container):
        for one in self.all_containers.values():
            if container in (one.id, one.name):
                return one
        raise refusal(404, f"No such container: {container}")

    def _require_free(self, name):
        if any(one.name == name for one in self.all_containers.values()):
            raise refusal(409, f'Conflict. The container name "/{name}" is already in use')

    @request
    def containers(self, all, filters):
        return [
            one.row()
            for one in self.all_containers.values()
            if _matches(one.labels, filters) and re.search(filters.get("name", ""), f"/{one.name}")
        ]

    @request
    def create_container_from_config(self, body, name=None):
        self._require_free(name)
        endpoints = body.get("NetworkingConfig", {}).get("EndpointsConfig", {})
        fixed = {
            network: one.get("IPAMConfig", {}).get("IPv4Address", "") for network, one in endpoints.items()
        }
        identity = self._new_id()
        made = FakeContainer(
            identity, name or f"unnamed_{self._made}", body, self._image_id(body["Image"]), fixed
        )
        made.files.update(fake_programs.image_files(body["Image"]))
        for mount in made.mounts:
            if mount["Type"] == "volume":
                self._volume(mount["Source"], mount["VolumeOptions"]["Labels"])
        self.all_containers[identity] = made
        return {"Id": identity}

    @request
    def start(self, container):
        one = self.find(container)
        if one.state == "paused":
            raise refusal(409, "cannot start a paused container, try unpause instead")
        if not one.alive:
            one.leases = {network: self._lease(network, address) for network, address in one.fixed.items()}
            one.state, one.started = "running", time.time()
            fake_programs.boot(self, one)

    def _end(self, one):
        if one.alive:
            one.state, one.leases, one.memory = "exited", {}, {}
            if one.body["HostConfig"].get("AutoRemove"):
                self.all_containers.pop(one.id, None)

    def _running(self, container):
        if (one := self.find(container)).state != "running":
            raise refusal(409, f"Container {one.id} is {'paused' if one.alive else 'not running'}")
        return one

    @request
    def stop(self, container, timeout):
        self._end(self.find(container))

    @request
    def kill(self, container, signal=None):
        one = self._running(container)
        if signal is None:
            self._end(one)

    @request
    def wait(self, container, timeout):
        if PROBE_LABEL in self.find(container).labels:  # its script finds nothing to say
            self._end(self.find(container))
        assert not self.find(container).alive, "this would wait until its timeout"

    @request
    def pause(self, container):
        self._running(container).state = "paused"

    @request
    def unpause(self, container):
        if (one := self.find(container)).state != "paused":
            raise refusal(500, f"Container {one.id} is not paused")
        one.state = "running"

    @request
    def remove_container(self, container, v, force):
        if (one := self.find(container)).alive and not force:
            raise refusal(409, f"You cannot remove a running container {one.id}")
        del self.all_containers[one.id]

    @request
    def rename(self, container, name):
        self._require_free(name)
        self.find(container).name = name

    @request
    def inspect_container(self, container):
        one = self.find(container)
        started = datetime.fromtimestamp(one.started, UTC).isoformat()
        state = {"Running": one.alive, "ExitCode": 137 if one.state == "exited" else 0, "StartedAt": started}
        return {"State": state, "HostConfig": one.body["HostConfig"]}

    @request
    def logs(self, container, tail=None, since=None, stderr=True):
        self.find(container)
        return b""

    # Files and commands

    def locate(self, one, path):
        """The files of the volume or container that holds a path, and the path's key among them."""
        path = posixpath.normpath(path)
        for mount in one.mounts:
            if mount["Type"] == "volume" and f"{path}/".startswith(f"{mount['Target']}/"):
                subpath = mount["VolumeOptions"].get("Subpath")
                key = (f"/{subpath}" if subpath else "") + path.removeprefix(mount["Target"])
                return self.all_volumes[mount["Source"]]["files"], key
        return one.files, path

    def read(self, one, path):
        """The files at or below a path, named from its last part on."""
        files, key = self.locate(one, path)
        return {
            posixpath.basename(path) + name.removeprefix(key): content
            for name, content in files.items()
            if content is not None and f"{name}/".startswith(f"{key}/")
        }

    def write(self, one, path, content):
        files, key = self.locate(one, path)
        files[key] = content

    @request
    def put_archive(self, container, folder, tar):
        one = self.find(container)
        for path, content in fake_programs.untar(tar).items():
            self.write(one, posixpath.join(folder, path), content)

    @request
    def get_archive(self, container, path):
        if not (files := self.read(self.find(container), path)):
            raise refusal(404, f"Could not find the file {path} in container {container}")
        return [fake_programs.tar(files)], {}

    def exec_create(self, container, command, *, stdin, **_):
        with self._lock:
            identity = self._new_id()
            self._commands[identity] = {
                "where": self._running(container).name,
                "command": command,
                "stdin": stdin,
            }
            return {"Id": identity}

    @request
    def execute(self, container, command, stdin):
        """Stands for the three requests that run a command."""
        return fake_programs.run(self, self._running(container), command, stdin)

    def exec_start(self, identity, tty, socket):
        job = self._commands[identity]
        is_shell = bundled.text("realm/shell.sh") in job["command"]
        job["stays"] = is_shell or RELAY_PROGRAM in job["command"]

        def answer(given):
            job["code"], said = self.execute(
                job["where"], job["command"], given.read() if job["stdin"] else b""
            )
            return _frame(STDERR if job["code"] else STDOUT, said)

        def answer_as_shell(given):
            head, _, stdin = given.read().partition(b"\0")
            mark, _, command = head.split(b" ", 2)
            code, said = self.execute(job["where"], shlex.split(command.decode()), stdin)
            stdout, stderr = (b"", said) if code else (said, b"")
            return _frame(STDOUT, b"%s%03d%s" % (stdout, code, mark)) + _frame(STDERR, stderr + mark)

        return FakeConnection(answer_as_shell if is_shell else answer, stays=job["stays"])

    def exec_inspect(self, identity):
        job = self._commands[identity]
        if job["stays"]:
            return {"Running": self.find(job["where"]).alive, "ExitCode": None}
        return {"Running": False, "ExitCode": self._commands.pop(identity)["code"]}

    @request
    def attach_socket(self, container, params):
        one = self.find(container)

        def hang_up():
            with self._lock:
                self._end(one)

        return FakeConnection(closed=hang_up)

    # Networks

    def _network(self, name):
        if name not in self.all_networks:
            raise refusal(404, f"network {name} not found")
        return self.all_networks[name]

    def _lease(self, network, address):
        (pool,) = self._network(network)["IPAM"]["Config"]
        taken = {pool["Gateway"], *(one.leases.get(network) for one in self.all_containers.values())}
        if address and not pool.get("IPRange"):
            raise refusal(400, "user specified IP address is supported only with user configured subnets")
        if address in taken:
            raise refusal(403, "Address already in use")
        hosts = map(str, IPv4Network(pool.get("IPRange") or pool["Subnet"]).hosts())
        return address or next(host for host in hosts if host not in taken)

    @request
    def networks(self, filters):
        return [row for row in self.all_networks.values() if _matches(row["Labels"], filters)]

    @request
    def create_network(self, name, driver, labels, ipam, check_duplicate):
        if name in self.all_networks:
            raise refusal(409, f"network with name {name} already exists")
        taken = {row["IPAM"]["Config"][0]["Subnet"] for row in self.all_networks.values()}
        free = next(number for number in range(256) if f"198.18.{number}.0/24" not in taken)
        (pool,) = ipam["Config"] or [{"Subnet": f"198.18.{free}.0/24", "Gateway": f"198.18.{free}.1"}]
        if pool["Subnet"] in taken:
            raise refusal(403, "Pool overlaps with other one on this address space")
        row = {"Id": self._new_id(), "Name": name, "Driver": driver, "Labels": labels}
        self.all_networks[name] = row | {"IPAM": {"Config": [pool]}}

    @request
    def remove_network(self, name):
        self._network(name)
        if any(name in one.leases for one in self.all_containers.values()):
            raise refusal(403, f"error while removing network: network {name} has active endpoints")
        del self.all_networks[name]

    @request
    def connect_container_to_network(self, container, network, aliases, ipv4_address):
        one = self.find(container)
        if network in one.leases:
            raise refusal(403, f"endpoint with name {one.name} already exists in network {network}")
        if one.alive:
            one.leases[network] = self._lease(network, ipv4_address)
        one.fixed[network] = ipv4_address

    @request
    def disconnect_container_from_network(self, container, network, force):
        if network not in (one := self.find(container)).fixed:
            raise refusal(500, f"container {one.id} is not connected to network {network}")
        del one.fixed[network]
        one.leases.pop(network, None)

    # Volumes

    def _volume(self, name, labels):
        return self.all_volumes.setdefault(
            name, {"Name": name, "Driver": "local", "Labels": labels, "files": {}}
        )

    @request
    def volumes(self, filters):
        return {"Volumes": [row for row in self.all_volumes.values() if _matches(row["Labels"], filters)]}

    @request
    def create_volume(self, name, labels):
        return self._volume(name, labels)

    @request
    def remove_volume(self, name):
        if name not in self.all_volumes:
            raise refusal(404, f"get {name}: no such volume")
        if any(mount["Source"] == name for one in self.all_containers.values() for mount in one.mounts):
            raise refusal(409, f"remove {name}: volume is in use")
        del self.all_volumes[name]


def _frame(channel, data):
    return HEADER.pack(channel, len(data)) + data


def _matches(labels, filters):
    return all(
        labels.get(key) == value for key, value in (pair.split("=") for pair in filters.get("label", ()))
    )
