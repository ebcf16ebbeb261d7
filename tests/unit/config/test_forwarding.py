from pathlib import Path

import msgspec
import pytest

from sind_monitoring.cluster import preflight, preview
from sind_monitoring.config.load import parse
from sind_monitoring.config.model import Destination
from sind_monitoring.errors import InputError
from tests.support.certificates import self_signed

URL = "https://mimir.example.org/api/v1/push"
SECRET = "s3cretValue"


def cluster(base=Path(), **monitoring):
    return parse({"kind": "Cluster", "monitoring": monitoring}, origin="c.yaml", base=base)


def test_a_url_is_enough():
    assert cluster(remoteWrite=URL).monitoring.destinations == {"remoteWrite": Destination(URL)}


def test_values_come_from_the_environment_and_a_credential_stays_there(monkeypatch):
    monkeypatch.setenv("RUN", "1234")
    monkeypatch.setenv("PASSWORD", f"{SECRET}\n")
    given = {"url": URL, "username": "ci", "password": {"env": "PASSWORD"}, "labels": {"run": {"env": "RUN"}}}
    spec = cluster(remoteWrite=given, lokiPush={"url": URL, "token": {"env": "PASSWORD"}, "tenant": "a"})
    assert spec.monitoring.remote_write == Destination(URL, {"run": "1234"}, "", "ci", "PASSWORD")
    assert preflight.credentials(spec) == {"remoteWrite": SECRET, "lokiPush": SECRET}
    shown = [msgspec.json.encode(spec).decode(), *preview.files("lab", spec, "full").values()]
    assert any(URL in text for text in shown[1:])
    assert not any(SECRET in text for text in shown)


@pytest.mark.parametrize(
    ("given", "said"),
    [
        (f"https://ci:{SECRET}@example.org/push", "has a login or a query"),
        (f"https://example.org/push?key={SECRET}", "has a login or a query"),
        (f"ftp://example.org/{SECRET}", "not a URL of HTTP"),
        ("http://example.org:99999/push", "not a URL of HTTP"),
        ("http://example.org/a b", "not a URL of HTTP"),
        ("http://example.org/%zz", "not a URL of HTTP"),
        ("http://[::1/push", "not a URL of HTTP"),
        ("http://example.org:8428", "has no path"),
        ("http://localhost:8428/api/v1/write", "collector's own container"),
        ("http://[::1]:8428/api/v1/write", "collector's own container"),
        ({"labels": {"a": "b"}}, "url: no value is given"),
        ({"url": URL, "token": SECRET}, "write {env: NAME}"),
        ({"url": URL, "token": {"env": f"{SECRET}!"}}, "write {env: NAME}"),
        ({"url": URL, "token": {SECRET: "x"}}, "write {env: NAME}"),
        ({"url": URL, "username": "ci"}, "go together"),
        ({"url": URL, "username": "ci", "token": {"env": "A"}}, "both a token and a login"),
        ({"url": URL, "username": f"ci:{SECRET}", "password": {"env": "A"}}, "without blanks or colons"),
        ({"url": URL, "tenant": "a\nb"}, "HTTP header"),
        ({"url": URL, "labels": {"cluster": "x"}}, "sets the label"),
        ({"url": URL, "labels": {"__name__": "x"}}, "cannot name a label"),
        ({"url": URL, "labels": {"a-b": "x"}}, "cannot name a label"),
        ({"url": URL, "labels": {"a": "x\ny"}}, "one line"),
        ({"url": URL, "labels": {f"a{n}": "x" for n in range(9)}}, "at most 8"),
        (
            {"url": URL, "labels": {"run": {"env": "NOT_SET_ANYWHERE"}}},
            "NOT_SET_ANYWHERE is empty or not set",
        ),
        ({"url": URL, "caFile": __file__}, "no valid certificate"),
        ({"url": "http://example.org/push", "caFile": __file__}, "does not start with https"),
    ],
)
def test_a_mistake_is_refused_without_repeating_a_credential(given, said):
    with pytest.raises(InputError) as caught:
        cluster(remoteWrite=given)
    assert said in str(caught.value)
    assert "monitoring.remoteWrite" in str(caught.value)
    assert SECRET not in str(caught.value)


@pytest.mark.parametrize(
    ("variable", "value", "said"),
    [
        ("TOKEN", " ", "the variable TOKEN is empty"),
        (SECRET, "", "not set"),
        ("TOKEN", f"{SECRET}\nb", "lines"),
    ],
)
def test_a_credential_that_cannot_be_used_is_refused(monkeypatch, variable, value, said):
    monkeypatch.setenv(variable, value)
    with pytest.raises(InputError, match=said) as caught:
        preflight.credentials(cluster(lokiPush={"url": URL, "token": {"env": variable}}))
    assert SECRET not in str(caught.value)


def test_a_private_key_beside_the_certificate_is_left_behind(tmp_path):
    (tmp_path / "ca.pem").write_text("".join(self_signed("test")))
    assert "PRIVATE KEY" in (tmp_path / "ca.pem").read_text()
    kept = cluster(
        tmp_path, remoteWrite={"url": URL, "caFile": "ca.pem"}
    ).monitoring.remote_write.certificates
    assert kept.count("-----BEGIN") == kept.count("-----BEGIN CERTIFICATE") == 1


def test_the_lite_stack_refuses_to_push_lines():
    with pytest.raises(InputError, match="needs Alloy, which the lite stack lacks; use the full stack"):
        preview.files("lab", cluster(lokiPush=URL), "lite")


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ("http://pager:9093", "http://pager:9093"),
        ("http://pager:9093/", "http://pager:9093"),
        ("http://pager:9093/api/v2/alerts", "http://pager:9093"),
        ("https://example.org/alertmanager/api/v2/", "https://example.org/alertmanager"),
        ("http://api/v2", "http://api/v2"),
    ],
)
def test_an_alertmanager_is_known_by_where_it_is_served(given, kept):
    assert cluster(alertmanager=given).monitoring.alertmanager == Destination(kept)


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ("pager:9093", "such as https://alerts.example.org:9093"),
        (f"https://ci:{SECRET}@example.org", "has a login or a query"),
        ("http://localhost:9093", "collector's own container"),
        ({"url": "http://pager", "labels": {"severity": "page"}}, "sets the label"),
        ({"url": "http://pager", "token": SECRET}, "write {env: NAME}"),
    ],
)
def test_a_mistake_in_the_alertmanager_is_refused(given, said):
    with pytest.raises(InputError, match=r"monitoring\.alertmanager") as caught:
        cluster(alertmanager=given)
    assert said in str(caught.value)
    assert SECRET not in str(caught.value)


@pytest.mark.parametrize("kind", ["full", "lite"])
def test_an_alertmanagers_credential_is_in_no_rendered_file(monkeypatch, kind):
    monkeypatch.setenv("TOKEN", SECRET)
    spec = cluster(alertmanager={"url": "http://pager:9093", "token": {"env": "TOKEN"}})
    assert preflight.credentials(spec) == {"alertmanager": SECRET}
    shown = "".join(preview.files("lab", spec, kind).values())
    assert "/sind/state/credentials/default/alertmanager" in shown
    assert SECRET not in shown
