"""Images that stand on ours."""

import hashlib

from sind_monitoring.engine.images.build import exclusive
from sind_monitoring.engine.images.definitions import Definition, definition
from sind_monitoring.engine.types import ContainerSpec, File


def derived(images, parent, *lines):
    """The reference of an image that is `parent` with these further lines of a Dockerfile."""
    dockerfile = "\n".join(["ARG PARENT", "FROM ${PARENT}", *lines, ""])
    wanted = Definition(f"test-{parent}", {"Dockerfile": dockerfile.encode()}, definition(parent))
    images.built(wanted)
    return wanted.reference


def with_other_programs(images):
    """An image with Alertmanager, node_exporter and trixie's Slurm 24.11, which is too old for monitoring.

    trixie's node_exporter reads no hw_counters. One image serves all, as each build fetches apt's lists.
    """
    old_slurm = "munge slurmctld slurmd systemd-sysv"
    packages = f"{old_slurm} prometheus-alertmanager prometheus-node-exporter/forky"
    return derived(images, "tools", f"RUN install-packages {packages}")


def committed(images, name, parent, script, *, user, entrypoint, command, files=None):
    """The reference of an image that is `parent` with these programs, after root has run `script` in it.

    A Dockerfile takes a step for each setting, and on fuse-overlayfs each step takes seconds of CPU.
    """
    engine, base, files = images.engine, images.own(parent), files or {}
    digests = sorted((path, hashlib.sha256(content).digest()) for path, content in files.items())
    recipe = repr((base, script, user, entrypoint, command, digests))
    repository, tag = f"sind-test-{name}", hashlib.sha256(recipe.encode()).hexdigest()[:12]
    with exclusive(f"test-{name}"):
        if not engine.api.images(f"{repository}:{tag}"):
            spec = ContainerSpec("", base, entrypoint=("sh", "-ec"), command=(script,), user="0")
            container = engine.create(spec)
            try:
                engine.put_files(container, {path: File(content, 0o755) for path, content in files.items()})
                engine.start(container)
                assert engine.api.wait(container)["StatusCode"] == 0, engine.logs(container)
                settings = {"User": user, "Entrypoint": entrypoint, "Cmd": command, "WorkingDir": "/"}
                engine.api.commit(container, repository, tag, conf=settings)
            finally:
                engine.remove(container)
    return f"{repository}:{tag}"
