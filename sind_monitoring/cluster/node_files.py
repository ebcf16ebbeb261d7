"""Where sind's scripts and units lie in a node, and how those of `templates/` get there."""

import posixpath
import shlex

from sind_monitoring import bundled
from sind_monitoring.engine.types import File
from sind_monitoring.render.environment import GENERATED, render

UNIT_FOLDER = "/etc/systemd/system"
SCRIPT_FOLDER = "/usr/local/lib/sind"
SETTINGS = f"{SCRIPT_FOLDER}/settings.sh"

# By absolute path in a node.
NodeFiles = dict[str, File | str]


def script(source: str, name: str = "") -> NodeFiles:
    return {f"{SCRIPT_FOLDER}/{name or posixpath.basename(source)}": File(bundled.text(source), 0o755)}


def unit(source: str, *, wanted_by: str = "", **values: object) -> NodeFiles:
    """A unit under its source's name. With `values`, the source is a template."""
    name = posixpath.basename(source)
    files: NodeFiles = {f"{UNIT_FOLDER}/{name}": render(source, **values) if values else bundled.text(source)}
    if wanted_by:
        files[f"{UNIT_FOLDER}/{wanted_by}.target.wants/{name}"] = File(None, link=f"{UNIT_FOLDER}/{name}")
    return files


def drop_in(name: str, text: str, *services: str) -> NodeFiles:
    return {f"{UNIT_FOLDER}/{service}.service.d/{name}.conf": text for service in services}


def settings(**values: object) -> NodeFiles:
    """The shell variables from which the scripts learn what differs between nodes."""
    lines = [f"{name}={shlex.quote(str(value))}\n" for name, value in values.items()]
    return {SETTINGS: "".join([f"# {GENERATED}\n", *lines])}
