"""Reads a cluster's /etc/slurm and keys, and makes the redactor that knows their secrets."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from sind_monitoring.config import slurmconf
from sind_monitoring.config.model import ClusterSpec
from sind_monitoring.console import log
from sind_monitoring.engine.images.definitions import definition
from sind_monitoring.engine.types import File, Mount
from sind_monitoring.engine.wire import contents
from sind_monitoring.errors import SindError
from sind_monitoring.parallel import each
from sind_monitoring.realm import credentials, labels
from sind_monitoring.realm.inventory import Inventory
from sind_monitoring.realm.names import CONFIG_FOLDER, MUNGE_FOLDER
from sind_monitoring.realm.realm import Realm
from sind_monitoring.realm.session import Session
from sind_monitoring.redaction import kept, patterns
from sind_monitoring.redaction.redactor import Redactor, Withholder

LARGEST_FILE = 1024 * 1024
MOST_FILES = 1000
_LARGEST_KEY = 16 * 1024

_VOLUMES = {"config": CONFIG_FOLDER, "munge": MUNGE_FOLDER}
_KEY_NAME = re.compile(r"(\.(key|jwks|pem|p12|keytab)|jwks\.json)(\W|\Z)", re.IGNORECASE)
_KEY_SETTING = re.compile(rf"(?:jwt_key|jwks|key_file)={CONFIG_FOLDER}/([^\s,\"]+)", re.IGNORECASE)
_SLURMS_OWN = re.compile(
    r"(slurm|slurmdbd|sind-nodes|acct_gather|burst_buffer|cgroup|gres|helpers|job_container|mpi|oci|plugstack"
    r"|topology)\.conf(\.d/[^/]+\.conf)?|(namespace|resources|topology)\.yaml"
)
_BARE_TOKEN = re.compile(r"\s*[^\s=]{8,}=*\s*")


@dataclass
class Configs:
    """`texts` still hold their passwords. `private` are the texts that not everybody may read.

    `skipped` names the files that are neither kept nor secret.
    """

    texts: dict[str, str] = field(default_factory=dict)
    private: dict[str, str] = field(default_factory=dict)
    keys: list[bytes] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)

    def passwords(self, spec: ClusterSpec | None) -> set[str]:
        """Lists the passwords in the files, and those that the cluster was created with, which may differ."""
        files = self.texts | self.private
        confs = [text for path, text in files.items() if _SLURMS_OWN.match(path)]
        if spec:
            for section in (spec.slurm.main, spec.slurm.slurmdbd):
                confs += [section] if isinstance(section, str) else section.values()
            for path in (*slurmconf.included(spec.slurm), *slurmconf.included(spec.slurm, "slurm.slurmdbd")):
                confs += [spec.slurm.files[path].text, files.get(path, "")]
        guessed = {value for text in (*files.values(), *confs) for value in patterns.credentials(text)}
        guessed |= {text.strip() for text in self.private.values() if _BARE_TOKEN.fullmatch(text)}
        return {
            *guessed,
            *(one for text in confs for one in passwords(text)),
        }


def passwords(config: str) -> set[str]:
    """The passwords that a file in Slurm's syntax sets."""
    return {
        setting.value
        for line in slurmconf.lines(config)
        for setting in line.settings
        if re.search(rf"{patterns.KEY}\Z", setting.key, re.IGNORECASE)
        # This one is, in spite of its name, the path of a munge socket.
        and not (setting.key.lower() == "accountingstoragepass" and setting.value.startswith("/"))
    }


def redactor(
    realm: Realm, inventory: Inventory, cluster: str, spec: ClusterSpec | None, found: Configs | None = None
) -> Redactor:
    """`found` is for a caller that has read the files already. A deleted cluster has no `spec`."""
    found = found or read(realm, inventory, cluster)
    known = [_secrets(realm, cluster, spec, found)]
    if cluster not in inventory.clusters:
        known += kept.read(realm, inventory, cluster)
    keys = [key for one in known for key in one.keys]
    secrets = {password for one in known for password in one.passwords}
    if destinations := spec and spec.monitoring and spec.monitoring.destinations:
        stored = credentials.read(realm, inventory, cluster)
        # HTTP's basic authentication encodes a password together with its user.
        logins = (
            f"{one.username}:{secret}" for one in destinations.values() if one.username for secret in stored
        )
        secrets |= {*stored, *logins}
    # Every cluster has a munge key. An opened run has none, and was redacted when it was exported.
    kind = Redactor if keys or realm.run(inventory) else Withholder
    return kind(keys, secrets, [name for one in known for name in one.names])


def keep_secrets(session: Session, cluster: str) -> None:
    """For a cluster that is about to be deleted. It only warns, as deleting needs nothing healthy."""
    realm, record = session.realm, session.state.clusters.get(cluster)
    if not (record and record.spec.monitoring):
        return
    try:
        if (found := read(realm, realm.inventory(), cluster)).keys:
            kept.store(session, cluster, _secrets(realm, cluster, record.spec, found))
    except SindError as error:
        log.warning("exports and reports of the deleted cluster will withhold its log lines: %s", error.cause)


def _secrets(realm: Realm, cluster: str, spec: ClusterSpec | None, found: Configs) -> kept.Secrets:
    names = [cluster, realm.name]
    if spec:
        names += [name for node in spec.nodes for name in (node.name, node.role)]
        names += [name for user in spec.users for name in (user.name, *user.accounts)]
        names += [one.name for kind in (spec.groups, spec.accounts, spec.qos) for one in kind]
    return kept.Secrets(found.keys, found.passwords(spec), names)


def read(realm: Realm, inventory: Inventory, cluster: str) -> Configs:
    """Reads the cluster's volumes, so no node needs to run or even to exist."""

    def through(container: str) -> Configs:
        config, munge = each(lambda folder: realm.engine.get_tree(container, folder), _VOLUMES.values())
        found = sort({path.partition("/")[2]: file for path, file in config.items()})
        found.keys += [key[:_LARGEST_KEY] for key in contents(munge).values()]
        return found

    if nodes := inventory.clusters.get(cluster):
        return through(nodes[0].container.id)
    present = {volume.name for volume in realm.engine.volumes(labels.of_cluster(realm.name, cluster))}
    mounts = [
        Mount(volume, folder, read_only=True, labels=labels.stamp(realm.name, cluster))
        for purpose, folder in _VOLUMES.items()
        if (volume := realm.names.volume(cluster, purpose)) in present
    ]
    if not mounts:
        return Configs()
    dns = inventory.services.get("dns")
    with realm.sidecar(dns.image_id if dns else definition("tools").reference, mounts) as reader:
        return through(reader)


def sort(tree: Mapping[str, File]) -> Configs:
    """Separates what may be shown from keys and private files, by name, mode and what other files say."""
    files = contents(tree)
    closed = {path for path, file in tree.items() if not file.mode & (0o004 if path in files else 0o001)}
    texts = {path: _text(content) for path, content in files.items()}
    named = {path for text in texts.values() for path in _KEY_SETTING.findall(text or "")}
    found = Configs()
    for path, text in sorted(texts.items()):
        is_private = not closed.isdisjoint([path, *map(str, PurePosixPath(path).parents)])
        if path in named or _KEY_NAME.search(path) or "PRIVATE KEY-----" in (text or ""):
            found.keys.append(files[path][:_LARGEST_KEY])
        elif is_private and not _SLURMS_OWN.fullmatch(path):
            found.private[path] = text or ""
        elif text is None or not _plain(path) or len(found.texts) == MOST_FILES:
            found.skipped.append(path)
        else:
            found.texts[path] = text
    return found


def _text(content: bytes) -> str | None:
    try:
        return content.decode() if len(content) <= LARGEST_FILE and b"\0" not in content else None
    except UnicodeDecodeError:
        return None


def _plain(path: str) -> bool:
    return path.isprintable() and "\\" not in path
