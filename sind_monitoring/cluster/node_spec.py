"""A node as a container: its settings, and the files that go into it. Nothing here needs Docker."""

from collections.abc import Iterator, Sequence

from sind_monitoring import bundled
from sind_monitoring.cluster import (
    incident_hooks,
    job_hooks,
    machine,
    node_files,
    probes,
    site_paths,
    slurm_settings,
    validation,
)
from sind_monitoring.cluster.context import ClusterContext
from sind_monitoring.cluster.node_files import NodeFiles
from sind_monitoring.config import slurmconf
from sind_monitoring.config.model import ClusterSpec, NodeSpec
from sind_monitoring.config.roles import ROLES
from sind_monitoring.engine.images.facts import NodeImage
from sind_monitoring.engine.types import ContainerSpec, File, Mount
from sind_monitoring.realm import labels
from sind_monitoring.render.environment import render

_DROP_ADMIN = ("setpriv", "--bounding-set", "-sys_admin", "--inh-caps", "-sys_admin")


def container(
    context: ClusterContext, node: NodeSpec, image: NodeImage, address: str, own_mounts: Sequence[Mount]
) -> ContainerSpec:
    names, cluster, hardware = context.names, context.spec.name, node.hardware
    cap_drop, drop_admin = hardware.cap_drop, False
    needed = [name for name in _slurm_capabilities(context.spec, node) if {name, "ALL"}.isdisjoint(cap_drop)]
    cap_add = tuple(dict.fromkeys((*hardware.cap_add, *needed)))
    if context.host.writable_cgroups:
        security = ("label=disable", "writable-cgroups=true")
    else:
        # The entry script needs SYS_ADMIN for one mount, which AppArmor's default profile would forbid.
        security = ("label=disable", "apparmor=unconfined")
        drop_admin = "setpriv" in image.programs and {"SYS_ADMIN", "ALL"}.isdisjoint(cap_add)
        cap_add = tuple(dict.fromkeys((*cap_add, "SYS_ADMIN")))
        cap_drop = tuple(name for name in cap_drop if name != "SYS_ADMIN")
    cgroups = "writable" if context.host.writable_cgroups else "read-only"
    flags = (cgroups if context.host.cgroup_version == 2 else "hybrid", *(_DROP_ADMIN if drop_admin else ()))
    return ContainerSpec(
        name=names.node(cluster, node.name),
        image=image.reference,
        labels=_labels(context, node, image),
        entrypoint=("/bin/sh", "-c", bundled.text("systemd/entry.sh"), "sind-entry", *flags),
        command=("/sbin/init",),
        user="0:0",
        environment={"container": "docker"},
        hostname=node.name,
        network=names.network(cluster),
        address=address,
        aliases=names.aliases(cluster, node.name),
        dns_search=(names.domain(cluster),),
        # A name that the cluster lacks goes to the host's resolver, and Slurm stalls while that is silent.
        dns_options=("timeout:1", "attempts:2"),
        mounts=(*_mounts(context, node), *own_mounts),
        # Docker mounts a tmpfs with noexec unless told otherwise.
        tmpfs={
            "/tmp": f"exec,nosuid,nodev,size={hardware.tmp_size}",
            "/run": "exec,mode=755",
            "/run/lock": "",
        },
        # Docker refuses a limit above what the host has; Slurm still gets the number that was asked for.
        cpus=min(hardware.cpus, context.host.cpus or hardware.cpus),
        memory=hardware.memory,
        swap=False,
        shm_size=hardware.memory // 2,
        cap_add=cap_add,
        cap_drop=cap_drop,
        devices=hardware.devices,
        security_opt=(*security, *hardware.security_opt),
        cgroupns="private",
        stop_signal="SIGRTMIN+3",
    )


def machine_files(context: ClusterContext, node: NodeSpec) -> NodeFiles:
    """What makes the node behave like a machine, with the settings that sind's scripts read."""
    if not node.managed:
        return machine.files(node)
    settings = node_files.settings(
        NODE=node.name,
        CONTROLLERS=len(context.spec.managed_nodes("controller")),
        STATE_FOLDER=context.state_folder,
        SLURMCTLD_PORT=context.ports.slurmctld,
        **job_hooks.script_settings(context.spec, node),
        **probes.watchdog_settings(context.spec.watchdog, ROLES[node.role].units, context.ports),
    )
    # In this order, so that no script is there before its settings.
    return settings | machine.files(node) | machine.path_files(node, site_paths.listing(context.spec, node))


def programs(context: ClusterContext, node: NodeSpec, image: NodeImage | None = None) -> NodeFiles:
    """sind's own scripts and units, which can be replaced in a node at any time."""
    if not node.managed:
        return machine_files(context, node)
    spec, units = context.spec, ROLES[node.role].units
    return {
        **machine_files(context, node),
        **(node_files.agent_files() if ROLES[node.role].has_agent else {}),
        **probes.files(spec, node, image),
        **probes.watchdog_files(spec.watchdog, units),
        **incident_hooks.files(node),
        **validation.files(spec, node, context.host),
        **(_deadline_files() if node.role == "controller" and context.paired else {}),
    }


def _deadline_files() -> NodeFiles:
    """A controller that is frozen while the other one takes a drain sets its timer when it thaws."""
    return node_files.deadline_service() | node_files.unit("drains/sind-deadline.path", wanted_by="paths")


def files(context: ClusterContext, node: NodeSpec, image: NodeImage | None) -> NodeFiles:
    """All that a new node gets."""
    result = programs(context, node, image)
    if context.spec.monitoring:
        result["/etc/systemd/journald.conf.d/zzzz-sind.conf"] = bundled.text("systemd/journald.conf")
    if not node.managed:
        return result
    result |= job_hooks.node_files(context.spec, node, image)
    if node.role == "worker":
        result[slurm_settings.SPOOL_FOLDER] = File(None, 0o755)
    elif node.role == "api":
        result["/etc/systemd/system/slurmrestd.service.d/sind.conf"] = render(
            "systemd/slurmrestd.conf",
            user="slurmrestd" if image and "slurmrestd" in image.users else "daemon",
            port=context.ports.slurmrestd,
            accounting=bool(context.spec.managed_nodes("db")),
        )
    elif node.role == "controller" and image:
        result[context.state_folder] = File(None, 0o755, *image.users["slurm"])
    return result


def _slurm_capabilities(spec: ClusterSpec, node: NodeSpec) -> Iterator[str]:
    """What slurmstepd needs beyond Docker's defaults to act on the processes of any user but root."""
    if node.role != "worker":
        return
    if spec.managed_nodes("db"):
        yield "SYS_PTRACE"  # accounting skips a process whose /proc/PID/io it cannot read
    plugins = slurmconf.effective(spec.slurm).get("taskplugin")
    if plugins and "affinity" in plugins.value:
        yield "SYS_NICE"


def _mounts(context: ClusterContext, node: NodeSpec) -> list[Mount]:
    controller = node.role == "controller"
    # sind writes munge's key, unless the cluster is left to the user's own provisioning.
    read_only = {"config": not controller, "munge": context.spec.managed}
    mounts = [
        Mount(
            context.volume(purpose),
            path,
            read_only=read_only.get(purpose, False),
            # Homes that the image has stay visible. Two containers cannot copy them at once.
            fill_from_image=purpose == "home" and node == context.spec.controller,
            labels=labels.stamp(context.names.realm, context.spec.name),
        )
        for purpose, path in context.volumes.items()
        if controller or purpose != "spool"
    ]
    if context.storage.host_path is not None:
        mounts.append(Mount(context.storage.host_path, context.storage.mount_path, type="bind"))
    return mounts


def _labels(context: ClusterContext, node: NodeSpec, image: NodeImage) -> dict[str, str]:
    realm, cluster, monitoring = context.names.realm, context.spec.name, context.spec.monitoring
    optional = {labels.SLURM_VERSION: image.slurm_version, labels.DATA_HOST_PATH: context.storage.host_path}
    return {
        **labels.stamp(realm, cluster),
        labels.NODE: node.name,
        labels.ROLE: node.role,
        labels.DATA_MOUNT_PATH: context.storage.mount_path,
        labels.MANAGED: str(node.managed).lower(),
        labels.MONITORING: str(monitoring is not None).lower(),
        labels.FORWARDING: str(bool(monitoring and monitoring.destinations)).lower(),
        labels.IDENTITY: context.spec.identity.mode,
        labels.CVMFS: str(context.spec.cvmfs).lower(),
        **{key: value for key, value in optional.items() if value},
        # These make Docker's desktop tools show a cluster as a group.
        "com.docker.compose.project": f"{realm}-{cluster}",
        "com.docker.compose.service": node.role,
        "com.docker.compose.container-number": str(node.number + 1),
        "com.docker.compose.oneoff": "False",
        "com.docker.compose.config-hash": "",
        "com.docker.compose.project.config_files": "",
    }
