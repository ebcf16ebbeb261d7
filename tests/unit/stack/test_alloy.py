import os
import subprocess
from dataclasses import replace

import pytest
import yaml

from sind_monitoring.config.model import Destination, Monitoring
from sind_monitoring.stack import prometheus
from sind_monitoring.stack.alloy import reader_label
from sind_monitoring.stack.targets import GROUPS
from tests.support import alloy_config
from tests.support.alloy_config import ConfigError, Reference
from tests.support.plans import ALLOY_TABLE, EVERY_ROLE, SMALL, alloy_components, alloy_files, plan, service

BUSY = plan("full", SMALL, EVERY_ROLE)


def readers(stack_plan):
    blocks = alloy_components(stack_plan).values()
    return {block.label: block.attributes for block in blocks if block.name == "loki.source.journal"}


def test_the_config_is_complete_without_any_cluster():
    assert set(alloy_components(plan("full"))) == {
        name for name in alloy_components(BUSY) if not name.startswith("loki.source.journal.")
    }


@pytest.mark.parametrize(
    ("right", "wrong", "complaint"),
    [
        ("honor_labels ", "honour_labels ", "unrecognized attribute"),
        ("queue_config", "queue", "unrecognized block"),
        ("follow_redirects = false", 'follow_redirects = "false"', "should be bool"),
        ('"167h"', '"7d"', "should be duration"),
        ("discovery.relabel.probed.output", "discovery.relabel.probe.output", "does not exist"),
        ("journal.rules", "journal.output", "should be RelabelRules"),
        ("loki.write.loki.receiver", "prometheus.remote_write.prometheus.receiver", "should be list"),
        ("  targets = []\n", "", "missing required"),
        ('loki.write "loki"', 'loki.writer "loki"', "does not exist|cannot find"),
        ('discovery.relabel "custom"', 'discovery.relabel "own"', "already declared"),
        ("= discovery.relabel.probes.output", "= discovery.relabel.probed.output", "cycle"),
    ],
)
def test_the_table_check_catches_a_planted_mistake(right, wrong, complaint):
    text = "".join(alloy_files(BUSY).values()).replace(right, wrong)
    with pytest.raises(ConfigError, match=complaint):
        alloy_config.check(alloy_config.parse(text), ALLOY_TABLE)


def test_scrapes_follow_no_redirect_and_let_only_our_endpoints_name_a_node():
    scrapes = {
        b.label: b.attributes for b in alloy_components(BUSY).values() if b.name == "prometheus.scrape"
    }
    assert {label: (each["honor_labels"], each["follow_redirects"]) for label, each in scrapes.items()} == {
        "own": (True, False),
        "custom": (False, False),
        "probes": (False, False),
    }
    assert scrapes["probes"]["targets"] == Reference("discovery.relabel.probed", "output")


def test_neither_stack_takes_a_targets_own_time_stamps():
    full = [b.attributes for b in alloy_components(BUSY).values() if b.name == "prometheus.scrape"]
    lite = yaml.safe_load(service(plan("lite"), "prometheus").files[prometheus.CONFIG])["scrape_configs"]
    assert [each["honor_timestamps"] for each in (*full, *lite)] == [False] * 2 * len(GROUPS)


def test_a_name_that_is_not_ascii_fails_no_scrape():
    scrapes = [b.attributes for b in alloy_components(BUSY).values() if b.name == "prometheus.scrape"]
    assert [each["metric_name_validation_scheme"] for each in scrapes] == ["utf8"] * len(GROUPS)


def test_an_ended_scrape_marks_its_series_stale_unless_its_target_is_back():
    controller, worker = SMALL.nodes
    again = replace(SMALL, nodes=(controller, replace(worker, container_id="new")))

    def stored(name, *, scraped_in, arriving_in):
        """The labels that Prometheus gets for a sample, or a stale marker, of the worker's probe."""
        probes = alloy_components(plan("full", scraped_in))["discovery.relabel.probes"].attributes["targets"]
        (target,) = (one for one in probes if one["node"] == worker.name)
        now = alloy_components(plan("full", arriving_in))
        (endpoint,) = now["prometheus.remote_write.prometheus"].all("endpoint")
        rules = [*now["prometheus.relabel.current"].all("rule"), *endpoint.all("write_relabel_config")]
        return alloy_config.relabel(target | {"__name__": name}, [rule.attributes for rule in rules])

    series = stored("probe_success", scraped_in=SMALL, arriving_in=SMALL)
    assert "sind_alloy_scrape" not in series
    assert stored("probe_success", scraped_in=again, arriving_in=again) == series
    assert (
        stored("probe_success", scraped_in=SMALL, arriving_in=replace(SMALL, nodes=(controller,))) == series
    )
    assert stored("probe_success", scraped_in=SMALL, arriving_in=again) == {}
    assert stored("up", scraped_in=SMALL, arriving_in=replace(SMALL, created=1)) == {}
    assert stored("may_not_come_back", scraped_in=SMALL, arriving_in=again)["node"] == worker.name


def test_both_stacks_probe_with_the_same_modules():
    embedded = alloy_components(BUSY)["prometheus.exporter.blackbox.probes"].attributes["config"]
    assert [embedded] == list(service(plan("lite"), "blackbox").files.values())
    assert set(yaml.safe_load(embedded)["modules"]) == {"http", "tcp"}


def test_each_node_has_a_reader_on_its_own_folder():
    found = {each["path"]: each["labels"] for each in readers(BUSY).values()}
    assert len(found) == len(SMALL.nodes) + len(EVERY_ROLE.nodes)
    assert found["/sind/journal/1-big/worker-1"] == {
        "realm": "lab",
        "cluster": "1-big",
        "node": "worker-1",
        "role": "worker",
    }


def test_only_a_node_that_is_made_again_gets_a_new_reader():
    controller, worker = SMALL.nodes
    again = replace(SMALL, nodes=(replace(controller, running=False), replace(worker, container_id="new")))
    before, after = readers(plan("full", SMALL)), readers(plan("full", again))
    assert [after[label]["labels"]["node"] for label in after if label not in before] == ["worker-0"]


@pytest.mark.parametrize("tenant", ["", "team"])
def test_no_writer_of_lines_has_headers_which_would_restart_it_at_each_reload(tenant):
    push = Destination("https://loki.example.org/push", tenant=tenant)
    components = alloy_components(plan("full", replace(SMALL, monitoring=Monitoring(loki_push=push))))
    own, site = (
        endpoint.attributes
        for block in components.values()
        if block.name == "loki.write"
        for endpoint in block.all("endpoint")
    )
    assert "headers" not in own | site
    assert site["tenant_id"] == tenant


def test_names_that_look_alike_get_different_readers():
    assert reader_label("a-worker", "0", "") != reader_label("a", "worker-0", "")


@pytest.fixture
def alloy_fmt(tmp_path):
    """SIND_TEST_ALLOY_PARSER names Alloy, or a program whose `fmt FILE` is Alloy's parser and printer."""
    program = os.environ.get("SIND_TEST_ALLOY_PARSER")
    if not program:
        pytest.skip("SIND_TEST_ALLOY_PARSER does not name Alloy's parser")

    def run(text):
        path = tmp_path / "config.alloy"
        path.write_text(text)
        return subprocess.run([program, "fmt", path], capture_output=True, text=True, check=False)

    return run


@pytest.mark.parametrize("stack_plan", [plan("full"), BUSY], ids=["empty", "busy"])
def test_alloys_own_parser_reads_what_ours_reads(alloy_fmt, stack_plan):
    for text in alloy_files(stack_plan).values():
        printed = alloy_fmt(text)
        assert printed.returncode == 0, printed.stderr
        assert alloy_config.parse(printed.stdout) == alloy_config.parse(text)


@pytest.mark.parametrize(
    "text", ['a "b-c" {}', "a {\n b = [\n 1\n ]\n}", 'a { b = "\\d" }', "# comment", "a { b = 1, c = 2 }"]
)
def test_alloys_own_parser_refuses_what_ours_refuses(alloy_fmt, text):
    assert alloy_fmt(text).returncode
    with pytest.raises(ConfigError):
        alloy_config.parse(text)
