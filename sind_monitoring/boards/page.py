"""Writes a report as one HTML page that needs nothing else."""

import base64
import gzip
import hashlib
import importlib.util
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import msgspec
from msgspec.structs import replace

from sind_monitoring import __version__, bundled
from sind_monitoring.boards.result import JobPage, Report
from sind_monitoring.errors import SindError
from sind_monitoring.query.jobs.model import Job
from sind_monitoring.render.environment import render

# In the order in which they use each other.
SCRIPTS = (
    "elements",
    "format",
    "view",
    "theme",
    "charts",
    "plot",
    "tables",
    "logs",
    "jobs",
    "job",
    "panels",
    "verdict",
    "summary",
    "main",
)
# What a report's data may take of a page of 10 MB. The jobs get what the rest leaves, within reason.
DATA_BYTES = 7_500_000
LEAST_JOB_BYTES = 500_000


class Served(msgspec.Struct, frozen=True):
    """Makes a page ask its server for news every `refresh` seconds, and offer the `clusters`."""

    clusters: Sequence[str]
    refresh: float


def payload(report: Report, served: Served | None = None) -> str:
    """JSON that is safe inside a script element: no `<` in a log line or a label can end it."""
    rest = {"report": replace(report, jobs=[]), "served": served}
    text = msgspec.json.encode(rest).replace(b"<", b"\\u003c")
    jobs = _packed_jobs(report.jobs, max(LEAST_JOB_BYTES, DATA_BYTES - len(text)))
    return f'{text[:-1].decode()},"jobs":"{jobs}"}}'


def _packed_jobs(pages: Sequence[JobPage], room: int) -> str:
    """Thousands of jobs fit when packed. Of more, some lose their details, and then their page.

    Those that did not complete are the last to lose anything, and the newest of them the very last.
    """
    ranked = sorted(
        pages, key=lambda page: (page.job.state != "COMPLETED", page.job.submit_time), reverse=True
    )
    rank = {id(page): place for place, page in enumerate(ranked)}
    listed = detailed = len(pages)
    while True:
        kept = [
            page if rank[id(page)] < detailed else {"job": _without_output(page.job), "cut": True}
            for page in pages
            if rank[id(page)] < listed
        ]
        text = packed(msgspec.json.encode({"pages": kept, "total": len(pages)}))
        if len(text) <= room:
            return text
        if detailed > listed // 50:
            detailed //= 2
        else:
            listed, detailed = listed * 2 // 3, detailed * 2 // 3


def _without_output(job: Job) -> Job:
    earlier = tuple(map(_without_output, job.earlier_runs))
    return replace(job, output_tail=None, error_tail=None, earlier_runs=earlier)


def packed(content: bytes) -> str:
    """What `unpacked` of elements.js reads."""
    return base64.b64encode(gzip.compress(content, compresslevel=4, mtime=0)).decode()


def script() -> str:
    return "\n".join(bundled.text(f"report/{name}.js") for name in SCRIPTS)


def html(report: Report, served: Served | None = None) -> str:
    library, library_hash = _library()
    values = {"report": report, "payload": payload(report, served), "library": library}
    return standalone("report/page.html", script(), values, library_hash=library_hash, served=bool(served))


def standalone(
    template: str, module: str, values: Mapping[str, object], *, library_hash: str = "", served: bool = False
) -> str:
    """Renders a template that extends `report/base.html`. `module` is the page's script."""
    scripts = f"{_hash(module.encode())} {library_hash}".strip()
    # Browsers then refuse every other script, and every request but a served page's to its own server.
    policy = (
        f"default-src 'none'; script-src {scripts}; style-src 'unsafe-inline'; "
        f"img-src data:; base-uri 'none'; form-action 'none'"
    )
    return render(
        template,
        version=__version__,
        policy=policy + ("; connect-src 'self'" if served else ""),
        style=bundled.text("report/page.css"),
        script=module,
        **values,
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
    return packed(source), _hash(source)


def _hash(script: bytes) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script).digest()).decode()}'"
