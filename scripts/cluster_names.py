"""Prints the realm and the cluster that `sind create cluster` would make of these arguments."""

import sys
from contextlib import redirect_stdout
from pathlib import Path

from sind_monitoring.cli import cluster_file
from sind_monitoring.cli.common import App
from sind_monitoring.cli.lifecycle import create_cluster_

app = App()
with redirect_stdout(sys.stderr):  # for --help
    given = create_cluster_.make_context("cluster", sys.argv[1:], obj=app).params
config = given["config"]
if config is not None and (config == "-" or not Path(config).is_file()):
    sys.exit("a pipe can be read only once")
spec = cluster_file.read(given["cluster"], config, given["monitoring"], given["stack"])
print(app.realm_name(spec.realm), spec.name)
