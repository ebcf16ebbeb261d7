"""The steps of action.yml that follow the installation."""

import hashlib
import platform
from pathlib import Path

from sind_monitoring import __version__, parallel
from sind_monitoring.ci.action import inputs, runner
from sind_monitoring.ci.action.inputs import Inputs
from sind_monitoring.cluster.create import Options, create_cluster
from sind_monitoring.console import log
from sind_monitoring.engine.client import Engine
from sind_monitoring.engine.images import archive
from sind_monitoring.engine.images.definitions import definition, parse_short_tag
from sind_monitoring.engine.images.facts import NODE_IMAGES
from sind_monitoring.engine.images.store import Images
from sind_monitoring.errors import SindError
from sind_monitoring.offline import offline_by_default
from sind_monitoring.realm.realm import Realm
from sind_monitoring.services import SERVICES, STACKS, StackKind

_SHOWN = tuple(name for name, service in SERVICES.items() if service.for_users)


def plan() -> None:
    """Checks the inputs, names the realm and says what the cache would have to hold."""
    given = inputs.read()
    images = _images(given)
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
    given = inputs.read()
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
    given = inputs.read()
    images = _images(given, pull=given.pull)
    _archive().unlink(missing_ok=True)
    realm = Realm(images.engine, given.realm)
    for spec in given.clusters:
        create_cluster(realm, images, spec, Options(given.stack))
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
