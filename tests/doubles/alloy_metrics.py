"""The metrics half of the Alloy double. Real Alloy embeds Prometheus's scraper and the blackbox exporter, so
the double hands its components to those two programs.
"""

import json
import signal
import subprocess
import time
from pathlib import Path
from urllib.request import urlopen

AGENT = "127.0.0.1:19090"
BLACKBOX = "127.0.0.1:19115"


def probe_targets(component, arguments):
    """What prometheus.exporter.blackbox exports."""
    for target in arguments["targets"]:
        if "name" not in target or not {"address", "__address__"} & target.keys():
            raise ValueError("all targets must have a `name` and an `address`")
        yield {
            **{key: value for key, value in target.items() if key not in ("name", "address", "module")},
            "__address__": BLACKBOX,
            "__metrics_path__": "/probe",
            "__param_target": target.get("address") or target["__address__"],
            "__param_module": target.get("module", "http_2xx"),
            "job": f"integrations/blackbox/{target['name']}",
            "instance": component,
        }


def scrape_config(component, arguments):
    """What prometheus.scrape does, with its defaults."""
    legacy = arguments.get("metric_name_validation_scheme", "legacy") == "legacy"
    return {
        "job_name": component,
        "honor_labels": arguments.get("honor_labels", False),
        "honor_timestamps": arguments.get("honor_timestamps", True),
        "follow_redirects": arguments.get("follow_redirects", True),
        "scrape_interval": arguments.get("scrape_interval", "60s"),
        "metric_name_validation_scheme": "legacy" if legacy else "utf8",
        "metric_name_escaping_scheme": "underscores" if legacy else "allow-utf-8",
        "fallback_scrape_protocol": "PrometheusText0.0.4",
        "static_configs": [
            {
                "targets": [target["__address__"]],
                "labels": {k: v for k, v in target.items() if k != "__address__"},
            }
            for target in arguments["targets"]
        ],
    }


def remote_write_config(endpoint):
    return {
        **endpoint.attributes,
        "write_relabel_configs": [rule.attributes for rule in endpoint.all("write_relabel_config")],
        "queue_config": {k: v for block in endpoint.all("queue_config") for k, v in block.attributes.items()},
    }


class Programs:
    def __init__(self, storage):
        self.folder = Path(storage)
        self.agent = None

    def apply(self, scrapes, writes, modules):
        config, probes = self.folder / "agent.yml", self.folder / "blackbox.yml"
        config.write_text(json.dumps({"scrape_configs": scrapes, "remote_write": writes}))
        if self.agent:
            self._reload()
            return
        probes.write_text(modules)
        quiet = "--log.level=warn"
        subprocess.Popen(
            ["blackbox_exporter", f"--config.file={probes}", f"--web.listen-address={BLACKBOX}", quiet]
        )
        self.agent = subprocess.Popen(
            [
                "prometheus",
                "--agent",
                f"--config.file={config}",
                f"--storage.agent.path={self.folder}/wal",
                f"--web.listen-address={AGENT}",
                "--scrape.discovery-reload-interval=100ms",
                quiet,
            ]
        )

    def _reload(self):
        # A hang-up would end an agent that is still starting.
        while self.agent.poll() is None:
            try:
                urlopen(f"http://{AGENT}/-/ready", timeout=5).close()
            except OSError:
                time.sleep(0.05)
            else:
                self.agent.send_signal(signal.SIGHUP)
                return
        raise ValueError("the double's Prometheus agent has ended")
