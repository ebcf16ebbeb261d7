"""All that FakeDocker knows of what runs in containers: the lock's scripts, Slurm, and the services' HTTP.

A command is known by a piece of its text. One in a node that is not listed here succeeds and does nothing;
one in the lock that is not listed fails the test, since those change what the tests look at.
"""

import io
import json
import re
import tarfile
from base64 import b64encode
from functools import lru_cache

from sind_monitoring import bundled
from sind_monitoring.engine.images.build import FACTS_LABEL
from sind_monitoring.realm.names import JOURNAL_MOUNT, STATE_MOUNT

RELAY_PROGRAM = bundled.text("realm/relay.py")
_FACTS = [
    "version slurm-wlm 26.05.5",
    *(
        f"program {name}"
        for name in ("init", "munged", "slurmctld", "slurmd", "slurmdbd", "mariadbd", "setpriv", "su")
    ),
    *(f"plugin {name}" for name in ("metrics_openmetrics", "http_parser_libhttp_parser", "jobcomp_lua")),
    *("user root 0 0", "user munge 101 102", "user slurm 64030 64030"),
]
_STARTED = 1798577039
_FIELDS = f"CPUTot=1 RealMemory=512 Weight=1 Partitions=all SlurmdStartTime={_STARTED}"
_PID_FILE = "/run/daemon.pid"
IMAGE_LABELS = {FACTS_LABEL: ",".join(_FACTS)}


def image_files(image):
    libraries = ("slurmctld", "slurmd", "mariadb") if image.startswith("sind-tools:") else ()
    return {f"/usr/local/lib/sind/{name}-preload.so": b"a library" for name in libraries}


def boot(docker, container):
    if container.labels.get("sind.role") == "controller":
        _read_slurm_conf(docker, container)


def run(docker, container, command, stdin):
    """Gives the exit code and the output."""
    if "sind.holder" in container.labels:
        return 0, _lock_script(docker, container, command[2], command[4:], stdin) or b""
    if "scontrol" in command:
        return _scontrol(docker, container, command[command.index("scontrol") + 1 :])
    if any("/node_state" in word for word in command):
        return 0, node_state({name: held.partition("|")[2] for name, held in container.memory.items()})
    if command[-1].endswith("/heartbeat"):
        return 0, container.files.get("/heartbeat", b"\0")
    if any("successor.sh" in word for word in command):
        return 0, container.files.get(_PID_FILE, b"1")
    if any("--property=MainPID" in word for word in command):
        return 0, b"%d.0 %s" % (_STARTED, container.files.get(_PID_FILE, b"1"))
    if any(".sind-apply" in word for word in command):
        _install(docker, container, command[4:])
    if {"reload", "slurmctld"} <= set(command):
        _read_slurm_conf(docker, container)
    if RELAY_PROGRAM in command:
        page = _http(docker, *json.loads(stdin)[:3])
        answer = ("error", "No route to host") if page is None else (200, b64encode(page.encode()).decode())
        return 0, f"{json.dumps(answer)}\n".encode()
    return 0, b""


def tar(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.GNU_FORMAT) as archive:
        for path, content in files.items():
            entry = tarfile.TarInfo(path)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


@lru_cache
def untar(data):
    with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as archive:
        return {
            entry.name: archive.extractfile(entry).read() if entry.isfile() else None for entry in archive
        }


# The lock


def _lock_script(docker, lock, script, arguments, stdin):
    state, journal = (docker.locate(lock, mount)[0] for mount in (STATE_MOUNT, JOURNAL_MOUNT))
    if "tar -c -- *" in script:
        return tar({path.partition("/")[2]: file for path, file in docker.read(lock, arguments[0]).items()})
    if "tar -c" in script:
        return tar(docker.read(lock, f"{STATE_MOUNT}/records") | docker.read(lock, f"{STATE_MOUNT}/live"))
    if "tar -x" in script:
        state.update({f"/{path}": content for path, content in untar(stdin).items()})
        _take(state, *arguments)
    elif "-mindepth 1 -delete" in script:
        state.clear()
        journal.clear()
    elif script.endswith('rm -rf "$1"'):
        _take(state, *arguments)
    elif "forget" in script:
        state.update({f"/{arguments[0]}/{node}": None for node in arguments[1:]})
    elif ".archive" in script:
        _journal_script(journal, *arguments)
    else:
        only_marks = ".frozen" in script or any(path.endswith("/maintenance") for path in arguments)
        assert script == "true" or only_marks, f"teach {__file__} this script:\n{script}"
    return None


def _journal_script(journal, now, _kept, cluster, action, *arguments):
    roles = dict(zip(arguments[::2], arguments[1::2], strict=True)) if action == "prepare" else {}
    present = {
        path.split("/")[2].removesuffix(".json") for path in journal if path.startswith(f"/{cluster}/")
    }
    for node in roles or arguments or present:
        taken = _take(journal, f"{cluster}/{node}", f"{cluster}/{node}.json")
        if action != "discard":
            journal.update({f"/.archive/{now}{path}": content for path, content in taken.items()})
    for node, role in roles.items():
        journal.update({f"/{cluster}/{node}": None, f"/{cluster}/{node}.json": f"{role}\n".encode()})


def _take(files, *folders):
    below = tuple(f"/{folder}/" for folder in folders)
    return {path: files.pop(path) for path in list(files) if f"{path}/".startswith(below)}


# Slurm. A controller's memory holds the state of each node that it knows, and after a `|` a drain's reason.


def node_state(reasons):
    """slurmctld's file, as far as each node's reason."""
    texts = (text for name, reason in reasons.items() for text in (name, name, name, "", "more", reason))
    ended = (text.encode() + b"\0" if text else b"" for text in texts)
    return b"".join(len(text).to_bytes(4, "big") + text for text in ended)


def _read_slurm_conf(docker, controller):
    text = b"".join(docker.read(controller, "/etc/slurm/sind-nodes.conf").values()).decode()
    controller.files["/run/slurm.conf"] = docker.read(controller, "/etc/slurm/slurm.conf").get("slurm.conf")
    known = controller.memory
    controller.memory = {name: known.get(name, "IDLE") for name in re.findall(r"^NodeName=(\S+)", text, re.M)}


def _install(docker, controller, words):
    files, _ = docker.locate(controller, "/etc/slurm")
    staged = _take(files, ".sind-apply")
    for word in words:
        files.pop(f"/{word[1:]}", None)
        if word.startswith("+"):
            files[f"/{word[1:]}"] = staged[f"/.sind-apply/{word[1:]}"]


def _scontrol(docker, controller, words):
    known = controller.memory
    if "reconfigure" in words:
        _read_slurm_conf(docker, controller)
        for one in docker.all_containers.values():
            if one.labels.get("sind.cluster") == controller.labels["sind.cluster"]:
                one.files[_PID_FILE] = b"%d" % (int(one.files.get(_PID_FILE, 1)) + 1)
    elif "update" in words:
        settings = dict(word.split("=", 1) for word in words[1:])
        if not known.keys() >= set(nodes := settings["nodename"].split(",")):
            return 1, b"slurm_update error: Invalid node name specified"
        drained = f"IDLE+DRAIN|{settings.get('reason', '')[1:-1]}"
        state = {"down": "DOWN", "resume": "IDLE", "drain": drained}[settings["state"]]
        known.update(dict.fromkeys(nodes, state))
    elif "nodes" in words:
        running = {one.name for one in docker.all_containers.values() if one.state == "running"}
        prefix = controller.name.removesuffix(controller.labels["sind.node"])
        lines = (
            f"NodeName={name} State={state}{'+NOT_RESPONDING' * (prefix + name not in running)} {_FIELDS}"
            f" Reason={reason}\n"
            for name, held in known.items()
            for state, _, reason in [held.partition("|")]
        )
        return 0, "".join(lines).encode()
    return 0, b""


# The services, which answer from the live files


def _http(docker, address, method, target):
    host = address.partition(":")[0]
    running = [one for one in docker.all_containers.values() if one.state == "running"]
    servers = (one for one in running if host in one.leases.values() or host in _aliases(one))
    if not (server := next(servers, None)):
        return None
    live = docker.read(server, f"{STATE_MOUNT}/live")
    path, answer = target.partition("?")[0], {"status": "OK", "data": {"result": ["something"]}}
    if path == "/nodes":
        clusters = json.loads(live["live/exporter/nodes.json"])["clusters"]
        listed = [node["container_id"] for cluster in clusters for node in cluster["nodes"]]
        answer = {"nodes": [{"container_id": one.id, "seen": True} for one in running if one.id in listed]}
    elif path == "/api/v1/targets":
        lists = (json.loads(text) for name, text in live.items() if name.startswith("live/prometheus/"))
        public = ({k: v for k, v in one["labels"].items() if k[:2] != "__"} for each in lists for one in each)
        answer = {"data": {"activeTargets": [{"labels": labels} for labels in public]}}
    elif target.startswith("/metrics?cluster="):
        nodes = (one.labels["sind.node"] for one in running if "sind.node" in one.labels)
        return "".join(f'sind_node_oom_kills_total{{node="{name}"}} 0\n' for name in nodes)
    elif path == "/metrics" and server.name.endswith("-alloy"):
        groups = re.findall(
            r'relabel "(\w+)" {\n  targets = \[(.*?)\]\n', live["live/alloy/clusters.alloy"].decode(), re.S
        )
        gauge = 'prometheus_scrape_targets_gauge{{component_id="prometheus.scrape.{}"}} {}\n'
        return "".join(gauge.format(name, rows.count("{ ")) for name, rows in groups)
    return json.dumps(answer)


def _aliases(container):
    endpoints = container.body.get("NetworkingConfig", {}).get("EndpointsConfig", {})
    return [alias for endpoint in endpoints.values() for alias in endpoint["Aliases"]]
