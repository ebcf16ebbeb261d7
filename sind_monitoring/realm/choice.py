"""Decides which cluster a command or a script means."""

import os

from sind_monitoring.config.values import check_name
from sind_monitoring.errors import InputError
from sind_monitoring.realm.names import DEFAULT_CLUSTER
from sind_monitoring.realm.realm import Realm


def choose_cluster(realm: Realm, name: str | None, *, guess: bool = True) -> str:
    """Returns `name`, else SIND_CLUSTER, else "default" if it exists, else the realm's only cluster.

    What deletes or stops something passes `guess=False`, and never gets the only cluster. The result need
    not exist.
    """
    if (named := named_cluster(name)) is not None:
        return named
    if not guess:
        return DEFAULT_CLUSTER
    inventory = realm.inventory()
    run = realm.run(inventory)
    clusters = [run.cluster.name] if run else list(inventory.clusters)
    if not clusters or DEFAULT_CLUSTER in clusters:
        return DEFAULT_CLUSTER
    if len(clusters) > 1:
        raise InputError(
            f'realm "{realm.name}" has the clusters {", ".join(clusters)}',
            "choose one with --cluster or SIND_CLUSTER",
        )
    return clusters[0]


def named_cluster(name: str | None) -> str | None:
    """Returns `name`, else SIND_CLUSTER, for callers with a default of their own, such as the whole realm."""
    if name is not None or not (variable := os.environ.get("SIND_CLUSTER")):
        return name
    try:
        return check_name("cluster", variable)
    except InputError as error:
        raise InputError(f"SIND_CLUSTER: {error.cause}", error.remedy) from error
