"""What must hold of a cluster's settings and images before anything is created."""

import re
from collections.abc import Iterable, Mapping

from sind_monitoring.config import conflicts, slurmconf
from sind_monitoring.config.model import ClusterSpec, NodeSpec, SlurmPorts, User
from sind_monitoring.config.roles import ROLES, Role
from sind_monitoring.config.slurmconf import Setting, refuse
from sind_monitoring.console import log
from sind_monitoring.engine.images.facts import NodeImage
from sind_monitoring.errors import InputError
from sind_monitoring.text import listed, quoted

OLDEST_SLURM = (26, 5)
# Two of the default intervals at which a controller asks squeue for the jobs that have ended.
LEAST_JOB_AGE = 30

# Slurm looks for these anywhere in PrivateData's value. Other values hide nothing.
_PRIVATE = re.compile("account|event|job|node|partition|reservation|usage|user|all", re.IGNORECASE)
_DECISIVE_KEY = re.compile(
    r"\b(Metrics(Type|Parameters|AuthUsers)|PrivateData|CommunicationParameters|(Http|Url)ParserType)\b",
    re.IGNORECASE,
)


def ports(spec: ClusterSpec) -> SlurmPorts:
    """The ports that the daemons listen on. Either of DbdPort and AccountingStoragePort moves slurmdbd."""
    main = slurmconf.effective(spec.slurm)
    listens = slurmconf.effective(spec.slurm, "slurm.slurmdbd").get("dbdport")
    connects = main.get("accountingstorageport")
    if listens and connects and _port(listens) != _port(connects):
        refuse(connects, f"differs from DbdPort in {listens.where}", "use one port for both")
    slurmctld, slurmd, slurmdbd = main.get("slurmctldport"), main.get("slurmdport"), listens or connects
    usual = SlurmPorts()
    return SlurmPorts(
        slurmctld=_first_port(slurmctld) if slurmctld else usual.slurmctld,
        slurmd=_port(slurmd) if slurmd else usual.slurmd,
        slurmdbd=_port(slurmdbd) if slurmdbd else usual.slurmdbd,
    )


def _port(setting: Setting) -> int:
    """Reads a number as Slurm does here: 0x starts hexadecimal, 0 octal, and k multiplies by 1024."""
    match = re.fullmatch(
        r"\+?(?:0x([0-9a-f]{1,8})|0([0-7]{1,8})|([1-9][0-9]{0,8}))(k?)", setting.value.lower()
    )
    port = 0
    if match:
        port = int(match[1] or match[2] or match[3], 16 if match[1] else 8 if match[2] else 10)
        port *= 1024 if match[4] else 1
    if not 1 <= port <= 65535:
        refuse(setting, "is not a port", "use a number from 1 to 65535")
    return port


def _first_port(setting: Setting) -> int:
    match = re.fullmatch(r"\+?([0-9]{1,8})(?:-([0-9]{1,8}))?", setting.value)
    if not (match and 1 <= int(match[1]) < int(match[2] or 65536) and int(match[2] or 0) <= 65535):
        refuse(setting, "is not a port", "use a number from 1 to 65535, or a rising range such as 6820-6825")
    return int(match[1])


def check_monitoring(spec: ClusterSpec) -> None:
    """Refuses a cluster whose slurmctld would not serve its metrics over HTTP without a token."""
    if not spec.managed:
        raise InputError(
            "an unmanaged cluster cannot be monitored, as sind writes no slurm.conf for it",
            'remove "managed: false" from the controller, or turn monitoring off',
        )
    lines = list(slurmconf.lines(spec.slurm))
    for line in lines:
        if line.rest and _DECISIVE_KEY.search(line.text):
            raise InputError(
                f"{line.where}: Slurm cannot parse {quoted(line.text)}", "write one Key=Value on each line"
            )
    conflicts.check(spec, ["monitored"])
    _check_private_data(slurmconf.effective(spec.slurm))
    ports(spec)
    for line in lines:
        if line.include is not None and slurmconf.within_folder(line.include) not in spec.slurm.files:
            log.warning(
                "%s: the included file %s is not checked beforehand; "
                "keep ports and settings that bear on metrics in slurm.main itself",
                line.where,
                quoted(line.include),
            )


def forgetful(spec: ClusterSpec) -> str | None:
    """Why the job history of a monitored cluster without the completion hook may lack jobs."""
    setting = slurmconf.effective(spec.slurm).get("minjobage")
    least = max(LEAST_JOB_AGE, 2 * ((spec.monitoring and spec.monitoring.interval) or 0))
    if not (setting and setting.value.isdecimal() and 0 < int(setting.value) < least):
        return None
    own = slurmconf.has_completion_plugin(spec.slurm)
    cause = "sets its own JobCompType" if own else "has a controller without Slurm's jobcomp/lua plugin"
    return (
        f'cluster "{spec.name}" {cause}, and with MinJobAge={setting.value} Slurm may forget a job before '
        f"sind has recorded it; raise MinJobAge to {least}"
    )


def _check_private_data(settings: Mapping[str, Setting]) -> None:
    if (setting := settings.get("privatedata")) and _PRIVATE.search(setting.value):
        parameters = settings.get("metricsparameters")
        if not parameters:
            refuse(setting, "makes the metrics ask for a token", "add MetricsParameters=ignore_private_data")
        if "ignore_private_data" not in parameters.value.lower().split(","):
            refuse(
                setting,
                "makes the metrics ask for a token",
                f"add ignore_private_data to the MetricsParameters of {parameters.where}",
            )


def check_images(nodes: Iterable[NodeSpec], images: Mapping[str, NodeImage], *, monitoring: bool) -> None:
    """Refuses an image that cannot run its nodes. `images` is keyed by each node's `hardware.image`."""
    managed: dict[str, NodeImage] = {}
    for node in nodes:
        image = images[node.hardware.image]
        if node.managed:
            managed[image.requested] = image
            if monitoring and image.slurm_version:
                _check_serves_http(image, node.role)
        _check_programs(image, node)
    for user in ("slurm", "munge"):
        _check_same_uid(user, managed.values())


def _check_serves_http(image: NodeImage, role: Role) -> None:
    refusal = f"image {image.requested} cannot serve monitoring"
    needed = "{}.{:02}".format(*OLDEST_SLURM)
    version = re.match(r"(\d+)\.(\d+)", image.slurm_version)
    if not version:
        raise InputError(
            f"{refusal}: {quoted(image.slurm_version)} is not a Slurm version", f"use Slurm {needed} or later"
        )
    if (int(version[1]), int(version[2])) < OLDEST_SLURM:
        raise InputError(
            f"{refusal}: Slurm {image.slurm_version} is older than {needed}, which monitoring needs"
        )
    if role == "controller" and "metrics_openmetrics" not in image.plugins:
        raise InputError(
            f"{refusal}: its Slurm has no OpenMetrics plugin, which monitoring needs",
            "install metrics_openmetrics.so in it",
        )
    parsers = [parser.replace("/", "_") for parser in conflicts.HTTP_PARSERS]
    if set(ROLES[role].probes) - {"tcp"} and image.plugins.isdisjoint(parsers):
        raise InputError(
            f"{refusal}: its Slurm has no HTTP parser plugin, which monitoring needs",
            "build Slurm with llhttp or libhttp-parser",
        )


def _check_programs(image: NodeImage, node: NodeSpec) -> None:
    refusal = f"image {image.requested} cannot run node {node.name}"
    if "init" not in image.programs:
        raise InputError(f"{refusal}: it has no /sbin/init", "install systemd in it")
    if not node.managed:
        return
    role = ROLES[node.role]
    missing = [program for program in role.programs if program not in image.programs]
    missing += [f"{user} user" for user in ("slurm", "munge") if user not in image.users]
    if not image.slurm_version:
        missing = ["Slurm"]
    if missing:
        otherwise = 'set "managed: false" on the node' if role.daemon else "use another image"
        raise InputError(f"{refusal}: it has no {listed(missing)}", f"add what is missing, or {otherwise}")


def _check_same_uid(user: str, images: Iterable[NodeImage]) -> None:
    """The nodes share munge's key and Slurm's files, and Slurm trusts its own user by uid."""
    owners = {image.users[user][0]: image.requested for image in images}
    if len(owners) > 1:
        (uid, image), (other_uid, other), *_ = owners.items()
        raise InputError(
            f"user {user} has uid {uid} in image {image} but {other_uid} in image {other}",
            "use images that agree on it",
        )


def check_users(users: Iterable[User], images: Mapping[str, NodeImage]) -> None:
    """Refuses a user whose name or uid an image has given away."""
    for user in users:
        for image in images.values():
            if user.name in image.users:
                raise InputError(
                    f'image {image.requested} already has a user "{user.name}"',
                    'remove that user from "users", or choose another name',
                )
            for name, (uid, gid) in image.users.items():
                if user.uid in (uid, gid):
                    raise InputError(
                        f"image {image.requested} already uses {user.uid} as the "
                        f"{'uid' if uid == user.uid else 'gid'} of {quoted(name)}",
                        f'give user "{user.name}" another uid',
                    )
