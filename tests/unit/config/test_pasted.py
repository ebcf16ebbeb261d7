"""Files that were pasted from a page, or saved on Windows, and durations in each key that takes one."""

import json

import pytest

from sind_monitoring.config.document import STORED
from sind_monitoring.config.model import SiteFile
from sind_monitoring.config.yaml_document import from_yaml
from sind_monitoring.experiments.workloads import reading
from sind_monitoring.verify import rules
from tests.unit.config.reading import read, refusal

CURLY = "\u201c{}\u201d".format


@pytest.mark.parametrize(
    ("line", "remedy"),
    [
        ("PartitionName=p\xa0Nodes=ALL\xa0MaxTime=5", "replace the no-break spaces"),
        (f"PartitionName=p AllowGroups={CURLY('a,b')}", "replace the curly quotes"),
        ("SchedulerParameters=bf_continue\u200b", r'remove the invisible "\u200b"'),
    ],
)
def test_a_line_that_slurm_would_misread_is_refused(line, remedy):
    included = {"main": "Include a.conf", "files": {"a.conf": {"text": line}}}
    for slurm, where in (({"main": line}, "slurm.main"), (included, 'slurm.files "a.conf"')):
        message = refusal(read, f"slurm: {json.dumps(slurm)}")
        assert message.startswith(f"{where} line 1: Slurm would misread")
        assert remedy in message


def test_comments_and_quoted_values_may_hold_anything():
    main = f'# a\xa0{CURLY("b")}\nDownNodes=worker-0 Reason="a\xa0{CURLY("b")}"'
    assert read(f"slurm: {json.dumps({'main': main})}").slurm.main == main


def test_curly_quotes_do_not_make_a_rule_that_forbids_nothing(tmp_path):
    (path := tmp_path / "rules.yaml").write_text(f"logs:\n- message: {CURLY('fatal')}\n  count: 0\n")
    assert "rules.yaml:2: YAML takes the curly quotes" in refusal(rules.load, path)


def test_curly_quotes_stay_where_they_are_meant_or_were_stored():
    texts = [CURLY("a"), f"{CURLY('a')} or {CURLY('b')}"]
    assert [one.text() for one in from_yaml(f"['{texts[0]}', {texts[1]}]", "f").entries("")] == texts
    assert from_yaml(texts[0], "f", STORED).text() == texts[0]


def test_an_allowed_pattern_with_a_no_break_space_is_refused():
    assert "replace the no-break spaces" in refusal(rules.Rules().allowing, ["MailProg\xa0is invalid"])


@pytest.mark.parametrize(
    ("text", "remedy"),
    [
        ("a: [b]\u200b\nc: d\n", "remove the invisible"),
        (f"a: {CURLY('b: c')} d\n", "replace the curly quotes"),
        ('// mine\n{\n  "a": 1\n}\n', "start a comment with"),
    ],
)
def test_a_syntax_error_names_what_was_pasted(text, remedy):
    assert remedy in refusal(from_yaml, text, "f")


@pytest.mark.parametrize("key", ["monitoring: {dashboards: [%s]}", "defaults: {securityOpt: [seccomp=%s]}"])
@pytest.mark.parametrize(("mistake", "remedy"), [("\xa0", "no-break spaces"), ("}", "check the commas")])
def test_a_mistake_in_json_has_its_line(key, mistake, remedy, tmp_path):
    (path := tmp_path / "a.json").write_text(f'{{\n"title": "a"\n,{mistake}')
    message = refusal(read, key % path)
    assert "a.json:3: this is not JSON" in message
    assert remedy in message


def test_a_script_in_latin_1_loses_its_windows_line_ends(tmp_path):
    (tmp_path / "prolog").write_bytes(b"#!/bin/sh\r\n# caf\xe9\r\n")
    (tmp_path / "prolog").chmod(0o755)
    files = read("slurm: {files: [prolog]}", tmp_path).slurm.files
    assert files == {"prolog": SiteFile(b"#!/bin/sh\n# caf\xe9\n", 0o755)}


def test_a_certificate_in_der_form_is_asked_for_in_pem_form(tmp_path):
    (tmp_path / "ca.cer").write_bytes(b"0\x82\x01\x940\x82")
    text = "monitoring: {remoteWrite: {url: 'https://example.org/push', caFile: ca.cer}}"
    assert "in PEM form" in refusal(read, text, tmp_path)


@pytest.mark.parametrize("quote", ["", '"'])
@pytest.mark.parametrize("time", ["01:00", "00:01:00", "0-00:01:00", "0-0:1", "1M", "60 Sec"])
def test_each_key_that_is_a_duration_takes_each_form(time, quote, tmp_path):
    def results(value):
        cluster = f"""
            monitoring: {{interval: {value}}}
            watchdog:
              backoffInitial: {value}
              backoffMax: {value}
              readinessTimeout: {value}
              unhealthyRestartAfter: {value}
            validation:
              checks: [{{name: a, run: b, timeout: {value}}}]
              periodic: {{every: {value}}}
        """
        keys = ("start", "arrivals", "runtime", "timeLimit")
        path.write_text("jobs:\n- count: 2\n" + "".join(f"  {key}: {value}\n" for key in keys))
        jobs = reading.read(path).requests
        path.write_text(f"jobs:\n- wait: {value}\n  elapsed: {value}\n")
        return read(cluster.replace("\n" + " " * 12, "\n")), jobs, rules.load(path).jobs[0].figures

    path = tmp_path / "file.yaml"
    assert results(f"{quote}{time}{quote}") == results("60s")


@pytest.mark.parametrize(("time", "seconds"), [("90", 90), ("10:00", 600), ("2-12", 216_000), ("-1", -1)])
def test_a_grace_time_takes_slurms_forms(time, seconds):
    spec = read(f"nodes: [controller, db, worker]\nqos: [{{name: a, limits: {{GraceTime: {time}}}}}]")
    assert spec.qos[0].limits == {"GraceTime": str(seconds)}
