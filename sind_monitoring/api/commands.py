"""The methods of a cluster that run commands in its nodes, and read and write files there."""

import shlex
import time
from collections.abc import Sequence
from functools import cached_property
from pathlib import PurePosixPath

from sind_monitoring.api.arguments import Duration, command_words, in_seconds
from sind_monitoring.api.results import CommandError, Result
from sind_monitoring.cluster import access
from sind_monitoring.engine.client import Engine
from sind_monitoring.engine.types import Outcome
from sind_monitoring.errors import InputError
from sind_monitoring.realm.realm import Realm
from sind_monitoring.text import quoted, visible

TIMED_OUT = 124


class Commands:
    name: str
    realm: str

    @property
    def nodes(self) -> list[str]:
        return [node.name for node in self._realm.inventory().cluster(self.name)]

    def exec(
        self,
        command: str | Sequence[str],
        *,
        node: str | None = None,
        user: str | None = None,
        input: str | bytes | None = None,
        timeout: Duration | None = None,
        check: bool = True,
    ) -> Result:
        """Runs a shell script, or a program and its arguments, on the submitter or else the controller.

        Raises CommandError if it fails, unless `check` is False, and always if it outlasts `timeout`.
        """
        words = command_words(command)
        shown = quoted(command if isinstance(command, str) else shlex.join(words))
        limit = None if timeout is None else max(in_seconds(timeout), 0.001)
        if limit:
            words = ["timeout", "--kill-after=5", f"{limit:f}", *words]
        where = access.target(self._realm, self.name, node, user)
        began = time.monotonic()
        outcome = self._run(where, words, input)
        result = Result(outcome.code, outcome.text, outcome.stderr.decode(errors="replace"))
        if limit and result.code in (TIMED_OUT, 137) and time.monotonic() - began >= limit:
            raise CommandError(f"{shown} did not end within {limit:g}s", result)
        if check and result.code:
            raise CommandError(f"{shown} exited with {result.code}", result)
        return result

    def write(self, path: str, content: str | bytes, *, node: str | None = None, mode: int = 0o644) -> None:
        """Writes a file as root. /data and /etc/slurm are shared by all nodes."""
        script = 'mkdir -p -- "$1" && cat > "$2" && chmod -- "$3" "$2"'
        arguments = [str(PurePosixPath(path).parent), path, f"{mode:o}"]
        self.exec(["sh", "-c", script, "sh", *arguments], node=node or self.nodes[0], input=content)

    def read(self, path: str, *, node: str | None = None) -> str:
        """Reads a text file as root. Bytes that are not UTF-8 are replaced."""
        return self.read_bytes(path, node=node).decode(errors="replace")

    def read_bytes(self, path: str, *, node: str | None = None) -> bytes:
        """Reads a file as root. A relative path starts at /data."""
        node = node or self.nodes[0]
        outcome = self._run(access.target(self._realm, self.name, node), ["cat", "--", path])
        if outcome.code:
            cause = outcome.complaint.rpartition(": ")[2]
            raise InputError(f"cannot read {visible(path)} on {node}: {cause}", "check the path and the node")
        return outcome.stdout

    @cached_property
    def _realm(self) -> Realm:
        return Realm(Engine.connect(), self.realm)

    def _run(self, where: access.Target, words: Sequence[str], input: str | bytes | None = None) -> Outcome:
        with access.started(self._realm.engine, where, words, stdin=input is not None) as process:
            return process.finish(input.encode() if isinstance(input, str) else input)
