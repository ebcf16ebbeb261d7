"""`import_site`, which is `sind import`."""

import os
from pathlib import Path

from sind_monitoring.site_import.convert import convert
from sind_monitoring.site_import.result import ImportedSite


def import_site(
    path: str | os.PathLike[str], *, workers: int | None = None, dump: str | os.PathLike[str] | None = None
) -> ImportedSite:
    """Reads a site's slurm.conf or its folder. It writes nothing: `save` of the result does."""
    return convert(Path(path), workers, None if dump is None else Path(dump))
