"""sind's settings for Slurm: defaults that a site's lines displace, and items that it adds to lists."""

import re
from collections.abc import Mapping

from sind_monitoring.cluster import accounting, gres, identity
from sind_monitoring.cluster.context import STATE_FOLDER
from sind_monitoring.config import slurmconf
from sind_monitoring.config.model import ClusterSpec, SlurmPorts
from sind_monitoring.config.needs import JWT_KEY as JWT_KEY
from sind_monitoring.engine.images.facts import NodeImage
from sind_monitoring.engine.types import Host
from sind_monitoring.realm.names import CONFIG_FOLDER

SPOOL_FOLDER = "/var/spool/slurmd"

Settings = dict[str, object]


def main(spec: ClusterSpec, ports: SlurmPorts, host: Host, images: list[NodeImage]) -> Settings:
    own = slurmconf.effective(spec.slurm)
    settings: Settings = {
        "ClusterName": spec.name,
        "SlurmUser": "slurm",
        "StateSaveLocation": STATE_FOLDER,
        "SlurmdSpoolDir": SPOOL_FOLDER,
        "SlurmctldPidFile": "/run/slurmctld/slurmctld.pid",
        "PlugStackConfig": f"{CONFIG_FOLDER}/plugstack.conf",
        "ReturnToService": 2,
        "MailProg": "/bin/true",
        # Test jobs are short, and by default each waits up to 3 s for the scheduler.
        "SchedulerParameters": "batch_sched_delay=0",
        "SlurmdSyslogDebug": own["slurmddebug"].value if "slurmddebug" in own else "info",
    }
    if uses_cgroups(spec, host):
        settings |= {"ProctrackType": "proctrack/cgroup", "TaskPlugin": "task/cgroup"}
    else:
        settings |= {"ProctrackType": "proctrack/linuxproc"}
    if images and all("mpi_pmix" in image.plugins for image in images):
        settings["MpiDefault"] = "pmix"
    if spec.monitoring:
        settings["MetricsType"] = "metrics/openmetrics"
    if len(spec.managed_nodes("controller")) > 1:
        settings["SlurmctldTimeout"] = 20
    if spec.managed_nodes("db"):
        settings |= {
            "AccountingStorageType": "accounting_storage/slurmdbd",
            "AccountingStorageHost": "db",
            "AccountingStoragePort": ports.slurmdbd,
            "JobAcctGatherType": f"jobacct_gather/{_gatherer(spec, host)}",
            # At the default of 30 s, a short job has no memory figure, and at 1 s Slurm refuses a job that
            # asks for a longer period. At -2 it samples each second and refuses none; -1 means unset.
            "JobAcctGatherFrequency": "task=-2",
        }
    return settings | identity.settings(spec)


def uses_cgroups(spec: ClusterSpec, host: Host) -> bool:
    plugin = slurmconf.listed(slurmconf.effective(spec.slurm, "slurm.cgroup"), "cgroupplugin")
    return host.cgroup_version == 2 and plugin != ["disabled"]


def confines_memory(spec: ClusterSpec, host: Host) -> bool:
    tasks = slurmconf.listed(slurmconf.effective(spec.slurm), "taskplugin") or ["cgroup"]
    asked = slurmconf.listed(slurmconf.effective(spec.slurm, "slurm.cgroup"), "constrainramspace")
    return uses_cgroups(spec, host) and "cgroup" in "".join(tasks) and all(map(slurmconf.is_true, asked))


def _gatherer(spec: ClusterSpec, host: Host) -> str:
    """Only the one that reads /proc can tell shared memory apart."""
    options = slurmconf.listed(slurmconf.effective(spec.slurm), "jobacctgatherparams")
    return (
        "cgroup"
        if uses_cgroups(spec, host) and {"usepss", "noshared", "noshare"}.isdisjoint(options)
        else "linux"
    )


def lists(spec: ClusterSpec, section: str = "main") -> Settings:
    """The settings that must have items of ours beside the site's."""
    return extended(slurmconf.effective(spec.slurm, f"slurm.{section}"), _needed_items(spec, section))


def extended(own: Mapping[str, slurmconf.Setting], needed: Mapping[str, list[str]]) -> Settings:
    """Those settings that lack some of the `needed` items, with these added."""
    merged: Settings = {}
    for key, items in needed.items():
        given = own[key.lower()].value.split(",") if key.lower() in own else []
        names = {item.partition("=")[0].lower() for item in given}
        if lacking := [item for item in dict.fromkeys(items) if item.partition("=")[0].lower() not in names]:
            merged[key] = ",".join(filter(None, (*given, *lacking)))
    return merged


def of_gres(spec: ClusterSpec) -> dict[str, list[str]]:
    """slurmctld stops at a TRES of ours if it has no database to store it in."""
    storage = "".join(slurmconf.listed(slurmconf.effective(spec.slurm), "accountingstoragetype"))
    stores = spec.managed_nodes("db") and "none" not in storage
    tres = [*gres.tres(spec), *accounting.limited_tres(spec)] if stores else []
    return {"GresTypes": gres.types(spec), "AccountingStorageTRES": tres}


def uses_jwt(spec: ClusterSpec) -> bool:
    """Whether slurmrestd or the site's own settings ask for tokens."""
    sections = (slurmconf.effective(spec.slurm, f"slurm.{name}") for name in ("main", "slurmdbd"))
    asked = any("auth/jwt" in slurmconf.listed(own, "authalttypes") for own in sections)
    return asked or bool(spec.managed_nodes("api"))


def _needed_items(spec: ClusterSpec, section: str) -> dict[str, list[str]]:
    jwt, client_ids = uses_jwt(spec), spec.identity.mode == "clientIds"
    # slurmdbd takes slurmctld's tokens only with the same key.
    given = slurmconf.effective(spec.slurm).get("authaltparameters")
    own_key = re.search("jwt_key=[^,]+", given.value) if given else None
    key = [
        own_key[0] if own_key else f"jwt_key={CONFIG_FOLDER}/{JWT_KEY}",
        *["use_jwt_client_ids"] * client_ids,
    ]
    needed = {
        "AuthAltTypes": ["auth/jwt"] * jwt,
        "AuthAltParameters": key * jwt,
        "AuthInfo": ["use_client_ids"] * client_ids,
    }
    if section != "main":
        return needed
    own = slurmconf.effective(spec.slurm)
    # A configless slurmctld reads plugstack.conf too, and objects to its globs.
    flags = ["GLOB_SILENCE"] * ("enable_configless" in slurmconf.listed(own, "slurmctldparameters"))
    return needed | {
        # The first lemon sets NO_CONF_HASH only if the key is free, as Slurm objects to one set twice.
        "DebugFlags": [*flags, "NO_CONF_HASH"] if flags or "debugflags" in own else [],
        # A worker has the CPUs and memory that the cluster file gives it, whatever the host has.
        "SlurmdParameters": ["config_overrides"],
        "LaunchParameters": ["enable_nss_slurm"] * (spec.identity.mode != "local"),
        **of_gres(spec),
    }


def cgroup(host: Host, images: list[NodeImage]) -> Settings:
    if host.cgroup_version != 2:
        # The cgroup v2 tree of a hybrid host has no controllers, which is fatal to Slurm's plugin.
        return {"CgroupPlugin": "disabled"}
    settings: Settings = {
        "CgroupPlugin": "autodetect",
        "ConstrainRAMSpace": "yes",
        "ConstrainSwapSpace": "yes",
    }
    # A key that any one node's Slurm does not know is fatal to it.
    versions = [tuple(map(int, re.findall(r"\d+", image.slurm_version)[:3])) for image in images]
    if all(version >= (26, 5) for version in versions):
        settings["EnableExtraControllers"] = "io,pids"
    if all(version >= (26, 5, 2) for version in versions):
        settings["CgroupJobIdPaths"] = "yes"
    return settings


def slurmdbd(spec: ClusterSpec, ports: SlurmPorts) -> Settings:
    return {
        "AuthType": identity.settings(spec).get("AuthType", "auth/munge"),
        "DbdHost": "db",
        "DbdPort": ports.slurmdbd,
        "SlurmUser": "slurm",
        "PidFile": "/run/slurmdbd/slurmdbd.pid",
        "StorageType": "accounting_storage/mysql",
        "StorageHost": "localhost",
        "StorageLoc": accounting.DATABASE,
        "StorageUser": "slurm",
    }
