"""Reads and builds archives without the product's own code."""

import hashlib
import io
import json
import tarfile
from pathlib import Path

from tests.support.reports import embedded

# Written by `sind export` of the first release. Never replace it: later releases must keep opening it.
FORMAT_1 = Path(__file__).parent.parent / "data/export-format-1.tar.gz"


def unpack(path):
    with tarfile.open(path) as archive:
        return {entry.name: archive.extractfile(entry).read() for entry in archive}


def rows(content):
    return [json.loads(line) for line in content.splitlines()]


def embedded_report(files):
    return embedded(files["report.html"].decode())


def listed(files, /, **changes):
    """The files, with a manifest that fits them."""
    rest = {path: content for path, content in files.items() if path != "manifest.json"}
    members = {
        path: {"size": len(content), "sha256": hashlib.sha256(content).hexdigest()}
        for path, content in rest.items()
    }
    manifest = json.loads(files["manifest.json"]) | {"files": members} | changes
    return {"manifest.json": json.dumps(manifest).encode(), **rest}


def pack(path, files, *entries):
    """`entries` are further headers, without content."""
    with tarfile.open(path, "w:gz", compresslevel=1) as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
        for entry in entries:
            archive.addfile(entry)
    return path
