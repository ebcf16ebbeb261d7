"""Submits an array, a failing job, a job to cancel and one with a clean environment. Prints JSON."""

import json
import os
import signal
import time
from pathlib import Path

import submitit


def square(number):
    return number * number


def fail():
    raise ValueError("meant to fail")


def sleep():
    # submitit ignores SIGTERM, so the cancel would last for all of KillWait.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    Path("asleep").touch()
    time.sleep(900)


def environment():
    return {name: os.environ.get(name) for name in ("USER", "LEAK")}


def submit(name, function, **parameters):
    return executor(name, **parameters).submit(function)


def executor(name, **parameters):
    slurm = submitit.AutoExecutor(folder="logs", cluster="slurm")
    slurm.update_parameters(name=name, timeout_min=20, **parameters)
    return slurm


os.environ["LEAK"] = "leaked"
cancelled = submit("cancelled", sleep)
array = executor("array").map_array(square, [2, 3, 4])
failing = submit("failing", fail)
inherited = submit("inherited", environment)
# srun inherits sbatch's --export, and would drop the SUBMITIT_EXECUTOR that the batch script sets for it.
clean = submit(
    "clean", environment, slurm_additional_parameters={"export": "NONE"}, slurm_srun_args=["--export=ALL"]
)

while not Path("asleep").exists():
    time.sleep(0.1)
cancelled.cancel()

results = {
    "array": {job.job_id.partition("_")[2]: job.result() for job in array},
    "failing": str(failing.exception()),
    "inherited": inherited.result(),
    "clean": clean.result(),
}
while (state := cancelled.get_info(mode="force").get("State", "")) in ("", "PENDING", "RUNNING"):
    time.sleep(0.5)
print(json.dumps({**results, "cancelled": state}))
