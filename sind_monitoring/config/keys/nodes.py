"""`defaults` and `nodes`."""

from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from sind_monitoring.config import node_parameters, slurmconf
from sind_monitoring.config.document import Field, Item
from sind_monitoring.config.model import BACKUP_CONTROLLER, Hardware, NodeSpec, SlurmSections
from sind_monitoring.config.roles import ROLES, Role, position
from sind_monitoring.config.values import MAX_CPUS, MAX_NODES, hardware
from sind_monitoring.console import log
from sind_monitoring.errors import InputError
from sind_monitoring.text import listed

# Each key's argument of `hardware`, and an example of its value.
_TEXTS = {
    "image": ("image", "an image name"),
    "memory": ("memory", "a size such as 512m"),
    "tmpSize": ("tmp_size", "a size such as 256m"),
}
_LISTS = {
    "capAdd": ("cap_add", "SYS_ADMIN"),
    "capDrop": ("cap_drop", "MKNOD"),
    "devices": ("devices", "/dev/fuse"),
    "securityOpt": ("security_opt", "apparmor=unconfined"),
}
_MAX_LIST = 64
# What only Slurm is told, and only of a worker.
_WORKER_LISTS = {"gres": "gpu:a100:2", "features": "fast"}
_PARAMETERS = ("sockets", "coresPerSocket", "threadsPerCore", "weight")
_WORKER_KEYS = (*_WORKER_LISTS, *_PARAMETERS, "parameters")

HARDWARE_KEYS = ("cpus", *_TEXTS, *_LISTS, *_WORKER_KEYS)
NODE_KEYS = ("role", "count", "managed", "backupController", *HARDWARE_KEYS)

Defaults = dict[Role, Hardware]


@dataclass(frozen=True)
class _Group:
    """One entry of `nodes`. `managed` is None where the entry does not say."""

    field: Field
    role: Role
    hardware: Hardware
    count: int = 1
    managed: bool | None = None
    backup: bool = False


def read_defaults(field: Field, slurm: SlurmSections) -> Defaults:
    """A worker's CPUs and memory are those of NodeName=DEFAULT, where the cluster file gives it none."""
    keys = field.fields(*HARDWARE_KEYS, elsewhere=dict.fromkeys(NODE_KEYS, 'in an entry of "nodes"'))
    common = replace(_hardware(field, keys, Hardware()), gres=(), features=(), parameters={})
    return dict.fromkeys(ROLES, common) | {"worker": _hardware(field, keys, _site_hardware(slurm))}


def _site_hardware(slurm: SlurmSections) -> Hardware:
    site, size = node_parameters.site_defaults(slurm), Hardware()
    layout = {}
    for name, setting in site.items():
        try:
            if name in node_parameters.LAYOUT:
                layout[name] = node_parameters.checked(name, setting.value)[1]
            elif name == "RealMemory":
                size = hardware(size, memory=f"{setting.value}m")
            elif name == "CPUs":
                size = replace(size, cpus=node_parameters.number(name, setting.value, 1, MAX_CPUS))
        except InputError as error:
            slurmconf.refuse(setting, f"cannot be used: {error.cause}", error.remedy)
    cpus = size.cpus if "CPUs" in site else min(node_parameters.cpus_of(layout, 1), MAX_CPUS)
    return Hardware(cpus=cpus, memory=size.memory)


def read_nodes(field: Field, defaults: Defaults) -> tuple[NodeSpec, ...]:
    entries = field.entries("a list such as [controller, worker: 2]", MAX_NODES)
    groups = [_group(entry, defaults) for entry in entries]
    usual: tuple[Role, ...] = ("controller", "worker")
    groups = groups or [_Group(field, role, defaults[role]) for role in usual]
    groups.sort(key=lambda group: position(group.role))
    _check_roles(field, groups)

    cluster_managed = groups[0].managed is not False
    nodes: list[NodeSpec] = []
    workers = 0
    for group in groups:
        if group.managed and not cluster_managed:
            group.field.fail(
                f"a managed {group.role} needs a managed controller",
                'remove "managed" here or from the controller',
            )
        if group.managed is False and cluster_managed and not ROLES[group.role].daemon:
            group.field.fail(f"a {group.role} has no Slurm daemon to leave out", 'remove "managed" from it')
        names: list[str] = [group.role, BACKUP_CONTROLLER] if group.backup else [group.role]
        if group.role == "worker":
            names = [f"worker-{workers + index}" for index in range(group.count)]
            workers += group.count
        managed = cluster_managed and group.managed is not False
        nodes += (NodeSpec(name, group.role, group.hardware, managed) for name in names)
    return tuple(nodes)


def _check_roles(field: Field, groups: list[_Group]) -> None:
    roles = [group.role for group in groups]
    for index, group in enumerate(groups):
        if group.role != "worker" and group.role in roles[:index]:
            _only_one(group.field, group.role)
    for role in ("controller", "worker"):
        if role not in roles:
            field.fail(f"the cluster has no {role}", f'add "{role}" to the list')
    total = sum(group.count + group.backup for group in groups)
    if total > MAX_NODES:
        field.fail(f"the cluster has {total} nodes", f"use at most {MAX_NODES}")


def _only_one(field: Field, role: Role) -> None:
    advice = 'set "backupController: true" on it for a standby' if role == "controller" else "keep one"
    field.fail(f"a cluster has only one {role}", advice)


def _group(entry: Field, defaults: Defaults) -> _Group:
    if not entry.is_map:
        first, colon, count = entry.word('a role, "worker: 2" or a map with "role"').partition(":")
        if colon and first in ROLES and count.isdecimal():
            entry.fail("a space is missing after the colon", f'write "{first}: {count}"')
        role = entry.choice("role", tuple(ROLES))
        return _Group(entry, role, defaults[role])

    pairs = entry.pairs("a map")
    short: list[str] = [key for key in pairs if key in ROLES]
    if len(pairs) == 1:  # A mistyped role, unless it is "role" that is mistyped.
        short = [
            key
            for key, value in pairs.items()
            if key not in NODE_KEYS and value.item.data not in tuple(ROLES)
        ]
    if short and "role" not in pairs:
        role = Field(Item(short[0], entry.item.line), entry.origin, entry.path).choice("role", tuple(ROLES))
        if len(short) > 1:
            entry.fail(f"{listed(short[:2], 'and')} share one entry", "give each an entry of its own")
        if len(pairs) > 1 or pairs[role].is_map:
            entry.fail(
                "the short form takes only a count", f'write "role: {role}" with the other keys beside it'
            )
        return _Group(entry, role, defaults[role], _count(pairs[role], role))

    keys = entry.fields(*NODE_KEYS)
    role = keys["role"].choice("role", tuple(ROLES))
    managed = keys["managed"].flag() if keys["managed"].given else None
    backup = keys["backupController"].given and keys["backupController"].flag()
    if backup and role != "controller":
        keys["backupController"].fail(f"the role {role} has no backup", "move this key to the controller")
    for key in _WORKER_KEYS:
        if keys[key].given and (role != "worker" or managed is False):
            keys[key].fail("sind describes only managed workers to Slurm", "move this key to one")
    own = _hardware(entry, keys, defaults[role])
    return _Group(entry, role, own, _count(keys["count"], role), managed, backup)


def _count(field: Field, role: Role) -> int:
    count = field.integer(0, MAX_NODES - 1) if field.given else 1
    if count > 1 and role != "worker":
        _only_one(field, role)
    if count == 0:
        log.warning("%s: a count of 0 makes one %s; remove the entry to have none", field.where, role)
    return count or 1


def _hardware(parent: Field, keys: dict[str, Field], base: Hardware) -> Hardware:
    """Tries each value alone first, so that a complaint has that value's line."""
    arguments: dict[str, Any] = {}

    def checked(field: Field, **argument: Any) -> None:
        with field.blamed():
            hardware(Hardware(), **argument)

    if keys["cpus"].given:
        arguments["cpus"] = keys["cpus"].integer(0, MAX_CPUS)
    for key, (name, expected) in _TEXTS.items():
        if keys[key].given:
            arguments[name] = keys[key].word(expected)
            checked(keys[key], **{name: arguments[name]})
    for key, (name, example) in _LISTS.items():
        arguments[name] = []
        for entry in keys[key].entries(f"a list such as [{example}]", _MAX_LIST):
            arguments[name].append(entry.word(f"a text such as {example}"))
            checked(entry, **{name: arguments[name][-1:]})
    for key, example in _WORKER_LISTS.items():
        arguments[key] = []
        for entry in keys[key].one_or_more(f"{example}, or a list of such", _MAX_LIST):
            arguments[key].append(entry.word(f"a text such as {example}"))
            checked(entry, **{key: arguments[key]})
    parameters = _parameters(keys)
    with parent.blamed():
        return hardware(base, **arguments, parameters=parameters)


def _parameters(keys: dict[str, Field]) -> dict[str, str]:
    further = keys["parameters"].pairs("a map such as {TmpDisk: 1000}")
    found: dict[str, str] = {}
    for key, field in (*((key, keys[key]) for key in _PARAMETERS if keys[key].given), *further.items()):
        text = field.word("a value as in slurm.conf")
        with field.blamed():
            name, value = node_parameters.checked(key, text)
        if name in found:
            field.fail(f"{name} is given twice", "keep one")
        found[name] = value
    return found
