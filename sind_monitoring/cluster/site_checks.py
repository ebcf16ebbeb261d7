"""Refuses a site's setting that cannot work on this host, or with the nodes' images."""

import shlex
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from sind_monitoring.cluster import nss_slurm
from sind_monitoring.config import conflicts, needs, references, slurmconf
from sind_monitoring.config.model import ClusterSpec, NodeSpec
from sind_monitoring.console import log
from sind_monitoring.engine.client import Engine
from sind_monitoring.engine.images import probe
from sind_monitoring.engine.images.facts import NodeImage
from sind_monitoring.engine.types import Host
from sind_monitoring.errors import InputError
from sind_monitoring.text import some, visible

_NSS_SLURM = f"{nss_slurm.HAS_LIBRARY} || command -v cc"
_SACKD = "PATH=$PATH:/usr/local/sbin:/usr/sbin:/opt/slurm/sbin command -v sackd"


def check_host(spec: ClusterSpec, host: Host) -> None:
    """Also gives the warnings about the site's lines, which `preflight.check_spec` keeps to itself."""
    colliding = conflicts.check(spec, conflicts.circumstances(spec, host))
    for warning in (*colliding, *references.check(spec), *needs.check_own_files(spec)):
        log.warning("%s", warning)
    cgroup = slurmconf.effective(spec.slurm, "slurm.cgroup").values()
    idle = [
        one.key for one in cgroup if one.key.lower().startswith("constrain") and slurmconf.is_true(one.value)
    ]
    if idle and host.cgroup_version != 2:
        log.warning("slurm.cgroup: Slurm cannot enforce %s, as this host has hybrid cgroups", some(idle))


def check_new_workers(spec: ClusterSpec, new: Sequence[NodeSpec], host: Host) -> None:
    """Refuses only what these workers bring about, as the cluster runs with its settings."""
    references.check_workers(spec, [node for node in new if node.managed])
    grown = replace(spec, nodes=(*spec.nodes, *new))
    conflicts.check(grown, conflicts.circumstances(grown, host) - conflicts.circumstances(spec, host))


def check_images(
    engine: Engine, spec: ClusterSpec, nodes: Sequence[NodeSpec], images: Mapping[str, NodeImage]
) -> None:
    """Looks into an image only if the settings need something of it."""
    wanted = list(needs.left_to_images(spec, remote=engine.host.remote))
    check_plugins(spec, nodes, images)
    for name, image in images.items():
        roles = {node.role for node in nodes if node.managed and node.hardware.image == name}
        # Shell commands that must succeed in the image.
        tests: list[tuple[str, needs.Need | InputError]] = [
            (f"test {'-x' if need.is_program else '-e'} {shlex.quote(need.name)}", need)
            for need in wanted
            if need.role in roles
        ]
        lacks = f"image {name} cannot serve identity {spec.identity.mode}: it has no"
        if spec.identity.mode != "local" and "worker" in roles:
            tests.append(
                (_NSS_SLURM, InputError(f"{lacks} libnss_slurm.so.2", "install it, or a C compiler"))
            )
        if spec.identity.mode == "clientIds" and "submitter" in roles:
            tests.append((_SACKD, InputError(f"{lacks} sackd", "install it in the image")))
        script = "".join(
            f"{{ {test}; }} > /dev/null 2>&1 || echo {at}\n" for at, (test, _) in enumerate(tests)
        )
        for at in probe.run(engine, image.reference, script).split() if script else ():
            if isinstance(failed := tests[int(at)][1], InputError):
                raise failed
            advice = 'bring it along with "slurm.files" or "mounts", or remove the line'
            log.warning(
                "%s", failed.missing(f"needs {visible(failed.name)}, which image {name} lacks", advice)
            )


def check_plugins(spec: ClusterSpec, nodes: Sequence[NodeSpec], images: Mapping[str, NodeImage]) -> None:
    """An image whose folder of plugins was not found lists none of Slurm's own."""
    if "plugindir" in slurmconf.effective(spec.slurm):
        return
    for need in needs.plugins(spec):
        for image in (
            images[node.hardware.image] for node in nodes if node.managed and node.role == need.role
        ):
            if "auth_munge" in image.plugins and need.name not in image.plugins:
                raise need.refusal(
                    f"needs the plugin {visible(need.name)}.so, which image {image.requested} lacks",
                    "remove it, or use an image that has it",
                )
