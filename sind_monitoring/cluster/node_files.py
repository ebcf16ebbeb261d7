"""Where sind's scripts, its units and the package `agent` lie in a node, and how they get there."""

import io
import posixpath
import shlex
import zipfile
from functools import cache

from sind_monitoring import bundled
from sind_monitoring.agent import deadlines
from sind_monitoring.engine.images.definitions import read_folder
from sind_monitoring.engine.types import File
from sind_monitoring.records import incident_log
from sind_monitoring.render.environment import GENERATED, render

UNIT_FOLDER = "/etc/systemd/system"
SCRIPT_FOLDER = "/usr/local/lib/sind"
SETTINGS = f"{SCRIPT_FOLDER}/settings.sh"

# By absolute path in a node.
NodeFiles = dict[str, File | str]
# Nodes that another version made have theirs at this path too.
AGENT_ARCHIVE = f"{SCRIPT_FOLDER}/fleet.zip"
# Has both controllers of a pair set their timers anew, through sind-deadline.path.
WAKE_DEADLINES = ("sh", "-c", f"echo > {incident_log.MOUNT}/deadlines")
_MAIN = (
    "import runpy, sys\n"
    "runpy.run_module(f'sind_monitoring.agent.{sys.argv.pop(1)}', run_name='__main__', alter_sys=True)\n"
)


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


def agent_command(module: str, *arguments: str) -> list[str]:
    """Runs a module of the package, untouched by the environment and the current folder."""
    return ["python3", "-I", AGENT_ARCHIVE, module, *arguments]


def agent_files() -> NodeFiles:
    return {AGENT_ARCHIVE: File(_archive()), **script("slurm/without-primary.sh")}


def deadline_service(*, wanted_by: str = "") -> NodeFiles:
    return unit(
        f"drains/{deadlines.UNIT}.service",
        wanted_by=wanted_by,
        command=agent_command("deadlines", "keep"),
        properties=deadlines.PROPERTIES,
    )


@cache
def _archive() -> bytes:
    sources = {"__main__.py": _MAIN.encode(), "sind_monitoring/__init__.py": b""}
    for package in ("agent", "records"):
        for path, content in read_folder(bundled.PACKAGE / package).items():
            sources[f"sind_monitoring/{package}/{path}"] = content
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, content in sorted(sources.items()):
            archive.writestr(zipfile.ZipInfo(path), content)
    return buffer.getvalue()
