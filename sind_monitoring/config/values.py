"""Sizes, durations, names and hardware, checked alike in the cluster file and on the command line."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import msgspec
from msgspec.structs import replace

from sind_monitoring.config import node_parameters
from sind_monitoring.config.files import check_json, decode, read_file
from sind_monitoring.config.model import MIB, Hardware
from sind_monitoring.engine.types import UNMASKED_PATHS
from sind_monitoring.errors import InputError
from sind_monitoring.text import nearest, quoted, remedy

MAX_NODES = 500
MAX_NAME_LENGTH = 63
MAX_CPUS = 1024
MIN_MEMORY = 6 * MIB  # Docker's least

_NUMBER = r"(?:[0-9]{1,20}(?:\.[0-9]{1,20})?|\.[0-9]{1,20})"
_SIZE = re.compile(rf"({_NUMBER}) ?(?:([kmgtpe])i?)?b?", re.IGNORECASE | re.ASCII)
_MAX_SIZE = 7 * 1024**6

_SECONDS = {
    **dict.fromkeys(("ms", "msec"), 0.001),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86400),
    **dict.fromkeys(("w", "week", "weeks"), 7 * 86400),
}
_DURATION_PART = re.compile(rf"({_NUMBER}) ?([a-z]+) ?")
# Slurm's MINUTES:SECONDS, HOURS:MINUTES:SECONDS and DAYS-HOURS[:MINUTES[:SECONDS]].
_SLURM_TIME = re.compile(r"(?:([0-9]{1,9})-)?([0-9]{1,9}(?::[0-9]{1,9}){0,2})")
_MAX_DAYS = 3650

_DNS_LABEL = re.compile(r"[a-z0-9](?:[a-z0-9-]*[a-z0-9])?")

_PATH_PART = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
_IMAGE = re.compile(
    rf"(?:(?:[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+|localhost)/|(?:[A-Za-z0-9.-]+|\[[0-9A-Fa-f:]+\]):[0-9]+/)?"
    rf"{_PATH_PART}(?:/{_PATH_PART})*(?::\w[\w.-]{{0,127}})?(?:@[a-z0-9]+:[0-9a-f]{{32,}})?",
    re.ASCII,
)
_DEVICE = re.compile(r"/[^:]+(?::/[^:]+)?(?::[rwm]{1,3})?")
_SECURITY_OPTIONS = ("apparmor", "label", "no-new-privileges", "seccomp", "systempaths", "writable-cgroups")
_CAPABILITIES = re.findall(
    r"\w+",
    """ALL AUDIT_CONTROL AUDIT_READ AUDIT_WRITE BLOCK_SUSPEND BPF CHECKPOINT_RESTORE CHOWN DAC_OVERRIDE
    DAC_READ_SEARCH FOWNER FSETID IPC_LOCK IPC_OWNER KILL LEASE LINUX_IMMUTABLE MAC_ADMIN MAC_OVERRIDE MKNOD
    NET_ADMIN NET_BIND_SERVICE NET_BROADCAST NET_RAW PERFMON SETFCAP SETGID SETPCAP SETUID SYS_ADMIN SYS_BOOT
    SYS_CHROOT SYS_MODULE SYS_NICE SYS_PACCT SYS_PTRACE SYS_RAWIO SYS_RESOURCE SYS_TIME SYS_TTY_CONFIG SYSLOG
    WAKE_ALARM""",
)


def parse_size(text: str) -> int:
    """Parses a size into bytes. As in Docker, units are powers of 1024 and a bare number is bytes."""
    match = _SIZE.fullmatch(text.strip())
    if not match:
        raise InputError(f"{quoted(text)} is not a size", "write a number and a unit, such as 512m or 1.5g")
    size = float(match[1]) * 1024 ** " kmgtpe".index((match[2] or " ").lower())
    if size > _MAX_SIZE:
        raise InputError(f"the size {quoted(text)} is too large", "use at most 7e")
    return int(size)


def slurm_seconds(time: str) -> int:
    """The seconds of a time that is known to be in one of Slurm's forms. A bare number is minutes."""
    days, dash, rest = time.rpartition("-")
    parts = [int(part) for part in rest.split(":")]
    units = (3600, 60, 1) if dash or len(parts) == 3 else (60, 1)
    return int(days or 0) * 86400 + sum(part * unit for part, unit in zip(parts, units, strict=False))


def parse_duration(text: str) -> float:
    """Parses a duration into seconds. Slurm's forms are taken too, but a bare number is seconds."""
    spelled = text.strip().lower()
    if re.fullmatch(_NUMBER, spelled):
        spelled += "s"
    elif _SLURM_TIME.fullmatch(spelled):
        spelled = f"{slurm_seconds(spelled)}s"
    parts = _DURATION_PART.findall(spelled)
    if not parts or _DURATION_PART.sub("", spelled) or any(unit not in _SECONDS for _, unit in parts):
        raise InputError(
            f"{quoted(text)} is not a duration", "write it like 500ms, 30s, 5m, 1h30m, 7d or 01:30:00"
        )
    seconds = round(sum(float(number) * _SECONDS[unit] for number, unit in parts), 9)
    if seconds > _MAX_DAYS * 86400:
        raise InputError(f"the duration {quoted(text)} is too long", f"use at most {_MAX_DAYS}d")
    return seconds


def check_name(kind: str, name: str) -> str:
    """Returns the name of a realm or a cluster, which becomes a part of host names."""
    if len(name) > MAX_NAME_LENGTH:
        raise InputError(
            f"{kind} name {quoted(name)} has {len(name)} characters", f"use at most {MAX_NAME_LENGTH}"
        )
    if not _DNS_LABEL.fullmatch(name):
        mended = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")
        raise InputError(
            f"{kind} name {quoted(name)} is not a DNS label",
            f'use lower-case letters, digits and inner hyphens, such as "{mended or "dev"}"',
        )
    return name


def hardware(
    base: Hardware,
    *,
    image: str | None = None,
    cpus: int | None = None,
    memory: str | None = None,
    tmp_size: str | None = None,
    cap_add: Iterable[str] = (),
    cap_drop: Iterable[str] = (),
    devices: Iterable[str] = (),
    security_opt: Iterable[str] = (),
    gres: str | Iterable[str] = (),
    features: str | Iterable[str] = (),
    sockets: int | None = None,
    cores_per_socket: int | None = None,
    threads_per_core: int | None = None,
    weight: int | None = None,
    parameters: Mapping[str, object] | None = None,
) -> Hardware:
    """`base` with the given values in place of its own, and the given lists added to its lists.

    Adding a capability that `base` drops takes back the drop, and the other way round. A GRES replaces
    those of its name. Without `cpus`, they follow from the sockets, cores and threads.
    """
    short = {"Sockets": sockets, "CoresPerSocket": cores_per_socket, "ThreadsPerCore": threads_per_core}
    given = {
        **(parameters or {}),
        **{key: one for key, one in (short | {"Weight": weight}).items() if one is not None},
    }
    own = dict(node_parameters.checked(key, str(value)) for key, value in given.items())
    merged = node_parameters.merged(base.parameters, own)
    if not cpus and not node_parameters.LAYOUT.isdisjoint(own):
        cpus = node_parameters.cpus_of(merged, base.cpus)
    cpus = _cpus(cpus) if cpus else base.cpus
    node_parameters.with_cores(merged, cpus)
    added = [_capability(name) for name in cap_add]
    dropped = [_capability(name) for name in cap_drop]
    if both := sorted(set(added) & set(dropped)):
        raise InputError(f"capability {both[0]} is both added and dropped", "keep one of the two")
    return replace(
        base,
        image=_image(image) if image else base.image,
        cpus=cpus,
        memory=_at_least(MIN_MEMORY, "a node's memory", memory) if memory else base.memory,
        tmp_size=_tmp_size(tmp_size) if tmp_size else base.tmp_size,
        cap_add=_union((name for name in base.cap_add if name not in dropped), added),
        cap_drop=_union((name for name in base.cap_drop if name not in added), dropped),
        devices=_union(base.devices, map(_device, devices)),
        security_opt=_union(base.security_opt, map(_security_option, security_opt)),
        gres=node_parameters.with_gres(base.gres, gres),
        features=_union(base.features, node_parameters.features(features)),
        parameters=merged,
    )


def _union(first: Iterable[str], second: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys((*first, *second)))


def _image(reference: str) -> str:
    if len(reference) > 512 or not _IMAGE.fullmatch(reference):
        raise InputError(
            f"{quoted(reference)} is not an image name", "write [REGISTRY/]NAME[:TAG] with NAME in lower case"
        )
    return reference


def _cpus(count: int) -> int:
    if not 1 <= count <= MAX_CPUS:
        raise InputError(f"a node cannot have {count} CPUs", f"use a whole number from 1 to {MAX_CPUS}")
    return count


def _tmp_size(text: str) -> int | str:
    if not (share := re.fullmatch(r"\s*([0-9]{1,3}) ?%\s*", text)):
        return _at_least(MIB, "/tmp", text)
    if not 1 <= int(share[1]) <= 100:
        raise InputError(f"{quoted(text)} is no share of the host's memory", "use from 1% to 100%")
    return f"{int(share[1])}%"


def _at_least(least: int, purpose: str, text: str) -> int:
    size = parse_size(text)
    if size < least:
        meaning = "" if text.strip()[-1].isalpha() else " (a number without a unit is bytes)"
        raise InputError(
            f"{quoted(text)} is too small for {purpose}{meaning}", f"use at least {least // MIB}m"
        )
    return size


def _capability(spelled: str) -> str:
    name = spelled.upper().removeprefix("CAP_")
    if name not in _CAPABILITIES:
        match = nearest(name, _CAPABILITIES)
        advice = f'did you mean "{match}"?' if match else "use a name from capabilities(7), such as SYS_ADMIN"
        raise InputError(f"unknown capability {quoted(spelled)}", advice)
    return name


def _device(device: str) -> str:
    if not (device.isprintable() and _DEVICE.fullmatch(device)):
        raise InputError(
            f"{quoted(device)} is not a device", "write absolute paths, as /dev/fuse or /dev/sdb:/dev/xvdb:rw"
        )
    return device


def _security_option(option: str) -> str:
    name, *value = re.split("[=:]", option, maxsplit=1)
    if name not in _SECURITY_OPTIONS:
        raise InputError(f"unsupported security option {quoted(name)}", f"{remedy(name, _SECURITY_OPTIONS)}")
    if not any(value) and option not in ("no-new-privileges", "writable-cgroups"):
        raise InputError(f"security option {name} has no value", f"write {name}=VALUE")
    if name == "systempaths" and option != UNMASKED_PATHS:
        raise InputError(f"Docker does not know {quoted(option)}", f"write {UNMASKED_PATHS}")
    if name == "seccomp" and value[0] not in ("unconfined", "builtin") and not value[0].startswith("{"):
        return f"seccomp={_seccomp_profile(value[0])}"
    return option


def _seccomp_profile(path: str) -> str:
    """Docker's API takes the profile itself where its command line takes a file."""
    check_json(text := decode(read_file(Path(path)), path), path)
    try:
        return msgspec.json.format(text, indent=-1)
    except (msgspec.DecodeError, RecursionError):
        raise InputError(f"{quoted(path)} is not JSON", "name a seccomp profile, or unconfined") from None
