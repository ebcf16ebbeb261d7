"""The steps of action.yml that follow the installation. Bad inputs are refused before anything is built."""

import hashlib
import math
import os
import platform
import secrets
from dataclasses import dataclass
from pathlib import Path

from sind_monitoring import __version__, parallel
from sind_monitoring.ci.action import host, runner
from sind_monitoring.cluster.create import DEFAULT_WAIT, Options, create_cluster
from sind_monitoring.cluster.preflight import check_spec
from sind_monitoring.config.document import Field
from sind_monitoring.config.keys.cluster import read_cluster
from sind_monitoring.config.load import load, parse
from sind_monitoring.config.model import ClusterSpec
from sind_monitoring.config.values import check_name, parse_duration
from sind_monitoring.config.yaml_document import from_yaml
from sind_monitoring.console import log
from sind_monitoring.engine.client import Engine
from sind_monitoring.engine.images import archive
from sind_monitoring.engine.images.definitions import definition, parse_short_tag
from sind_monitoring.engine.images.facts import NODE_IMAGES, offline_by_default
from sind_monitoring.engine.images.store import Images
from sind_monitoring.errors import InputError, SindError
from sind_monitoring.realm.realm import Realm
from sind_monitoring.services import SERVICES, STACK_CHOICES, STACKS, StackChoice, StackKind

_ORIGIN = "input clusters"
_SHOWN = tuple(name for name, service in SERVICES.items() if service.for_users)


@dataclass(frozen=True)
class Inputs:
    clusters: tuple[ClusterSpec, ...]
    realm: str
    stack: StackChoice
    pull: bool
    wait: float

    @property
    def monitored(self) -> bool:
        return any(spec.monitoring for spec in self.clusters)


def read_inputs() -> Inputs:
    clusters = _clusters(os.environ.get("INPUT_CLUSTERS", ""))
    stack = runner.given("stack")
    chosen = stack.choice("stack", STACK_CHOICES) if stack.given else "full"
    return Inputs(clusters, _realm(clusters), chosen, runner.flag("pull"), _wait())


def _wait() -> float:
    """In seconds. 0 means no limit."""
    with runner.given("wait").blamed():
        return (parse_duration(text) or math.inf) if (text := runner.text("wait")) else DEFAULT_WAIT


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


def plan() -> None:
    """Checks the inputs and the host, names the realm and says what the cache would have to hold."""
    given = read_inputs()
    if runner.flag("verify"):
        log.warning("input verify has no effect: sind is installed from source, which has no attestation")
    images = _images(given)
    host.raise_inotify_limit(images.engine)
    host.report(images.engine)
    for variable in ("SIND_REALM", "SIND_ACTION_REALM"):
        runner.export(variable, given.realm)
    references = _references(images, given)
    digest = hashlib.sha256("\n".join(references).encode()).hexdigest()[:16]
    runner.output("realm", given.realm)
    runner.output("version", __version__)
    runner.output("key", f"sind-images-{platform.machine()}-{digest}")
    runner.output("archive", str(_archive()))
    runner.output("lacking", str(not all(map(images.present, references))).lower())


def fetch() -> None:
    """Loads what the cache gave, and gets the rest. After a miss it writes the archive for the cache."""
    given = read_inputs()
    images, path = _images(given), _archive()
    restored = path.exists()
    if restored:
        try:
            archive.load(images.engine, path)
        except SindError as error:
            log.warning("the cached images are of no use, so delete that cache: %s", error)
        path.unlink()
    references = _references(images, given)
    parallel.together(
        lambda: images.build_all(
            [name for name in ("tools", *NODE_IMAGES) if definition(name).reference in references]
        ),
        lambda: given.monitored and images.choose_stack(given.stack),
    )
    # A fall back to the lite stack must not be cached under the key of the full one.
    if not restored and all(map(images.present, references)):
        try:
            archive.save(images.engine, references, path)
        except SindError as error:
            log.warning("the images will not be cached: %s", error)
    runner.output("save", str(path.exists()).lower())


def create() -> None:
    given = read_inputs()
    images = _images(given, pull=given.pull)
    _archive().unlink(missing_ok=True)
    realm = Realm(images.engine, given.realm)
    for spec in given.clusters:
        create_cluster(realm, images, spec, Options(given.stack, wait=given.wait))
    runner.output("clusters", ",".join(spec.name for spec in given.clusters))
    inventory = realm.inventory()
    for service in _SHOWN:
        address = inventory.address(service)
        runner.output(f"{service}-url", f"http://{address}:{SERVICES[service].port}" if address else "")


def _images(given: Inputs, *, pull: bool = False) -> Images:
    if given.pull and offline_by_default():
        runner.given("pull").fail("it needs a registry, but sind is offline; drop it, or SIND_OFFLINE")
    return Images(Engine.connect(), offline=offline_by_default(), pull=pull)


def _archive() -> Path:
    """The path is a part of a cache's identity, so it is the same in every run."""
    return runner.temporary() / "sind-images.tar"


def _references(images: Images, given: Inputs) -> list[str]:
    """Ours and the stack's, whose tags never move. A user's image may change, or be private."""
    stack: StackKind = "lite" if given.stack == "lite" else "full"
    services = [images.pinned(stack, service) for service in STACKS[stack]] if given.monitored else []
    services = [reference for reference in services if "@" not in reference]  # an archive drops digests
    named = {node.hardware.image for spec in given.clusters for node in spec.nodes}
    own = ["tools", *(short[0] for image in named if (short := parse_short_tag(image)))] if named else []
    return sorted({*(definition(name).reference for name in own), *services})
