"""`validation`."""

import os
import re
from pathlib import Path

from sind_monitoring.config.document import Field
from sind_monitoring.config.files import decode, read_file
from sind_monitoring.config.model import MIB, CheckScript, NodeSpec, Periodic, ValidationSpec
from sind_monitoring.text import quoted, visible

KEYS = ("checks", "periodic")
MAX_CHECKS = 32
MAX_SCRIPTS_SIZE = MIB

_NAME = re.compile(r"\w[\w.-]{0,62}", re.ASCII)
_ENTRY = "a script's path, or a map such as {name: scratch, run: test -w /data}"


def read_validation(field: Field, nodes: tuple[NodeSpec, ...], base: Path) -> ValidationSpec:
    keys = field.fields(*KEYS, elsewhere=dict.fromkeys(("suite", "every"), 'under "periodic"'))
    validation = ValidationSpec(_checks(keys["checks"], base), _periodic(keys["periodic"]))
    if validation != ValidationSpec() and not any(node.managed for node in nodes):
        field.fail(
            "sind checks no node of an unmanaged cluster",
            'remove this key, or "managed: false" from the controller',
        )
    return validation


def _periodic(field: Field) -> Periodic | None:
    if not field.given:
        return None
    keys = field.fields("suite", "every")
    suite = keys["suite"]
    if suite.given and suite.word() == "acceptance":
        suite.fail("acceptance loads the nodes, so it runs only by hand", "use quick or network")
    network = suite.given and suite.choice("suite", ("quick", "network")) == "network"
    every = keys["every"].whole_seconds(5, 30 * 86400, "whole seconds from 5s to 30d, such as 10m")
    return Periodic("network" if network else "quick", every)


def _checks(field: Field, base: Path) -> tuple[CheckScript, ...]:
    scripts: dict[str, CheckScript] = {}
    for entry in field.entries("a list such as [{name: scratch, run: test -w /data}]", MAX_CHECKS):
        script = _script(entry, base) if entry.is_map else _named(entry, *_file(entry, base, _ENTRY))
        if script.name in scripts:
            entry.fail(f'another check is called "{script.name}" too', "give each its own name")
        scripts[script.name] = script
        if sum(len(one.text) for one in scripts.values()) > MAX_SCRIPTS_SIZE:
            entry.fail(f"the scripts are over {MAX_SCRIPTS_SIZE // MIB} MiB together", "shorten them")
    return tuple(scripts.values())


def _script(entry: Field, base: Path) -> CheckScript:
    keys = entry.fields("name", "run", "file", "timeout")
    name, run, file, timeout = keys.values()
    if run.given == file.given:
        entry.fail('a check has either "run", its commands, or "file", the path of a script', "give one")
    if run.given:
        run.word("commands")
    stem, text = _file(file, base, "a script's path") if file.given else ("", run.text())
    script = _named(name, name.word("a name such as scratch") if name.given or not stem else stem, text)
    if not timeout.given:
        return script
    return CheckScript(script.name, text, timeout.whole_seconds(1, 3600, "whole seconds from 1s to 1h"))


def _named(field: Field, name: str, text: str) -> CheckScript:
    if not _NAME.fullmatch(name):
        field.fail(
            f"{quoted(name)} cannot name a check", 'give a "name" of up to 63 ASCII letters, digits or "_-."'
        )
    return CheckScript(name, text)


def _file(field: Field, base: Path, wanted: str) -> tuple[str, str]:
    path = base / os.path.expanduser(field.word(wanted))
    if not os.path.isfile(path):
        field.fail(
            f"there is no file {visible(str(path.absolute()))}",
            'give its path from the cluster file\'s folder, or commands under "run"',
        )
    with field.blamed():
        text = decode(read_file(path), str(path))
    if not text.strip() or "\0" in text:
        field.fail(f"{visible(str(path))} is {'not text' if text.strip() else 'empty'}", "name a script")
    return path.stem, text
