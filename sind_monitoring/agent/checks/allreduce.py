"""An all-reduce through the image's Open MPI, started without Slurm so that it is no job.

mpirun is given a remote shell that only prints what it is to run, and the agents of the other nodes run that.
As a program, this is one rank. It calls the library directly, as an image may have no compiler.
"""

from __future__ import annotations

import glob
import os
import re
import shutil
import sys
import time
from collections.abc import Callable, Sequence

from sind_monitoring.agent import commands
from sind_monitoring.agent.checks.work import program

STEPS = 10
VALUES = 128 * 1024

LAUNCH = re.compile(r"^sind-launch (\S+) (.*)\n", re.MULTILINE)
STEP_SECONDS = re.compile(r"^sind-step ([0-9.]+)$", re.MULTILINE)
_SHELL = "#!/bin/sh\nprintf 'sind-launch %s\\n' \"$*\"\nexec sleep 600\n"
# Open MPI 5 and 4 have different names for the same settings.
_PREFIXES = ("PRTE_MCA_plm_ssh", "OMPI_MCA_plm_rsh")


def available() -> bool:
    """An mpirun that does not start is an error."""
    return bool(shutil.which("mpirun")) and "Open MPI" in commands.run("mpirun", "--version")


def leader(nodes: Sequence[str], folder: str) -> Callable[[], None]:
    shell = f"{folder}/launch"
    with open(os.open(shell, os.O_WRONLY | os.O_CREAT, 0o700), "w") as file:
        file.write(_SHELL)
    options = ["--allow-run-as-root", "--leave-session-attached", "--bind-to", "none", "-n", str(len(nodes))]
    rank = ["python3", "-I", sys.path[0], "checks.allreduce"]
    settings = {f"{prefix}_agent": shell for prefix in _PREFIXES}
    settings |= {f"{prefix}_no_tree_spawn": "1" for prefix in _PREFIXES}
    return program(["mpirun", *options, "--host", ",".join(nodes), *rank], TMPDIR=folder, **settings)


def follower(command: str, folder: str) -> Callable[[], None]:
    return program(["sh", "-c", command], TMPDIR=folder)


def _rank() -> None:
    import ctypes

    prefix = os.path.dirname(os.path.dirname(os.path.realpath(shutil.which("mpirun") or "")))
    beside = sorted(glob.glob(f"{prefix}/lib*/libmpi.so.*"))
    mpi = ctypes.CDLL(beside[0] if beside else "libmpi.so.40", ctypes.RTLD_GLOBAL)
    world, double, add = (
        ctypes.byref(ctypes.c_char.in_dll(mpi, f"ompi_mpi_{name}"))
        for name in ("comm_world", "double", "op_sum")
    )
    rank, size, array = ctypes.c_int(), ctypes.c_int(), ctypes.c_double * VALUES
    mpi.MPI_Init(None, None)
    mpi.MPI_Comm_rank(world, ctypes.byref(rank))
    mpi.MPI_Comm_size(world, ctypes.byref(size))
    own = array.from_buffer_copy(bytes(ctypes.c_double(rank.value + 1)) * VALUES)
    expected = bytes(ctypes.c_double(size.value * (size.value + 1) / 2)) * VALUES
    seconds = []
    for _ in range(STEPS):
        sums, began = array(), time.monotonic()
        mpi.MPI_Allreduce(own, sums, VALUES, double, add, world)
        seconds.append(time.monotonic() - began)
        if bytes(sums) != expected:
            sys.exit(f"a sum is wrong on rank {rank.value}")
    if not rank.value:
        print(f"sind-step {sorted(seconds)[STEPS // 2]:f}", flush=True)
    mpi.MPI_Finalize()


if __name__ == "__main__":
    _rank()
