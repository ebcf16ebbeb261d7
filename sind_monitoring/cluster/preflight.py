"""The checks that come before anything is made."""

import os
from collections.abc import Iterable, Sequence

import msgspec

from sind_monitoring.cluster import job_hooks, mounts, planning, site_checks, syntax
from sind_monitoring.config import conflicts, needs, prerequisites, references
from sind_monitoring.config.model import ClusterSpec, DataStorage, NodeSpec, SlurmPorts
from sind_monitoring.config.values import MAX_NAME_LENGTH
from sind_monitoring.console import log
from sind_monitoring.engine.images.facts import NodeImage
from sind_monitoring.engine.images.store import Images
from sind_monitoring.engine.types import Host
from sind_monitoring.errors import FolderGoneError, InputError
from sind_monitoring.realm import labels, limits
from sind_monitoring.realm.realm import Realm
from sind_monitoring.services import SERVICES, STACKS, StackChoice, StackKind


def check_spec(spec: ClusterSpec) -> SlurmPorts:
    """All that can be checked without Docker."""
    if spec.monitoring:
        prerequisites.check_monitoring(spec)
        planning.user_dashboards(spec)
    references.check(spec)
    conflicts.check(spec, conflicts.circumstances(spec, None))
    needs.check_own_files(spec)
    job_hooks.check(spec)
    return prerequisites.ports(spec)


def with_storage(spec: ClusterSpec, data: str | None, host: Host) -> ClusterSpec:
    """The cluster file's storage, else `data` (a folder, or "volume"), else the current folder.

    A remote engine cannot see the client's folders, so its default is a volume.
    """
    storage = spec.storage
    if storage is None:
        data = data if data is not None else "volume" if host.remote else "."
        try:
            storage = DataStorage(None if data == "volume" else os.path.abspath(os.path.expanduser(data)))
        except FileNotFoundError as error:
            raise FolderGoneError from error
    if storage.host_path is not None and not host.remote and not os.path.isdir(storage.host_path):
        raise InputError(
            f"the data folder {storage.host_path} is not a folder", "make it, or use --data volume"
        )
    if (
        spec.users
        and storage.host_path
        and not host.remote
        and not os.stat(storage.host_path).st_mode & 0o002
    ):
        log.warning(
            "the cluster's users may not write to %s, so their jobs' output needs another place; "
            "consider --data volume",
            storage.host_path,
        )
    return msgspec.structs.replace(spec, storage=storage)


def node_images(images: Images, spec: ClusterSpec, nodes: Sequence[NodeSpec]) -> dict[str, NodeImage]:
    """Fetches the images of `nodes`, and refuses what they or the host cannot run."""
    site_checks.check_host(spec, images.engine.host)
    mounts.of_host(images.engine, spec)
    by_name = {name: images.node(name) for name in dict.fromkeys(node.hardware.image for node in nodes)}
    prerequisites.check_images(nodes, by_name, monitoring=spec.monitoring is not None)
    prerequisites.check_users(spec.users, by_name)
    site_checks.check_images(images.engine, spec, nodes, by_name)
    syntax.check(images.engine, spec, by_name[spec.controller.hardware.image])
    return by_name


def warn_of_lost_jobs(spec: ClusterSpec, images: Iterable[NodeImage]) -> None:
    if spec.monitoring and not job_hooks.settings(spec, images) and (gap := prerequisites.forgetful(spec)):
        log.warning("%s", gap)


def check_realm_name(realm: str) -> None:
    """The services reach each other by their containers' names, which must be DNS labels."""
    if len(realm) > (most := MAX_NAME_LENGTH - max(len(f"-{name}") for name in SERVICES)):
        raise InputError(f'realm name "{realm}" is too long for monitoring', f"use at most {most} characters")


def refuse_archive(realm: Realm, stack: StackKind | None) -> None:
    if stack == "archive":
        raise InputError(
            f'realm "{realm.name}" holds an archived run, and collects nothing', "choose another --realm"
        )


def joined_stack(realm: Realm, existing: StackKind, choice: StackChoice) -> StackKind:
    if choice not in ("auto", existing):
        raise InputError(
            f'realm "{realm.name}" has a {existing} stack',
            f"drop --stack to join it, or change it with sind upgrade monitoring --stack {choice}",
        )
    return existing


def warn_of_limits(realm: Realm, new_nodes: int, stack: StackKind | None) -> None:
    """Warns if the host may run out of inotify instances, which the nodes of all realms share."""
    running = [container.labels for container in realm.engine.containers(labels.OWNER) if container.running]
    nodes = [given for given in running if labels.NODE in given]
    monitored = sum(given[labels.MONITORING] == "true" for given in nodes) + (new_nodes if stack else 0)
    others = sum(labels.SERVICE in given and given[labels.REALM] != realm.name for given in running)
    services = others + 1 + (len(STACKS[stack]) if stack else 0)
    limits.warn_of_inotify(realm.engine.host, len(nodes) + new_nodes, monitored, services)


def credentials(spec: ClusterSpec) -> dict[str, str]:
    """Reads the credentials from the environment, by the key of their destination."""
    destinations = spec.monitoring.destinations if spec.monitoring else {}
    if not destinations:
        return {}
    from sind_monitoring.config.keys.forwarding import credential

    return {key: credential(key, store, os.environ) for key, store in destinations.items() if store.variable}


def check_stack(spec: ClusterSpec, kind: StackKind | None) -> None:
    if kind == "lite" and spec.monitoring and spec.monitoring.loki_push:
        raise InputError(
            f'monitoring.lokiPush of cluster "{spec.name}" needs Alloy, which the lite stack lacks',
            "use the full stack, or do without lokiPush and keep the logs with sind export",
        )
