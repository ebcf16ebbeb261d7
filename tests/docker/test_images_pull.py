"""Pulls and the choice of stack, through the real engine and a registry double on loopback."""

import logging
import socket

import pytest

from sind_monitoring.engine.images import debian, local, pull
from sind_monitoring.engine.images.definitions import UPSTREAM_IMAGES, definition
from sind_monitoring.engine.images.pull import RegistryUnreachable
from sind_monitoring.engine.images.store import Images
from sind_monitoring.errors import SindError
from sind_monitoring.services import STACKS
from tests.doubles.registry_double import RegistryDouble


@pytest.fixture(scope="module", autouse=True)
def own_images(engine):
    """Built offline beforehand, so that no test here asks a real registry for Debian's base."""
    Images(engine, offline=True).build_all(STACKS["lite"])


@pytest.fixture(autouse=True)
def plain_settings(monkeypatch):
    monkeypatch.setattr(pull, "PAUSES", (0, 0))
    for service in {*STACKS["full"], *STACKS["lite"]}:
        monkeypatch.delenv(f"SIND_IMAGE_{service.upper()}", raising=False)


@pytest.fixture
def registry(engine):
    double = RegistryDouble(engine.api.version()["Arch"])
    yield double
    double.close()
    for row in engine.api.images():
        for name in [*(row.get("RepoTags") or ()), *(row.get("RepoDigests") or ())]:
            if name.startswith(f"{double.address}/"):
                local.remove(engine, name)


@pytest.fixture
def refusing():
    """An address that is ours and where nothing listens."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{holder.getsockname()[1]}"


@pytest.fixture
def loki(engine, monkeypatch):
    def obtain(reference, *, offline=False, pull=False):
        monkeypatch.setenv("SIND_IMAGE_LOKI", reference)
        return Images(engine, offline=offline, pull=pull).service("full", "loki")

    return obtain


@pytest.fixture
def publish(monkeypatch):
    """Moves the makers' images to an address, each with a behaviour and tag."""

    def at(address, **behaviours):
        for service in UPSTREAM_IMAGES:
            monkeypatch.setitem(
                UPSTREAM_IMAGES, service, f"{address}/{service}/{behaviours.get(service, 'good:1')}"
            )

    return at


def edition(engine, reference):
    return local.inspect(engine, reference).labels["edition"]


def warnings(caplog):
    return [record.getMessage() for record in caplog.records if record.levelno >= logging.WARNING]


@pytest.fixture(autouse=True)
def captured_log(monkeypatch, caplog):
    monkeypatch.setattr(logging.getLogger("sind"), "handlers", [caplog.handler])
    monkeypatch.setattr(logging.getLogger("sind"), "propagate", False)


def test_pulls_only_what_is_absent_unless_asked(engine, registry, loki):
    reference, first = f"{registry.address}/good:1", registry.edition
    assert loki(reference) == reference
    registry.publish()
    registry.requests.clear()
    loki(reference)
    assert (edition(engine, reference), registry.requests) == (first, [])

    old = local.inspect(engine, reference).id
    loki(reference, pull=True)
    local.remove(engine, old)
    assert edition(engine, reference) == registry.edition != first


def test_offline_contacts_no_registry(registry, loki):
    with pytest.raises(RegistryUnreachable, match="is missing and sind is offline"):
        loki(f"{registry.address}/good:1", offline=True, pull=True)
    assert registry.requests == []


def test_a_refused_connection_is_unreachable(refusing, loki):
    with pytest.raises(RegistryUnreachable, match="connection refused"):
        loki(f"{refusing}/good:1")


def test_a_gateway_error_is_unreachable(registry, loki):
    with pytest.raises(RegistryUnreachable, match="503"):
        loki(f"{registry.address}/down:1")


@pytest.mark.parametrize(
    ("name", "remedy"),
    [
        ("good:2", "check the image's name and tag"),
        ("denied:1", "or run docker login"),
        ("limited:1", "wait for the registry's rate limit"),
        ("corrupt:1", "try again"),
    ],
)
def test_a_registry_that_answers_is_not_unreachable(engine, registry, loki, name, remedy):
    reference = f"{registry.address}/{name}"
    with pytest.raises(SindError, match=f"^cannot pull {reference}: .+; .*{remedy}") as raised:
        loki(reference)
    assert not isinstance(raised.value, RegistryUnreachable)
    assert "\n" not in str(raised.value)
    assert local.inspect(engine, reference) is None


def test_an_error_in_the_stream_is_not_hidden_by_an_older_copy(engine, registry, loki):
    reference = f"{registry.address}/corrupt:1"
    local.tag(engine, loki(f"{registry.address}/good:1"), reference)
    registry.publish()
    with pytest.raises(SindError, match=f"cannot pull {reference}"):
        loki(reference, pull=True)


def test_a_passing_fault_is_retried(engine, registry, loki):
    assert edition(engine, loki(f"{registry.address}/flaky:1")) == registry.edition


def test_pull_keeps_the_local_copy_when_the_registry_has_gone(engine, registry, loki, caplog):
    reference = loki(f"{registry.address}/good:1")
    registry.answer = lambda path: (503, "text/plain", b"no upstream")
    assert loki(reference, pull=True) == reference
    assert warnings(caplog) == [f"using the local {reference}, because its registry cannot be reached"]


def test_a_tag_of_another_version_is_never_pulled(engine, monkeypatch):
    monkeypatch.setattr(engine.api, "pull", lambda *_, **__: pytest.fail("pulled"))
    with pytest.raises(SindError, match="only another version of sind builds it"):
        Images(engine, offline=False, pull=True).node("sind-node:26.05-000000000000")


def test_debians_image_is_pulled_where_it_can_be(engine, registry, refusing, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(debian, "OFFICIAL", f"{registry.address}/good:1")
    with debian.base(engine, print, offline=False) as base:
        assert edition(engine, base) == registry.edition

    monkeypatch.setattr(debian, "OFFICIAL", f"{refusing}/good:1")
    with pytest.raises(SindError, match="mmdebstrap") as raised, debian.base(engine, print, offline=False):
        pass
    assert "connection refused" in raised.value.details


def test_auto_takes_full_where_it_can_be_pulled_and_then_offline_too(engine, registry, publish, caplog):
    publish(registry.address)
    images = Images(engine, offline=False)
    assert images.choose_stack("auto") == "full"
    assert all(map(images.present, UPSTREAM_IMAGES.values()))
    assert Images(engine, offline=True).choose_stack("auto") == "full"
    assert warnings(caplog) == []


@pytest.mark.parametrize(("offline", "why"), [(True, "sind is offline"), (False, "cannot be reached")])
def test_auto_takes_lite_with_one_warning_and_full_never_does(
    engine, refusing, publish, caplog, offline, why
):
    publish(refusing)
    with pytest.raises(RegistryUnreachable, match=f"{why}.*--stack lite"):
        Images(engine, offline=offline).choose_stack("full")
    assert Images(engine, offline=offline).choose_stack("auto") == "lite"
    [warning] = warnings(caplog)
    assert all(text in warning for text in (why, "sind images save", *UPSTREAM_IMAGES.values()))


def test_a_missing_tag_is_an_error_even_beside_an_unreachable_image(engine, registry, publish):
    publish(registry.address, grafana="down:1", loki="good:2")
    with pytest.raises(SindError, match=r"loki/good:2.*name and tag"):
        Images(engine, offline=False).choose_stack("auto")


def test_lite_and_our_own_images_ask_no_registry(engine, registry, publish, monkeypatch, caplog):
    publish(registry.address)
    monkeypatch.setenv("SIND_IMAGE_PROMETHEUS", definition("prometheus").reference)
    images = Images(engine, offline=False, pull=True)
    monkeypatch.setattr(engine.api, "pull", lambda *_, **__: pytest.fail("pulled"))
    assert images.choose_stack("lite") == "lite"
    assert images.service("full", "prometheus") == definition("prometheus").reference
    assert warnings(caplog) == []
