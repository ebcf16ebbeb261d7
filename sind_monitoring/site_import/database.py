"""The QOS, accounts and users of a dump, as many as a cluster file takes."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import zip_longest

from sind_monitoring.config import limits
from sind_monitoring.config.keys import accounts as account_keys
from sind_monitoring.config.keys import users as user_keys
from sind_monitoring.config.model import Limits
from sind_monitoring.errors import InputError
from sind_monitoring.site_import.changes import Changes, Place, unknown_name
from sind_monitoring.site_import.dump import Record
from sind_monitoring.site_import.resources import Resources
from sind_monitoring.text import quoted

# These leave room for what the partitions name, and keep the file below its limit of values.
MOST_ACCOUNTS = account_keys.MAX_ACCOUNTS // 2
MOST_USERS = user_keys.MAX_USERS // 2

PLAIN_NAMES = "a cluster file takes only plain names"

_SHARES_OF_PARENT = str(2**31 - 1)
_OF_THE_USER = {"defaultaccount", "adminlevel", "coordinator", "partition"}
_FREE_TEXT = {"classification", "comment", "description", "organization"}
_LEVELS = {"ad": "admin", "su": "admin", "op": "operator"}


@dataclass
class Member:
    """A user of the cluster file. The first of `accounts` is the default one."""

    name: str
    accounts: list[str]
    limits: Limits = field(default_factory=dict)
    coordinator: list[str] = field(default_factory=list)
    admin_level: str = ""
    has_default: bool = False
    places: list[Place] = field(default_factory=list)


@dataclass
class Database:
    """`accounts` gives each one's parent and limits, and has parents before their children.

    `defined` are the QOS that have a line in the dump.
    """

    qos: dict[str, Limits] = field(default_factory=dict)
    accounts: dict[str, tuple[str, Limits]] = field(default_factory=dict)
    members: list[Member] = field(default_factory=list)
    defined: set[str] = field(default_factory=set)

    def add_qos(self, name: str) -> bool:
        """Whether there is room for it. An older Slurm's dump names its QOS, but does not define them."""
        if name == "normal" or len(self.qos) - ("normal" in self.qos) < account_keys.MAX_QOS - 1:
            self.qos.setdefault(name, {})
        return name in self.qos


def plain(name: str) -> str:
    """An account's or a QOS's name as a cluster file takes it, without a domain."""
    name = re.sub(r"@[\w-]+(\.[\w-]+)+", "", name.lower())
    return re.sub(r"^\W|[^\w.-]|^(?=\d*$)", "_", name, flags=re.ASCII)[:64]


class Reader:
    """`qos` and `accounts` are those that partitions name. They are kept before any others."""

    def __init__(
        self, resources: Resources, qos: Collection[str], accounts: Collection[str], changes: Changes
    ) -> None:
        self._resources = resources
        self._named_accounts = accounts
        self._changes = changes
        self._database = Database(qos={name: {} for name in qos})

    def read(self, records: Iterable[Record]) -> Database:
        parents: dict[str, str] = {}
        accounts: dict[str, Record] = {}
        users: dict[str, list[Record]] = {"root": []}
        qos, parent = {}, "root"
        for record in records:
            if record.kind == "cluster":
                self._changes.changed(record.place, "Cluster", "its limits are those of the account root")
            name = "root" if record.kind == "cluster" else plain(record.name)
            if record.kind in ("qos", "account") and name != record.name.lower():
                self._changes.changed(record.place, "a name", f"now {name}; {PLAIN_NAMES}")
            if record.kind == "qos":
                qos[name] = record
            elif record.kind == "user":
                users[parent].append(record)
            elif record.kind == "parent" and name not in users:
                record.place.refuse(f"account {quoted(name)} is not defined above", "add its Account line")
            elif record.kind == "parent":
                parent = name
            elif name == "root" or name not in accounts:
                accounts[name], parents[name] = record, "root" if name == "root" else parent
                users.setdefault(name, [])
            else:
                record.place.refuse(f"account {quoted(name)} is defined twice", "keep one")
        self._qos(qos)
        self._accounts(accounts, parents)
        self._members(users)
        self._database.defined = set(qos)
        return self._database

    def _qos(self, records: Mapping[str, Record]) -> None:
        kept = [name for name in records if self._database.add_qos(name)]
        for name, record in records.items():
            if name in kept:
                self._database.qos[name] = self._limits(record, "qos")
            else:
                self._changes.left_out(record.place, "a QOS", f"a cluster has {account_keys.MAX_QOS} at most")

    def _accounts(self, records: Mapping[str, Record], parents: Mapping[str, str]) -> None:
        kept = {"root"}
        for name in (*self._named_accounts, *records):
            if len(kept) > MOST_ACCOUNTS and name not in self._named_accounts:
                break
            while name in records and name not in kept:
                kept.add(name)
                name = parents[name]
        for name, record in records.items():
            if name in kept:
                self._database.accounts[name] = parents[name], self._limits(record, "account")
            else:
                self._changes.left_out(record.place, "an account", f"only {MOST_ACCOUNTS} are taken")

    def _members(self, users: Mapping[str, list[Record]]) -> None:
        """Takes one association of each account in turn, so that few accounts are without a user."""
        order = sorted(users, key=lambda account: account not in self._named_accounts)
        turns = zip_longest(
            *([(account, record) for record in users[account]] for account in order if users[account])
        )
        by_user: dict[str, list[Member]] = {}
        for account, record in (pair for turn in turns for pair in turn if pair):
            if record.name == "root":
                self._changes.left_out(record.place, "the user root", "every cluster has it")
            elif account not in self._database.accounts or not self._add(account, record, by_user):
                self._changes.left_out(record.place, "a user", f"only {MOST_USERS} are taken")
        # Of twins, the first keeps the user's name.
        self._database.members.sort(key=lambda member: not member.has_default)

    def _add(self, account: str, record: Record, by_user: dict[str, list[Member]]) -> bool:
        """A user of a cluster file has one set of limits, so an association with others gets a twin."""
        has_room = len(self._database.members) < MOST_USERS
        if not (has_room or record.name in by_user):
            return False
        own, twins = self._limits(record, "user"), by_user.setdefault(record.name, [])
        options = {key: value for key, (_, value) in record.options.items()}
        member = next(
            (m for m in twins if m.limits == own and len(m.accounts) < user_keys.MAX_ACCOUNTS), None
        )
        if not member:
            if not has_room:
                return False
            coordinated = map(plain, options.get("coordinator", "").split(","))
            member = Member(
                record.name, [], own, admin_level=_LEVELS.get(options.get("adminlevel", "")[:2].lower(), "")
            )
            member.coordinator = [name for name in coordinated if name in self._database.accounts]
            del member.coordinator[user_keys.MAX_ACCOUNTS :]
            twins.append(member)
            self._database.members.append(member)
        if account not in member.accounts:
            is_default = plain(options.get("defaultaccount", "")) == account
            member.accounts.insert(0 if is_default else len(member.accounts), account)
            member.has_default |= is_default
        member.places.append(record.place)
        if "partition" in options:
            self._changes.left_out(record.place, "Partition", "an association of a cluster file holds in all")
        return True

    def _limits(self, record: Record, owner: limits.Owner) -> Limits:
        kept = {}
        for lower, (key, value) in record.options.items():
            if lower in _FREE_TEXT:
                self._changes.left_out(record.place, key, "it is free text")
            elif lower in limits.KEYS[owner]:
                name, kind = limits.KEYS[owner][lower]
                try:
                    if value := self._value(name, kind, value, record.place):
                        kept[name] = limits.checked(owner, name, value)[1]
                except InputError as error:
                    record.place.refuse(error.cause, error.remedy)
            elif owner != "user" or lower not in _OF_THE_USER:
                self._changes.left_out(
                    record.place, unknown_name(key, "an option"), "a cluster file lacks it"
                )
        return {name: value for name, value in kept.items() if (name, value) != ("Fairshare", "1")}

    def _value(self, name: str, kind: str, value: str, where: Place) -> str:
        if kind == "tres":
            return ",".join(self._resources.amounts(value, where, name))
        if kind.startswith("qos"):
            signed = [
                (item[0] if item[0] in "+-" else "", plain(item.lstrip("+-")))
                for item in value.split(",")
                if item
            ]
            kept = [sign + qos for sign, qos in signed if self._database.add_qos(qos)]
            if len(kept) < len(signed):
                self._changes.left_out(where, f"an item of {name}", "its QOS is left out")
            return ",".join(kept)
        if name == "PreemptExemptTime" and value.isdecimal():
            # A dump has seconds, and sacctmgr reads a bare number as minutes.
            minutes, seconds = divmod(int(value[:12]), 60)
            return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
        return "parent" if (name, value) == ("Fairshare", _SHARES_OF_PARENT) else value
