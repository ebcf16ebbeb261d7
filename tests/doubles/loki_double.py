"""A test double of Loki: JSON pushes kept in a file, stream selectors and line filters."""

import json
import re
import shutil
import sys
import threading
import time
from collections import Counter
from pathlib import Path

import yaml
from double_server import log, serve

TEXT = r'"(?:[^"\\]|\\.)*"'
MATCHER = rf"(\w+)\s*(=~|!~|!=|=)\s*({TEXT})"
FILTER = rf"\s*(\|=|\|~|!=|!~)\s*({TEXT})"
LOG_QUERY = re.compile(rf"\{{(?P<matchers>(?:{MATCHER},?\s*)+)\}}(?P<filters>(?:{FILTER})*)\s*")
COUNT = re.compile(r"sum\(count_over_time\((.*?) ?\[(\d+)ms\]\)\)")
SECOND = 10**9
MOST_LINES = 5000


def passes(operator, wanted, value, *, whole):
    wanted = json.loads(wanted)
    if "~" in operator:
        found = bool((re.fullmatch if whole else re.search)(wanted, value))
    else:
        found = wanted == value if whole else wanted in value
    return found != operator.startswith("!")


def select(query, start, end):
    parsed = LOG_QUERY.fullmatch(query)
    if not parsed:
        raise ValueError(f"parse error : the double does not know {query}")
    matchers, filters = re.findall(MATCHER, parsed["matchers"]), re.findall(FILTER, parsed["filters"])
    if all(passes(operator, wanted, "", whole=True) for _, operator, wanted in matchers):
        raise ValueError("parse error : queries require at least one matcher that is not empty-compatible")
    with lock:
        held = sorted(entries)
    return [
        (moment, labels, line)
        for moment, labels, line in held
        if start <= moment < end
        and all(passes(op, wanted, dict(labels).get(name, ""), whole=True) for name, op, wanted in matchers)
        and all(passes(op, wanted, line, whole=False) for op, wanted in filters)
    ]


def nanoseconds(params, name, default):
    """Like Loki, this reads up to ten digits as seconds."""
    text = params.get(name)
    return default if text is None else int(text) * (SECOND if len(text) <= 10 else 1)


def read(endpoint, params):
    end = nanoseconds(params, "end", time.time_ns())
    start = nanoseconds(params, "start", end - 3600 * SECOND)
    if endpoint == "series":
        return [dict(labels) for labels in {labels for _, labels, _ in select(params["match[]"], start, end)}]
    if endpoint == "query":
        moment, counted = nanoseconds(params, "time", end), COUNT.fullmatch(params["query"])
        if not counted and params["query"] != "vector(1)+vector(1)":
            raise ValueError(f"parse error : the double does not know {params['query']}")
        count = len(select(counted[1], moment - int(counted[2]) * 10**6 + 1, moment + 1)) if counted else 2
        samples = [{"metric": {}, "value": [moment / SECOND, str(count)]}] if count else []
        return {"resultType": "vector", "result": samples}
    if (limit := int(params.get("limit", 100))) > MOST_LINES:
        raise ValueError("max entries limit per query exceeded")
    found, streams = select(params["query"], start, end), {}
    for moment, labels, line in (found if params.get("direction") == "forward" else found[::-1])[:limit]:
        streams.setdefault(labels, []).append([str(moment), line])
    return {"resultType": "streams", "result": [{"stream": dict(k), "values": v} for k, v in streams.items()]}


def keep(push):
    """Like Loki, it moves lines of one time stamp a nanosecond apart, but only within a push."""
    earlier = Counter()
    for stream in push["streams"]:
        labels = tuple(sorted(stream["stream"].items()))
        for moment, line in stream["values"]:
            entries.add((int(moment) + earlier[labels, moment], labels, line))
            earlier[labels, moment] += config["limits_config"].get("increment_duplicate_timestamp", False)


def answer(method, path, params, body):
    if path == "/ready":
        return 200, "ready\n"
    if config.get("auth_enabled", True):
        return 401, "no org id\n"
    if path == "/loki/api/v1/push":
        if disk_is_full:
            return 500, "rpc error: code = Unknown desc = Ingester is shutting down\n"
        with lock, store.open("ab") as file:
            keep(json.loads(body))
            file.write(body + b"\n")
        return 204, ""
    if path == "/loki/api/v1/delete":
        return (
            (403, "deletion is not available")
            if config["limits_config"].get("deletion_mode") == "disabled"
            else (204, "")
        )
    endpoint = path.removeprefix("/loki/api/v1/")
    if endpoint not in ("query", "query_range", "series"):
        return 404, "404 page not found\n"
    try:
        return 200, {"status": "success", "data": read(endpoint, params)}
    except ValueError as error:
        return 400, str(error)


(argument,) = sys.argv[1:]
config = yaml.safe_load(Path(argument.removeprefix("-config.file=")).read_text())
store = Path(config["common"]["path_prefix"], "pushes")
store.touch()
entries, lock = set(), threading.Lock()
for saved in store.read_bytes().splitlines():
    keep(json.loads(saved))

disk = shutil.disk_usage(store)
usage, threshold = disk.used / disk.total, config["ingester"]["wal"].get("disk_full_threshold", 0.9)
disk_is_full = 0 < threshold <= usage
if disk_is_full:
    percentages = {"usage_percent": f"{usage:.2%}", "threshold_percent": f"{threshold:.2%}"}
    log("warn", "disk usage exceeded threshold, throttling writes", **percentages, component="wal")
serve(("", config["server"]["http_listen_port"]), answer)
