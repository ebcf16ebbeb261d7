"""A cluster's /etc/slurm without its secrets, and those secrets, so that they can be kept out elsewhere."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from sind_monitoring.archive import redact
from sind_monitoring.cluster.context import CONFIG_FOLDER
from sind_monitoring.config.model import ClusterSpec
from sind_monitoring.engine.types import Mount
from sind_monitoring.realm import labels
from sind_monitoring.realm.realm import Realm

LARGEST_FILE = 1024 * 1024
MOST_FILES = 1000
_LARGEST_KEY = 16 * 1024

_KEY_NAME = re.compile(r"(\.(key|jwks|pem|p12|keytab)|jwks\.json)(\W|\Z)", re.IGNORECASE)
_KEY_SETTING = re.compile(rf"(?:jwt_key|jwks|key_file)={CONFIG_FOLDER}/([^\s,\"]+)", re.IGNORECASE)


@dataclass
class Configs:
    """`texts` still hold their passwords. `skipped` names the files that are neither kept nor secret."""

    texts: dict[str, str] = field(default_factory=dict)
    keys: list[bytes] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)

    def passwords(self, spec: ClusterSpec | None) -> set[str]:
        """Lists the passwords in the files, and those that the cluster was created with, which may differ."""
        texts = [text for path, text in self.texts.items() if ".conf" in path]
        for section in (spec.slurm.main, spec.slurm.slurmdbd) if spec else ():
            texts += [section] if isinstance(section, str) else section.values()
        return {password for text in texts for password in redact.passwords(text)}


def read(realm: Realm, cluster: str, image: str) -> Configs:
    """Reads the config files from the cluster's volumes, so no node needs to run or even to exist."""
    present = {volume.name for volume in realm.engine.volumes(labels.of_cluster(realm.name, cluster))}
    mounts = [
        Mount(volume, f"/{purpose}", read_only=True, labels=labels.stamp(realm.name, cluster))
        for purpose in ("config", "munge")
        if (volume := realm.names.volume(cluster, purpose)) in present
    ]
    if not mounts:
        return Configs()
    with realm.sidecar(image, mounts) as reader:
        config, munge = (realm.engine.get_files(reader, folder) for folder in ("/config", "/munge"))
    found = sort({path.removeprefix("config/"): content for path, content in config.items()})
    found.keys += [key for key in munge.values() if len(key) <= _LARGEST_KEY]
    return found


def sort(files: Mapping[str, bytes]) -> Configs:
    """Separates key files from those that may be shown, by their names and by what other files say."""
    texts = {path: _text(content) for path, content in files.items()}
    named = {path for text in texts.values() for path in _KEY_SETTING.findall(text or "")}
    found = Configs()
    for path, text in sorted(texts.items()):
        if path in named or _KEY_NAME.search(path) or "PRIVATE KEY-----" in (text or ""):
            found.keys.append(files[path][:_LARGEST_KEY])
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
