"""Reads the Action's inputs, and refuses bad ones before anything is built."""

import os
import secrets
from dataclasses import dataclass
from pathlib import Path

from sind_monitoring.ci.action import runner
from sind_monitoring.cluster.preflight import StackChoice, check_spec
from sind_monitoring.config.document import Field
from sind_monitoring.config.keys.cluster import read_cluster
from sind_monitoring.config.load import load, parse
from sind_monitoring.config.model import ClusterSpec
from sind_monitoring.config.values import check_name
from sind_monitoring.config.yaml_document import from_yaml
from sind_monitoring.errors import InputError

STACKS: tuple[StackChoice, ...] = ("full", "lite", "auto")
_ORIGIN = "input clusters"


@dataclass(frozen=True)
class Inputs:
    clusters: tuple[ClusterSpec, ...]
    realm: str
    stack: StackChoice
    pull: bool

    @property
    def monitored(self) -> bool:
        return any(spec.monitoring for spec in self.clusters)


def read() -> Inputs:
    clusters = _clusters(os.environ.get("INPUT_CLUSTERS", ""))
    stack = runner.given("stack")
    chosen = stack.choice("stack", STACKS) if stack.given else "full"
    return Inputs(clusters, _realm(clusters), chosen, runner.flag("pull"))


def _clusters(text: str) -> tuple[ClusterSpec, ...]:
    document = from_yaml(text, _ORIGIN)
    entries = (
        document.entries("") if isinstance(document.item.data, list) or not document.given else [document]
    )
    specs: dict[str, ClusterSpec] = {}
    for entry in entries:
        spec = _cluster(entry)
        if specs.setdefault(spec.name, spec) is not spec:
            entry.fail(f'another cluster is called "{spec.name}"', "give each a name of its own")
        check_spec(spec)
    return tuple(specs.values())


def _cluster(entry: Field) -> ClusterSpec:
    if entry.is_map:
        return read_cluster(entry, Path())
    text = entry.word("a cluster file's path, or its content")
    if "\n" in text or ": " in text:
        return parse(text, origin=f"{_ORIGIN}{entry.path}", base=Path())
    return load("./-" if text == "-" else text)


def _realm(clusters: tuple[ClusterSpec, ...]) -> str:
    """The default is unique, since cleanup deletes the whole realm and a runner may be shared."""
    named = sorted({spec.realm for spec in clusters if spec.realm})
    if not runner.text("realm") and len(named) > 1:
        raise InputError(
            f"the clusters name the realms {' and '.join(named)}", "choose one with the input realm"
        )
    chosen = runner.text("realm") or next(iter(named), "") or os.environ.get("SIND_REALM")
    return check_name("realm", chosen or f"ci-{secrets.token_hex(4)}")
