"""The package `agent` as a program in the nodes. Nothing of it runs until a command, hook or timer asks."""

import io
import zipfile
from functools import cache

from sind_monitoring import bundled
from sind_monitoring.cluster.node_files import SCRIPT_FOLDER, NodeFiles, script
from sind_monitoring.engine.images.definitions import read_folder
from sind_monitoring.engine.types import File

# Nodes that another version made have theirs at this path too.
ARCHIVE = f"{SCRIPT_FOLDER}/fleet.zip"
_MAIN = (
    "import runpy, sys\n"
    "runpy.run_module(f'sind_monitoring.agent.{sys.argv.pop(1)}', run_name='__main__', alter_sys=True)\n"
)


def command(module: str, *arguments: str) -> list[str]:
    """Runs a module of the package, untouched by the environment and the current folder."""
    return ["python3", "-I", ARCHIVE, module, *arguments]


def files() -> NodeFiles:
    return {ARCHIVE: File(_archive()), **script("slurm/without-primary.sh")}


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
