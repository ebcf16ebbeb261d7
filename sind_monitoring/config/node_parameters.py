"""What a worker's NodeName line says beyond its CPUs and memory: GRES, features, sockets and the rest."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from sind_monitoring.config import slurmconf
from sind_monitoring.config.model import Hardware, SlurmSections
from sind_monitoring.config.slurmconf import Setting
from sind_monitoring.errors import InputError
from sind_monitoring.text import counted, quoted, remedy

LAYOUT = frozenset({"Boards", "Sockets", "SocketsPerBoard", "CoresPerSocket", "ThreadsPerCore"})
MAX_GPUS = 1024
# The GRES that are parts of a node's GPUs.
GPU_SHARES = ("mps", "shard")

_RANGES = {
    **dict.fromkeys(sorted(LAYOUT), (1, 1024)),
    **dict.fromkeys(("CoreSpecCount", "RestrictedCoresPerGPU"), (0, 1024)),
    **dict.fromkeys(("MemSpecLimit", "TmpDisk", "Weight"), (0, 2**32 - 3)),
}
_TEXTS = ("CpuBind", "CpuSpecList", "Parameters", "Reason", "State", "SuspendTime", "Topology", "TRESWeights")
# The parameters that are set in another way, and how.
ELSEWHERE = {
    "CPUs": 'use the key "cpus"',
    "RealMemory": 'use the key "memory"',
    "Gres": 'use the key "gres"',
    "GresConf": 'use the key "gres", and slurm.gres',
    "Features": 'use the key "features"',
    "Port": "set SlurmdPort in slurm.main",
    **dict.fromkeys(("NodeName", "NodeHostname", "NodeAddr", "BcastAddr"), "remove it"),
}
_NAMES = {name.lower(): name for name in (*_RANGES, *_TEXTS, *ELSEWHERE)} | {
    "procs": "CPUs",
    "feature": "Features",
}
# In any other state, Slurm does not take a worker's registration.
_STATES = ("UNKNOWN", "IDLE", "DOWN", "DRAIN", "FAIL")
# Slurm finds the plugins of these by their names in lower case.
_WITH_PLUGIN = re.compile(r"^(gpu|mps|shard|nic)(?=:|$)", re.IGNORECASE)
_GRES = re.compile(
    r"([a-z_][\w.-]{0,63})(?::(?!no_consume\b)((?!\d+[kmgtp]?\Z)\w[\w.+-]{0,63}))?"
    r"(:no_consume)?(?::(\d{1,15})([kmgtp]?))?",
    re.ASCII | re.IGNORECASE,
)


@dataclass(frozen=True)
class Gres:
    name: str
    type: str
    count: int


def parse_gres(text: str) -> Gres:
    if not (match := _GRES.fullmatch(text)):
        raise InputError(
            f"{quoted(text)} is not a GRES", "write NAME[:TYPE][:no_consume][:COUNT], such as gpu:a100:2"
        )
    count = int(match[4] or 1) * 1024 ** " kmgtp".index((match[5] or " ").lower())
    if count >= 2**63:
        raise InputError(f"the count of {quoted(text)} is too large", "use a smaller one")
    return Gres(match[1], match[2] or "", count)


def with_gres(base: Iterable[str], given: str | Iterable[str]) -> tuple[str, ...]:
    """`base` with the given GRES in place of those of the same names."""
    own = [_WITH_PLUGIN.sub(lambda name: name[0].lower(), one) for one in _items(given)]
    parsed = [parse_gres(text) for text in own]
    for index, gres in enumerate(parsed):
        for other in parsed[:index]:
            if gres.name == other.name and gres.type.lower() == other.type.lower():
                raise InputError(
                    f"GRES {quoted(own[index])} is given twice", "keep one, with the whole count"
                )
            if gres.name == other.name and not (gres.type and other.type):
                raise InputError(f"some {gres.name} have a type and some have none", "give all a type")
    if sum(gres.count for gres in parsed if gres.name == "gpu") > MAX_GPUS:
        raise InputError("a worker has too many GPUs", f"use at most {MAX_GPUS}")
    names = {gres.name for gres in parsed}
    return (*(text for text in base if parse_gres(text).name not in names), *own)


def features(given: str | Iterable[str]) -> list[str]:
    names = _items(given)
    for name in names:
        if not re.fullmatch(r"[\w.:=+/@-]{1,128}", name, re.ASCII):
            raise InputError(f"{quoted(name)} cannot name a feature", 'use letters, digits and "_-.:=+"')
    return names


def _items(given: str | Iterable[str]) -> list[str]:
    texts = [given] if isinstance(given, str) else given
    return [item.strip() for text in texts for item in text.split(",") if item.strip()]


def checked(key: str, value: str) -> tuple[str, str]:
    """A further parameter under the name that Slurm's manual gives it, and its value."""
    name, value = _NAMES.get(key.strip().lower()), value.strip()
    if name is None:
        raise InputError(f"unknown node parameter {quoted(key)}", remedy(key, [*_RANGES, *_TEXTS]))
    if name in ELSEWHERE:
        raise InputError(f"sind sets a worker's {name}", ELSEWHERE[name])
    if name in _RANGES:
        return name, str(number(name, value, *_RANGES[name]))
    if name == "State" and value.upper() not in _STATES:
        raise InputError(f"a worker cannot start in state {quoted(value)}", remedy(value, _STATES))
    if not (value.isprintable() and re.fullmatch(r'[^"#\\]{1,1000}', value)):
        raise InputError(f"{quoted(value)} cannot be a worker's {name}", 'write one line without ", # and \\')
    return name, value


def number(name: str, value: str, least: int, most: int) -> int:
    if not (re.fullmatch(r"[0-9]{1,18}", value) and least <= int(value) <= most):
        raise InputError(f"{name} cannot be {quoted(value)}", f"use a whole number from {least} to {most}")
    return int(value)


def merged(base: Mapping[str, str], own: Mapping[str, str]) -> dict[str, str]:
    """Slurm takes only one of the two ways to count sockets."""
    both = {"Sockets", "SocketsPerBoard"}
    if both <= own.keys():
        raise InputError("both Sockets and SocketsPerBoard are given", "keep one")
    replaced = both if both & own.keys() else ()
    return {name: value for name, value in base.items() if name not in replaced} | dict(own)


def cpus_of(parameters: Mapping[str, str], usual: int) -> int:
    """The CPUs that follow from a layout. One that leaves room for it keeps the `usual` number."""
    sockets, cores, threads = _layout(parameters)
    least = (sockets or 1) * (cores or 1) * threads
    return least if (sockets and cores) or usual % least else usual


def with_cores(parameters: Mapping[str, str], cpus: int) -> dict[str, str]:
    """Adds the CoresPerSocket that Slurm does not work out, and refuses a layout that lacks `cpus`."""
    sockets, cores, threads = _layout(parameters)
    if not sockets:
        fits = cpus % ((cores or 1) * threads) == 0 or cpus == cores
    elif cores:
        fits = cpus in (sockets, sockets * cores, sockets * cores * threads)
    elif fits := cpus % (sockets * threads) == 0:
        return {**parameters, "CoresPerSocket": str(cpus // (sockets * threads))}
    if not fits:
        layout = " ".join(f"{name}={value}" for name, value in parameters.items() if name in LAYOUT)
        raise InputError(
            f"{layout} does not make {counted(cpus, 'CPU')}",
            f'give it {cpus_of(parameters, cpus)} "cpus", or change the sockets, cores and threads',
        )
    return dict(parameters)


def _layout(parameters: Mapping[str, str]) -> tuple[int, int, int]:
    """Sockets, cores of each and threads of each. The first two are 0 if they are not given."""
    given = {name: int(value) for name, value in parameters.items() if name in LAYOUT}
    boards = given.get("Boards", 1)
    sockets = given.get("Sockets") or boards * given.get("SocketsPerBoard", 0)
    if sockets % boards:
        raise InputError(f"{boards} boards cannot have {sockets} sockets", "give each board as many")
    return sockets, given.get("CoresPerSocket", 0), given.get("ThreadsPerCore", 1)


def site_defaults(slurm: SlurmSections) -> dict[str, Setting]:
    """What the NodeName=DEFAULT lines leave for sind's workers, which follow them."""
    return {
        _NAMES.get(setting.key.lower(), setting.key): setting
        for line in slurmconf.lines(slurm)
        if line.key == "nodename" and line.settings[0].value.upper() == "DEFAULT"
        for setting in line.settings[1:]
    }


def gres_of(hardware: Hardware, slurm: SlurmSections) -> list[Gres]:
    """A worker's own GRES, or else those of NodeName=DEFAULT."""
    inherited = None if hardware.gres else site_defaults(slurm).get("Gres")
    return [parse_gres(text) for text in (_items(inherited.value) if inherited else hardware.gres)]


def of_worker(hardware: Hardware, slurm: SlurmSections) -> dict[str, str]:
    """The further parameters that hold for a worker, with those that it has from NodeName=DEFAULT."""
    site = {name: setting.value for name, setting in site_defaults(slurm).items() if name not in ELSEWHERE}
    return with_cores(merged(site, hardware.parameters), hardware.cpus)
