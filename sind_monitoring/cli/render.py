"""`sind render`."""

import shutil
import tempfile
from pathlib import Path

import click

from sind_monitoring.cli import cluster_file
from sind_monitoring.cli.common import App, pass_app
from sind_monitoring.console import log
from sind_monitoring.errors import InputError

# Lists what a rendering wrote, so that the next one can remove what it no longer has, and nothing else.
MANIFEST = ".sind-render"


@click.command(cls=cluster_file.TakesMonitoring)
@cluster_file.options
@click.option("--out", required=True, type=click.Path(path_type=Path), metavar="DIR", help="Where to write.")
@pass_app
def render(
    app: App, cluster: str | None, config: str | None, monitoring: bool, stack: str, out: Path
) -> None:
    """Check a cluster file, and write the files that it generates, without Docker.

    It replaces only its own files. --stack auto means full here.

    $ sind render --config cluster.yaml --out rendered
    """
    from sind_monitoring.cluster import preview

    spec = cluster_file.read(cluster, config, monitoring, stack)
    files = preview.files(app.realm_name(spec.realm), spec, "lite" if stack == "lite" else "full")
    try:
        _write(out, files)
    except OSError as error:
        raise InputError(f"cannot write to {out}: {error.strerror}", "choose another --out") from error
    log.info("Wrote %d files to %s; skipped the image checks, which need Docker", len(files), out)


def _write(out: Path, files: dict[str, str]) -> None:
    from sind_monitoring.saving import write_files

    manifest = out / MANIFEST
    earlier = set(manifest.read_text(encoding="utf-8").splitlines()) if manifest.is_file() else set()
    for path in files:
        if path not in earlier and (out / path).exists():
            raise InputError(f"{out / path} exists and is not from sind render", "choose another --out")
    out.mkdir(parents=True, exist_ok=True)
    staging = Path(tempfile.mkdtemp(prefix=".sind-", dir=out))
    try:
        write_files(staging, files)
        manifest.write_text("".join(f"{path}\n" for path in sorted({*files, *earlier})), encoding="utf-8")
        for path in files:
            (out / path).parent.mkdir(parents=True, exist_ok=True)
            (staging / path).replace(out / path)
        for path in earlier.difference(files):
            if (out / path).resolve().is_relative_to(out.resolve()):
                (out / path).unlink(missing_ok=True)
        manifest.write_text("".join(f"{path}\n" for path in sorted(files)), encoding="utf-8")
    finally:
        shutil.rmtree(staging)
