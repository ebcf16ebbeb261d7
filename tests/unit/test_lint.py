"""scripts/lint, on a checkout with one file of each kind."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FILES = {
    "templates/machine/hosts.sh": "shell",
    "images/node/check": "shell",
    "images/tools/mariadb-preload.c": "c",
    "templates/jobs/jobcomp.lua": "lua",
    "templates/report/main.js": "javascript",
}


@pytest.mark.parametrize(("file", "linter"), FILES.items())
def test_garbage_at_the_end_of_a_file_fails_it(tmp_path, monkeypatch, file, linter):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    for name in ("scripts/lint", "scripts/common.sh", *FILES):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / name)
    if linter == "javascript":
        for folder in ("sind_monitoring", "templates/report", "templates/compare"):
            shutil.copytree(ROOT / folder, tmp_path / folder, dirs_exist_ok=True)
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)

    def lint():
        return subprocess.run([tmp_path / "scripts/lint", linter], capture_output=True, text=True)

    clean = lint()
    assert clean.returncode == 0, clean.stdout + clean.stderr
    with (tmp_path / file).open("a") as source:
        source.write("garbage $garbage\n" if linter == "shell" else "garbage;\n")
    spoiled = lint()
    assert (spoiled.returncode, spoiled.stderr) == (1, f"Error: these linters failed: {linter}\n")
    assert spoiled.stdout
