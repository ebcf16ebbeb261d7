"""The list of nodes to measure, which sind replaces while the exporter runs."""

import json
import os
import time
from collections.abc import Mapping
from dataclasses import dataclass

VERSION = 1


class ListingError(Exception):
    """The file is there but is not a list of nodes that this exporter understands."""


@dataclass(frozen=True)
class Node:
    name: str
    role: str
    container_id: str
    power_actions: Mapping[str, float]


@dataclass(frozen=True)
class Cluster:
    realm: str
    name: str
    interval: float
    nodes: tuple[Node, ...]
    created: float | None = None
    # Where its controllers hand over Slurm's states.
    state_sockets: tuple[str, ...] = ()
    # The address of the realm's Loki, if it has one.
    loki: str = ""

    @property
    def life(self) -> dict[str, str]:
        """The label that tells the cluster from earlier ones of its name."""
        if self.created is None:
            return {}
        return {"cluster_created": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(self.created))}


class Listing:
    def __init__(self, path: str) -> None:
        self._path = path
        self._text = b""
        self._clusters: tuple[Cluster, ...] = ()

    def clusters(self) -> tuple[Cluster, ...]:
        """What the file says now. There are no clusters until it is first written."""
        try:
            with open(self._path, "rb") as file:
                text = file.read()
            if text != self._text or not text:
                self._clusters, self._text = _parse(text), text
        except FileNotFoundError:
            return ()
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            raise ListingError(f"cannot use {os.path.basename(self._path)}: {error}") from error
        return self._clusters


def _parse(text: bytes) -> tuple[Cluster, ...]:
    listing = json.loads(text)
    if listing["schema_version"] != VERSION:
        raise ValueError(f"it has version {listing['schema_version']} and this exporter reads {VERSION}")
    return tuple(
        Cluster(
            listing["realm"],
            cluster["name"],
            float(cluster["interval"]),
            tuple(
                Node(node["name"], node["role"], node["container_id"], dict(node["power_actions"]))
                for node in cluster["nodes"]
            ),
            None if cluster.get("created") is None else float(cluster["created"]),
            tuple(cluster.get("state_sockets", ())),
            listing.get("loki", ""),
        )
        for cluster in listing["clusters"]
    )
