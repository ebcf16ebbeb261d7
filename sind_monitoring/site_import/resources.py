"""Licences, GRES and the lists of TRES, which have to agree with each other or Slurm refuses to start."""

import re
from collections.abc import Iterable

from sind_monitoring.config.limits import BUILT_IN_TRES
from sind_monitoring.site_import.changes import Changes, Place
from sind_monitoring.site_import.folder import Entry
from sind_monitoring.site_import.nodes import Shape
from sind_monitoring.site_import.rules import NAME
from sind_monitoring.site_import.settings import Settings

_LICENCE = re.compile(rf"({NAME})(@[^:]*)?(?::([0-9]{{1,10}}))?", re.ASCII)
_TRES = re.compile(rf"(gres|license)/{NAME}(:{NAME})?", re.ASCII | re.IGNORECASE)
_AMOUNT = re.compile(r"[-+]?[0-9]{0,20}\.?[0-9]{1,20}\.?(e[-+]?[0-9]{1,2})?([kmgtp]b?)?", re.IGNORECASE)


class Resources:
    """Takes the servers out of the site's licences, and knows which TRES the cluster tracks."""

    def __init__(self, main: Settings, shapes: Iterable[Shape]) -> None:
        self._main = main
        self._licences: dict[str, str] = {}
        self._rename_licences()
        used = [gres.partition(":")[0] for shape in shapes for gres in shape.gres]
        main.store("GresTypes", [*main.items("GresTypes"), *used])
        key = "AccountingStorageTRES"
        tracked = [self._renamed(item) for item in main.items(key)]
        kept = [item for item in tracked if self._can_track(item)]
        if kept != tracked:
            main.changes.left_out(main.places[key], f"an item of {key}", "it needs the site's hardware")
        main.store(key, kept)
        self.keep_weights(main, "PriorityWeightTRES")

    def keep_weights(self, settings: Settings, key: str) -> None:
        if key in settings.values:
            settings.store(key, self.amounts(settings.values[key], settings.places[key], key))

    def amounts(self, text: str, where: Place, key: str) -> list[str]:
        """The items of a list such as `cpu=4,gres/gpu=1`. A TRES that it needs is tracked from now on."""
        main, kept = self._main, []
        for item in filter(None, map(str.strip, text.split(","))):
            name, _, amount = item.partition("=")
            name = self._renamed(name)
            if not (self._can_track(name) and _AMOUNT.fullmatch(amount)):
                main.changes.left_out(
                    where, f"an item of {key}", "it is no amount of a TRES that the cluster has"
                )
                continue
            if name.lower() not in BUILT_IN_TRES and not main.has("AccountingStorageTRES", name):
                main.store("AccountingStorageTRES", [*main.items("AccountingStorageTRES"), name])
                main.changes.added(f"AccountingStorageTRES={name}", f"{key} needs it")
            kept.append(f"{name}={amount}")
        return kept

    def _can_track(self, name: str) -> bool:
        return name.lower() in BUILT_IN_TRES or bool(_TRES.fullmatch(name))

    def _renamed(self, tres: str) -> str:
        kind, _, name = tres.partition("/")
        if kind.lower() != "license":
            return tres
        return f"{kind}/{self._licences.get(name.lower(), name.partition('@')[0])}"

    def _rename_licences(self) -> None:
        main = self._main
        kept: list[str] = []
        for item in re.split("[,;]", main.values.get("Licenses", "")):
            if not item:
                continue
            match = _LICENCE.fullmatch(item.strip().replace("*", ":"))
            if not match:
                main.changes.left_out(main.places["Licenses"], "an item of Licenses", "it is not name:count")
                continue
            name = match[1]
            if name in self._licences.values():
                name += f"-{len(kept) + 1}"
            if match[2]:
                main.changes.changed(
                    main.places["Licenses"], f"Licenses={match[1]}", f"now {name}, without its server"
                )
            self._licences[(match[1] + (match[2] or "")).lower()] = name
            kept.append(f"{name}:{match[3] or 1}")
        main.store("Licenses", kept)


def note_gres_conf(entries: Iterable[Entry], changes: Changes) -> None:
    """What a node has is in its NodeName line. gres.conf only ties that to devices."""
    for entry in entries:
        keys = {entry.key.lower(), *entry.attributes}
        reason = "sind makes a worker's devices from the Gres of its NodeName line"
        changes.left_out(entry.place, "the devices", reason)
        for key in ("Cores", "CPUs", "Flags", "Links"):
            if key.lower() in keys:
                changes.left_out(entry.place, key, "a worker's devices have no affinity, links or flags")
