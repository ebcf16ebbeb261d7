"""The keys that sacctmgr takes for a QOS, an account and a user's association, and their values."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Literal

from sind_monitoring.config.model import Limits
from sind_monitoring.config.values import slurm_seconds
from sind_monitoring.errors import InputError
from sind_monitoring.text import nearest, quoted

Owner = Literal["qos", "account", "user"]

# The TRES that every database has.
BUILT_IN_TRES = ("cpu", "mem", "energy", "node", "billing", "fs/disk", "vmem", "pages")

_TRES = rf"(?:{'|'.join(BUILT_IN_TRES)}|(?:gres|license|bb|fs|ic)/[\w.:@+-]+)=(?:-1|\d+[kmgtp]?b?)"
_TIME = r"(\d{1,5}-)?\d{1,9}(:\d{1,2}){0,2}"
_QOS_FLAGS = (
    *("DenyOnLimit", "EnforceUsageThreshold", "NoDecay", "NoReserve", "OverPartQOS", "PartitionMaxNodes"),
    *("PartitionMinNodes", "PartitionTimeLimit", "Relative", "RequiresReservation", "UsageFactorSafe"),
)
_PREEMPT_MODES = ("Cluster", "Cancel", "Gang", "Off", "Requeue", "Suspend", "Within")


def _list(item: str) -> str:
    return rf"(?:{item})(?:,(?:{item}))*"


# Each kind of value: its pattern, and what to write.
_KINDS = {
    "number": (r"-1|\d{1,10}", "a whole number, or -1 for none"),
    "amount": (r"-1|\d{1,15}[kmgtp]?", "a whole number"),
    "factor": (r"-1|\d{1,10}(\.\d*)?|\.\d+", "a number such as 0.5"),
    "shares": (r"-1|\d{1,10}|parent", 'a whole number, or "parent"'),
    "time": (rf"-1|unlimited|infinite|{_TIME}", "a time such as 2-00:00:00"),
    "seconds": (rf"-1|{_TIME}", "seconds, or a time such as 00:02:00"),
    "tres": (_list(_TRES), "a list such as cpu=4,mem=8G,gres/gpu=1"),
    "qos": (r"\w[\w.-]*", "the name of a QOS"),
    "qos list": (_list(r"[-+]?\w[\w.-]*"), "names of QOS, such as normal,short"),
    "flags": (_list("|".join(_QOS_FLAGS)), f"some of {', '.join(_QOS_FLAGS)}"),
    "account flags": (_list("(No)?UsersAreCoords"), "UsersAreCoords"),
    "modes": (_list("|".join(_PREEMPT_MODES)), f"some of {', '.join(_PREEMPT_MODES)}"),
    "text": (r"[^\"'\\]+", "one line without double quotes and backslashes"),
}


def _keys(kinds: Mapping[str, str]) -> dict[str, tuple[str, str]]:
    """Each spelling in lower case, with its key and kind. In `A/B`, B is another name of A."""
    return {
        spelling.lower(): (names.partition("/")[0], kind)
        for kind, keys in kinds.items()
        for names in keys.split()
        for spelling in names.split("/")
    }


_COMMON = _keys(
    {
        "number": "GrpJobs GrpJobsAccrue GrpSubmitJobs/GrpSubmit MinPrioThresh/MinPrioThreshold Priority",
        "amount": """GrpCPUMins GrpCPURunMins GrpCPUs GrpMemory/GrpMem GrpNodes MaxCPUMinsPerJob/MaxCPUMins
            MaxCPUsPerJob/MaxCPUs MaxNodesPerJob/MaxNodes""",
        "time": "GrpWall MaxWall/MaxWallDurationPerJob",
        "tres": """GrpTRES GrpTRESMins GrpTRESRunMins MaxTRESPerJob/MaxTRES/MaxTRESPJ MaxTRESPerNode/MaxTRESPN
            MaxTRESMinsPerJob/MaxTRESMins/MaxTRESMinsPJ""",
    }
)
_ASSOCIATION = _COMMON | _keys(
    {
        "number": "MaxJobs MaxJobsAccrue MaxSubmitJobs/MaxSubmit",
        "amount": "MaxCPURunMins",
        "shares": "Fairshare/Shares/Share",
        "tres": "MaxTRESRunMins",
        "qos": "DefaultQOS",
        "qos list": "QOS/QosLevel",
        "text": "Comment",
    }
)
KEYS: dict[Owner, dict[str, tuple[str, str]]] = {
    "user": _ASSOCIATION,
    "account": _ASSOCIATION | _keys({"text": "Description Organization", "account flags": "Flags"}),
    "qos": _COMMON
    | _keys(
        {
            "number": """MaxJobsPerUser/MaxJobsPU/MaxJobs MaxJobsPerAccount/MaxJobsPA
                MaxJobsAccruePerUser/MaxJobsAccruePU MaxJobsAccruePerAccount/MaxJobsAccruePA
                MaxSubmitJobsPerUser/MaxSubmitJobsPU/MaxSubmitJobs/MaxSubmitPU
                MaxSubmitJobsPerAccount/MaxSubmitJobsPA/MaxSubmitPA""",
            "amount": "MaxCPUsPerUser/MaxCPUsPU MaxNodesPerUser/MaxNodesPU MinCPUsPerJob/MinCPUs",
            "factor": "LimitFactor UsageFactor UsageThreshold",
            "time": "PreemptExemptTime",
            "seconds": "GraceTime",
            "tres": """MaxTRESPerUser/MaxTRESPU MaxTRESPerAccount/MaxTRESPA MinTRESPerJob/MinTRES
                MaxTRESRunMinsPerUser/MaxTRESRunMinsPU MaxTRESRunMinsPerAccount/MaxTRESRunMinsPA""",
            "qos list": "Preempt",
            "flags": "Flags",
            "modes": "PreemptMode",
            "text": "Description",
        }
    ),
}
_LONGEST = 1000


def checked(owner: Owner, key: str, value: str) -> tuple[str, str]:
    """The one name that a key has here, and its value as sacctmgr takes it."""
    if key.strip().lower() not in KEYS[owner]:
        match = nearest(key, (name for name, _ in KEYS[owner].values()))
        advice = f'did you mean "{match}"?' if match else "use a key from sacctmgr(1), such as MaxWall"
        raise InputError(f"unknown {'QOS' if owner == 'qos' else owner} limit {quoted(key)}", advice)
    name, kind = KEYS[owner][key.strip().lower()]
    pattern, wanted = _KINDS[kind]
    # sacctmgr itself stores an apostrophe as a backtick.
    value = (
        value.strip().replace("'", "`") if kind == "text" else re.sub(r"\s*([,=])\s*", r"\1", value.strip())
    )
    fits = len(value) <= _LONGEST and value.isprintable() and re.fullmatch(pattern, value, re.I | re.ASCII)
    if not fits:
        raise InputError(f"{name} cannot be {quoted(value)}", f"write {wanted}")
    if kind == "seconds" and not value.lstrip("-").isdecimal():  # sacctmgr shows a time, but takes seconds
        value = str(slurm_seconds(value))
    value = str(int(value)) if value.isdecimal() and kind in ("number", "amount", "shares") else value
    return name, value.lower() if kind.startswith("qos") else value


def named_qos(key: str, value: str) -> list[str]:
    """The QOS that a limit refers to."""
    return [name.lstrip("+-") for name in value.split(",")] if key in ("QOS", "DefaultQOS", "Preempt") else []


def named_tres(all_limits: Iterable[Limits]) -> Iterator[str]:
    """The TRES in these limits that a database does not have by itself."""
    for limits in all_limits:
        for key, value in limits.items():
            for item in value.split(",") if "TRES" in key else ():
                kind, slash, name = item.partition("=")[0].partition("/")
                if (tres := f"{kind.lower()}{slash}{name}") not in BUILT_IN_TRES:
                    yield tres
