"""Images that stand on ours."""

from sind_monitoring.engine.images.definitions import Definition, definition


def derived(images, parent, *lines):
    """The reference of an image that is `parent` with these further lines of a Dockerfile."""
    dockerfile = "\n".join(["ARG PARENT", "FROM ${PARENT}", *lines, ""])
    wanted = Definition(f"test-{parent}", {"Dockerfile": dockerfile.encode()}, definition(parent))
    images.built(wanted)
    return wanted.reference
