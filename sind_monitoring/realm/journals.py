"""The folders of the journal volume.

A node writes to `<cluster>/<node>`, and `<cluster>/<node>.json` beside it names its role. When the node is
deleted, both move below `.archive/<epoch seconds>/`, where they stay for a week.
"""

import json
import time
from collections.abc import Iterable

from sind_monitoring.config.model import NodeSpec
from sind_monitoring.realm.names import JOURNAL_MOUNT
from sind_monitoring.realm.session import Session
from sind_monitoring.services import RETENTION_SECONDS

NODE_JOURNAL = "/var/log/journal"
FORMAT_VERSION = 1

# Takes the time and a cluster. A cluster's name cannot start with a dot.
_PRELUDE = f"""
cd {JOURNAL_MOUNT}
now=$1 cluster=$2
shift 2
for old in .archive/*; do
    [ ! -d "$old" ] || [ "${{old##*/}}" -gt $((now - {RETENTION_SECONDS})) ] || rm -rf "$old"
done
archive() {{
    [ -d "$cluster/$1" ] || return 0
    at=$now
    while [ -e ".archive/$at/$cluster/$1" ]; do at=$((at + 1)); done
    mkdir -p ".archive/$at/$cluster"
    [ ! -e "$cluster/$1.json" ] || mv "$cluster/$1.json" ".archive/$at/$cluster/"
    mv "$cluster/$1" ".archive/$at/$cluster/"
}}
"""
_PREPARE = """
while [ $# -gt 0 ]; do
    archive "$1"
    mkdir -p "$cluster/$1"
    printf '%s\\n' "$2" > "$cluster/$1.json"
    shift 2
done
"""
_EACH_NODE = """
[ -d "$cluster" ] || exit 0
[ $# -gt 0 ] || set -- $(cd "$cluster" && find . -mindepth 1 -maxdepth 1 -type d -printf '%f ')
for node; do {}; done
rmdir --ignore-fail-on-non-empty "$cluster"
"""


def prepare(session: Session, cluster: str, nodes: Iterable[NodeSpec]) -> None:
    """Gives each node an empty folder."""
    pairs = [(node.name, json.dumps({"version": FORMAT_VERSION, "role": node.role})) for node in nodes]
    _run(session, _PREPARE, cluster, [word for pair in pairs for word in pair])


def archive(session: Session, cluster: str, nodes: Iterable[str] = ()) -> None:
    """Moves these nodes' journals, or the whole cluster's, to the archive."""
    _run(session, _EACH_NODE.format('archive "$node"'), cluster, nodes)


def discard(session: Session, cluster: str, nodes: Iterable[str] = ()) -> None:
    _run(session, _EACH_NODE.format('rm -rf "$cluster/$node" "$cluster/$node.json"'), cluster, nodes)


def _run(session: Session, script: str, cluster: str, arguments: Iterable[str]) -> None:
    session.shell(_PRELUDE + script, str(int(time.time())), cluster, *arguments)
