"""Checks that the QOS and accounts which a site's lines and limits name will be in Slurm's database."""

import re
from collections.abc import Iterator

from sind_monitoring.config import slurmconf
from sind_monitoring.config.model import DEFAULT_ACCOUNT, Account, ClusterSpec
from sind_monitoring.config.slurmconf import Setting, refuse
from sind_monitoring.errors import InputError
from sind_monitoring.text import quoted, some

LONGEST_CLUSTER_NAME = 40


def check(spec: ClusterSpec) -> list[str]:
    """Raises a refusal, or returns the warnings. What an unmanaged db node will hold is not known."""
    if any(node.role == "db" and not node.managed for node in spec.nodes):
        return []
    _check_cluster_name(spec)
    _check_qos(spec)
    _check_default_qos(spec)
    return list(_unknown_accounts(spec))


def first_qos(spec: ClusterSpec) -> list[str]:
    """The QOS that slurmdbd makes in a new database, and gives to the account root."""
    return slurmconf.listed(slurmconf.effective(spec.slurm, "slurm.slurmdbd"), "defaultqos") or ["normal"]


def _check_cluster_name(spec: ClusterSpec) -> None:
    """It becomes a part of the database's table names."""
    own = slurmconf.effective(spec.slurm).get("clustername")
    if not spec.managed_nodes("db"):
        return
    if own and not re.fullmatch(rf"[\w-]{{1,{LONGEST_CLUSTER_NAME}}}", own.value, re.ASCII):
        refuse(
            own,
            "does not suit Slurm's database",
            f'use up to {LONGEST_CLUSTER_NAME} letters, digits, "_" and "-"',
        )
    if not own and len(spec.name) > LONGEST_CLUSTER_NAME:
        raise InputError(
            f"cluster name {quoted(spec.name)} is too long for Slurm's database",
            f"use at most {LONGEST_CLUSTER_NAME} characters, or set ClusterName in slurm.main",
        )


def _unknown_accounts(spec: ClusterSpec) -> Iterator[str]:
    """Slurm logs an error for an account that it lacks if it enforces associations, as any value makes it."""
    enforced = slurmconf.listed(slurmconf.effective(spec.slurm), "accountingstorageenforce")
    if set(enforced) <= {"0", "none", ""}:
        return
    known = {"root", "all", *(account.name for account in spec.accounts)}
    known |= {
        name for user in spec.users for name in (*(user.accounts or [DEFAULT_ACCOUNT]), *user.coordinator)
    }
    for setting in _of_partitions(spec, "allowaccounts", "denyaccounts"):
        for name in filter(None, setting.value.lower().split(",")):
            if name not in known:
                yield slurmconf.warning(
                    setting,
                    f"names the account {quoted(name)}, which the cluster lacks",
                    'add it to "accounts"',
                )


def _check_default_qos(spec: ClusterSpec) -> None:
    """slurmdbd makes no user's association that may not use its default QOS. Both come from the parents."""
    accounts = {account.name: account for account in spec.accounts}
    associations = [(one, name) for one in spec.users for name in one.accounts or [DEFAULT_ACCOUNT]]
    for user, name in associations:
        chain = [user.limits, (account := accounts.get(name, Account(name))).limits]
        while account.name != "root":
            chain.append((account := accounts.get(account.parent, Account("root"))).limits)
        allowed, default = set(first_qos(spec)), ""
        for own in reversed(chain):
            items, default = own.get("QOS", "").split(","), own.get("DefaultQOS", default)
            allowed = {item for item in items if item[:1] not in "+-"} or allowed
            allowed |= {item[1:] for item in items if item.startswith("+")}
            allowed -= {item[1:] for item in items if item.startswith("-")}
        if default and default not in allowed:
            raise InputError(
                f'user "{user.name}" may not use the DefaultQOS "{default}" in account "{name}"',
                f'add it to the limit "QOS" there, which gives {some(sorted(allowed)) or "none"}',
            )


def _of_partitions(spec: ClusterSpec, *keys: str) -> list[Setting]:
    partitions = (line.by_key for line in slurmconf.lines(spec.slurm) if line.key == "partitionname")
    return [own[key] for own in partitions for key in keys if key in own]


def _check_qos(spec: ClusterSpec) -> None:
    """slurmctld does not start while a partition's QOS is missing, so it cannot be added afterwards."""
    has_db = bool(spec.managed_nodes("db"))
    known = {*first_qos(spec), *(qos.name for qos in spec.qos)} if has_db else set()
    for setting in _of_partitions(spec, "qos", "allowqos", "denyqos"):
        for name in filter(None, setting.value.lower().split(",")):
            if name not in known and (setting.key.lower(), name) != ("allowqos", "all"):
                advice = 'add it to "qos"' if has_db else 'add "db" to the nodes, and the QOS to "qos"'
                refuse(setting, f"names the QOS {quoted(name)}, which the cluster lacks", advice)
