"""Compares /etc/slurm with what a cluster file makes of it, and replaces the files that differ."""

import difflib
import secrets
from collections.abc import Iterator, Mapping
from dataclasses import replace

from sind_monitoring import bundled
from sind_monitoring.agent import weights
from sind_monitoring.cluster import slurm_files, slurm_settings
from sind_monitoring.cluster.context import ClusterContext
from sind_monitoring.cluster.provision import NodeImages
from sind_monitoring.config import slurmconf
from sind_monitoring.config.model import SECTIONS
from sind_monitoring.engine.client import Engine
from sind_monitoring.engine.types import File
from sind_monitoring.errors import InputError, SindError
from sind_monitoring.operations.apply.model import FileChange, How
from sind_monitoring.realm.inventory import Node
from sind_monitoring.realm.names import CONFIG_FOLDER
from sind_monitoring.redaction import configs
from sind_monitoring.redaction.redactor import Redactor
from sind_monitoring.slurm.daemon_log import last_words

# By path within /etc/slurm. Each file's content is bytes.
Tree = dict[str, File]
# The files to put in place, with None for one to remove.
Edits = Mapping[str, File | None]

_STAGING = ".sind-apply"
# `create worker` adds to these files, and so leaves their lines in another order.
_AMENDED = (SECTIONS["main"], SECTIONS["gres"])
# The realm's exporter reads what this writes, so it stays that of the version which made the cluster.
_HOOK = "jobcomp.lua"


def text(file: File | None) -> str:
    return file.content.decode(errors="replace") if file and isinstance(file.content, bytes) else ""


def read(engine: Engine, controller: Node, owner: tuple[int, int]) -> Tree:
    """Docker does not tell the owners. A file that only its owner may read is taken for Slurm's."""
    return {
        path.partition("/")[2]: File(
            file.content, file.mode & 0o7777, *((0, 0) if file.mode & 0o004 else owner)
        )
        for path, file in engine.get_tree(controller.container.id, CONFIG_FOLDER).items()
        if file.content is not None
    }


def made(context: ClusterContext, images: NodeImages) -> Tree:
    """What a new cluster would get."""
    return {
        path: replace(file, content=file.content.encode()) if isinstance(file.content, str) else file
        for path, file in slurm_files.tree(context.spec, context.ports, context.host, images).items()
        if file.content is not None
    }


def wanted(live: Tree, old: Tree, new: Tree, *, keep_edits: bool) -> Tree:
    """`live` with the files of `new`, and without those that only `old` has. Lemons keep their weight.

    With `keep_edits`, so do the workers' lines that were edited by hand, unless `new` changes them.
    """
    tree = {path: file for path, file in live.items() if path not in old} | new
    present, before, after = (text(one.get(slurm_files.NODES_FILE)) for one in (live, old, new))
    nodes = weights.carried_over(present, after, before if keep_edits else "")
    if "NO_CONF_HASH" in text(new.get("slurm.conf")):
        nodes = nodes.replace(f"{weights.NO_HASH}\n", "")
    tree[slurm_files.NODES_FILE] = File(nodes.encode())
    for path in _AMENDED:
        if path in live and old.get(path) == new.get(path) and _lines(live[path]) == _lines(new.get(path)):
            tree[path] = live[path]
    if _HOOK in live and old.get(_HOOK) == new.get(_HOOK) == File(bundled.text(f"jobs/{_HOOK}").encode()):
        tree[_HOOK] = live[_HOOK]
    return tree


def _lines(file: File | None) -> list[str]:
    return sorted(line.text for line in slurmconf.lines(text(file)))


def with_token_key(tree: Tree, owner: tuple[int, int]) -> Tree:
    return {slurm_settings.JWT_KEY: File(secrets.token_bytes(32), 0o600, *owner)} | tree


def edits(before: Tree, after: Tree) -> dict[str, File | None]:
    def facts(file: File | None) -> object:
        return file and (file.content, file.mode)

    return {
        path: after.get(path)
        for path in sorted(before | after)
        if facts(before.get(path)) != facts(after.get(path))
    }


def describe(before: Tree, after: Tree, redactor: Redactor) -> Iterator[FileChange]:
    old_texts, new_texts = configs.sort(before).texts, configs.sort(after).texts
    for path in edits(before, after):
        old, new = before.get(path), after.get(path)
        how: How = "changed" if old and new else "added" if new else "removed"
        head = [f"--- {path if old else '/dev/null'}", f"+++ {path if new else '/dev/null'}"]
        if old and new and old.mode != new.mode:
            head.append(f"mode {old.mode:o} -> {new.mode:o}")
        if (old and path not in old_texts) or (new and path not in new_texts):
            body = ["(a key, a private file or a binary one is not shown)"]
        else:
            was, will = (_marked_lines(text(file), redactor) for file in (old, new))
            body = [
                line.partition("\0")[0] for line in list(difflib.unified_diff(was, will, lineterm=""))[2:]
            ]
        yield FileChange(path, how, "\n".join([*head, *body]))


def _marked_lines(content: str, redactor: Redactor) -> list[str]:
    """The redacted lines. One that had a secret is followed by a NUL and its hash, so that a change shows."""
    raw, clean = content.splitlines(), redactor.config(content).splitlines()
    if len(raw) != len(clean):
        return clean
    return [
        shown if shown == line else f"{shown}\0{hash(line)}" for line, shown in zip(raw, clean, strict=True)
    ]


def check(engine: Engine, node: Node, changes: Edits) -> None:
    """Has sbatch read a changed copy of the folder.

    While a slurm.conf is in place that it cannot parse, every command of every job fails. And no daemon
    reads a CLI filter or sbatch's SPANK plugins.
    """
    folder = f"/var/tmp/sind-apply-{secrets.token_hex(4)}"
    _stage(engine, node, "/", folder, changes)
    script = bundled.text("apply/check.sh")
    outcome = engine.run(node.container.id, ["sh", "-c", script, "sh", folder, *changes], user="0")
    if outcome.code:
        said = outcome.text.strip() or outcome.complaint
        raise InputError(f"Slurm refuses the new files: {last_words(said)}", details=said)


def install(engine: Engine, controller: Node, changes: Edits) -> None:
    """Files that others include come first and go last."""
    _stage(engine, controller, CONFIG_FOLDER, _STAGING, changes)
    order = sorted(changes, key=lambda path: (changes[path] is None, path in SECTIONS.values()))
    words = (f"{'+' if changes[path] else '-'}{path}" for path in order)
    command = ["sh", "-c", bundled.text("apply/install.sh"), "sh", *words]
    outcome = engine.run(controller.container.id, command, user="0")
    if outcome.code:
        raise SindError(f"cannot replace the files in {CONFIG_FOLDER}: {outcome.complaint}")


def _stage(engine: Engine, node: Node, within: str, folder: str, changes: Edits) -> None:
    files = {f"{folder}/{path}": file for path, file in changes.items() if file}
    engine.put_files(node.container.id, {folder: File(None, 0o700), **files}, within)
