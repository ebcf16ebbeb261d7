"""Reads the keys with which a cluster's daemons and clients prove who they are."""

import re

from sind_monitoring.cluster.identity import SLURM_KEY
from sind_monitoring.config import slurmconf
from sind_monitoring.config.needs import JWT_KEY
from sind_monitoring.errors import InputError
from sind_monitoring.realm.names import CONFIG_FOLDER, MUNGE_FOLDER
from sind_monitoring.realm.realm import Realm

# Each kind's file, and how a cluster comes to have it.
_KEYS = {
    "munge": (f"{MUNGE_FOLDER}/munge.key", "delete it and create it again"),
    "slurm": (f"{CONFIG_FOLDER}/{SLURM_KEY}", "only a cluster with identity: clientIds has one"),
    "jwt": (f"{CONFIG_FOLDER}/{JWT_KEY}", "give it an api node, or AuthAltTypes=auth/jwt in slurm.main"),
}


def read(realm: Realm, cluster: str, kind: str | None = None) -> tuple[str, bytes]:
    """Returns the kind and the key, by default that of the cluster's AuthType. Its nodes may be off."""
    inventory = realm.inventory()
    container = inventory.cluster(cluster)[0].container
    if kind is None:
        kind = "slurm" if realm.record(cluster, inventory).spec.identity.mode == "clientIds" else "munge"
    path, remedy = _KEYS[kind]
    if kind == "jwt":
        given = slurmconf.effective(realm.record(cluster, inventory).spec.slurm).get("authaltparameters")
        if given and (own := re.search("jwt_key=([^,]+)", given.value)):
            path, remedy = own[1], "see jwt_key in its AuthAltParameters"
    for key in realm.engine.get_files(container.id, path).values():
        return kind, key
    raise InputError(f'cluster "{cluster}" has no {kind} key', remedy)
