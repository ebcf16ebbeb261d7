"""What a change of Slurm's files takes, and which ones would cost jobs.

Since 23.11 a reconfigure starts slurmctld and every slurmd anew, so it serves for all that is not here.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sind_monitoring.config import slurmconf
from sind_monitoring.config.model import SECTIONS, SiteFile, SlurmSections
from sind_monitoring.config.node_parameters import LAYOUT
from sind_monitoring.operations.apply import files
from sind_monitoring.operations.apply.model import Obstacle
from sind_monitoring.operations.apply.spec import ANEW
from sind_monitoring.records.gres import parse_gres
from sind_monitoring.records.nodes import SlurmNode
from sind_monitoring.text import some

WAIT = "wait for them, or cancel them"

# By section: keys with the value that Slurm takes without them.
# The daemons' state, or their ways to find and trust each other, depend on these.
_FIXED = {
    "main": {
        **dict.fromkeys(("ClusterName", "StateSaveLocation", "SlurmdSpoolDir", "SlurmctldAddr"), ""),
        **dict.fromkeys(("SlurmUser", "AccountingStorageType", "AccountingStorageHost", "TLSType"), ""),
        "SlurmdUser": "root",
        "AuthType": "munge",
        "CredType": "munge",
    },
    "slurmdbd": {
        **dict.fromkeys(("StorageLoc", "StorageUser", "StoragePass", "StorageHost", "SlurmUser"), ""),
        "AuthType": "munge",
    },
}
# slurm.conf(5): every job is lost, as each plugin saves them in its own format.
_LOSES_QUEUE = {"main": {"SelectType": "cons_tres", "SwitchType": "", "BurstBufferType": ""}}
# A new slurmd would look for the processes and mounts of running jobs in the wrong place.
_LOSES_RUNNING = {
    "main": {"ProctrackType": "", "NamespaceType": "", "JobContainerType": "", "HashPlugin": "k12"},
    "cgroup": {
        "CgroupPlugin": "autodetect",
        "CgroupMountpoint": "",
        "CgroupJobIdPaths": "no",
        "CgroupSlice": "",
    },
}
# scontrol(1): a reconfigure keeps the listening sockets and the means of authentication.
_RESTARTS = {
    "CommunicationParameters": ("slurmctld", "slurmd"),
    **dict.fromkeys(("AuthInfo", "AuthAltTypes", "AuthAltParameters"), ("slurmctld", "slurmrestd")),
}


class Job(NamedTuple):
    """One that has not ended. `nodes` is empty while it is pending."""

    id: str
    user: str
    account: str
    qos: str
    partitions: Sequence[str]
    nodes: Sequence[str]


@dataclass(frozen=True)
class Config:
    """The files of /etc/slurm, read as Slurm reads them."""

    sections: SlurmSections

    @classmethod
    def of(cls, tree: files.Tree) -> "Config":
        texts = {name: files.text(tree.get(path)) for name, path in SECTIONS.items()}
        others = {
            path: SiteFile(file.content) for path, file in tree.items() if isinstance(file.content, bytes)
        }
        return cls(SlurmSections(**texts, files=others))

    def value(self, section: str, key: str) -> str:
        setting = slurmconf.effective(self.sections, f"slurm.{section}").get(key.lower())
        return setting.value if setting else ""

    def paths(self, section: str) -> set[str]:
        return {SECTIONS[section], *slurmconf.included(self.sections, f"slurm.{section}")}

    def partitions(self) -> set[str]:
        return {
            line.settings[0].value for line in slurmconf.lines(self.sections) if line.key == "partitionname"
        }

    def nodes(self) -> dict[str, dict[str, str]]:
        """Each node's parameters by their keys in lower case, with those of NodeName=DEFAULT."""
        found: dict[str, dict[str, str]] = {}
        defaults: dict[str, str] = {}
        for line in slurmconf.lines(self.sections):
            if line.key == "nodename":
                own = defaults | {setting.key.lower(): setting.value for setting in line.settings[1:]}
                if line.settings[0].value.upper() == "DEFAULT":
                    defaults = own
                else:
                    found |= dict.fromkeys(slurmconf.hostlist(line.settings[0]), own)
        return found

    def gres(self, node: str) -> list[dict[str, str]]:
        """The lines of gres.conf that hold on a node."""
        return [
            {key: setting.value for key, setting in line.by_key.items() if key != "nodename"}
            for line in slurmconf.lines(self.sections, "slurm.gres")
            if "nodename" not in line.by_key or node in slurmconf.hostlist(line.by_key["nodename"])
        ]


def daemons(before: files.Tree, after: files.Tree) -> tuple[bool, set[str]]:
    """Whether a reconfigure is needed, and the daemons to restart. A script is read at each run."""
    old, new = Config.of(before), Config.of(after)
    changed = files.edits(before, after)
    of_database = (old.paths("slurmdbd") | new.paths("slurmdbd")) - new.paths("main")
    scripts = {
        path
        for path, file in changed.items()
        if file and file.mode & 0o100 and files.text(file).startswith("#!") and not path.endswith(".lua")
    }
    restarts = {
        daemon
        for key, affected in _RESTARTS.items()
        if old.value("main", key) != new.value("main", key)
        for daemon in affected
    }
    if of_database & changed.keys():  # SIGHUP would leave its plugins as they are
        restarts.add("slurmdbd")
    if any(_cores(old, node) != _cores(new, node) for node in new.nodes()):  # gres.conf(5)
        restarts.add("slurmctld")
    return bool(changed.keys() - of_database - scripts), restarts


def _cores(config: Config, node: str) -> list[str]:
    return [line["cores"] for line in config.gres(node) if "cores" in line]


def obstacles(
    old: Config, new: Config, jobs: Sequence[Job], nodes: Mapping[str, SlurmNode]
) -> Iterator[Obstacle]:
    running = [job for job in jobs if job.nodes]
    yield from (Obstacle(f"{key} cannot change in place", ANEW) for key in _changed(old, new, _FIXED))
    for table, victims in ((_LOSES_QUEUE, jobs), (_LOSES_RUNNING, running)):
        for key in _changed(old, new, table):
            yield from endangered(f"a change of {key}", victims)
    for name in sorted(old.partitions() - new.partitions()):
        yield from endangered(f"removing partition {name}", [job for job in jobs if name in job.partitions])
    before, after = old.nodes(), new.nodes()
    for node in sorted({node for job in running for node in job.nodes}):
        own = [job for job in running if node in job.nodes]
        was, will = before.get(node, {}), after.get(node, {})
        holds_gres = node in nodes and parse_gres(nodes[node].fields.get("GresUsed", "")).total()
        if any(was.get(key.lower()) != will.get(key.lower()) for key in LAYOUT):
            yield from endangered(f"a change of the sockets and cores of {node}", own)
        elif holds_gres and (was.get("gres"), old.gres(node)) != (will.get("gres"), new.gres(node)):
            yield from endangered(f"a change of the GRES of {node}", own)


def endangered(change: str, jobs: Sequence[Job]) -> Iterator[Obstacle]:
    if jobs:
        ids = some(job.id for job in jobs)
        yield Obstacle(f"{change} would cost the cluster its jobs ({ids})", WAIT)


def _changed(old: Config, new: Config, table: Mapping[str, Mapping[str, str]]) -> Iterator[str]:
    for section, keys in table.items():
        for key, default in keys.items():
            values = [config.value(section, key) or default for config in (old, new)]
            if key.endswith(("Type", "Plugin")):  # a plugin may be named without its kind
                values = [value.rpartition("/")[2].replace("none", "") for value in values]
            elif key in ("ClusterName", "CgroupJobIdPaths"):
                values = [value.lower() for value in values]
            if values[0] != values[1]:
                yield key if section == "main" else f"{key} in {SECTIONS[section]}"
