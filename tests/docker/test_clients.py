"""Programs that people drive Slurm with, as published, installed and run by a user in that user's home."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.sind import eventually

PROGRAMS = Path(__file__).parents[1] / "data" / "clients"
CLUSTER = {
    "monitoring": {"interval": "5s"},
    "users": ["submitit", "snakemake", "dask"],  # each client has a home and a job history of its own
    "defaults": {"memory": "3g"},  # Snakemake asks for 1000 MB a job
    "nodes": ["controller", "db", {"role": "worker", "count": 2, "cpus": 2}],
}
PATIENCE = 300

slow = pytest.mark.skipif(os.environ.get("SIND_TEST_CLIENTS") != "all", reason="SIND_TEST_CLIENTS is not all")


@pytest.fixture(scope="module")
def cluster(module_realm):
    sind = module_realm()
    sind.create(CLUSTER, "--stack", "lite", "--wait", "15m")
    shutil.copytree(PROGRAMS, sind.folder / "programs")
    return sind


def at_home(sind, user, script):
    return sind.sh(f"cd; {script}", user=user)


def install(sind, user, *requirements, without_wheel=()):
    """Makes ~/venv from wheels that the host fetches, so that the nodes need no network.

    The host builds those `without_wheel`, which must be pure Python.
    """
    version = sind.sh("python3 -c 'import platform; print(platform.python_version())'")
    wheels, pip = sind.folder / "wheels", [sys.executable, "-m", "pip", "--quiet"]
    if without_wheel:
        subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", wheels, *without_wheel], check=True)
    download = ["download", "--python-version", version, "--only-binary", ":all:", "--find-links", wheels]
    subprocess.run([*pip, *download, "--dest", wheels, *requirements], check=True)
    pip_install = "venv/bin/pip install --no-index --no-compile --find-links /data/wheels"
    at_home(
        sind, user, f"python3 -m venv venv; {pip_install} {' '.join(requirements)}; cp /data/programs/* ."
    )


def accounted(sind, field, options):
    ask = f"sacct --allusers --allocations --array -n -P -S now-1day -E now -o {field} {options}"
    return sind.sh(ask).splitlines()


def assert_ended(sind, user, expected):
    """`expected` has the state of each of the user's jobs."""
    eventually(lambda: not sind.sh(f"squeue -h -u {user}"), PATIENCE)

    def states():
        return sorted(state.split()[0] for state in accounted(sind, "state", f"-u {user}"))

    eventually(lambda: states() and not {"PENDING", "RUNNING"} & set(states()), PATIENCE)
    assert states() == sorted(expected)


def test_submitit(cluster):
    install(cluster, "submitit", "submitit==1.5.4")
    results = json.loads(at_home(cluster, "submitit", "venv/bin/python use_submitit.py"))
    assert results["array"] == {"0": 4, "1": 9, "2": 16}
    assert "ValueError: meant to fail" in results["failing"]
    assert results["cancelled"].startswith("CANCELLED")
    assert results["inherited"] == {"USER": "submitit", "LEAK": "leaked"}
    assert results["clean"] == {"USER": "submitit", "LEAK": None}
    assert_ended(cluster, "submitit", ["COMPLETED"] * 5 + ["FAILED", "CANCELLED"])
    cluster.run("verify")


@slow
def test_snakemake(cluster):
    """Its executor always passes --export=ALL and refuses any other, so no job has a clean environment."""
    packages = ("snakemake==9.27.2", "snakemake-executor-plugin-slurm==2.8.0")
    install(cluster, "snakemake", *packages, without_wheel=["connection_pool"])
    # The executor takes the end of an array's last task for the end of all, so the others' files may be late.
    snakemake = (
        "venv/bin/snakemake --executor slurm --jobs 4 --latency-wait 120 "
        "--slurm-init-seconds-before-status-checks 2 --seconds-between-status-checks 2"
    )

    squares = at_home(
        cluster, "snakemake", f"{snakemake} squares --slurm-array-jobs square >&2; cat square-*"
    )
    assert squares.splitlines() == ["4 snakemake", "9 snakemake", "16 snakemake"]
    tasks = [job.split("_") for job in accounted(cluster, "jobid", "-u snakemake")]
    assert sorted(tasks) == [[tasks[0][0], index] for index in "123"]

    said = at_home(cluster, "snakemake", f"{snakemake} failing 2>&1 || echo exited with $?")
    assert "SLURM status is: 'FAILED'" in said
    assert said.endswith("exited with 1")

    shell = ("exec", "default", "--user", "snakemake", "--", "sh", "-c")
    running = cluster.start(*shell, f"cd; echo $$ > pid; exec {snakemake} cancelled > log 2>&1")
    eventually(lambda: at_home(cluster, "snakemake", "ls asleep || true"), PATIENCE)
    at_home(cluster, "snakemake", "kill -INT $(cat pid)")
    running.communicate(timeout=PATIENCE)

    assert_ended(cluster, "snakemake", ["COMPLETED"] * 3 + ["FAILED", "CANCELLED"])
    cluster.run("verify")


@slow
def test_dask_jobqueue(cluster):
    """It submits no arrays: each of Dask's workers is a job."""
    install(cluster, "dask", "dask-jobqueue==0.9.0")
    assert json.loads(at_home(cluster, "dask", "venv/bin/python use_dask.py")) == {
        "squares": [4, 9, 16],
        "failing": "meant to fail",
        "inherited": {"USER": "dask", "LEAK": "leaked"},
        "clean": {"USER": "dask", "LEAK": None},
    }
    assert_ended(cluster, "dask", ["FAILED", "CANCELLED"])
    cluster.run("verify")
