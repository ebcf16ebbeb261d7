"""The files of a cluster's /etc/slurm. Nothing here needs Docker."""

import re
from collections.abc import Mapping

from sind_monitoring.cluster import job_hooks
from sind_monitoring.cluster.context import STATE_FOLDER
from sind_monitoring.config import slurmconf
from sind_monitoring.config.model import MIB, ClusterSpec, Section, SlurmPorts
from sind_monitoring.engine.images.facts import NodeImage
from sind_monitoring.engine.types import Host
from sind_monitoring.realm.names import CONFIG_FOLDER
from sind_monitoring.render.environment import render

NODES_FILE = "sind-nodes.conf"
JWT_KEY = "jwt_hs256.key"
SPOOL_FOLDER = "/var/spool/slurmd"
DATABASE = "slurm_acct_db"
# The files that only Slurm's own user may read.
PRIVATE = ("slurmdbd.conf", JWT_KEY)

Settings = dict[str, object]


def files(
    spec: ClusterSpec, ports: SlurmPorts, host: Host, images: Mapping[str, NodeImage]
) -> dict[str, str]:
    """By path within the folder. `images` may be empty, which stands for our own image."""
    if not spec.managed:
        return {}
    used = [images[node.hardware.image] for node in spec.nodes if node.managed and images]
    sections = spec.slurm
    controllers = (
        [] if "slurmctldhost" in slurmconf.effective(sections.main) else spec.managed_nodes("controller")
    )
    hooked = job_hooks.settings(spec, used)
    main = slurmconf.without(sections.main, "jobcomptype") if hooked else sections.main
    result = {
        **_file("slurm", main, _main(spec, ports, host, used), [node.name for node in controllers]),
        NODES_FILE: nodes_file(spec),
        **_file("cgroup", sections.cgroup, _cgroup(host, used)),
        **_plugstack(sections.plugstack, job_hooks.plugstack(spec)),
        **job_hooks.slurm_files(spec, used),
    }
    for name, section in (("gres", sections.gres), ("topology", sections.topology)):
        if section:
            result |= _file(name, section, {})
    if spec.managed_nodes("db"):
        result |= _file("slurmdbd", sections.slurmdbd, _slurmdbd(spec, ports))
    return result


def nodes_file(spec: ClusterSpec) -> str:
    main, workers = spec.slurm.main, spec.managed_nodes("worker")
    shares = [max(1, worker.hardware.memory // MIB // worker.hardware.cpus) for worker in workers]
    has_own = not {"defmempercpu", "defmempernode"}.isdisjoint(slurmconf.effective(main))
    return render(
        f"slurm/{NODES_FILE}",
        workers=workers,
        memory_per_cpu=0 if has_own else min(shares, default=0),
        partition=not slurmconf.defines_partition(main, "all"),
        is_default=not slurmconf.has_default_partition(main),
    )


def database_script(spec: ClusterSpec) -> str:
    """The SQL that makes the database and the account that slurmdbd.conf names."""
    own = {key: setting.value for key, setting in slurmconf.effective(spec.slurm.slurmdbd).items()}
    return render(
        "mariadb/set-up.sql",
        database=own.get("storageloc", DATABASE),
        user=own.get("storageuser", "slurm"),
        password=own.get("storagepass", ""),
    )


def _main(spec: ClusterSpec, ports: SlurmPorts, host: Host, images: list[NodeImage]) -> Settings:
    own = slurmconf.effective(spec.slurm.main)
    settings: Settings = {
        "ClusterName": spec.name,
        "SlurmUser": "slurm",
        "StateSaveLocation": STATE_FOLDER,
        "SlurmdSpoolDir": SPOOL_FOLDER,
        "SlurmctldPidFile": "/run/slurmctld/slurmctld.pid",
        "PlugStackConfig": f"{CONFIG_FOLDER}/plugstack.conf",
        "ReturnToService": 2,
        "MailProg": "/bin/true",
        # A worker has the CPUs and memory that the cluster file gives it, whatever the host has.
        "SlurmdParameters": "config_overrides",
        # Test jobs are short, and by default each waits up to 3 s for the scheduler.
        "SchedulerParameters": "batch_sched_delay=0",
        "SlurmdSyslogDebug": own["slurmddebug"].value if "slurmddebug" in own else "info",
    }
    if host.cgroup_version == 2:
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
            "JobAcctGatherType": "jobacct_gather/cgroup"
            if host.cgroup_version == 2
            else "jobacct_gather/linux",
            # At the default of 30 s, a short job has no memory figure, and at 1 s Slurm refuses a job that
            # asks for a longer period. At -2 it samples each second and refuses none; -1 means unset.
            "JobAcctGatherFrequency": "task=-2",
        }
    return settings | job_hooks.settings(spec, images) | _jwt(spec)


def _jwt(spec: ClusterSpec) -> Settings:
    if not spec.managed_nodes("api"):
        return {}
    return {"AuthAltTypes": "auth/jwt", "AuthAltParameters": f"jwt_key={CONFIG_FOLDER}/{JWT_KEY}"}


def _cgroup(host: Host, images: list[NodeImage]) -> Settings:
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


def _slurmdbd(spec: ClusterSpec, ports: SlurmPorts) -> Settings:
    return {
        "AuthType": "auth/munge",
        "DbdHost": "db",
        "DbdPort": ports.slurmdbd,
        "SlurmUser": "slurm",
        "PidFile": "/run/slurmdbd/slurmdbd.pid",
        "StorageType": "accounting_storage/mysql",
        "StorageHost": "localhost",
        "StorageLoc": DATABASE,
        "StorageUser": "slurm",
        **_jwt(spec),
    }


def _file(
    name: str, section: Section, defaults: Settings, controllers: list[str] | None = None
) -> dict[str, str]:
    """Our defaults, then the user's text or an include of each fragment. Slurm objects to a key set twice."""
    own = slurmconf.effective(section)
    fragments = _fragments(name, section)
    text = render(
        "slurm/section.conf" if controllers is None else "slurm/slurm.conf",
        controllers=controllers,
        defaults={key: value for key, value in defaults.items() if key.lower() not in own},
        extra=section
        if isinstance(section, str)
        else "\n".join(f"include {CONFIG_FOLDER}/{path}" for path in fragments),
    )
    return {f"{name}.conf": text, **fragments}


def _plugstack(section: Section, ours: str) -> dict[str, str]:
    """The glob also takes up a file that a test drops in later."""
    own = section if isinstance(section, str) else ""
    extra = f"{ours}include {CONFIG_FOLDER}/plugstack.conf.d/*.conf\n{own}"
    return {
        "plugstack.conf": render("slurm/section.conf", defaults={}, extra=extra),
        **_fragments("plugstack", section),
    }


def _fragments(name: str, section: Section) -> dict[str, str]:
    if isinstance(section, str):
        return {}
    return {f"{name}.conf.d/{key}.conf": section[key].rstrip("\n") + "\n" for key in sorted(section)}
