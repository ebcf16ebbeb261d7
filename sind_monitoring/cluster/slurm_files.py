"""The files of a cluster's /etc/slurm. Nothing here needs Docker."""

from collections.abc import Mapping
from pathlib import PurePosixPath

from msgspec.structs import replace

from sind_monitoring.agent import weights
from sind_monitoring.cluster import gres, job_hooks, slurm_settings
from sind_monitoring.cluster.slurm_settings import Settings
from sind_monitoring.config import conflicts, node_parameters, slurmconf
from sind_monitoring.config.keys.site_files import NODES_FILE as NODES_FILE
from sind_monitoring.config.model import MIB, SECTIONS, ClusterSpec, NodeSpec, SlurmPorts
from sind_monitoring.engine.images.facts import NodeImage
from sind_monitoring.engine.types import File, Host
from sind_monitoring.realm.names import CONFIG_FOLDER
from sind_monitoring.render.environment import render

PLUGSTACK_FOLDER = "plugstack.conf.d"


def tree(
    spec: ClusterSpec, ports: SlurmPorts, host: Host, images: Mapping[str, NodeImage]
) -> dict[str, File]:
    """All of the folder but the keys that sind makes, with modes and owners. A folder precedes its files."""
    if not spec.managed:
        return {}
    owner = images[spec.controller.hardware.image].users["slurm"] if images else (0, 0)
    # slurmdbd reads no file that others may read.
    private = {SECTIONS["slurmdbd"], *_own_texts(spec, "slurmdbd")}
    contents: dict[str, str | bytes] = {path: file.content for path, file in spec.slurm.files.items()}
    result = {PLUGSTACK_FOLDER: File(None, 0o755)}
    for path, content in (contents | files(spec, ports, host, images)).items():
        result |= {str(folder): File(None, 0o755) for folder in PurePosixPath(path).parents[-2::-1]}
        mode = 0o600 if path in private else own.mode if (own := spec.slurm.files.get(path)) else 0o644
        result[path] = File(content, mode, *(owner if mode == 0o600 else (0, 0)))
    return result


def files(
    spec: ClusterSpec, ports: SlurmPorts, host: Host, images: Mapping[str, NodeImage]
) -> dict[str, str]:
    """Slurm's own configs, and those that they include. `images` may be empty, which stands for our image."""
    if not spec.managed:
        return {}
    used = [images[node.hardware.image] for node in spec.nodes if node.managed and images]
    controllers = [node.name for node in spec.managed_nodes("controller")]
    forced = job_hooks.settings(spec, used) | slurm_settings.lists(spec)
    result = {
        **_file(spec, "main", slurm_settings.main(spec, ports, host, used), forced, controllers),
        NODES_FILE: nodes_file(spec, host),
        **_file(spec, "cgroup", slurm_settings.cgroup(host, used)),
        **_plugstack(spec),
        **job_hooks.slurm_files(spec, used),
    }
    if spec.slurm.gres or gres.lines(spec):
        result |= _file(spec, "gres", {})
        result[gres.FILE] = gres.with_lines(result[gres.FILE], spec)
    if spec.slurm.topology:
        result |= _file(spec, "topology", {})
    if spec.managed_nodes("db"):
        lists = slurm_settings.lists(spec, "slurmdbd")
        result |= _file(spec, "slurmdbd", slurm_settings.slurmdbd(spec, ports), lists)
    return result


def nodes_file(spec: ClusterSpec, host: Host) -> str:
    workers = spec.managed_nodes("worker")
    return render(
        f"slurm/{NODES_FILE}",
        workers={worker.name: _node_line(spec, worker, host) for worker in workers},
        memory_per_cpu=_memory_per_cpu(spec, workers),
        partition=not slurmconf.defines_partition(spec.slurm, "all"),
        is_default=not slurmconf.has_default_partition(spec.slurm),
    )


def for_workers(spec: ClusterSpec, host: Host, present: Mapping[str, str]) -> dict[str, str]:
    """Those of a running cluster's files that must change for the workers of `spec`. Edits by hand stay."""
    spec = _as_it_reaches_the_workers(spec, present.get(SECTIONS["main"], ""))
    new = {NODES_FILE: weights.carried_over(present.get(NODES_FILE, ""), nodes_file(spec, host))}
    new[gres.FILE] = gres.with_lines(present.get(gres.FILE, ""), spec)
    main = {path: present.get(path, "") for path in (SECTIONS["main"], *_own_texts(spec, "main"))}
    if lists := slurm_settings.extended(slurmconf.effective(main), slurm_settings.of_gres(spec)):
        new |= {path: str(slurmconf.without(text, *map(str.lower, lists))) for path, text in main.items()}
        new[SECTIONS["main"]] += "".join(f"\n{key}={value}" for key, value in lists.items()) + "\n"
    return {path: text for path, text in new.items() if text != present.get(path, "")}


def _as_it_reaches_the_workers(spec: ClusterSpec, conf: str) -> ClusterSpec:
    """NodeName=DEFAULT does nothing in a slurm.conf that reads the workers first, as release 0.1.0's does."""
    first = next((line for line in slurmconf.lines(conf) if line.include or line.key == "nodename"), None)
    if not (first and slurmconf.within_folder(first.include or "") == NODES_FILE):
        return spec
    return replace(spec, slurm=replace(spec.slurm, main=slurmconf.without(spec.slurm.main, "nodename")))


def real_memory(spec: ClusterSpec, worker: NodeSpec, host: Host) -> int:
    """In MiB. Without cgroups slurmd cannot keep to a MemSpecLimit, so that is taken off instead."""
    kept = int(node_parameters.of_worker(worker.hardware, spec.slurm).get("MemSpecLimit", 0))
    return worker.hardware.memory // MIB - (0 if slurm_settings.confines_memory(spec, host) else kept)


def _node_line(spec: ClusterSpec, worker: NodeSpec, host: Host) -> str:
    """Leaves out what NodeName=DEFAULT says, but for a layout that needs a number of cores."""
    hardware, site = worker.hardware, node_parameters.site_defaults(spec.slurm)
    parameters = {
        "CPUs": str(hardware.cpus),
        "RealMemory": str(hardware.memory // MIB),
        **{
            name: value
            for name, value in node_parameters.of_worker(hardware, spec.slurm).items()
            # The review of lemons reads a worker's usual weight from its line.
            if name in hardware.parameters or name not in site or name == "Weight"
        },
        "Gres": ",".join(hardware.gres),
        "Features": ",".join(hardware.features),
    }
    if (memory := real_memory(spec, worker, host)) < hardware.memory // MIB:
        parameters |= {"RealMemory": str(memory), "MemSpecLimit": "0" if "MemSpecLimit" in site else ""}
    pairs = ((name, f'"{value}"' if " " in value else value) for name, value in parameters.items() if value)
    return " ".join(f"{name}={value}" for name, value in pairs)


def _memory_per_cpu(spec: ClusterSpec, workers: list[NodeSpec]) -> int:
    """The most with which any worker can be filled within the site's limits; 0 if the site has its own."""
    own = slurmconf.effective(spec.slurm)
    if "defmempercpu" in own or "defmempernode" in own:
        return 0
    lines = [line.by_key for line in slurmconf.lines(spec.slurm)]

    def limits(key: str) -> list[int]:
        values = (line[key].value for line in lines if key in line)
        return [int(value) for value in values if value.isdecimal() and int(value)]

    shares, of_a_node = limits("maxmempercpu"), limits("maxmempernode")
    for worker in workers:
        kept = int(node_parameters.of_worker(worker.hardware, spec.slurm).get("MemSpecLimit", 0))
        shares.append(min([worker.hardware.memory // MIB - kept, *of_a_node]) // worker.hardware.cpus)
    return max(1, min(shares)) if shares else 0


def _file(
    spec: ClusterSpec,
    name: str,
    defaults: Settings,
    forced: Settings | None = None,
    controllers: list[str] | None = None,
) -> dict[str, str]:
    """Our defaults, then the user's text or an include of each fragment.

    Slurm objects to a key that is set twice. So the user's lines displace our `defaults`, and the `forced`
    settings turn the user's into comments.
    """
    section, forced = getattr(spec.slurm, name), forced or {}
    gone = [*(key.lower() for key in forced), *conflicts.dropped(spec, name)]
    own = slurmconf.effective(spec.slurm, f"slurm.{name}").keys() - gone
    includes = "\n".join(f"include {CONFIG_FOLDER}/{path}" for path in _fragments(spec, name))
    text = render(
        "slurm/section.conf" if controllers is None else "slurm/slurm.conf",
        controllers=controllers,
        defaults={key: value for key, value in defaults.items() if key.lower() not in own} | forced,
        extra=slurmconf.without(section, *gone) if isinstance(section, str) else includes,
    )
    others = {path: str(slurmconf.without(one, *gone)) for path, one in _own_texts(spec, name).items()}
    return {SECTIONS[name]: text, **others}


def _plugstack(spec: ClusterSpec) -> dict[str, str]:
    """The glob also takes up a file that a test drops in later. A site's own PlugStackConfig is included."""
    extra = f"{job_hooks.plugstack(spec)}include {CONFIG_FOLDER}/{PLUGSTACK_FOLDER}/*.conf\n"
    if site := slurmconf.effective(spec.slurm).get("plugstackconfig"):
        path = PurePosixPath(CONFIG_FOLDER, site.value)
        if not (path.match(f"{CONFIG_FOLDER}/plugstack.conf") or path.match(f"{PLUGSTACK_FOLDER}/*.conf")):
            extra += f"include {path}\n"
    extra += spec.slurm.plugstack if isinstance(spec.slurm.plugstack, str) else ""
    return {
        "plugstack.conf": render("slurm/section.conf", defaults={}, extra=extra),
        **_fragments(spec, "plugstack"),
    }


def _own_texts(spec: ClusterSpec, name: str) -> dict[str, str]:
    """The user's files that a section is read from."""
    included = slurmconf.included(spec.slurm, f"slurm.{name}")
    return _fragments(spec, name) | {path: spec.slurm.files[path].text for path in included}


def _fragments(spec: ClusterSpec, name: str) -> dict[str, str]:
    section = getattr(spec.slurm, name)
    if isinstance(section, str):
        return {}
    return {f"{SECTIONS[name]}.d/{key}.conf": section[key].rstrip("\n") + "\n" for key in sorted(section)}
