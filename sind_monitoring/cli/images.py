"""`sind images`."""

from pathlib import Path

import click

from sind_monitoring import console
from sind_monitoring.cli.common import App, global_options, output_option, pass_app
from sind_monitoring.cli.help import Group
from sind_monitoring.cli.output import print_json, print_table
from sind_monitoring.engine.images.definitions import (
    BUILDABLE,
    BUILT_IMAGES,
    VARIANTS,
    definition,
    parse_short_tag,
)
from sind_monitoring.engine.images.facts import NODE_IMAGES
from sind_monitoring.services import STACK_CHOICES, StackChoice


@click.group(cls=Group)
@global_options
def images() -> None:
    """Build, list, save and load the images.

    $ sind images build
    $ sind images list
    """


@images.command()
@click.argument("names", metavar="[NAME]...", nargs=-1, type=click.Choice(list(BUILDABLE)))
@click.option(
    "--stack",
    type=click.Choice(STACK_CHOICES),
    help="Build or pull only what this stack needs.",
)
@pass_app
def build(app: App, names: tuple[str, ...], stack: StackChoice | None) -> None:
    """Build the missing images.

    NAME is tools, node, exporter, prometheus, blackbox or mpi. The default is all but mpi.

    $ sind images build mpi
    """
    store = app.images()
    store.build_all(names or (("node",) if stack else tuple(BUILT_IMAGES)))
    if stack:
        store.choose_stack(stack)


@images.command("list")
@output_option
@pass_app
def list_images(app: App, output: str) -> None:
    """List sind's images, and whether they are present.

    $ sind images list
    """
    from sind_monitoring.engine.images.catalog import entries

    found = entries(app.images())
    if output == "json":
        print_json({"schema_version": 1, "images": found})
        return
    print_table(
        ["NAME", "IMAGE", "STACKS", "STATUS", "SIZE"],
        (
            [
                entry.name,
                entry.image,
                ",".join(entry.stacks) or "-",
                entry.status,
                "-" if entry.size_bytes is None else f"{entry.size_bytes / 1e6:.0f} MB",
            ]
            for entry in found
        ),
    )


@images.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--include", metavar="IMAGE", multiple=True, help="Also save this image.")
@pass_app
def save(app: App, file: Path, include: tuple[str, ...]) -> None:
    """Write the images to FILE, for an offline host.

    Missing ones are built first. The MPI image and the full stack's are included if present. A name ending in
    .gz is compressed.

    $ sind images save images.tar.gz
    """
    from sind_monitoring.engine.images import archive
    from sind_monitoring.engine.images.catalog import entries
    from sind_monitoring.errors import InputError

    _refuse_dash(file)
    archive.check_target(file)
    store = app.images()
    for reference in include:
        if parse_short_tag(reference):
            store.node(reference)  # builds it, or says that Debian has another release
        elif not store.present(reference):
            raise InputError(f"image {reference} is not on this engine", "pull or build it first")
    variants = (n for n in VARIANTS if store.present(definition(n).reference))
    names = [*BUILT_IMAGES, *variants]
    store.build_all(names)
    found = entries(store)
    references = [definition(name).reference for name in names]
    references += [tag for name in names if name in NODE_IMAGES for tag in store.short_tags(name)]
    references += [entry.image for entry in found if entry.status == "present"]
    archive.save(app.engine, list(dict.fromkeys([*references, *map(archive.with_tag, include)])), file)
    if missing := [entry.image for entry in found if entry.status == "missing"]:
        console.log.warning(
            "left out %s, which this engine lacks; run sind images build --stack full first to include them",
            ", ".join(missing),
        )


@images.command()
@click.argument("file", type=click.Path(path_type=Path))
@pass_app
def load(app: App, file: Path) -> None:
    """Load a file that sind images save wrote.

    $ sind images load images.tar.gz
    """
    from sind_monitoring.engine.images import archive

    _refuse_dash(file)
    for tag in archive.load(app.engine, file):
        console.log.info("loaded %s", tag)
    store = app.images()
    if missing := [
        wanted for name in BUILT_IMAGES if not store.present(wanted := definition(name).reference)
    ]:
        console.log.warning(
            "this version of sind also needs %s; save with the same version, or run sind images build",
            ", ".join(missing),
        )


def _refuse_dash(file: Path) -> None:
    if str(file) == "-":
        raise click.UsageError("an archive is checked as a whole, so FILE cannot be a pipe")
