import re
from pathlib import Path

import pytest

from sind_monitoring.cluster import probes
from sind_monitoring.config.keys.watchdog import KEYS
from sind_monitoring.config.model import ClusterSpec, Monitoring, SlurmPorts, SlurmSections, Watchdog
from sind_monitoring.engine.images.facts import NodeImage
from tests.unit.config.reading import read, refusal

DROP_IN = "/etc/systemd/system/mariadb.service.d/sind-watchdog.conf"


def settings(chosen):
    text = probes.watchdog_files(chosen, ["munge", "mariadb"])[DROP_IN]
    return dict(re.findall(r"^(\w+)=(.*)$", text, re.MULTILINE))


@pytest.mark.parametrize("body", ["", "watchdog: false", "watchdog: {restartPolicy: never, maxRestarts: 9}"])
def test_it_is_off_unless_asked_for(body):
    assert read(body).watchdog is None


@pytest.mark.parametrize(
    ("value", "wanted"),
    [
        ("true", Watchdog()),
        ("{}", Watchdog()),
        ("{backoffInitial: 2m}", Watchdog(backoff_initial=120, backoff_max=120)),
        ("{backoffMax: 500ms}", Watchdog(backoff_initial=0.5, backoff_max=0.5)),
        (
            "{restartPolicy: always, maxRestarts: 7, backoffInitial: 250ms, backoffMax: 1m,"
            " readinessTimeout: 10m, unhealthyRestartAfter: 20}",
            Watchdog("always", 7, 0.25, 60, 600, 20),
        ),
    ],
)
def test_settings(value, wanted):
    assert read(f"watchdog: {value}").watchdog == wanted


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("watchdog: always", "write true, false or a map"),
        ("watchdog: {restartPolicy: on_failure}", 'did you mean "on-failure"?'),
        ("watchdog: {max_restarts: 2}", 'did you mean "maxRestarts"?'),
        ("watchdog: {restartPolicy: never, maxRestarts: 0}", "from 1 to"),
        ("watchdog: {backoffInitial: 0}", "from 100ms"),
        ("watchdog: {backoffInitial: 5s, backoffMax: 2s}", "use at least 5s"),
        ("watchdog: {unhealthyRestartAfter: 1.5s}", "whole seconds"),
        ("watchdog: {readinessTimeout: soon}", "is not a duration"),
        ("maxRestarts: 2", 'it belongs under "watchdog"'),
        ("watchdog: true\nnodes: [{role: controller, managed: false}, worker]", "none to watch"),
    ],
)
def test_refusals(body, words):
    assert words in refusal(read, body)


def test_the_manual_names_every_key():
    manual = (Path(__file__).parents[3] / "docs/reference/status.md").read_text()
    assert [key for key in KEYS if f"`{key}`" not in manual] == []


def test_without_it_packaged_restarts_are_off_and_nothing_runs():
    assert settings(None) == {"Restart": "no"}
    assert list(probes.watchdog_files(None, ["mariadb"])) == [DROP_IN]


@pytest.mark.parametrize(("longest", "steps"), [(0.5, None), (1, "1"), (4, "3"), (30, "6")])
def test_the_delay_at_most_doubles(longest, steps):
    found = settings(Watchdog(backoff_initial=0.5, backoff_max=longest))
    assert (found["RestartSec"], found.get("RestartSteps")) == ("500ms", steps)


def test_the_script_is_told_each_daemons_port():
    told = probes.watchdog_settings(Watchdog(), ["munge", "slurmd"], SlurmPorts(slurmd=7002))
    assert told["DAEMONS"] == "munge:0 slurmd:7002"


@pytest.mark.parametrize(
    ("main", "version", "plugin", "has_http"),
    [
        ("", "26.05.5", "http_parser_llhttp_parser", True),
        ("CommunicationParameters=disable_http", "26.05.5", "http_parser_llhttp_parser", False),
        ("", "24.11.5", "http_parser_llhttp_parser", False),
        ("", "26.05.5", "auth_munge", False),
    ],
)
def test_a_slurm_without_http_is_marked(main, version, plugin, has_http):
    spec = ClusterSpec(slurm=SlurmSections(main=main))
    image = NodeImage("i", "i", version, frozenset({plugin}))
    assert (probes.NO_HTTP_FILE in probes.files(spec, spec.nodes[0], image)) != has_http


def test_only_monitored_controllers_serve_states():
    spec = ClusterSpec(monitoring=Monitoring())
    controller, worker = (probes.files(spec, node, None) for node in spec.nodes)
    assert "/etc/systemd/system/sockets.target.wants/sind-states.socket" in controller
    assert [path for path in worker if "states" in path] == []
