"""Runs the real `sind` command in a realm of its own."""

import json
import os
import secrets
import subprocess
import sys
import time

import docker

from sind_monitoring.errors import SindError
from sind_monitoring.query.prometheus import metrics
from sind_monitoring.realm.realm import Realm
from tests.support import forked, node_shells

COMMAND = (sys.executable, "-m", "sind_monitoring")
# These commands must not meet the shells that `Sind.sh` leaves in the nodes.
NEED_EMPTY_NODES = {"apply", "delete", "power"}


def eventually(check, timeout=90, every=None):
    """Returns the first true result of `check`. A failed assertion in it counts as not yet.

    Most checks start a command, so by default they come less often as the wait goes on, and leave the cores
    to other tests for as long as they took themselves.
    """
    end, pause = time.monotonic() + timeout, 0.2
    while True:
        began = time.monotonic()
        try:
            result = check()
            assert result, f"still {result!r} after {timeout}s"
            return result
        except AssertionError:
            if time.monotonic() > end:
                raise
        time.sleep(every or min(max(pause, time.monotonic() - began), 5))
        pause = min(pause * 1.5, 1)


class Sind:
    """`folder` is the current folder of every command, and so what the nodes see at /data."""

    def __init__(self, folder, *, realm=None, env=None, command=COMMAND):
        self.realm = realm or f"t{secrets.token_hex(3)}"
        self.folder = folder
        self.command = list(command)
        self.env = {**os.environ, "SIND_OFFLINE": "1", "SIND_REALM": self.realm, **(env or {})}

    def run(self, *args, input="", env=None, code=0, timeout=900):
        """Fails unless the exit code is `code`; None accepts any. Bytes in give bytes out."""
        words = list(map(str, args))
        if NEED_EMPTY_NODES.intersection(words):
            node_shells.close(self.realm)
        options = {"input": input, "cwd": self.folder, "env": self.env | (env or {}), "timeout": timeout}
        if self.command == list(COMMAND):
            result = forked.run(words, **options)
        else:
            text = isinstance(input, str)
            result = subprocess.run([*self.command, *words], capture_output=True, text=text, **options)
        said = f"sind {' '.join(words)} exited with {result.returncode}\n{result.stdout}{result.stderr}"
        assert code in (None, result.returncode), said
        return result

    def start(self, *args, env=None, **options):
        """A command that runs beside the test."""
        streams = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "text": True,
        }
        return subprocess.Popen(
            [*self.command, *map(str, args)], cwd=self.folder, env=self.env | (env or {}), **streams | options
        )

    def error(self, *args, **options):
        """The one line of a command that must fail."""
        result = self.run(*args, code=1, **options)
        lines = [line for line in result.stderr.splitlines() if line.startswith("Error: ")]
        assert len(lines) == 1, result.stderr
        assert "Traceback" not in result.stderr
        return lines[0].removeprefix("Error: ")

    def json(self, *args, **options):
        return json.loads(self.run(*args, "-o", "json", **options).stdout)

    def create(self, config, *args, **options):
        """`config` is a cluster file without its `kind`."""
        text = json.dumps({"kind": "Cluster", **config})
        return self.run("create", "cluster", "--config", "-", *args, input=text, **options)

    def sh(self, script, *, cluster="default", node=None, user=None, **options):
        """The output of a shell script on a node, stripped. Where it can, it does without `sind exec`."""
        where = {"cluster": cluster, "node": node, "user": user}
        if self._is_like_this_process() and not options:
            return node_shells.output(self.realm, script, **where)
        return self.exec_sh(script, **where, **options)

    def exec_sh(self, script, *, cluster="default", node=None, user=None, **options):
        """The same through `sind exec`."""
        where = [*(["--node", node] if node else []), *(["--user", user] if user else [])]
        return self.run("exec", cluster, *where, "--", "sh", "-ec", script, **options).stdout.strip()

    def series(self, promql):
        """Each series of an instant query, as its labels and its value.

        Tests poll with it, so where it can, it does without `sind query`.
        """
        if self._is_like_this_process():
            try:
                data = metrics(Realm(node_shells.engine(), self.realm)).instant(promql)
            except SindError as error:
                raise AssertionError(f"{promql}: {error}") from error
        else:
            data = self.json("query", promql)
        return [(one["metric"], float(one["value"][1])) for one in data["result"]]

    def values(self, promql):
        return [value for _, value in self.series(promql)]

    def logs(self, *args):
        return [json.loads(line) for line in self.run("get", "logs", *args, "-o", "json").stdout.splitlines()]

    def errors(self, *args):
        """The messages of the error lines, but for the one about the clock, which a busy host causes."""
        messages = (line["message"] for line in self.logs(*args, "--level", "err"))
        return [message for message in messages if "High latency for 1000 calls" not in message]

    def container(self, name):
        """Docker's own description of `<realm>-<name>`."""
        with docker.APIClient(**docker.utils.kwargs_from_env()) as api:
            return api.inspect_container(f"{self.realm}-{name}")

    def resources(self):
        """The names of all containers, networks and volumes that bear the realm's name or label."""
        with docker.APIClient(**docker.utils.kwargs_from_env()) as api:
            rows = [("container", row["Names"][0][1:], row["Labels"]) for row in api.containers(all=True)]
            rows += [("network", row["Name"], row["Labels"]) for row in api.networks()]
            rows += [("volume", row["Name"], row["Labels"]) for row in api.volumes()["Volumes"] or ()]
        return sorted(
            f"{kind} {name}"
            for kind, name, labels in rows
            if (labels or {}).get("sind.realm", name.split("-")[0]) == self.realm
        )

    def destroy(self):
        node_shells.close(self.realm)
        if self.resources():
            self.run("delete", "cluster", "--all")

    def _is_like_this_process(self):
        """Whether the command is this checkout's, and reaches the realm in the same way."""
        same = (self.env.get(name) == os.environ.get(name) for name in ("DOCKER_HOST", "SIND_RELAY"))
        return all(same) and self.command == list(COMMAND)
