"""Writes a report as one HTML page that needs nothing else."""

import base64
import gzip
import hashlib
import importlib.util
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import msgspec

from sind_monitoring import __version__, bundled
from sind_monitoring.boards.result import Report
from sind_monitoring.errors import SindError
from sind_monitoring.render.environment import render

# In the order in which they use each other.
SCRIPTS = ("format", "view", "charts", "plot", "tables", "logs", "panels", "summary", "main")


class Served(msgspec.Struct, frozen=True):
    """Makes a page ask its server for news every `refresh` seconds, and offer the `clusters`."""

    clusters: Sequence[str]
    refresh: float


def payload(report: Report, served: Served | None = None) -> str:
    """JSON that is safe inside a script element: no `<` in a log line or a label can end it."""
    return msgspec.json.encode({"report": report, "served": served}).decode().replace("<", "\\u003c")


def script() -> str:
    return "\n".join(bundled.text(f"report/{name}.js") for name in SCRIPTS)


def html(report: Report, served: Served | None = None) -> str:
    module = script()
    library, library_hash = _library()
    # Browsers then refuse every other script, and every request but a served page's to its own server.
    policy = (
        f"default-src 'none'; script-src {_hash(module.encode())} {library_hash}; style-src 'unsafe-inline'; "
        f"img-src data:; base-uri 'none'; form-action 'none'"
    )
    return render(
        "report/page.html",
        report=report,
        version=__version__,
        policy=policy + ("; connect-src 'self'" if served else ""),
        style=bundled.text("report/page.css"),
        payload=payload(report, served),
        library=library,
        script=module,
    )


@cache
def _library() -> tuple[str, str]:
    """plotly.js, packed to a third of its size, and its hash. Importing plotly would only cost time."""
    found = importlib.util.find_spec("plotly")
    try:
        source = (Path((found and found.origin) or "").parent / "package_data" / "plotly.min.js").read_bytes()
    except OSError as error:
        raise SindError(
            "the plotly package or its plotly.min.js is missing", "reinstall sind-monitoring"
        ) from error
    return base64.b64encode(gzip.compress(source, compresslevel=4, mtime=0)).decode(), _hash(source)


def _hash(script: bytes) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script).digest()).decode()}'"
