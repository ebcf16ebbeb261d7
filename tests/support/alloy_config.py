"""Reads the part of Alloy's syntax that sind writes, and checks it against Alloy's table of arguments.

It needs only the standard library, because the Alloy double loads its config with it.
"""

import json
import re
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter

TOKEN = re.compile(
    r"""[ \t\r]+ | //[^\n]*
    | (?P<token> "(?:[^"\\\n]|\\["\\bfnrt]|\\u(?![dD][89a-fA-F])[0-9a-fA-F]{4})*" | `[^`]*`
               | [A-Za-z_]\w*(?:\.[A-Za-z_]\w*)* | \d+ | [\n{}\[\],=] )""",
    re.VERBOSE | re.ASCII,
)
NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
DURATION = re.compile(r"(\d+(ms|s|m|h))+")


class ConfigError(Exception):
    pass


@dataclass(frozen=True)
class Reference:
    component: str
    export: str


@dataclass
class Block:
    name: str
    label: str = ""
    attributes: dict = field(default_factory=dict)
    blocks: list["Block"] = field(default_factory=list)

    @property
    def id(self):
        return f"{self.name}.{self.label}" if self.label else self.name

    def all(self, name):
        return [block for block in self.blocks if block.name == name]


def parse(text):
    """A file's blocks."""
    tokens, position = [], 0
    while position < len(text):
        match = TOKEN.match(text, position)
        if not match:
            raise ConfigError(f"line {text.count(chr(10), 0, position) + 1}: illegal character or escape")
        tokens += filter(None, [match["token"]])
        position = match.end()
    top = _body(Block(""), ["", "\n", *reversed(tokens)], end="")
    if top.attributes:
        raise ConfigError(f"unrecognized attribute {next(iter(top.attributes))}")
    return top.blocks


def _expect(tokens, wanted):
    if (found := tokens.pop()) != wanted:
        raise ConfigError(f"expected {wanted!r}, got {found!r}")


def _skip_newlines(tokens):
    while tokens[-1] == "\n":
        tokens.pop()
    return tokens[-1]


def _body(block, tokens, end):
    while _skip_newlines(tokens) != end:
        name = tokens.pop()
        if not NAME.match(name):
            raise ConfigError(f"expected identifier, got {name!r}")
        if tokens[-1] == "=":
            tokens.pop()
            if name in block.attributes:
                raise ConfigError(f"attribute {name} may only be set once")
            block.attributes[name] = _value(tokens)
        else:
            label = json.loads(tokens.pop()) if tokens[-1].startswith('"') else ""
            if label and not NAME.fullmatch(label):
                raise ConfigError(f"expected block label to be a valid identifier, but got {label}")
            _expect(tokens, "{")
            block.blocks.append(_body(Block(name, label), tokens, "}"))
        if tokens[-1] != end:
            _expect(tokens, "\n")
    tokens.pop()
    return block


def _value(tokens):
    token = tokens.pop()
    if token == "[":
        return _items(tokens, "]", _value)
    if token == "{":
        return dict(_items(tokens, "}", _pair))
    if token.startswith("`"):
        return token[1:-1]
    if token.startswith('"') or token.isdecimal() or token in ("true", "false"):
        return json.loads(token, strict=False)
    if "." not in token:
        raise ConfigError(f"expected expression, got {token!r}")
    return Reference(*token.rsplit(".", 1))


def _pair(tokens):
    key = tokens.pop()
    _expect(tokens, "=")
    return json.loads(key) if key.startswith('"') else key, _value(tokens)


def _items(tokens, end, read):
    items = []
    while _skip_newlines(tokens) != end:
        items.append(read(tokens))
        if tokens[-1] != end:
            _expect(tokens, ",")
    tokens.pop()
    return items


def check(blocks, table):
    """The blocks by id, each after those that it refers to. `table` is alloy-components.json."""
    known, by_id = table["components"], {}
    for block in blocks:
        if block.name not in known:
            raise ConfigError(f'cannot find the definition of component name "{block.name}"')
        if bool(block.label) != known[block.name]["labeled"]:
            raise ConfigError(f"{block.id} {'must not' if block.label else 'must'} have a label")
        if by_id.setdefault(block.id, block) is not block:
            raise ConfigError(f"block {block.id} already declared")
    exports = {
        Reference(block.id, name): kind
        for block in blocks
        for name, kind in known[block.name]["export_types"].items()
    }
    needs = {block.id: _check_block(block, known[block.name], exports) for block in blocks}
    try:
        return {name: by_id[name] for name in TopologicalSorter(needs).static_order()}
    except CycleError as error:
        raise ConfigError(f"cycle: {error.args[1]}") from error


def _check_block(block, schema, exports):
    needs = set()
    if schema.get("stability", "generally-available") != "generally-available":
        raise ConfigError(f"{block.id} is below the allowed stability level")
    for name, value in block.attributes.items():
        wanted = schema["attributes"].get(name)
        if wanted is None or "stability" in wanted:
            raise ConfigError(f'{block.id}: unrecognized attribute name "{name}"')
        if not _has_type(value, wanted["type"], exports, needs):
            raise ConfigError(f"{block.id}: {name} should be {wanted['type']}")
    for name, wanted in schema["attributes"].items():
        if wanted["required"] and name not in block.attributes:
            raise ConfigError(f'{block.id}: missing required attribute "{name}"')
    for inner in block.blocks:
        if inner.name not in schema["blocks"] or inner.label:
            raise ConfigError(f'{block.id}: unrecognized block name "{inner.id}"')
        needs |= _check_block(inner, schema["blocks"][inner.name], exports)
    for name, wanted in schema["blocks"].items():
        count = len(block.all(name))
        if (wanted["required"] and not count) or (count > 1 and not wanted["repeatable"]):
            raise ConfigError(f'{block.id}: block "{name}" cannot be given {count} times')
    return needs


def _has_type(value, kind, exports, needs):
    if isinstance(value, Reference):
        if value not in exports:
            raise ConfigError(f'component "{value.component}.{value.export}" does not exist')
        needs.add(value.component)
        return exports[value] == kind
    if inner := re.fullmatch(r"(list|map)\((.*)\)", kind):
        if not isinstance(value, list if inner[1] == "list" else dict):
            return False
        items = value if inner[1] == "list" else value.values()
        return all(_has_type(item, inner[2], exports, needs) for item in items)
    if kind == "duration":
        return isinstance(value, str) and bool(DURATION.fullmatch(value))
    texts = dict.fromkeys(("string", "secret", "string|secret", "regex", "size"), str)
    return type(value) is {"bool": bool, "number": int, **texts}.get(kind)


def relabel(labels, rules):
    """Applies the actions that sind uses. Whether its rules are right is for a real Prometheus to say."""
    labels = dict(labels)
    for rule in rules:
        pattern = re.compile(rule.get("regex", "(.*)"), re.ASCII | re.DOTALL)
        action = rule.get("action", "replace")
        text = rule.get("separator", ";").join(labels.get(name, "") for name in rule.get("source_labels", []))
        if action == "labeldrop":
            labels = {name: value for name, value in labels.items() if not pattern.fullmatch(name)}
        elif action == "drop":
            labels = {} if pattern.fullmatch(text) else labels
        elif action != "replace":
            raise ConfigError(f"the action {action} is not known here")
        elif match := pattern.fullmatch(text):
            labels[rule["target_label"]] = match.expand(rule.get("replacement", "$1").replace("$", "\\"))
    return {name: value for name, value in labels.items() if value}
