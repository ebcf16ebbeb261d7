"""A test double of Alloy: its command line, its config folder, its HTTP endpoints and its silent failures.

`POST /double/kill-reader?path=...` is the double's own. It ends a reader as a bad journal entry would.
"""

import argparse
import json
import sys
import threading
from pathlib import Path

import alloy_config
import alloy_metrics
from alloy_config import ConfigError, Reference, relabel
from alloy_journal import Reader, Writer
from double_server import log, serve

TABLE = json.loads(Path(__file__).with_name("alloy-components.json").read_text())


def command_line():
    parser = argparse.ArgumentParser(prog="alloy", allow_abbrev=False)
    parser.add_argument("command", choices=["run"])
    parser.add_argument("path", type=Path)
    parser.add_argument("--server.http.listen-addr", dest="listen", default="127.0.0.1:12345")
    parser.add_argument("--storage.path", dest="storage", default="data-alloy/")
    parser.add_argument("--feature.component-shutdown-deadline")
    parser.add_argument("--server.http.enable-pprof", choices=["true", "false"])
    parser.add_argument("--server.http.disable-support-bundle", action="store_true")
    parser.add_argument("--disable-reporting", action="store_true")
    return parser.parse_args()


class Alloy:
    def __init__(self, path, storage):
        Path(storage).mkdir(parents=True, exist_ok=True)
        self.path = path
        self.storage = storage
        self.programs = alloy_metrics.Programs(storage)
        self.lock = threading.Lock()
        self.readers, self.writers, self.target_counts = {}, {}, {}

    def load(self):
        files = sorted(self.path.glob("*.alloy")) if self.path.is_dir() else [self.path]
        blocks = [block for file in files for block in alloy_config.parse(file.read_text())]
        exports, scrapes, writes, journals, modules = {}, {}, [], {}, "modules: {}"

        def resolve(value):
            if isinstance(value, Reference):
                return exports[value.component][value.export]
            return [resolve(item) for item in value] if isinstance(value, list) else value

        for name, block in alloy_config.check(blocks, TABLE).items():
            arguments = {key: resolve(value) for key, value in block.attributes.items()}
            if block.name == "discovery.relabel":
                rules = [rule.attributes for rule in block.all("rule")]
                exports[name] = {"rules": rules, "output": [relabel(t, rules) for t in arguments["targets"]]}
            elif block.name == "prometheus.exporter.blackbox":
                modules = arguments["config"]
                exports[name] = {"targets": list(alloy_metrics.probe_targets(name, arguments))}
            elif block.name == "prometheus.remote_write":
                exports[name] = {"receiver": name}
                writes += map(alloy_metrics.remote_write_config, block.all("endpoint"))
            elif block.name == "prometheus.relabel":
                exports[name] = {"receiver": name}
                for write in writes:
                    write["write_relabel_configs"][:0] = [rule.attributes for rule in block.all("rule")]
            elif block.name == "prometheus.scrape" and arguments["forward_to"]:
                scrapes[name] = alloy_metrics.scrape_config(name, arguments)
            elif block.name == "loki.write":
                (endpoint,) = block.all("endpoint")
                writer = Writer(endpoint, arguments.get("external_labels", {}))
                exports[name] = {"receiver": self.writers.setdefault(name, writer)}
            elif block.name == "loki.source.journal":
                journals[name] = arguments
            elif block.name != "logging":
                raise ConfigError(f"the double does not know {name}")
        self.programs.apply(list(scrapes.values()), writes, modules)
        self.target_counts = {name: len(scrape["static_configs"]) for name, scrape in scrapes.items()}
        self._replace_readers(journals)

    def _replace_readers(self, journals):
        """A component whose arguments are unchanged is left alone, whatever state it is in."""
        kept = {name: old for name, old in self.readers.items() if journals.get(name) == old.arguments}
        for name in self.readers.keys() - kept.keys():
            self.readers[name].stopped = True
        for name in journals.keys() - kept.keys():
            kept[name] = Reader(name, journals[name], self.storage)
            kept[name].start()
        self.readers = kept

    def metrics(self):
        samples = [("prometheus_scrape_targets_gauge", *pair) for pair in self.target_counts.items()]
        for name, writer in self.writers.items():
            samples += [(metric, name, value) for metric, value in list(writer.counters.items())]
        return "".join(f'{m}{{component_id="{name}",component_path="/"}} {v}\n' for m, name, v in samples)

    def answer(self, method, path, params, body):
        if path == "/-/ready":
            return 200, "Alloy is ready.\n"
        if path == "/-/healthy":
            if unhealthy := ["loki.source.journal" for reader in self.readers.values() if not reader.healthy]:
                return 500, f"unhealthy components: {', '.join(unhealthy)}\n"
            return 200, "All Alloy components are healthy.\n"
        if path == "/metrics":
            return 200, self.metrics()
        if path == "/-/reload":
            try:
                with self.lock:
                    self.load()
            except (ConfigError, OSError, ValueError) as error:
                log("error", "failed to reload config", err=str(error))
                return 400, f"{error}\n"
            return 200, "config reloaded\n"
        if path == "/double/kill-reader":
            (reader,) = (each for each in self.readers.values() if each.arguments["path"] == params["path"])
            reader.die()
            return 200, ""
        return 404, "404 page not found\n"


options = command_line()
alloy = Alloy(options.path, options.storage)
try:
    alloy.load()
except (ConfigError, OSError, ValueError) as error:
    sys.exit(f"Error: {error}\nError: could not perform the initial load successfully")
host, port = options.listen.split(":")
serve((host, int(port)), alloy.answer)
