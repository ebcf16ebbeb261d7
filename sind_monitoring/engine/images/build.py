"""Builds an image from its definition, with Docker's classic builder."""

import fcntl
import json
import os
import re
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from docker.utils.config import load_general_config

from sind_monitoring import console
from sind_monitoring.engine.client import Engine
from sind_monitoring.engine.faults import translated
from sind_monitoring.engine.images import debian, host_apt, local, probe, streams
from sind_monitoring.engine.images.definitions import Definition
from sind_monitoring.engine.images.facts import NODE_IMAGES
from sind_monitoring.engine.images.progress import News, stop_if_cancelled
from sind_monitoring.engine.types import File
from sind_monitoring.engine.wire import pack
from sind_monitoring.interrupts import defer_signals
from sind_monitoring.waiting import Deadline

# Space-separated PACKAGE=VERSION.
VERSIONS_LABEL = "sind.image.versions"
# What images/probe.sh printed. The number changes with that format.
FACTS_LABEL = "sind.image.facts.1"

# Not TMPDIR, which differs between the users and jobs that share an engine.
LOCK_FOLDER = Path("/tmp")
_ESCAPES = re.compile(r"\x1b\[[0-9;]*m")
_STEP_DONE = re.compile(r"---> ([0-9a-f]{12})")


def build(engine: Engine, definition: Definition, parent: str, news: News) -> None:
    """Builds an image and tags it last, so a tagged image is complete. A failure leaves nothing."""
    builder = _Builder(engine, definition.name, news)
    try:
        image = builder.run(definition.files, buildargs=_arguments(engine, definition, parent))
        if labels := _labels(engine, definition, image):
            builder.news = lambda _: stop_if_cancelled()  # its steps would count from 1 again
            image = builder.run({"Dockerfile": f"FROM {image}\n{_label_step(labels)}\n".encode()})
        local.tag(engine, image, definition.reference)
    except BaseException:
        with defer_signals():
            builder.discard()
        raise


def _arguments(engine: Engine, definition: Definition, parent: str) -> dict[str, str]:
    apt = host_apt.settings()
    arguments = {"PARENT": parent, **_docker_proxies(engine), **({} if engine.host.remote else apt.proxies)}
    if mirror := host_apt.chosen_mirror():
        arguments[host_apt.MIRROR_VARIABLE] = mirror
    if definition.parent is None:
        arguments["APT_SETTINGS"] = " ".join(apt.options)
    return arguments


def _docker_proxies(engine: Engine) -> dict[str, str]:
    """Those that `docker build` would take from the user's config.json."""
    by_engine = load_general_config().get("proxies") or {}
    proxies = by_engine.get(engine.api.base_url) or by_engine.get("default") or {}
    return {f"{kind}_proxy": url for kind in ("http", "https", "no") if (url := proxies.get(f"{kind}Proxy"))}


def _labels(engine: Engine, definition: Definition, image: str) -> dict[str, str]:
    labels = {}
    if definition.packages:
        query = "dpkg-query --show --showformat '${Package}=${Version} ' " + " ".join(definition.packages)
        labels[VERSIONS_LABEL] = probe.run(engine, image, query).strip()
    if definition.name in NODE_IMAGES:
        labels[FACTS_LABEL] = probe.report(engine, image, definition.reference).replace("\n", ",")
    return labels


def _label_step(labels: Mapping[str, str]) -> str:
    """The engine's own `labels` take a step each, and some storage drivers compare all files in a step."""
    escaped = {name: re.sub(r'[\\"$]', r"\\\g<0>", value) for name, value in labels.items()}
    return " ".join(["LABEL", *(f'{name}="{value}"' for name, value in escaped.items())])


def _context(files: Mapping[str, bytes]) -> bytes:
    """Modes follow the content, so that neither a umask nor an installer changes the image."""
    modes = {path: 0o755 if content.startswith(b"#!") else 0o644 for path, content in sorted(files.items())}
    return pack({path: File(files[path], mode) for path, mode in modes.items()})


class _Builder:
    def __init__(self, engine: Engine, name: str, news: News) -> None:
        self._engine = engine
        self._action = f"build the {name} image"
        self.news = news
        self._latest = ""

    def run(self, files: Mapping[str, bytes], buildargs: Mapping[str, str] | None = None) -> str:
        """Returns the image's id."""
        # A mirror or proxy may be reachable from the host alone. Remapped users cannot share its network.
        remapped = self._engine.host.userns_remap
        settings = {"forcerm": "1", "networkmode": "default" if remapped else "host"}
        settings["buildargs"] = json.dumps(buildargs or {})
        said: deque[str] = deque(maxlen=60)
        image = ""
        with (
            translated(self._action),
            streams.request(
                self._engine, "POST", "/build", params=settings, data=_context(files)
            ) as response,
        ):
            for event in streams.events(response):
                if cause := streams.failure(event):
                    raise debian.explain(self._action, list(said), cause)
                image = (event.get("aux") or {}).get("ID", image)
                for line in _ESCAPES.sub("", event.get("stream", "")).splitlines():
                    if step := _STEP_DONE.fullmatch(line.strip()):
                        self._latest = step[1]
                    elif line.strip() and not line.startswith((" --->", "Removing intermediate")):
                        said.append(line)
                        self.news(line)
        if not image:
            raise debian.explain(self._action, list(said), "Docker ended the build early")
        return image

    def discard(self) -> None:
        """Removes the last step's image, and with it the earlier steps, down to the tagged parent."""
        image = local.inspect(self._engine, self._latest) if self._latest else None
        if image and not image.tags:
            local.discard(self._engine, image.id)


@contextmanager
def exclusive(name: str) -> Iterator[None]:
    """Waits for this host's other builds of the image. That only saves work, so no lock file is no error."""
    descriptor = _open(LOCK_FOLDER / f"sind-image-{name}.lock")
    if descriptor is None:
        yield
        return
    try:
        if not _take(descriptor):
            console.log.info("waiting for another build of the %s image", name)
            for _ in Deadline().tries():
                if _take(descriptor):
                    break
                stop_if_cancelled()
        yield
    finally:
        os.close(descriptor)


def _take(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _open(path: Path) -> int | None:
    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
    with suppress(OSError):
        descriptor = os.open(path, flags | os.O_CREAT | os.O_EXCL)
        os.fchmod(descriptor, 0o444)
        return descriptor
    # Linux refuses O_CREAT on another user's file in /tmp.
    with suppress(OSError):
        return os.open(path, flags)
    return None
