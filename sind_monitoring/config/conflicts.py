"""The settings of Slurm's files that collide with sind's own, or cannot work in containers."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Literal

from sind_monitoring.config import node_parameters, slurmconf
from sind_monitoring.config.model import ClusterSpec
from sind_monitoring.config.slurmconf import Setting
from sind_monitoring.engine.images.facts import NODE_IMAGES
from sind_monitoring.engine.types import Host

Circumstance = Literal[
    "always",
    "monitored",
    "current Slurm",
    "db",
    "any db",
    "db and munge",
    "no db",
    "no backup",
    "nss_slurm",
    "munge",
    "client ids",
    "no devices",
    "fake GPUs",
    "hybrid",
    "unified",
    "unprivileged",
    "unprivileged GPUs",
]
# Only a setting that stops a daemon or its jobs is refused. To drop one is to warn, and make it a comment.
Action = Literal["refuse", "warn", "drop"]

METRICS_TYPE = "metrics/openmetrics"
HTTP_PARSERS = ("http_parser/libhttp_parser", "http_parser/llhttp_parser")
_URL_PARSERS = ("url_parser/internal", "url_parser/libhttp_parser", HTTP_PARSERS[0], "libhttp_parser")

# A line that sets one of these becomes a comment. sind's own line means the same, or the table refuses it.
REPLACED = (
    *("slurmctldhost", "controlmachine", "controladdr", "backupcontroller", "backupaddr", "cryptotype"),
    *("slurmctldpidfile", "slurmdpidfile", "pidfile"),  # the units choose where a daemon may write these
    "plugstackconfig",  # sind's file includes the site's
)


@dataclass(frozen=True)
class Conflict:
    """`keys` has blanks between them. The row is about a value in which the pattern `values` is found."""

    section: str
    keys: str
    values: str
    why: str
    remedy: str
    when: Circumstance = "always"
    action: Action = "refuse"


def _but(*allowed: str) -> str:
    """Any value but these, which are patterns."""
    return rf"\A(?!(?:{'|'.join(allowed)})\Z)"


def _but_node(name: str, *others: str) -> str:
    """Any value but a node's name, with or without its domain, and the `others`."""
    return _but(rf"{name}(\.[\w-]+\.[\w-]+\.sind)?", *others)


_ANY, _SOME, _YES = "", r"\A(?!.*none).", r"(?i)\A(yes|up|true|1)\Z"
_ELSEWHERE = "names a host that is not the cluster's"
_REMOVE, _OURS, _ADD_DB = "remove it", "remove it, as sind sets it", 'add "db" to the nodes, or remove it'
_NO_DB = "needs a db node"
_HYBRID = "needs unified cgroups, and this host's are hybrid"
_GONE, _NO_HARDWARE = "is gone from Slurm", "needs hardware that the nodes lack"
_LOGS_ERROR = "makes slurmctld log an error"
_NO_HTTP = "leaves Slurm without HTTP, which monitoring needs"
_PRIVILEGE = 'remove it, or give the workers "capAdd: [SYS_ADMIN]"'
_MUNGE_SOCKET = r"(/var)?/run/munge/munge\.socket\.2"

# fmt: off
CONFLICTS = (
    # Hosts and users
    Conflict("main", "SlurmctldHost", _but(r"(controller|controller-backup)(\(\1(\.\S+\.sind)?\))?"),
             _ELSEWHERE, _OURS),
    Conflict("main", "ControlMachine ControlAddr", _but_node("controller"), _ELSEWHERE, _OURS),
    Conflict("main", "BackupController BackupAddr", _but_node("controller-backup"), _ELSEWHERE,
             'remove it, and set "backupController: true" on the controller'),
    Conflict("main", "SlurmctldHost BackupController BackupAddr", "backup", "is not in the cluster",
             'set "backupController: true" on the controller', "no backup", "drop"),
    Conflict("main", "SlurmctldAddr", _but_node("controller"), _ELSEWHERE, _REMOVE),
    Conflict("main", "AccountingStorageHost", _but_node("db"), _ELSEWHERE, _OURS, "any db"),
    Conflict("main", "AccountingStorageBackupHost AccountingStorageExternalHost", ".", _ELSEWHERE, _REMOVE,
             action="drop"),
    Conflict("main", "SlurmUser", _but("slurm"), "is not the user that slurmctld runs as", _OURS),
    Conflict("main", "SlurmdUser", _but("root", "0"), "is not the user that slurmd runs as", _REMOVE),
    Conflict("main", "StateSaveLocation SlurmdSpoolDir", r"\A(?!/.)|\A/etc/slurm(/|\Z)",
             "is no folder that a daemon can write to", _OURS),
    Conflict("main", "SlurmdLogFile", r"\A/etc/slurm/", "is read-only on workers", "use /var/log"),
    Conflict("main", "CommunicationParameters", "(?i)DisableIPv4", "leaves the nodes without an address",
             "remove DisableIPv4"),
    Conflict("slurmdbd", "DbdHost DbdAddr", _but_node("db", "localhost", r"127\.0\.0\.1"), _ELSEWHERE, _OURS),
    Conflict("slurmdbd", "StorageHost", _but("localhost"), "is not where MariaDB runs", _OURS, action="drop"),
    Conflict("slurmdbd", "StoragePort", _but("3306", "0"), "is not MariaDB's port", _REMOVE),
    Conflict("slurmdbd", "StorageType", _but("accounting_storage/mysql"), "is not MariaDB's plugin", _OURS),
    Conflict("slurmdbd", "DbdBackupHost StorageBackupHost", ".", _ELSEWHERE, _REMOVE, action="drop"),
    Conflict("slurmdbd", "SlurmUser", _but("slurm"), "is not the user that slurmdbd runs as", _OURS),
    Conflict("slurmdbd", "StoragePassScript", _ANY, "gives a password that MariaDB lacks", "use StoragePass"),
    # Authentication
    *(row for section in ("main", "slurmdbd") for row in (
        Conflict(section, "AuthType CredType CryptoType", _but("(auth/|cred/|crypto/)?(munge|none)"),
                 "is not munge, which the cluster has a key for",
                 'remove it, and for auth/slurm set "identity: clientIds"', "munge"),
        Conflict(section, "AuthType CredType CryptoType", _but("(auth/|cred/)?slurm"),
                 'does not fit "identity: clientIds"', _OURS, "client ids"),
        Conflict(section, "AuthInfo", rf"(\A(?=/)|socket=)(?!{_MUNGE_SOCKET}(,|\Z))",
                 "names a socket that munged does not listen on", "remove the socket"),
    )),
    Conflict("main", "AccountingStoragePass", _but(_MUNGE_SOCKET, ""),
             "is taken for the socket of a second munged", _REMOVE, "db and munge"),
    Conflict("main", "LaunchParameters", "(?i)disable_send_gids", "keeps the users' groups from the workers",
             'remove disable_send_gids, or "identity"', "nss_slurm"),
    # Accounting
    Conflict("main", "AccountingStorageType", "(?i)none", "leaves the db node unused", _REMOVE, "db", "warn"),
    Conflict("main", "AccountingStorageType", _but("(?i:.*none.*)", "accounting_storage/slurmdbd"),
             "is not slurmdbd, the only storage that Slurm has", 'remove it, and add "db" to the nodes'),
    Conflict("main", "AccountingStorageType", _SOME, _NO_DB, _ADD_DB, "no db"),
    Conflict("main", "AccountingStorageEnforce", _but("0", "(?i:none)", ""), _NO_DB, _ADD_DB, "no db",
             "drop"),
    Conflict("main", "AccountingStorageTRES", r"(?i)(gres|license|bb|ic)/", _NO_DB, _ADD_DB, "no db"),
    # Cgroups and privileges
    Conflict("main", "ProctrackType", "cgroup", _HYBRID, _OURS, "hybrid"),
    Conflict("main", "TaskPlugin", "cgroup", _HYBRID, "remove task/cgroup", "hybrid"),
    Conflict("main", "JobAcctGatherType", "cgroup", _HYBRID, _OURS, "hybrid"),
    Conflict("main", "PrologFlags", "(?i)contain|x11|runinjob", f"{_LOGS_ERROR} on hybrid cgroups",
             "remove Contain, X11 and RunInJob", "hybrid", "warn"),
    Conflict("main", "TaskPluginParam", "(?i)OOMKillStep|SlurmdSpecOverride", _HYBRID, _REMOVE, "hybrid"),
    Conflict("cgroup", "CgroupPlugin", _but("disabled"), _HYBRID, _OURS, "hybrid"),
    Conflict("cgroup", "CgroupPlugin", "v1", "does not fit this host's unified cgroups", _OURS, "unified"),
    Conflict("cgroup", "CgroupMountpoint", _but("/sys/fs/cgroup/?"), "is not where a node has them", _REMOVE,
             "unified"),
    Conflict("cgroup", "ConstrainDevices", _YES, "loads a BPF program, which a container may not", _PRIVILEGE,
             "unprivileged GPUs"),
    Conflict("main", "NamespaceType JobContainerType", _SOME, "makes mounts, which a container may not",
             _PRIVILEGE, "unprivileged"),
    # Hardware
    Conflict("main", "AcctGatherEnergyType AcctGatherFilesystemType", _SOME, _NO_HARDWARE, _REMOVE,
             "no devices", "drop"),
    Conflict("main", "AcctGatherInterconnectType AcctGatherInfinibandType", "ofed", _NO_HARDWARE, _REMOVE,
             "no devices", "drop"),
    Conflict("main", "SwitchType", r"\A(?!.*(none|nvidia_imex)).", _NO_HARDWARE, _REMOVE, "no devices"),
    Conflict("gres", "AutoDetect", _but("(?i:off)"), "looks for real GPUs", _REMOVE, "fake GPUs"),
    # What Slurm has dropped: first what it stops at, then what it logs an error for
    Conflict("main", """SallocDefaultCommand AccountingStorageLoc CacheGroups CheckpointType JobCheckpointDir
             MemLimitEnforce SchedulerPort""", _ANY, _GONE, _REMOVE, "current Slurm"),
    Conflict("main", "FastSchedule", _but("1"), _GONE, _REMOVE, "current Slurm"),
    Conflict("main", "AccountingStoreJobComment", _YES, _GONE, "write AccountingStoreFlags=job_comment",
             "current Slurm"),
    Conflict("main", "SelectType", "cons_res", _GONE, "write select/cons_tres", "current Slurm"),
    Conflict("cgroup", """AllowedKmemSpace CgroupReleaseAgentDir ConstrainKmemSpace MaxKmemPercent
             MinKmemSpace TaskAffinity""", _ANY, _GONE, _REMOVE, "current Slurm"),
    Conflict("main", """AccountingStorageUser CoreSpecPlugin ExtSensorsFreq ExtSensorsType FastSchedule
             GetEnvTimeout JobCredentialPrivateKey JobCredentialPublicCertificate PowerParameters
             PowerPlugin""", _ANY, _GONE, _REMOVE, "current Slurm", "drop"),
    Conflict("cgroup", "CgroupAutomount", _ANY, _GONE, _REMOVE, "current Slurm", "drop"),
    Conflict("main", "SbcastParameters", _ANY, "has been renamed", "write BcastParameters", "current Slurm",
             "warn"),
    Conflict("main", "KeepAliveTime", _ANY, "has moved", "add keepalivetime= to CommunicationParameters",
             "current Slurm", "warn"),
    Conflict("main", "CommunicationParameters", "(?i)NoAddrCache", f"has an option that {_GONE}",
             "remove NoAddrCache", "current Slurm", "warn"),
    Conflict("main", "SlurmctldParameters", "(?i)cloud_reg_addrs", f"has an option that {_GONE}",
             "remove cloud_reg_addrs", "current Slurm", "warn"),
    # Monitoring
    Conflict("main", "MetricsType", _but(METRICS_TYPE), "is not the plugin that monitoring reads",
             f"remove it, as sind sets {METRICS_TYPE}", "monitored"),
    Conflict("main", "CommunicationParameters", "(?i)disable_http",
             "turns off the HTTP endpoints that monitoring reads", "remove disable_http", "monitored"),
    Conflict("main", "HttpParserType", _but(*HTTP_PARSERS), _NO_HTTP, f"remove it, or use {HTTP_PARSERS[0]}",
             "monitored"),
    Conflict("main", "UrlParserType", _but(*_URL_PARSERS), _NO_HTTP, f"remove it, or use {_URL_PARSERS[0]}",
             "monitored"),
    Conflict("main", "MetricsAuthUsers", _ANY,
             "makes the metrics ask for a token, which monitoring does not have", _REMOVE, "monitored"),
)
# fmt: on


def find(section: str, key: str, value: str, given: Collection[Circumstance]) -> Conflict | None:
    """The first row that is about a setting under these circumstances."""
    for row in CONFLICTS:
        applies = row.when in given and row.section == section and key.lower() in row.keys.lower().split()
        if applies and re.search(row.values, value):
            return row
    return None


def circumstances(spec: ClusterSpec, host: Host | None) -> set[Circumstance]:
    """Without a host, those that hold on any."""
    workers = [worker.hardware for worker in spec.managed_nodes("worker")]
    unprivileged = any({"SYS_ADMIN", "ALL"}.isdisjoint(worker.cap_add) for worker in workers)
    gpus = any(one.name == "gpu" for worker in workers for one in node_parameters.gres_of(worker, spec.slurm))
    devices = any(worker.devices for worker in workers)
    unified = host is not None and host.cgroup_version == 2
    holds: dict[Circumstance, bool] = {
        "always": True,
        "monitored": spec.monitoring is not None,
        # Of another image, nothing is known yet. Its own Slurm is asked later.
        "current Slurm": spec.monitoring is not None
        or spec.controller.hardware.image in NODE_IMAGES.values(),
        "db": bool(spec.managed_nodes("db")),
        "any db": any(node.role == "db" for node in spec.nodes),
        "db and munge": bool(spec.managed_nodes("db")) and spec.identity.mode != "clientIds",
        "nss_slurm": spec.identity.mode != "local",
        "no db": not any(node.role == "db" for node in spec.nodes),
        "no backup": len(spec.managed_nodes("controller")) < 2,
        "munge": spec.identity.mode != "clientIds",
        "client ids": spec.identity.mode == "clientIds",
        "no devices": not devices,
        "fake GPUs": gpus and not devices,
        "hybrid": host is not None and not unified,
        "unified": unified,
        "unprivileged": unprivileged,
        # Slurm loads no program for a node without GRES devices, and none at all on hybrid cgroups.
        "unprivileged GPUs": unified and unprivileged and gpus,
    }
    return {name for name, is_so in holds.items() if is_so}


def check(spec: ClusterSpec, given: Collection[Circumstance]) -> list[str]:
    """Raises a refusal, or returns the warnings."""
    warnings = []
    for section in dict.fromkeys(row.section for row in CONFLICTS):
        for setting, row in _found(spec, section, given):
            if row.action == "refuse":
                slurmconf.refuse(setting, row.why, row.remedy)
            why = f"{row.why}, so sind leaves it out" if row.action == "drop" else row.why
            warnings.append(slurmconf.warning(setting, why, row.remedy))
    return warnings


def dropped(spec: ClusterSpec, section: str) -> list[str]:
    """The keys, in lower case, whose lines become comments."""
    found = _found(spec, section, circumstances(spec, None))
    return [*REPLACED, *(setting.key.lower() for setting, row in found if row.action == "drop")]


def _found(
    spec: ClusterSpec, section: str, given: Collection[Circumstance]
) -> Iterator[tuple[Setting, Conflict]]:
    for setting in _in_force(spec, f"slurm.{section}"):
        if row := find(section, setting.key, setting.value, given):
            yield setting, row


def _in_force(spec: ClusterSpec, name: str) -> Iterator[Setting]:
    """The last line for a key wins, but each SlurmctldHost counts, as does a key within a record."""
    last = slurmconf.effective(spec.slurm, name)
    for line in slurmconf.lines(spec.slurm, name):
        if line.key == "slurmctldhost" or line.key not in last or last[line.key] == line.settings[0]:
            yield from line.settings
