"""The workers' GRES as gres.conf and Slurm's settings name them, and the device files that stand for them."""

from collections.abc import Iterable, Iterator

from sind_monitoring.config import gresconf, node_parameters
from sind_monitoring.config.model import ClusterSpec, NodeSpec
from sind_monitoring.config.node_parameters import GPU_SHARES, Gres

FILE = "gres.conf"
MARK = " # sind"


def types(spec: ClusterSpec) -> list[str]:
    """Shards come last, or the plugin of mps would take CUDA_VISIBLE_DEVICES from their jobs."""
    return sorted(dict.fromkeys(gres.name for gres in _all(spec)), key=lambda name: name == "shard")


def tres(spec: ClusterSpec) -> list[str]:
    """Each name by itself and with each of its types."""
    names = ((f"gres/{one.name}", f"gres/{one.name}:{one.type}".removesuffix(":")) for one in _all(spec))
    return list(dict.fromkeys(name for pair in names for name in pair))


def lines(spec: ClusterSpec) -> list[str]:
    """For gres.conf. A GRES that the site's own lines describe on a worker gets none there."""
    return [
        f"NodeName={worker.name} {description}{MARK}"
        for worker in spec.managed_nodes("worker")
        for description, _ in _described(spec, worker)
    ]


def with_lines(text: str, spec: ClusterSpec) -> str:
    """A gres.conf with the lines for the workers of `spec`, in place of sind's earlier ones."""
    kept = [line for line in text.splitlines() if not line.endswith(MARK)]
    return "".join(f"{line}\n" for line in (*kept, *lines(spec)))


def device_files(spec: ClusterSpec, worker: NodeSpec) -> list[str]:
    """All that gres.conf names for a worker, as slurmd does not start while one is missing."""
    own = (path for record in gresconf.records(spec.slurm, worker.name) for path in record.files)
    return list(dict.fromkeys((*own, *(path for _, paths in _described(spec, worker) for path in paths))))


def _described(spec: ClusterSpec, worker: NodeSpec) -> Iterator[tuple[str, list[str]]]:
    """Each of sind's lines for a worker without the worker's name, and its device files."""
    covered = {record.name for record in gresconf.records(spec.slurm, worker.name)}
    gpus: dict[str, range] = {}
    own = [one for one in node_parameters.gres_of(worker.hardware, spec.slurm) if one.count]
    for gres in sorted(own, key=lambda one: one.name != "gpu"):
        start = f"Name={gres.name}" + (f" Type={gres.type}" if gres.type else "")
        if gres.name in covered:
            continue
        if gres.name == "gpu":
            first = sum(map(len, gpus.values()))
            numbers = gpus[gres.type] = range(first, first + gres.count)
            yield f"{start} File={_files(numbers)}", [f"/dev/nvidia{number}" for number in numbers]
        elif gres.name in GPU_SHARES:
            # Slurm spreads a count without files over all the GPUs.
            on = f" File={_files(gpus[gres.type])}" if gres.type and gres.type in gpus else ""
            yield f"{start}{on} Count={gres.count}", []
        else:
            yield f"{start} Count={gres.count} Flags=CountOnly", []


def _files(numbers: range) -> str:
    return f"/dev/nvidia[{numbers[0]}-{numbers[-1]}]" if len(numbers) > 1 else f"/dev/nvidia{numbers[0]}"


def _all(spec: ClusterSpec) -> Iterable[Gres]:
    workers = spec.managed_nodes("worker")
    return (gres for worker in workers for gres in node_parameters.gres_of(worker.hardware, spec.slurm))
