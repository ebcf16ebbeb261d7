"""scripts/quickstart, with doubles for `sind` and for the steps that install and build."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
# Only `get cluster` can fail, as it does unless $EXISTING has its arguments.
COMMON_DOUBLE = """
say() { echo "$*" >&2; }
install_package() { :; }
build_images() { :; }
python() { "$PY" "$@"; }
sind() {
    case "$*" in
        "get cluster"*) [ "$*" = "get cluster $EXISTING" ] ;;
        create*) echo "$*"; cat ;;
        *) echo "$*" ;;
    esac
}
"""


@pytest.fixture
def quickstart(tmp_path):
    """Gives the commands that were run, and the script's last message."""
    (tmp_path / "scripts").mkdir()
    for name in ("quickstart", "cluster_names.py"):
        shutil.copy(ROOT / "scripts" / name, tmp_path / "scripts")
    (tmp_path / "scripts/common.sh").write_text(COMMON_DOUBLE)
    (tmp_path / "own.yaml").write_text("kind: Cluster\nname: dev\nrealm: lab\n")

    def run(arguments, existing="", piped=""):
        env = os.environ | {"PY": sys.executable, "EXISTING": existing, "SIND_REALM": ""}
        command = ["sh", tmp_path / "scripts/quickstart", *arguments.split()]
        done = subprocess.run(command, env=env, input=piped, capture_output=True, text=True, check=True)
        return done.stdout.splitlines(), done.stderr.splitlines()[-1].partition("activate; ")[2]

    return run


@pytest.mark.parametrize("arguments", ["dev --realm lab", "--config own.yaml"])
def test_every_step_is_in_the_realm_of_the_arguments_and_a_second_run_starts_the_cluster(
    quickstart, arguments
):
    show = "get monitoring --realm lab"
    commands, advice = quickstart(arguments)
    assert commands == [f"create cluster --monitoring {arguments}", show]
    assert advice.startswith("export SIND_REALM=lab; export SIND_CLUSTER=dev; sind exec")
    assert quickstart(arguments, "dev --realm lab") == (["power on *.dev --realm lab", show], advice)


def test_without_arguments_the_input_is_no_cluster_file(quickstart):
    commands, advice = quickstart("", piped="the rest of a script\n")
    assert commands == ["create cluster --monitoring", "get monitoring --realm sind"]
    assert advice.startswith("sind exec")


def test_a_piped_cluster_file_reaches_sind(quickstart):
    commands, _ = quickstart("--config -", piped="kind: Cluster\n")
    assert commands == ["create cluster --monitoring --config -", "kind: Cluster"]
