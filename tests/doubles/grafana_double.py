"""A test double of Grafana: provisioning from files, anonymous access, and health checks that do ask."""

import json
import os
import re
import sys
from pathlib import Path
from urllib.request import urlopen

import yaml
from double_server import log, serve

PROVISIONING = Path("/etc/grafana/provisioning")
TRIVIAL_QUERIES = {
    "prometheus": "/api/v1/query?query=1%2B1",
    "loki": "/loki/api/v1/query?query=vector(1)%2Bvector(1)&time=4000000000",
}


def provisioned(kind, key):
    files = [yaml.safe_load(path.read_text()) for path in sorted((PROVISIONING / kind).glob("*.y*ml"))]
    return [entry for file in files if file["apiVersion"] == 1 for entry in file[key]]


def dashboards():
    return [
        {"uid": board["uid"], "title": board["title"], "folderTitle": provider["folder"]}
        for provider in providers
        for path in sorted(Path(provider["options"]["path"]).iterdir())
        if path.suffix == ".json" and (board := json.loads(path.read_text()))
    ]


def health(source):
    if os.environ.get("GF_PLUGINS_PREINSTALL_DISABLED") != "true":
        return 404, {"message": "Plugin not registered"}  # it was stopped for an update that cannot arrive
    try:
        urlopen(source["url"] + TRIVIAL_QUERIES[source["type"]], timeout=3).close()
    except OSError as error:
        return 400, {"status": "ERROR", "message": str(error)}
    return 200, {"status": "OK", "message": "Data source successfully connected."}


def answer(method, path, params, body):
    if path == "/api/health":
        return 200, {"database": "ok", "version": "double"}
    if os.environ.get("GF_AUTH_ANONYMOUS_ENABLED") != "true":
        return 401, {"message": "Unauthorized"}
    if path == "/api/search":
        return 200, dashboards()
    if path in (f"/api/dashboards/uid/{board['uid']}" for board in dashboards()):
        return 200, {"dashboard": {"uid": path.rpartition("/")[2]}}
    asked = re.fullmatch(r"/api/datasources/uid/([\w-]+)(/health)?", path)
    if not asked or asked[1] not in datasources:
        return 404, {"message": "Not found"}
    if method == "DELETE":
        return 200, {"id": datasources.pop(asked[1])["uid"], "message": "Data source deleted"}
    return health(datasources[asked[1]]) if asked[2] else (200, datasources[asked[1]])


Path("/var/lib/grafana/grafana.db").touch()
datasources = {source["uid"]: source for source in provisioned("datasources", "datasources")}
providers = provisioned("dashboards", "providers")
if sum(bool(source.get("isDefault")) for source in datasources.values()) > 1:
    sys.exit("Only one datasource per organization can be marked as default")
log("info", "HTTP Server Listen", dashboards=str(len(dashboards())))
serve(("", 3000), answer)
