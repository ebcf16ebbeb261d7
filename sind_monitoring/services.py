"""The services of the stacks, one row each. `stack/<name>.py` has the container and config of each."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, get_args

# `archive` serves a run that `sind open` brought back, and collects nothing.
StackKind = Literal["full", "lite", "archive"]
StackChoice = Literal["auto", "full", "lite"]
STACK_CHOICES: tuple[StackChoice, ...] = get_args(StackChoice)

# What a service offers at its address.
Interface = Literal["web UI", "web UI + API", "API"]

# What is collected from nodes: scrapes of metrics endpoints, probes of daemons, cgroups and journals.
Source = Literal["endpoints", "probes", "cgroups", "journals"]
METRICS: tuple[Source, ...] = ("endpoints", "probes", "cgroups")
LOGS: tuple[Source, ...] = ("journals",)

# How long a realm keeps metrics, logs and deleted nodes' journals.
RETENTION_HOURS = 7 * 24
RETENTION_SECONDS = RETENTION_HOURS * 3600
# Prometheus drops whole blocks, so a sample can outlast its time.
OLDEST_SAMPLE_SECONDS = RETENTION_SECONDS + 24 * 3600


@dataclass(frozen=True)
class ServiceSpec:
    port: int
    ready_path: str
    # The stacks that have the service, each with what it collects there.
    stacks: Mapping[StackKind, tuple[Source, ...]]
    # What the full stack runs. Otherwise the image is built from images/<name>.
    upstream_image: str = ""
    # The Debian packages of that build, whose versions it records in a label.
    packages: tuple[str, ...] = ()
    stores: tuple[Source, ...] = ()
    # Whether people open it. Such a service is shown by its host name, and any other by its address.
    for_users: bool = False
    interface: Interface = "API"


# In the order in which services are listed.
SERVICES = {
    "grafana": ServiceSpec(
        port=3000,
        ready_path="/api/health",
        stacks={"full": ()},
        upstream_image="grafana/grafana:13.2.6",
        for_users=True,
        interface="web UI",
    ),
    "prometheus": ServiceSpec(
        port=9090,
        ready_path="/-/ready",
        stacks={"full": (), "lite": ("endpoints",), "archive": ()},
        upstream_image="prom/prometheus:v3.14.0",
        packages=("prometheus",),
        stores=METRICS,
        for_users=True,
        interface="web UI + API",
    ),
    "loki": ServiceSpec(
        port=3100,
        ready_path="/ready",
        stacks={"full": ()},
        upstream_image="grafana/loki:3.7.6",
        stores=LOGS,
        for_users=True,
    ),
    "alloy": ServiceSpec(
        port=12345,
        ready_path="/-/ready",
        stacks={"full": ("endpoints", "probes", "journals")},
        upstream_image="grafana/alloy:v1.18.1",
        interface="web UI",
    ),
    "blackbox": ServiceSpec(
        port=9115,
        ready_path="/-/healthy",
        stacks={"lite": ("probes",)},
        packages=("prometheus-blackbox-exporter",),
    ),
    "exporter": ServiceSpec(
        port=9341, ready_path="/-/ready", stacks={"full": ("cgroups",), "lite": ("cgroups",)}
    ),
}

STACKS: dict[StackKind, tuple[str, ...]] = {
    kind: tuple(name for name, service in SERVICES.items() if kind in service.stacks)
    for kind in get_args(StackKind)
}


def collectors(kind: StackKind, *sources: Source) -> tuple[str, ...]:
    """The services of a stack that collect any of `sources`."""
    return tuple(name for name in STACKS[kind] if set(sources) & set(SERVICES[name].stacks[kind]))


def pipeline(kind: StackKind, *sources: Source) -> tuple[str, ...]:
    """The services that must run for `sources` to be kept: the stores, and then the collectors."""
    stores = (name for name in STACKS[kind] if set(sources) & set(SERVICES[name].stores))
    return tuple(dict.fromkeys((*stores, *collectors(kind, *sources))))
