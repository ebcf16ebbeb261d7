"""Times `sind compare` of two runs of 5,000 jobs against `sind report` of one."""

import argparse
import json

from benchmarks.harness import equal, median_time, ratio, realm
from benchmarks.job_list import ARRAY, WORKERS

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=5000)
    parser.add_argument(
        "--two-clusters", action="store_true", help="run the load twice, not once for both sides"
    )
    options = parser.parse_args()
    sizes = [min(ARRAY, options.jobs - done) for done in range(0, options.jobs, ARRAY)]
    classes = [{"runtime": 0, "options": [f"--array=1-{size}"]} for size in sizes]
    first, second = "a", "b" if options.two_clusters else "a"
    with realm() as sind:
        (sind.folder / "load.yaml").write_text(json.dumps({"jobs": classes}))
        for name in dict.fromkeys((first, second)):
            sind.create(
                {"name": name, "monitoring": True, "nodes": ["controller", WORKERS]}, "--stack", "lite"
            )
            sind.run("workload", "run", "load.yaml", "--cluster", name, timeout=3600)
            sind.run("export", name, "--out", f"{name}.tar.gz", "--wait", "0")
        report = median_time(lambda: sind.run("report", first, "--since", "1d"), 3)
        for what, suffix in (("clusters", ""), ("exports", ".tar.gz")):
            command = ("compare", first + suffix, second + suffix)
            ratio(
                f"compare two {what}", median_time(lambda command=command: sind.run(*command), 3), report, 2
            )
        equal("jobs of both", sum(run["jobs"] for run in sind.json(*command)["runs"]), 2 * options.jobs)
        print(f"{'the page':<34}{(sind.folder / 'compare.html').stat().st_size / 1e6:7.2f} MB")
