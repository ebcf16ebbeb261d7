"""Refuses a Docker name that somebody else holds: a user, upstream's sind, or another realm or cluster."""

from collections.abc import Collection, Mapping

from sind_monitoring.engine.client import Engine
from sind_monitoring.errors import InputError
from sind_monitoring.realm import labels


def check(
    engine: Engine,
    realm: str,
    cluster: str | None = None,
    *,
    containers: Collection[str] = (),
    networks: Collection[str] = (),
    volumes: Collection[str] = (),
) -> None:
    """Refuses a name unless it is free or this cluster's (without a cluster, the realm's)."""
    for kind, names, listing in (
        ("container", containers, engine.containers),
        ("network", networks, engine.networks),
        ("volume", volumes, engine.volumes),
    ):
        for existing in listing() if names else ():
            if existing.name in names:
                check_owner(kind, existing.name, existing.labels, realm, cluster)


def check_owner(
    kind: str, name: str, given: Mapping[str, str], realm: str, cluster: str | None = None
) -> None:
    if labels.carries(given, labels.of_realm(realm)) and given.get(labels.CLUSTER) == cluster:
        return
    if not labels.carries(given, labels.OWNER):
        holder = "was not made by sind-monitoring"
    elif labels.CLUSTER in given:
        holder = f'belongs to cluster "{given[labels.CLUSTER]}" of realm "{given[labels.REALM]}"'
    else:
        holder = f'belongs to realm "{given[labels.REALM]}"'
    remedy = "choose another cluster name or --realm" if cluster else "choose another --realm"
    raise InputError(f"Docker {kind} {name} exists and {holder}", remedy)
