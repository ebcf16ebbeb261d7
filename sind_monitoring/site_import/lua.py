"""Carries the site's Lua plugins over, with the modules that they load, to run in a sandbox."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from sind_monitoring import bundled
from sind_monitoring.config.model import MIB
from sind_monitoring.realm.names import CONFIG_FOLDER
from sind_monitoring.site_import import lua_text
from sind_monitoring.site_import.changes import Changes
from sind_monitoring.site_import.folder import Folder
from sind_monitoring.site_import.lua_text import Token, Vocabulary
from sind_monitoring.site_import.rules import NAME
from sind_monitoring.site_import.settings import Settings

MAX_SCRIPTS = 32
MAX_BYTES = MIB // 2
SANDBOX = "sandbox.lua"

_PLUGINS = {"job_submit": "JobSubmitPlugins", "cli_filter": "CliFilterPlugins"}
_STANDARD = {"coroutine", "io", "math", "os", "package", "string", "table"}
_REACHES_OUT = {"execute", "popen", "loadlib"}
_MODULE = re.compile(r"[\w-]{1,40}([./][\w-]{1,40})*", re.ASCII)


@dataclass
class Scripts:
    """The site's scripts by their names in /etc/slurm. `strict` is set if any reaches outside Slurm."""

    scripts: dict[str, tuple[Path, list[Token]]] = field(default_factory=dict)
    plugins: list[str] = field(default_factory=list)
    strict: bool = False
    needs_newer_lua: bool = False

    def qos(self) -> list[str]:
        """The QOS that the scripts may give to a job, directly or from a variable, a list or a function."""
        code = [token for _, script in self.scripts.values() for token in lua_text.code(script)]
        texts = ["", "", *(token.text for token in code), ""]
        sources = {texts[i + 2] for i in range(len(code) + 1) if texts[i : i + 2] == ["qos", "="]}
        found, function, table = [], "", ""
        for token, name, before, after in zip(code, texts, texts[1:], texts[3:], strict=False):
            if token.text == "(" and "function" in (name, before):
                function = before
            elif token.text in ("{", "}"):
                table = name if (before, token.text) == ("=", "{") else ""
            elif token.kind == "string" and after != ".." and re.fullmatch(NAME, token.content, re.ASCII):
                owners = {"return": [function], "=": [name, table], "{": [table], ",": [table]}.get(
                    before, []
                )
                if any(map(lua_text.names_secret, owners)):
                    continue
                if any(owner in sources or "qos" in owner.lower() for owner in owners if owner):
                    found.append(token.content)
        return found if sources else []

    def files(self, folder: Folder, site: Vocabulary, changes: Changes) -> dict[str, str]:
        files = {SANDBOX: bundled.text(f"import/{SANDBOX}")} if self.plugins else {}
        for plugin in self.plugins:
            arguments = f'"{plugin}", true' if self.needs_newer_lua else f'"{plugin}"'
            files[f"{plugin}.lua"] = f'return dofile("{CONFIG_FOLDER}/{SANDBOX}")({arguments})\n'
        for name, (path, script) in self.scripts.items():
            place = folder.place(path)
            files[name] = lua_text.cleaned(script, place, site, strict=self.strict, changes=changes)
            changes.changed(place, "the file", f"now {name}, in a sandbox that has no way to the network")
        return files


def read(folder: Folder, main: Settings, changes: Changes) -> Scripts:
    scripts, size = Scripts(), 0
    waiting: list[tuple[str, Path]] = []
    for plugin, key in _PLUGINS.items():
        path = folder.path / f"{plugin}.lua"
        if not folder.has(path.name):
            main.drop_item(key, "lua", f"there is no {path.name} beside slurm.conf")
        elif main.has(key, "lua"):
            scripts.plugins.append(plugin)
            waiting.append((plugin, path))
        else:
            changes.left_out(folder.place(path), "the file", f"{key} does not name lua")
    while waiting:
        module, path = waiting.pop()
        name = f"site-{module.replace('/', '.')}.lua"
        if name in scripts.scripts:
            continue
        text = folder.text(path)
        size += len(text)
        if size > MAX_BYTES or len(scripts.scripts) == MAX_SCRIPTS:
            folder.place(path).refuse(
                f"the site has more than {MAX_SCRIPTS} Lua files or {MAX_BYTES // 1024} KiB of Lua",
                "import a copy with less",
            )
        script = lua_text.tokens(text, folder.place(path))
        scripts.scripts[name] = path, script
        for line, wanted in _loaded(lua_text.code(script)):
            if found := _find(folder, wanted):
                waiting.append((wanted, found))
            else:
                scripts.strict = True
                reason = "it is no Lua file beside slurm.conf, so a stand-in does nothing in its place"
                changes.left_out(folder.place(path, line), "a module", reason)
        for token in script:
            if token.text.strip("\"'") in _REACHES_OUT:
                scripts.strict = True
                reason = "the sandbox starts only getent and id: any other program seems to succeed"
                changes.changed(folder.place(path, token.line), token.text.strip("\"'"), reason)
        for line in _newer_syntax(lua_text.code(script)):
            scripts.needs_newer_lua = True
            reason = (
                "sind's node image has Lua 5.1, so the plugin lets every job through until this is rewritten"
            )
            changes.left_out(folder.place(path, line), "syntax of Lua 5.2 or later", reason)
    return scripts


def _newer_syntax(code: list[Token]) -> Iterator[int]:
    """The lines with a goto, a label, a bitwise operator, a floor division or a variable's attribute."""
    texts = [*(token.text for token in code), "", ""]
    for token, second, third in zip(code, texts[1:], texts[2:], strict=False):
        if (
            token.text in ("&", "|", "~")
            or token.text + second in ("::", "//", "<<", ">>")
            or (token.text == "goto" and second.isidentifier())
            or token.text + second + third in ("<const>", "<close>")
        ):
            yield token.line


def _loaded(code: list[Token]) -> Iterator[tuple[int, str]]:
    """The line and name of each module that is required, and of each Lua file that a string names."""
    for index, token in enumerate(code):
        if token.text == "require":
            argument = next((other for other in code[index + 1 : index + 3] if other.kind == "string"), None)
            if not (argument and argument.content in _STANDARD):
                yield token.line, argument.content if argument else ""
        elif token.kind == "string" and re.fullmatch(r"[\w./-]+\.lua", token.content):
            yield token.line, PurePosixPath(token.content).stem


def _find(folder: Folder, module: str) -> Path | None:
    """A module may also lie one folder down, where the script's package.path would lead."""
    if not _MODULE.fullmatch(module):
        return None
    name = module.replace(".", "/")
    for pattern in (f"{name}.lua", f"{name}/init.lua", f"*/{name}.lua"):
        for path in sorted(folder.path.glob(pattern)):
            if os.path.isfile(path):
                return path
    return None
