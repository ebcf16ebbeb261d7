"""Hands out images, building or pulling those that are missing."""

import os
import threading
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from sind_monitoring import console
from sind_monitoring.engine.client import Engine
from sind_monitoring.engine.images import debian, local, probe
from sind_monitoring.engine.images.build import FACTS_LABEL, build, exclusive
from sind_monitoring.engine.images.definitions import (
    UPSTREAM_IMAGES,
    Definition,
    built_name,
    definition,
    is_built,
    parse_short_tag,
    short_tag,
)
from sind_monitoring.engine.images.facts import NODE_IMAGES, NodeImage, RegistryUnreachable
from sind_monitoring.engine.images.progress import activity, each
from sind_monitoring.engine.images.pull import pull
from sind_monitoring.errors import SindError
from sind_monitoring.services import STACKS, StackChoice, StackKind
from sind_monitoring.waiting import CancelledError

T = TypeVar("T")


class Images:
    """Asks the engine about each image once, and is safe to share between threads.

    `offline` contacts no registry. `pull` pulls images that are not ours even if they are present.
    """

    def __init__(self, engine: Engine, *, offline: bool, pull: bool = False) -> None:
        self.engine = engine
        self.offline = offline
        self._pull = pull and not offline
        self._known: dict[tuple[str, str], Any] = {}
        self._locks: dict[tuple[str, str], threading.Lock] = {}

    def own(self, name: str) -> str:
        """One of our images, built if it is missing."""
        self.built(definition(name))
        return definition(name).reference

    def build_all(self, names: Sequence[str]) -> None:
        """Builds our images, and takes back the node images' short tags from any other version of sind."""
        each(self.own, names)
        for name in NODE_IMAGES.keys() & names:
            self._add_short_tags(name, self.built(definition(name)))

    def short_tags(self, name: str) -> list[str]:
        """Returns the short tags of one of our node images, which is built if it is missing."""
        return _short_tags(name, self.built(definition(name)))

    def node(self, reference: str) -> NodeImage:
        return self._once(("node", reference), lambda: self._describe(reference))

    def pinned(self, stack: StackKind, service: str) -> str:
        """The image that a service is to run, whether or not it is present."""
        variable = f"SIND_IMAGE_{service.upper()}"
        if override := os.environ.get(variable, "").strip():
            return local.checked(override, variable)
        if stack == "archive" and self.present(UPSTREAM_IMAGES[service]):  # either will do, so spare a build
            return UPSTREAM_IMAGES[service]
        return (
            UPSTREAM_IMAGES[service]
            if stack == "full" and service in UPSTREAM_IMAGES
            else definition(service).reference
        )

    def service(self, stack: StackKind, service: str) -> str:
        """The image that a service is to run, pulled or built if it is missing."""
        reference = self.pinned(stack, service)
        self._obtain(reference)
        return reference

    def services(self, stack: StackKind, names: Sequence[str] | None = None) -> list[str]:
        """`service` for several at once, by default all of the stack's. Ctrl-C stops them all."""
        return each(lambda service: self.service(stack, service), STACKS[stack] if names is None else names)

    def present(self, reference: str) -> bool:
        return local.inspect(self.engine, reference) is not None

    def any_tools(self) -> str | None:
        """A tools image of this version or else of any, without building one."""
        current = definition("tools").reference
        return current if self.present(current) else next(iter(local.versions(self.engine, "tools")), None)

    def choose_stack(self, wanted: StackChoice) -> StackKind:
        """The stack for a realm that has none yet. Its images are present afterwards."""
        stack: StackKind = "lite" if wanted == "lite" else "full"
        if stack == "full" and (missing := self._pull_full_stack()):
            why = "sind is offline" if self.offline else "their registry cannot be reached"
            lack = f"the full stack's images are missing and {why} ({', '.join(missing)})"
            remedy = "pull them, or carry them here with sind images save and load"
            if wanted == "full":
                evidence = "" if self.offline else str(next(iter(missing.values())))
                raise RegistryUnreachable(lack, f"{remedy}, or use --stack lite", details=evidence)
            console.log.warning("using the lite stack, without Grafana and Loki: %s; %s", lack, remedy)
            stack = "lite"
        self.services(stack)
        return stack

    def built(self, wanted: Definition) -> local.Image:
        """The image of any definition, built with its parents if it is missing."""
        return self._once(("image", wanted.reference), lambda: self._find_or_build(wanted))

    def _pull_full_stack(self) -> dict[str, RegistryUnreachable]:
        """Returns the images that are out of reach. Any other failure is raised."""
        pinned = dict.fromkeys(self.pinned("full", service) for service in STACKS["full"])
        references = [reference for reference in pinned if not _ours(reference)]

        def attempt(reference: str) -> RegistryUnreachable | None:
            try:
                self._obtain(reference)
            except RegistryUnreachable as error:
                return error
            return None

        try:
            errors = zip(references, each(attempt, references), strict=True)
        except SindError as error:
            error.add_note("--stack lite needs no registry")
            raise
        return {reference: error for reference, error in errors if error}

    def _obtain(self, reference: str) -> local.Image:
        if ours := _ours(reference):
            return self.built(ours)
        return self._once(("image", reference), lambda: self._find_or_pull(reference))

    def _find_or_build(self, wanted: Definition) -> local.Image:
        if image := local.inspect(self.engine, wanted.reference):
            return image
        if wanted.parent:
            self.built(wanted.parent)
        with exclusive(wanted.name):
            if image := local.inspect(self.engine, wanted.reference):
                return image
            with activity(f"building image {wanted.reference}", wanted.name) as news:
                if wanted.parent:
                    build(self.engine, wanted, wanted.parent.reference, news)
                else:
                    with debian.base(self.engine, news, offline=self.offline) as base:
                        build(self.engine, wanted, base, news)
            image = self._arrived(wanted.reference)
            if wanted.name in NODE_IMAGES:
                self._add_short_tags(wanted.name, image)
        return image

    def _add_short_tags(self, name: str, image: local.Image) -> None:
        for tag in _short_tags(name, image):
            local.tag(self.engine, image.id, tag)

    def _find_or_pull(self, reference: str) -> local.Image:
        image = local.inspect(self.engine, reference)
        if image and (not self._pull or is_built(reference)):
            return image
        if is_built(reference):
            raise SindError(
                f"image {reference} is missing, and only another version of sind builds it",
                "bring it with sind images load, or name another image",
            )
        if self.offline:
            raise RegistryUnreachable(
                f"image {reference} is missing and sind is offline",
                "load or build it, or drop --offline and SIND_OFFLINE",
            )
        try:
            with activity(f"pulling image {reference}", reference) as news:
                pull(self.engine, reference, news)
        except RegistryUnreachable:
            if not image:
                raise
            console.log.warning("using the local %s, because its registry cannot be reached", reference)
        return self._arrived(reference)

    def _arrived(self, reference: str) -> local.Image:
        if image := local.inspect(self.engine, reference):
            return image
        raise SindError(f"image {reference} is missing although Docker reported no error", "try again")

    def _describe(self, requested: str) -> NodeImage:
        if short := parse_short_tag(requested):
            return self._describe_short(requested, *short)
        image = self._obtain(requested)
        # Labels are inherited, so those of any other image may describe its parent.
        if built_name(requested) in NODE_IMAGES and _ours(requested):
            return _recorded(image, requested, requested)
        return self._probed(image, requested)

    def _describe_short(self, requested: str, name: str, release: str) -> NodeImage:
        """Our build if it has the release that is asked for, else an earlier build that has kept the tag."""
        wanted = definition(name)
        ours = _recorded(self.built(wanted), requested, wanted.reference)
        if release in ("", _release(ours)):
            return ours
        image = local.inspect(self.engine, requested)
        if image and _release(earlier := self._probed(image, requested)) == release:
            return earlier
        raise SindError(
            f"no image {requested} with Slurm {release} is on this engine, and the build from Debian has "
            f"Slurm {ours.slurm_version}",
            f"set image to {short_tag(name, _release(ours))} or "
            f"{short_tag(name)} in the cluster file, or bring {requested} with sind images load",
        )

    def _probed(self, image: local.Image, reference: str) -> NodeImage:
        return probe.facts(probe.report(self.engine, image.id, reference), reference, reference)

    def _once(self, key: tuple[str, str], find: Callable[[], T]) -> T:
        """Remembers a failure too, so that the threads that wait for a build do not each repeat it."""
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._known:
                try:
                    self._known[key] = find()
                except CancelledError:
                    raise
                except SindError as error:
                    self._known[key] = error
            known: T | SindError = self._known[key]
        if isinstance(known, SindError):
            raise known
        return known


def _ours(reference: str) -> Definition | None:
    name = built_name(reference)
    return definition(name) if name and definition(name).reference == reference else None


def _recorded(image: local.Image, requested: str, reference: str) -> NodeImage:
    """What the probe found when one of our node images was built."""
    return probe.facts(image.labels.get(FACTS_LABEL, "").replace(",", "\n"), requested, reference)


def _release(image: NodeImage) -> str:
    return ".".join(image.slurm_version.split(".")[:2])


def _short_tags(name: str, image: local.Image) -> list[str]:
    return [short_tag(name), short_tag(name, _release(_recorded(image, "", "")))]
