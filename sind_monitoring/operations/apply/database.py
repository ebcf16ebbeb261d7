"""Slurm's QOS, accounts and users: as a cluster file declares them, and as sacctmgr dumps them."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from sind_monitoring.cluster import accounting
from sind_monitoring.config.limits import Owner
from sind_monitoring.config.model import ClusterSpec, Limits
from sind_monitoring.operations.apply import limit_values
from sind_monitoring.operations.apply.model import AccountingChange, How, SettingChange


class Entry(NamedTuple):
    kind: Literal["qos", "account", "user", "association"]
    name: str
    account: str = ""


# Each entry's settings. An account comes after its parent.
Database = dict[Entry, Limits]

ROOT = Entry("account", "root")
BUILT_IN = (ROOT, Entry("qos", accounting.DEFAULT_QOS))

_OF_USER = ("DefaultAccount", "AdminLevel", "Coordinator")
# A dump has the last two only of an account without flags.
_UNDUMPED = ("Flags", "Comment", "Description", "Organization")
_LEVELS = {"admin": "Administrator", "operator": "Operator", "": ""}
_LINE = re.compile(r"^(QOS|Cluster|Parent|Account|User) - '([^']*)'(.*)", re.MULTILINE)
# The type of a GRES follows a colon too.
_SETTING = re.compile(r":(\w+)=(?:'([^']*)'|((?:/[^=]+|[^:])*))")
_PARENTS_SHARES = str(2**31 - 1)


def owner(kind: str) -> Owner:
    return "qos" if kind == "qos" else "account" if kind == "account" else "user"


def declared(spec: ClusterSpec) -> Database:
    found = {Entry("qos", qos.name): limit_values.canonical("qos", qos.limits) for qos in spec.qos}
    for account in accounting.accounts(spec):
        parent = {} if account.name == ROOT.name else {"Parent": account.parent}
        found[Entry("account", account.name)] = parent | limit_values.canonical("account", account.limits)
    for user in spec.users:
        accounts = accounting.memberships(user)
        own = (accounts[0], _LEVELS[user.admin_level], ",".join(user.coordinator))
        found[Entry("user", user.name)] = {
            key: value for key, value in zip(_OF_USER, own, strict=True) if value
        }
        for name in accounts:
            found[Entry("association", user.name, name)] = limit_values.canonical("user", user.limits)
    return found


def parse_dump(dump: str, assumed: Database) -> Database:
    """Reads the output of `sacctmgr dump`. What that lacks of an account is taken from `assumed`."""
    found: Database = {}
    parent = ROOT.name
    for kind, name, rest in _LINE.findall(dump):
        given = {key: quoted or bare for key, quoted, bare in _SETTING.findall(rest)}
        if given.get("Fairshare") == _PARENTS_SHARES:
            given["Fairshare"] = "parent"
        if seconds := given.get("PreemptExemptTime"):  # sacctmgr would read a plain number as minutes
            given["PreemptExemptTime"] = "{}:{:02}".format(*divmod(int(seconds), 60))
        for key in ("GrpWall", "MaxWallDurationPerJob"):  # a dump has minutes, unlike any other listing
            if given.get(key, "").isdecimal():
                days, minutes = divmod(int(given[key]), 24 * 60)
                given[key] = f"{f'{days}-' if days else ''}{minutes // 60:02}:{minutes % 60:02}:00"
        if kind == "Parent":
            parent = name
        elif kind == "QOS":
            found[Entry("qos", name)] = limit_values.canonical("qos", given)
        elif kind == "User":
            found[Entry("user", name)] = {key: given.pop(key) for key in _OF_USER if key in given}
            if "Partition" not in given:
                found[Entry("association", name, parent)] = limit_values.canonical("user", given)
        else:
            entry = ROOT if kind == "Cluster" else Entry("account", name)
            given = {key: value for key, value in assumed.get(entry, {}).items() if key in _UNDUMPED} | given
            found[entry] = ({} if entry == ROOT else {"Parent": parent}) | limit_values.canonical(
                "account", given
            )
    return found


def wanted(live: Database, old: Database, new: Database) -> Database:
    """`live` with all that `new` declares, and without what only `old` did. The rest was made by hand."""
    found = {}
    for entry in new | live:
        if entry in new or entry not in old or entry in BUILT_IN:
            kept = {key: value for key, value in live.get(entry, {}).items() if key not in old.get(entry, {})}
            named = {key: entry.name for key in ("Description", "Organization") if key in old.get(entry, {})}
            found[entry] = kept | named | new.get(entry, {})  # Slurm's default for those is the name
    if ROOT in found:  # without a QOS, nobody could submit a job
        found[ROOT].setdefault("QOS", accounting.DEFAULT_QOS)
    return found


def changes(before: Database, after: Database) -> Iterator[AccountingChange]:
    for entry in after | before:
        old, new = before.get(entry, {}), after.get(entry, {})
        settings = tuple(
            SettingChange(key, old.get(key, ""), new.get(key, ""))
            for key in (new | old if entry in after else ())
            if limit_values.differ(owner(entry.kind), key, old.get(key, ""), new.get(key, ""))
        )
        how: How = "removed" if entry not in after else "changed" if entry in before else "added"
        if settings or how != "changed":
            yield AccountingChange(*entry, how, settings)
