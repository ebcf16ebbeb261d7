"""`monitoring`."""

import ipaddress
import os
import re
from pathlib import Path

from sind_monitoring.config.document import Field
from sind_monitoring.config.files import check_json, decode, read_file
from sind_monitoring.config.keys.forwarding import is_local, read_destination
from sind_monitoring.config.model import MIB, ExtraTarget, Monitoring, NodeSpec, UserDashboard
from sind_monitoring.text import listed, nearest, quoted, visible

KEYS = ("interval", "targets", "dashboards", "remoteWrite", "lokiPush", "alertmanager")
TARGET_KEYS = ("name", "port", "path", "nodes", "host")

# Prometheus looks back 300 s for a series' value. At this interval a series outlasts one missed scrape.
MAX_INTERVAL = 120
MAX_TARGETS = 32
MAX_DASHBOARDS = 32
MAX_DASHBOARDS_SIZE = 4 * MIB

_JOB = re.compile(r"[A-Za-z][\w.-]{0,62}", re.ASCII)
_OWN_JOBS = ("slurm", "sind")
_URL_PATH = re.compile(r"/[\w.~/:@+,=-]{0,255}", re.ASCII)
_HOST = re.compile(r"(?=.{1,253}$)(\w[\w-]{0,62}\.)*(?=[\w-]*[a-z])\w[\w-]{0,62}\.?", re.ASCII)
_DASHBOARD_SUFFIXES = (".yaml", ".yml", ".json")


def read_monitoring(field: Field, nodes: tuple[NodeSpec, ...], base: Path) -> Monitoring | None:
    if not field.is_map:
        wanted = f"true, false or a map with {listed(KEYS)}"
        return Monitoring() if field.given and field.flag(wanted) else None
    keys = field.fields(*KEYS)
    return Monitoring(
        interval=_interval(keys["interval"]) if keys["interval"].given else None,
        targets=_targets(keys["targets"], nodes),
        dashboards=_dashboards(keys["dashboards"], base),
        remote_write=read_destination(keys["remoteWrite"], base),
        loki_push=read_destination(keys["lokiPush"], base),
        alertmanager=read_destination(keys["alertmanager"], base, alerts=True),
    )


def _interval(field: Field) -> int:
    return field.whole_seconds(1, MAX_INTERVAL, f"whole seconds from 1s to {MAX_INTERVAL}s")


def _targets(field: Field, nodes: tuple[NodeSpec, ...]) -> tuple[ExtraTarget, ...]:
    targets: dict[str, ExtraTarget] = {}
    for entry in field.entries("a list such as [{name: app, port: 9100}]", MAX_TARGETS):
        keys = entry.fields(*TARGET_KEYS)
        name = _job(keys["name"])
        if name in targets:
            keys["name"].fail(f'another target is called "{name}" too', "give each its own name")
        chosen = keys["nodes"].entries("a list of nodes and roles, such as [worker]")
        if chosen and keys["host"].given:
            entry.fail("it has both host and nodes", "keep one, or make two targets")
        targets[name] = ExtraTarget(
            name=name,
            port=keys["port"].integer(1, 65535),
            path=_url_path(keys["path"]) if keys["path"].given else "/metrics",
            nodes=tuple(dict.fromkeys(_node_or_role(choice, nodes) for choice in chosen)),
            host=_host(keys["host"], nodes) if keys["host"].given else "",
        )
    return tuple(targets.values())


def _job(field: Field) -> str:
    name = field.word("a name such as app")
    if not _JOB.fullmatch(name):
        field.fail(
            f"{quoted(name)} cannot name a target",
            'use up to 63 letters, digits, "_", "-" and ".", starting with a letter',
        )
    if name.lower().startswith(_OWN_JOBS):
        field.fail(
            f"names that start with {listed(_OWN_JOBS)} are kept for sind's own jobs", f'use "my-{name}"'
        )
    return name


def _host(field: Field, nodes: tuple[NodeSpec, ...]) -> str:
    wanted = "a host's name or IPv4 address, without a scheme or a port"
    host = field.word(wanted).lower()
    if is_local(host):
        field.fail("that would be the collector's own container", "give an address that containers reach")
    if any(host == node.name for node in nodes):
        field.fail(f'"{host}" is a node of the cluster', f"write nodes: [{host}]")
    try:
        return host if _HOST.fullmatch(host) else str(ipaddress.IPv4Address(host))
    except ValueError:
        field.expected(wanted)


def _url_path(field: Field) -> str:
    wanted = "a path such as /metrics, without a query or escapes"
    path = field.word(wanted)
    return path if _URL_PATH.fullmatch(path) else field.expected(wanted)


def _node_or_role(field: Field, nodes: tuple[NodeSpec, ...]) -> str:
    word = field.word("a node or a role, such as worker")
    if not any(word in (node.name, node.role) for node in nodes):
        roles = list(dict.fromkeys(node.role for node in nodes))
        match = nearest(word, [*roles, *(node.name for node in nodes)])
        advice = f'did you mean "{match}"?' if match else f"use a node's name, {listed(roles)}"
        field.fail(f"the cluster has no node or role {quoted(word)}", advice)
    return word


def _dashboards(field: Field, base: Path) -> tuple[UserDashboard, ...]:
    from sind_monitoring.config.yaml_document import from_yaml

    dashboards: dict[str, UserDashboard] = {}
    size = 0
    for entry in field.entries("a list of files, such as [queue.yaml]", MAX_DASHBOARDS):
        wanted = f"the path of a {listed(_DASHBOARD_SUFFIXES)} file"
        path = base / os.path.expanduser(entry.word(wanted))
        if path.suffix not in _DASHBOARD_SUFFIXES or not path.name.isprintable():
            entry.expected(wanted)
        if path.name in dashboards:
            entry.fail(f"another dashboard's file is called {quoted(path.name)} too", "rename one")
        if not os.path.isfile(path):
            entry.fail(
                f"there is no file {visible(str(path.absolute()))}",
                "give its path from the cluster file's folder",
            )
        with entry.blamed():
            data = read_file(path)
            dashboards[path.name] = UserDashboard(path.name, decode(data, str(path)))
            if path.suffix == ".json":
                check_json(dashboards[path.name].text, str(path))
            else:
                from_yaml(data, str(path))  # Only a new file is refused for a repeated key.
        size += len(data)
        if size > MAX_DASHBOARDS_SIZE:
            entry.fail(f"the dashboards are over {MAX_DASHBOARDS_SIZE // MIB} MiB together", "list fewer")
    return tuple(dashboards.values())
