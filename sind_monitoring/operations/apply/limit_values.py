"""Compares a limit as a user wrote it with one that sacctmgr gives back, and sets or clears one."""

import math
import re
from collections.abc import Mapping

from sind_monitoring.config.limits import KEYS, Owner
from sind_monitoring.config.model import Limits
from sind_monitoring.config.values import slurm_seconds

# Older keys, each of which stands for one item of a list of TRES.
_ITEMS = {
    "GrpCPUMins": ("GrpTRESMins", "cpu"),
    "GrpCPURunMins": ("GrpTRESRunMins", "cpu"),
    "GrpCPUs": ("GrpTRES", "cpu"),
    "GrpMemory": ("GrpTRES", "mem"),
    "GrpNodes": ("GrpTRES", "node"),
    "MaxCPUMinsPerJob": ("MaxTRESMinsPerJob", "cpu"),
    "MaxCPURunMins": ("MaxTRESRunMins", "cpu"),
    "MaxCPUsPerJob": ("MaxTRESPerJob", "cpu"),
    "MaxCPUsPerUser": ("MaxTRESPerUser", "cpu"),
    "MaxNodesPerJob": ("MaxTRESPerJob", "node"),
    "MaxNodesPerUser": ("MaxTRESPerUser", "node"),
    "MinCPUsPerJob": ("MinTRESPerJob", "cpu"),
}
# What Slurm has where nothing is set.
_DEFAULTS = {"Fairshare": "1", "GraceTime": "0", "UsageFactor": "1", "PreemptMode": "cluster"}
_CLEARED = {"qos list": "", "text": "", "modes": "cluster", "account flags": "NoUsersAreCoords"}
_UNSET = ("", "-1", "unlimited", "infinite", "nousersarecoords")
_AMOUNT = re.compile(r"([0-9.]+)([kmgtp]?)b?", re.IGNORECASE)


def kind(owner: Owner, key: str) -> str:
    return KEYS[owner].get(key.lower(), (key, ""))[1]


def canonical(owner: Owner, given: Mapping[str, str]) -> Limits:
    """Gives each key the one name that a cluster file's has, and moves the older keys into their lists."""
    found: Limits = {}
    for spelling, value in given.items():
        key = KEYS[owner].get(spelling.lower(), (spelling, ""))[0]
        if key in _ITEMS:
            key, item = _ITEMS[key]
            value = f"{item}={value}"
        found[key] = f"{found[key]},{value}" if key in found else value
    return found


def differ(owner: Owner, key: str, old: str, new: str) -> bool:
    """Whether Slurm would store these two values differently."""
    return _meaning(owner, key, old) != _meaning(owner, key, new)


def _meaning(owner: Owner, key: str, value: str) -> object:
    value = value.lower()
    if value in _UNSET or (key, value) == ("PreemptMode", "off"):
        value = _DEFAULTS.get(key, "0" if (owner, key) == ("qos", "Priority") else "")
    sort = kind(owner, key)
    if not value or value == "parent":
        return value
    if sort == "tres":
        return {name: _amount(name, count) for name, count in _pairs(value).items() if count != "-1"} or ""
    if sort == "time":
        return slurm_seconds(value) if key == "PreemptExemptTime" else math.ceil(slurm_seconds(value) / 60)
    if sort in ("number", "seconds", "shares", "factor"):
        return round(float(value), 6)
    return value if sort == "text" else frozenset(value.split(","))


def assignment(owner: Owner, key: str, old: str, new: str) -> str:
    """The word of `sacctmgr modify` that takes a key from `old` to `new`, which is empty to clear it."""
    if kind(owner, key) == "tres":  # an item that is left out would stay
        items = dict.fromkeys(_pairs(old), "-1") | _pairs(new)
        return f"{key}={','.join(f'{name}={count}' for name, count in items.items())}"
    return f"{key}={new or _CLEARED.get(kind(owner, key), '-1')}"


def _pairs(value: str) -> dict[str, str]:
    return {
        name.lower(): count for name, _, count in (item.partition("=") for item in value.split(",")) if name
    }


def _amount(tres: str, count: str) -> object:
    """Slurm counts memory and burst buffers in MiB."""
    if not (match := _AMOUNT.fullmatch(count)):
        return count
    plain = "m" if tres == "mem" or tres.startswith("bb/") else ""
    return float(match[1]) * 1024 ** ["", *"kmgtp"].index(match[2] or plain)
