"""The settings of slurm.conf that concern the whole cluster."""

import re
from collections.abc import Iterable
from dataclasses import replace

from sind_monitoring.site_import import tables
from sind_monitoring.site_import.changes import Changes, Place
from sind_monitoring.site_import.folder import Entry
from sind_monitoring.site_import.rules import UNKNOWN, Table, number

_LONGEST_MESSAGE_TIMEOUT = 100
_DEFAULT_MESSAGE_TIMEOUT = 10
# Slurm logs an error if a line has both of a pair, and follows the first.
_EXCLUSIVE = (
    ("DefMemPerNode", "DefMemPerCPU"),
    ("MaxMemPerNode", "MaxMemPerCPU"),
    ("AllowAccounts", "DenyAccounts"),
    ("AllowQos", "DenyQos"),
)


class Settings:
    """The kept values by key, as the manual spells it. Each edit is noted as a change of the key's line."""

    def __init__(self, values: dict[str, str], places: dict[str, Place], changes: Changes) -> None:
        self.values = values
        self.places = places
        self.changes = changes

    def items(self, key: str) -> list[str]:
        return [item for item in map(str.strip, self.values.get(key, "").split(",")) if item]

    def has(self, key: str, item: str) -> bool:
        return item.lower() in map(str.lower, self.items(key))

    def set(self, key: str, value: str, reason: str) -> None:
        if key in self.places:
            self.changes.changed(self.places[key], key, f"now {value}; {reason}")
        else:
            self.changes.added(f"{key}={value}", reason)
        self.values[key] = value

    def default(self, key: str, value: str) -> None:
        """Writes out a default of Slurm's, where sind has another."""
        if key not in self.values:
            self.set(key, value, "it is Slurm's default, in place of sind's")

    def store(self, key: str, items: Iterable[str]) -> None:
        """Replaces a list, whose changes the caller has noted. An empty one goes."""
        self.values[key] = ",".join(dict.fromkeys(items))
        if not self.values[key]:
            del self.values[key]

    def drop(self, key: str, reason: str) -> None:
        if self.values.pop(key, None) is not None:
            self.changes.left_out(self.places[key], key, reason)

    def drop_item(self, key: str, item: str, reason: str) -> None:
        if self.has(key, item):
            self.changes.left_out(self.places[key], f"{key}={item}", reason)
            self.store(key, (other for other in self.items(key) if other.lower() != item.lower()))

    def drop_overruled(self) -> None:
        for first, second in _EXCLUSIVE:
            if self.values.get(first, "all").lower() != "all":
                self.drop(second, f"Slurm ignores it beside {first}")


def read(entries: Iterable[Entry], table: Table, changes: Changes) -> Settings:
    settings = Settings({}, {}, changes)
    for entry in entries:
        key = table.name(entry.key)
        if entry.attributes and key not in ("DownNodes", "PowerAction") and entry.key in table:
            entry.place.refuse(f"Slurm cannot parse what follows {key}", "write one setting on each line")
        settings.drop(key, "a later line sets it again")
        if value := table.keep(entry.place, entry.key, entry.value, changes):
            settings.values[key], settings.places[key] = value, entry.place
    return settings


def read_main(entries: Iterable[Entry], changes: Changes) -> Settings:
    """Also mends what an older Slurm took and this one refuses or logs as an error."""
    moved: list[tuple[Place, str, str]] = []
    settings = read([_without_moved(entry, moved, changes) for entry in entries], tables.MAIN, changes)
    if settings.values.get("AccountingStoreJobComment", "").lower() in ("yes", "true", "up", "1"):
        where = settings.places["AccountingStoreJobComment"]
        changes.changed(where, "AccountingStoreJobComment", "now AccountingStoreFlags=job_comment")
        moved.append((where, "AccountingStoreFlags", "job_comment"))
        del settings.values["AccountingStoreJobComment"]
    settings.drop("AccountingStoreJobComment", UNKNOWN)
    for where, key, item in moved:
        settings.places.setdefault(key, where)
        settings.store(key, [*settings.items(key), item])
    settings.drop_overruled()
    for mend in (_cluster_name, _selection, _preemption, _timeouts, _sinds_defaults):
        mend(settings)
    if settings.values.get("MCSPlugin", "mcs/none") == "mcs/none":
        settings.drop("MCSParameters", "it needs an MCSPlugin")
    return settings


def _without_moved(entry: Entry, moved: list[tuple[Place, str, str]], changes: Changes) -> Entry:
    if entry.key.lower() != "schedulerparameters":
        return entry
    moved.clear()
    staying = []
    # Slurm searches this value for each option, so a doubled "=" before it does no harm.
    for item in entry.value.lstrip("=").split(","):
        match = re.fullmatch(r"(\w+)(=[0-9]{1,9})?", item.lower())
        if match and match[1] in tables.MOVED:
            key, name = tables.MOVED[match[1]]
            moved.append((entry.place, key, name + (match[2] or "")))
            changes.changed(entry.place, f"SchedulerParameters={match[1]}", f"now {key}={name}")
        else:
            staying.append(item)
    return replace(entry, value=",".join(staying))


def _cluster_name(settings: Settings) -> None:
    name = settings.values.get("ClusterName", "")
    plain = re.match(r"\w[\w-]{0,39}", name, re.ASCII)
    if not plain:
        settings.drop("ClusterName", "it is not a plain name")
    elif plain[0] != name:
        settings.set("ClusterName", plain[0], "the rest may name a host, or is too long for the database")


def _selection(settings: Settings) -> None:
    key = "SelectTypeParameters"
    items = settings.items(key)
    if any(item.lower().startswith("cr_cpu") for item in items):
        settings.drop_item(key, "CR_ONE_TASK_PER_CORE", "Slurm 26.05 refuses it beside CR_CPU")
    has_unit = any(re.fullmatch("cr_(cpu|core|socket)(_memory)?", item.lower()) for item in items)
    if not items or has_unit or settings.has("SelectType", "select/linear"):
        return
    if "SelectType" not in settings.values:
        settings.set("SelectType", "select/linear", f"the site's {key} suits only this former default")
        return
    unit = "CR_CPU_Memory" if settings.has(key, "CR_Memory") else "CR_CPU"
    others = [item for item in items if item.lower() != "cr_memory"]
    settings.set(key, ",".join([unit, *others]), "select/cons_tres needs a unit to allocate")


def _preemption(settings: Settings) -> None:
    if settings.values.get("PreemptType", "preempt/none") == "preempt/none":
        for mode in ("CANCEL", "REQUEUE", "SUSPEND"):
            settings.drop_item("PreemptMode", mode, "it needs a PreemptType that Slurm 26.05 has")
    elif not any(settings.has("PreemptMode", mode) for mode in ("CANCEL", "REQUEUE", "SUSPEND")):
        settings.places["PreemptType"].refuse(
            "Slurm refuses a PreemptType without a way to preempt", "set PreemptMode, such as to REQUEUE"
        )
    if settings.values.get("PreemptMode", "").upper() == "SUSPEND":
        settings.places["PreemptMode"].refuse("Slurm refuses PreemptMode=SUSPEND alone", "write SUSPEND,GANG")


def _timeouts(settings: Settings) -> None:
    message = number(settings.values.get("MessageTimeout", str(_DEFAULT_MESSAGE_TIMEOUT)))
    if message is None or message > _LONGEST_MESSAGE_TIMEOUT:
        message = _LONGEST_MESSAGE_TIMEOUT
        settings.set("MessageTimeout", str(message), "Slurm logs an error for more")
    unkillable = number(settings.values.get("UnkillableStepTimeout", ""))
    if unkillable is not None and unkillable < 5 * message:
        reason = "Slurm logs an error for less than five times MessageTimeout"
        settings.set("UnkillableStepTimeout", str(5 * message), reason)


def _sinds_defaults(settings: Settings) -> None:
    if "DefMemPerCPU" not in settings.values:
        settings.default("DefMemPerNode", "0")
    settings.default("ReturnToService", "0")
    settings.default("SchedulerParameters", "batch_sched_delay=3")
    if "PrivateData" in settings.values:
        settings.set("MetricsParameters", "ignore_private_data", "monitoring has no token for PrivateData")
