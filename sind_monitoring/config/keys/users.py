"""`users`, `groups` and `identity`."""

import itertools
import re
from collections.abc import Collection, Iterable, Mapping
from typing import get_args

from sind_monitoring.config.document import Field
from sind_monitoring.config.keys.accounts import need_database, read_limits, read_name
from sind_monitoring.config.model import Group, Identity, IdentityMode, NodeSpec, Qos, User
from sind_monitoring.text import quoted

FIRST_UID = 2000
MAX_UID = 2**31 - 1
MAX_USERS = 200
MAX_ACCOUNTS = 32

KEYS = ("uid", "accounts", "group", "groups", "coordinator", "adminLevel", "limits")
_NAME = re.compile(r"[a-z_][a-z0-9_.-]{0,31}")

Entries = dict[str, dict[str, Field]]


def read_users(
    users: Field, groups: Field, nodes: tuple[NodeSpec, ...], qos: Iterable[Qos]
) -> tuple[tuple[User, ...], tuple[Group, ...]]:
    """Users take the lowest free ids in the order of their list, and groups those that are left."""
    people, teams = _entries(users, "user", *KEYS), _entries(groups, "group", "gid")
    uids, gids = _given_ids(people, "user", "uid"), _given_ids(teams, "group", "gid")
    taken = {*uids.values(), *gids.values()}
    free = (number for number in itertools.count(FIRST_UID) if number not in taken)
    uids = {name: uids.get(name) or next(free) for name in people}
    gids = {name: gids.get(name) or next(free) for name in teams}
    found = tuple(_user(name, uids[name], keys, gids, nodes, qos) for name, keys in people.items())
    for user in found:
        for name, gid in gids.items():
            if not user.group and (name == user.name or gid == user.uid):
                shared = "gid" if gid == user.uid else "name"
                teams[name]["name"].fail(
                    f'user "{user.name}" has a group of its own with this {shared}',
                    f'change it, or give the user "group: {name}"',
                )
    return found, tuple(Group(name, gid) for name, gid in gids.items())


def read_identity(field: Field, nodes: tuple[NodeSpec, ...]) -> Identity:
    keys = field.fields("mode", "controllerUsers") if field.is_map else {"mode": field}
    modes: tuple[IdentityMode, ...] = get_args(IdentityMode)
    mode = keys["mode"].choice("mode", modes) if keys["mode"].given else "local"
    on_controllers = field.is_map and keys["controllerUsers"].given and keys["controllerUsers"].flag()
    if on_controllers and mode != "clientIds":
        keys["controllerUsers"].fail(f"with {mode} the controllers have the users anyway", "remove this key")
    if mode != "local" and not any(node.managed for node in nodes):
        field.fail(
            "sind writes no Slurm files for an unmanaged cluster",
            'remove this key, or "managed: false" from the controller',
        )
    return Identity(mode, on_controllers)


def _entries(field: Field, kind: str, *others: str) -> Entries:
    found: Entries = {}
    example = "alice, bob" if kind == "user" else "staff"
    for entry in field.entries(f"a list such as [{example}]", MAX_USERS):
        keys = entry.name_or_fields(*others)
        name = keys["name"].word(f"a {kind} name such as {example.partition(',')[0]}")
        if not _NAME.fullmatch(name):
            keys["name"].fail(
                f"{quoted(name)} is not a {kind} name",
                'use up to 32 lower-case letters, digits, "_", "-" and ".", starting with a letter',
            )
        if name in ("root", "slurm", "munge") or (kind == "group" and name in ("mysql", "slurmrestd")):
            keys["name"].fail(f'every node has the {kind} "{name}" already', "remove it from the list")
        if name in found:
            entry.fail(f'{kind} "{name}" is listed twice', "keep one entry")
        found[name] = keys
    return found


def _given_ids(entries: Entries, kind: str, key: str) -> dict[str, int]:
    owners: dict[int, str] = {}
    for name, keys in entries.items():
        if keys[key].given:
            if (number := keys[key].integer(1, MAX_UID)) in owners:
                keys[key].fail(
                    f'{kind} "{owners[number]}" has {key} {number} too', f"give each {kind} its own"
                )
            owners[number] = name
    return {name: number for number, name in owners.items()}


def _user(
    name: str,
    uid: int,
    keys: Mapping[str, Field],
    groups: Collection[str],
    nodes: tuple[NodeSpec, ...],
    qos: Iterable[Qos],
) -> User:
    for key in ("coordinator", "adminLevel", "limits"):
        need_database(keys[key], nodes)
    primary = _group(keys["group"], groups) if keys["group"].given else ""
    others = (_group(entry, groups) for entry in keys["groups"].one_or_more("a list such as [staff]"))
    return User(
        name,
        uid,
        _accounts(keys["accounts"]),
        primary,
        tuple(group for group in dict.fromkeys(others) if group != primary),
        _accounts(keys["coordinator"]),
        keys["adminLevel"].choice("level", ("operator", "admin")) if keys["adminLevel"].given else "",
        read_limits(keys["limits"], "user", [one.name for one in qos]),
    )


def _group(field: Field, declared: Collection[str]) -> str:
    if (name := field.word("a group name such as staff")) not in declared:
        field.fail(f"there is no group {quoted(name)}", 'add it to the cluster\'s "groups"')
    return name


def _accounts(field: Field) -> tuple[str, ...]:
    entries = field.entries("a list such as [physics]", MAX_ACCOUNTS)
    return tuple(dict.fromkeys(read_name(entry, "account", "physics") for entry in entries))
