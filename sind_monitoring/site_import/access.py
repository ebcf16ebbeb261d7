"""Makes sure that every QOS, account and group which the site's files name exists, and has a user."""

import re
from collections.abc import Iterable, Sequence
from itertools import count
from typing import Any

from sind_monitoring.config.keys.users import MAX_ACCOUNTS
from sind_monitoring.site_import.changes import Changes
from sind_monitoring.site_import.database import PLAIN_NAMES, Database, Member, plain
from sind_monitoring.site_import.document import without_empty
from sind_monitoring.site_import.partitions import Partition
from sind_monitoring.site_import.settings import Settings
from sind_monitoring.text import some

USER = "tester"
ACCOUNT = "users"

QOS_KEYS = ("QOS", "AllowQos", "DenyQos")
ACCOUNT_KEYS = ("AllowAccounts", "DenyAccounts")

_LINUX_NAME = re.compile(r"[a-z_][a-z0-9_.-]{0,31}")
# The users and groups of sind's node image.
_TAKEN = """
    _apt adm audio backup bin cdrom daemon dialout dip disk dnsmasq fax floppy games irc kmem list lp mail man
    messagebus munge mysql news nobody nogroup operator plugdev proxy root sasl shadow slurm slurmrestd src
    staff sudo sync sys systemd-journal systemd-network tape tty users utmp uucp video voice www-data
"""


def named(partitions: Sequence[Partition], keys: Iterable[str]) -> list[str]:
    """The QOS or accounts in these keys of the partitions, which get their names in the cluster file."""
    names = []
    for settings, key in ((partition.settings, key) for key in keys for partition in partitions):
        items = settings.items(key)
        if settings.has(key, "ALL"):
            settings.store(key, ["ALL"])
        elif items:
            settings.store(key, items)
            renamed = [plain(item) for item in items]
            if renamed != [item.lower() for item in items]:
                settings.set(key, ",".join(renamed), PLAIN_NAMES)
            names += renamed
    return list(dict.fromkeys(names))


def complete(database: Database, partitions: Sequence[Partition], changes: Changes) -> None:
    """Adds the accounts that partitions name, and a user for those that they allow and that have none."""
    if unknown := [name for name in database.qos if name not in database.defined and name != "normal"]:
        changes.added(f"the QOS {some(unknown, 8)}", "no dump defines them, so they have no limits")
    if not database.accounts and database.qos:
        database.accounts["root"] = "root", {"QOS": ",".join(dict.fromkeys(["normal", *database.qos]))}
    known = {"root", *database.accounts}
    if missing := [name for name in named(partitions, ACCOUNT_KEYS) if name not in known]:
        changes.added(f"the accounts {some(missing, 8)}", "no dump defines them, so they have no limits")
        database.accounts |= {name: ("root", {}) for name in missing}
    allowed = named(partitions, ["AllowAccounts"])
    accounts = [name for name in missing if name in allowed]
    if not database.members:
        accounts = list(dict.fromkeys([ACCOUNT, *allowed]))
    for start in range(0, len(accounts), MAX_ACCOUNTS):
        database.members.append(Member(USER, accounts[start : start + MAX_ACCOUNTS]))
    if accounts:
        changes.added(f"the user {USER}", f"it submits jobs, in the accounts {some(accounts, 8)}")


class _LinuxNames:
    """Gives out names that are fit for a user or a group, each once. A user also has a group of its name."""

    def __init__(self) -> None:
        self._taken = set(_TAKEN.split())

    def new(self, wanted: str, kind: str) -> str:
        stem = wanted.lower() if _LINUX_NAME.fullmatch(wanted.lower()) else ""
        numbered = (f"{stem[:27] or kind}-{number}" for number in count(2 if stem else 1))
        name = stem if stem and stem not in self._taken else next(n for n in numbered if n not in self._taken)
        self._taken.add(name)
        return name


def users_and_groups(
    database: Database, partitions: Sequence[Partition], main: Settings, changes: Changes
) -> dict[str, Any]:
    """For the cluster file. No file of Slurm's lists a group's members, so they are inferred."""
    names = _LinuxNames()
    renamed = [names.new(member.name, "user") for member in database.members]
    groups = _groups(partitions, main, names)
    in_use = {account for member in database.members for account in member.accounts}
    users = []
    for member, name in zip(database.members, renamed, strict=True):
        for where in member.places if name != member.name else ():
            reason = f"now {name}, as the name is unfit, or taken by the node image or by other limits"
            changes.changed(where, "a user", reason)
        own = [
            new for old, new in groups.items() if plain(old) in member.accounts or plain(old) not in in_use
        ]
        entry = {
            "name": name,
            "accounts": member.accounts,
            "groups": own,
            "coordinator": member.coordinator,
            "adminLevel": member.admin_level,
            "limits": member.limits,
        }
        users.append(without_empty(**entry))
    if groups:
        reason = "each has the users of the account of its name, or else all users"
        changes.added(f"the groups {some(groups.values(), 8)}", reason)
    return {"groups": list(groups.values()), "users": users}


def _groups(partitions: Sequence[Partition], main: Settings, names: _LinuxNames) -> dict[str, str]:
    """Each group that the site names, and its name in the cluster."""
    groups: dict[str, str] = {}

    def renamed(old: Iterable[str]) -> list[str]:
        for name in old:
            if name not in groups and name != "root":
                groups[name] = names.new(name, "group")
        return [groups.get(name, name) for name in old]

    reason = "a group's name is unfit, or taken by a user or the node image"
    for settings in (partition.settings for partition in partitions):
        items = settings.items("AllowGroups")
        if items and not settings.has("AllowGroups", "ALL") and (new := renamed(items)) != items:
            settings.set("AllowGroups", ",".join(new), reason)
        else:
            settings.store("AllowGroups", ["ALL"] if settings.has("AllowGroups", "ALL") else items)
    options, _, listed = main.values.get("MCSParameters", "").partition(":")
    if (
        main.has("MCSPlugin", "mcs/group")
        and listed
        and (new := renamed(listed.split("|"))) != listed.split("|")
    ):
        main.set("MCSParameters", f"{options}:{'|'.join(new)}", reason)
    return groups
