"""Computes on a job that then fails, and on one with a clean environment that is cancelled. Prints JSON."""

import json
import os
import subprocess
import time

from dask_jobqueue import SLURMCluster
from distributed import Client


def square(number):
    return number * number


def fail():
    raise ValueError("meant to fail")


def environment():
    return {name: os.environ.get(name) for name in ("USER", "LEAK")}


def cluster(name, **options):
    # Without a nanny, which would start it again, a worker's end is its job's.
    return SLURMCluster(n_workers=1, cores=1, memory="500MB", nanny=False, job_name=name, **options)


def wait_until_empty(client):
    while client.nthreads():
        time.sleep(0.2)


os.environ["LEAK"] = "leaked"
results = {}
with cluster("failing") as failing, cluster("clean", job_extra_directives=["--export=NONE"]) as clean:
    with Client(failing) as client:
        results["squares"] = client.gather(client.map(square, [2, 3, 4]))
        results["failing"] = str(client.submit(fail).exception())
        results["inherited"] = client.submit(environment).result()
        crash = client.submit(os._exit, 3)
        wait_until_empty(client)
    with Client(clean) as client:
        results["clean"] = client.submit(environment).result()
        # Closing the cluster runs scancel too, but only after it has asked the worker to leave.
        subprocess.run(["scancel", "--me", "--name", "clean"], check=True)
        wait_until_empty(client)
print(json.dumps(results))
