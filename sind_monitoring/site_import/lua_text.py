"""Takes a site's comments, hosts, paths and secrets out of a Lua script. Every line keeps its number.

A script that only decides about jobs loses what looks like a host, a path or a secret. One that starts
programs or loads a foreign module may pass a password in any form, so it keeps only the strings whose
purpose is plain.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import NamedTuple, Self

from sind_monitoring.redaction.patterns import KEY, MARK, without_credentials
from sind_monitoring.site_import.changes import Changes, Place

_TOKEN = re.compile(
    r"""(?P<comment>\A\#[^\n]*|--\[(?P<a>=*+)\[.*?\](?P=a)\]|--(?!\[=*\[)[^\n]*)
    |(?P<string>"(?:[^"\\\n]++|\\.)*+"|'(?:[^'\\\n]++|\\.)*+'|\[(?P<b>=*+)\[.*?\](?P=b)\])
    |(?P<open>["']|(?:--)?\[=*\[)|(?P<blank>\s++)|(?P<code>\w++|[=~<>]=|\.\.+|.)""",
    re.VERBOSE | re.DOTALL,
)
_LONGEST_STRING = 4096
_SECRET_NAME = re.compile(
    rf"(?:{KEY}|\bpass|\bpwd?|\bkey|auth(?!or)|webhook|server|host(?:name)?$)\w*$", re.IGNORECASE
)
_DOT = r"%?\."
_URL = re.compile(r"\b[a-z][a-z0-9+]*://\S*", re.IGNORECASE)
_ADDRESS = re.compile(
    rf"(?<![\w.+-])[\w.+-]*@[\w%-]+(?:{_DOT}[\w%-]+)*|\b\d{{1,3}}(?:{_DOT}\d{{1,3}}){{3}}\b"
    r"|(?<![\w:])(?=[\w:]*::|(?:\w+:){7})[0-9a-fA-F:]{5,}"
)
_PATH = re.compile(r"(?<![\w/%\])*.+-])(?:/[A-Za-z_.][\w.?+-]*)+")
_WORD = re.compile(rf"(?<![\w%])\w(?:\w|%?-(?=\w)|{_DOT}(?=\w))*", re.ASCII)
_DOMAIN = re.compile(r"[a-z0-9.-]+\.(?!(?:lua|sh|py|conf|txt|log|out|err)$)[a-z]{2,}", re.IGNORECASE)
_RANDOM = re.compile(r"(?=.*\d.*\d)(?=.*[A-Za-z])[A-Za-z0-9]{16,}")
_COMMON_PATHS = {
    "/bin/bash",
    "/bin/sh",
    "/dev/null",
    "/etc/group",
    "/etc/passwd",
    "/etc/slurm",
    "/home",
    "/tmp",
}
# The parts of a command that the sandbox runs.
_CUT = r" ?\| ?cut -d ?: -f ?\d"
_LOOKUP = re.compile(rf"((/usr)?/bin/)?(getent (passwd|group)|id( -[gGnu]+)*) (%[dsu])?({_CUT})?|{_CUT}")
_TELLS = re.compile("log|msg|message|print|error|warn|info|debug", re.IGNORECASE)
_READS_TEXT = {
    "find",
    "gmatch",
    "gsub",
    "match",
    "read",
    "open",
    "date",
    "getenv",
    "require",
    "dofile",
    "loadfile",
}
_SLURMS_WORDS = {"cpu", "gpu", "gres", "mem", "mps", "node", "normal", "root", "shard"}
_OF_POLICY = re.compile("account|comment|feature|gpu|gres|groups|licenses|part|qos|tres|users", re.IGNORECASE)


class Token(NamedTuple):
    kind: str
    text: str
    line: int

    @property
    def content(self) -> str:
        """Of a string: what is between its quotes or brackets."""
        width = self.text.index("[", 1) + 1 if self.text[0] == "[" else 1
        return self.text[width:-width]


@dataclass(frozen=True)
class Vocabulary:
    """The `names` of partitions, features and the like, and the site's `hosts`, with a worker or "" each."""

    names: Collection[str]
    hosts: Mapping[str, str]

    @classmethod
    def of(
        cls, names: set[str], servers: Iterable[str], nodes: Iterable[str], workers: Mapping[str, str]
    ) -> Self:
        """`servers` are values such as `head.example.org(10.0.0.1)`. A host's short name counts too."""
        hosts = [*nodes, *(host for value in servers for host in re.findall(r"[A-Za-z][\w.-]*", value))]
        return cls(
            names, dict.fromkeys((*hosts, *(host.partition(".")[0] for host in hosts)), "") | dict(workers)
        )


def tokens(text: str, file: Place) -> list[Token]:
    result, line = [], 1
    for match in _TOKEN.finditer(text):
        kind = next(kind for kind in ("comment", "string", "open", "blank", "code") if match[kind])
        if kind == "open":
            file._replace(line=line).refuse("a string or a comment does not end", "close it")
        result.append(Token(kind, match[0], line))
        line += match[0].count("\n")
    return result


def code(script: list[Token]) -> list[Token]:
    return [token for token in script if token.kind in ("code", "string")]


def cleaned(script: list[Token], file: Place, site: Vocabulary, *, strict: bool, changes: Changes) -> str:
    uses = list(_uses(code(script)))
    plain = {token.content for token, use in uses if use == "plain"}
    remaining = iter(uses)
    pieces = []
    for token in script:
        text, where = token.text, file._replace(line=token.line)
        if token.kind == "comment":
            text = " "
            changes.left_out(where, "a comment", "it may hold a host or a secret")
        elif token.kind == "blank":
            text = text.replace("\t", "    ")
        elif token.kind == "string" and (use := next(remaining)[1]) != "lookup":
            content = token.content
            if len(content) > _LONGEST_STRING or (content and use == "secret"):
                text, reason = '"removed"', "it may be a secret"
            elif strict and use != "module" and content not in plain and not _is_known(content, site):
                text = f'"{_path(content) if _PATH.fullmatch(content) else "removed"}"'
                reason = "it may be meant for a program or a foreign module"
            else:
                new = content if use == "module" else _scrubbed(content, site)
                text, reason = text.replace(content, new), "it held a host, an address, a path or a secret"
            if text != token.text:
                changes.changed(where, "a string", reason)
        pieces.append(text + "\n" * (token.text.count("\n") - text.count("\n")))
    # With a tab or a blank at a line's end, YAML would have the script as one quoted string.
    return "\n".join(line.rstrip(" ") for line in "".join(pieces).split("\n"))


def _uses(script: list[Token]) -> Iterator[tuple[Token, str]]:
    """Each string, and whether it is a "module", a user's "lookup", a "secret", of "plain" use or "other"."""
    calls: list[str] = []
    tables: list[str] = []
    for index, token in enumerate(script):
        before = ["", "", "", "", *(other.text for other in script[max(index - 4, 0) : index])][-4:]
        if token.text == "(":
            calls.append(before[-1])
        elif token.text == ")":
            del calls[-1:]
        elif token.text == "{":
            tables.append(before[-2] if before[-1] == "=" else "")
        elif token.text == "}":
            del tables[-1:]
        if token.kind != "string":
            continue
        after = script[index + 1].text if index + 1 < len(script) else ""
        name = (before[-3] if before[-2] == "]" else before[-2]).strip("\"'")
        compared = before[-1] in ("==", "~=") or after in ("==", "~=")
        callee = next((call for call in reversed(calls[-9:]) if call not in ("format", "tostring")), "")
        if "require" in (before[-1], before[-2]) and re.fullmatch(r"\w[\w./-]*", token.content):
            yield token, "module"
        elif _LOOKUP.fullmatch(token.content):
            yield token, "lookup"
        elif before[-1] in ("=", "==", "~=") and names_secret(name):
            yield token, "secret"
        elif (
            compared
            or re.fullmatch(r"[\w./-]+\.lua", token.content)
            or (before[-1], after) == ("[", "]")
            or (before[-1] == "=" and _OF_POLICY.search(name))
            or (before[-1] in ("{", ",") and after in ("}", ",") and any(map(_OF_POLICY.search, tables[-3:])))
            or callee in _READS_TEXT
            or _TELLS.search(callee.replace("login", ""))
        ) and {"execute", "popen"}.isdisjoint(calls[-9:]):
            yield token, "plain"
        else:
            yield token, "other"


def names_secret(variable: str) -> bool:
    """A bare `key` is mostly that of a table."""
    return variable != "key" and bool(_SECRET_NAME.search(variable))


def _is_known(content: str, site: Vocabulary) -> bool:
    words = _WORD.findall(re.sub(r"[%\\].", " ", content))
    return all(
        word in site.names or word in _SLURMS_WORDS or re.fullmatch(r"\d{1,4}", word) for word in words
    )


def _scrubbed(content: str, site: Vocabulary) -> str:
    def word(match: re.Match[str]) -> str:
        name = match[0].replace("%", "")
        if name in site.names:
            return match[0]
        if name in site.hosts or _DOMAIN.fullmatch(name):
            return site.hosts.get(name) or "removed"
        return "removed" if _RANDOM.fullmatch(name) else match[0]

    # The odd pieces are escapes, such as \n before a path.
    pieces = re.split(r"(\\(?:\d{1,3}|.))", content, flags=re.DOTALL)
    for index in range(0, len(pieces), 2):
        text = _URL.sub("removed", pieces[index])
        text = _ADDRESS.sub("removed", without_credentials(text).replace(MARK, "removed"))
        pieces[index] = _WORD.sub(word, _PATH.sub(lambda match: _path(match[0]), text))
    return "".join(pieces)


def _path(path: str) -> str:
    """A Lua file keeps its name, by which the sandbox finds it."""
    if path in _COMMON_PATHS:
        return path
    return f"/removed/{PurePosixPath(path).name}" if path.endswith(".lua") else "/removed"
