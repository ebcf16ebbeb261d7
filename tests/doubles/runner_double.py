"""A double for GitHub's runner, which runs the steps of a composite action as its file has them.

It knows the few forms of expression that our actions use. Of others' actions it does what their manuals say.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import yaml


def sudo_double(folder, code=0):
    """Puts a sudo into `folder` that runs nothing. Returns the file to which it appends its arguments."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "sudo").write_text(f'#!/bin/sh\necho "$*" >> "$0.log"\nexit {code}\n')
    (folder / "sudo").chmod(0o755)
    return folder / "sudo.log"


class RunnerDouble:
    """One job. `pinned` overrides the values of expressions, and `cache` may outlive the job."""

    def __init__(self, folder, cache, env=()):
        self.workspace, self.temp, self.cache = folder / "workspace", folder / "temp", cache
        for path in (self.workspace, self.temp, cache):
            path.mkdir(parents=True, exist_ok=True)
        self.env = {**os.environ, "RUNNER_TEMP": str(self.temp), "GITHUB_SERVER_URL": "", **dict(env)}
        self.env["PATH"] = os.pathsep.join([str(sudo_double(folder / "bin").parent), self.env["PATH"]])
        self.pinned, self.artifacts, self.summary, self.log, self.ok = {}, {}, "", "", True

    def uses(self, folder, inputs=(), *, until=None):
        """Returns the action's outputs."""
        action = yaml.safe_load((folder / "action.yml").read_text())
        assert dict(inputs).keys() <= action["inputs"].keys()
        given = {name: one["default"] for name, one in action["inputs"].items()} | dict(inputs)
        context = {f"inputs.{name}": value for name, value in given.items()}
        context["github.action_path"] = str(folder)
        self.ok = True
        for step in action["runs"]["steps"]:
            if step["name"] == until:
                break
            tests = step["if"].split(" && ") if "if" in step else []
            if (self.ok or "always()" in tests) and all(self._holds(test, context) for test in tests):
                settings = {
                    k: self._fill(v, context) for k, v in step.get("env", step.get("with") or {}).items()
                }
                outputs = (
                    self._other(step["uses"], settings) if "uses" in step else self.run(step["run"], settings)
                )
                context |= {
                    f"steps.{step.get('id')}.outputs.{name}": value for name, value in outputs.items()
                }
        return {name: self._fill(one["value"], context) for name, one in action["outputs"].items()}

    def run(self, script, env=()):
        files = {name: self.temp / f"GITHUB_{name}" for name in ("OUTPUT", "ENV", "PATH", "STEP_SUMMARY")}
        for path in files.values():
            path.write_text("")
        ended = subprocess.run(
            ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", script],
            cwd=self.workspace,
            env=self.env | dict(env) | {path.name: str(path) for path in files.values()},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.ok &= not ended.returncode
        self.log += ended.stdout
        self.summary += files["STEP_SUMMARY"].read_text()
        self.env |= _assignments(files["ENV"])
        self.env["PATH"] = os.pathsep.join([*files["PATH"].read_text().splitlines(), self.env["PATH"]])
        return _assignments(files["OUTPUT"])

    def _other(self, action, given):
        match action.partition("@")[0]:
            case "actions/setup-python":
                return {"python-path": sys.executable}
            case "actions/cache/restore":
                if (self.cache / given["key"]).exists():
                    shutil.copy(self.cache / given["key"], given["path"])
            case "actions/cache/save":
                assert not (self.cache / given["key"]).exists()
                shutil.copy(given["path"], self.cache / given["key"])
            case "actions/upload-artifact":
                self.artifacts[given["name"]] = sorted(path.name for path in Path(given["path"]).iterdir())
            case unknown:
                raise AssertionError(unknown)
        return {}

    def _value(self, name, context):
        assert re.fullmatch(r"[-\w.]+", name), name
        variables = {f"env.{key}": value for key, value in self.env.items()}
        return (variables | context | self.pinned).get(name, "")

    def _holds(self, test, context):
        if test == "always()":
            return True
        name, operator, text = re.fullmatch(r"(\S+) (==|!=) '(.*)'", test).groups()
        return (self._value(name, context) == text) == (operator == "==")

    def _fill(self, text, context):
        def first(found):
            return next(filter(None, (self._value(name, context) for name in found[1].split(" || "))), "")

        return re.sub(r"\$\{\{ (.*?) \}\}", first, str(text))


def _assignments(path):
    return dict(line.split("=", 1) for line in path.read_text().splitlines())
