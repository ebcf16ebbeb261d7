"""Imports all of sind and fills its caches of bundled files, for the processes of forked.py."""

import gc
import importlib
import pkgutil

import sind_monitoring
from sind_monitoring.boards import grafana, load
from sind_monitoring.cluster import migration
from sind_monitoring.stack import alerts

for module in pkgutil.walk_packages(sind_monitoring.__path__, "sind_monitoring."):
    if not module.name.endswith(("__main__", "pytest_plugin")) and ".exporter" not in module.name:
        importlib.import_module(module.name)
for library in ("ClusterShell.NodeSet", "prometheus_client.parser"):
    importlib.import_module(library)
for fill in (load.builtin, load.annotations, grafana.builtin, alerts.rule_file, migration.programs_digest):
    fill()
# A collection in a forked process would otherwise copy every page.
gc.freeze()
