"""Building, probing, saving and loading, on small definitions of the tests' own."""

import gzip
import os
import secrets
import shutil
import socket

import pytest

from sind_monitoring import parallel
from sind_monitoring.engine import wire
from sind_monitoring.engine.images import archive, debian, host_apt, local, probe, progress, store
from sind_monitoring.engine.images.build import FACTS_LABEL, build
from sind_monitoring.engine.images.definitions import Definition, definition
from sind_monitoring.engine.images.store import Images
from sind_monitoring.errors import InputError, NotReadyError, SindError
from sind_monitoring.waiting import Deadline

MARK = "test.mark"


@pytest.fixture
def mark(engine):
    """A label's value that tells this test's images and containers from all others on the engine."""
    value = secrets.token_hex(6)
    yield value
    for row in engine.api.images(filters={"label": f"{MARK}={value}"}):
        for name in row.get("RepoTags") or [row["Id"]]:
            local.remove(engine, row["Id"] if name == "<none>:<none>" else name)


@pytest.fixture
def tools(engine):
    return Images(engine, offline=True).own("tools")


@pytest.fixture
def define(mark, tools):
    def define(*steps, start="${PARENT}", parent=None):
        lines = ["ARG PARENT", f"FROM {start}", f"LABEL {MARK}={mark}", *steps]
        files = {"Dockerfile": "\n".join(lines).encode(), "mark": mark.encode()}
        return Definition(f"test-{mark}", files, parent or definition("tools"))

    return define


def remains(engine, mark):
    images = engine.api.images(all=True, filters={"label": f"{MARK}={mark}"})
    return [row["Id"] for row in images] + [row.id for row in engine.containers({MARK: mark})]


def test_concurrent_builds_wait_and_build_once(engine, define, monkeypatch):
    wanted, builds = define(), []
    monkeypatch.setattr(store, "build", lambda *arguments: builds.append(build(*arguments)))
    images = parallel.each(lambda _: Images(engine, offline=True).built(wanted), range(3))
    assert len(builds) == 1
    assert {image.tags for image in images} == {(wanted.reference,)}


def test_a_failed_build_gives_its_reason_and_leaves_nothing(engine, define, mark, tools):
    wanted = define("RUN echo evidence; echo 'E: the check failed.'; exit 1")
    with pytest.raises(
        SindError, match=f"^cannot build the {wanted.name} image: the check failed; "
    ) as raised:
        Images(engine, offline=True).built(wanted)
    assert "evidence" in raised.value.details.splitlines()
    assert remains(engine, mark) == []
    assert local.inspect(engine, tools)


def test_a_build_that_fails_at_once_keeps_its_parent(engine, tools):
    wanted = Definition("test-no-step", {"Dockerfile": f"FROM {tools}\nCOPY absent /\n".encode()})
    with pytest.raises(SindError, match="absent"):
        build(engine, wanted, tools, print)
    assert local.inspect(engine, tools)


def test_an_interrupted_build_leaves_nothing(engine, define, mark, tools):
    def interrupt(news):
        if news == "started":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        build(engine, define("RUN echo started; sleep 600"), tools, interrupt)
    assert remains(engine, mark) == []


def test_a_failure_stops_the_builds_beside_it(engine, define, mark):
    def fail_once_the_other_runs():
        def running():
            if not any(container.running for container in engine.containers({MARK: mark})):
                raise NotReadyError("no step runs")

        Deadline(120).poll("the build", running)
        raise SindError("the other step failed")

    endless = define("RUN while echo more; do sleep 0.1; done")
    steps = [lambda: Images(engine, offline=True).built(endless), fail_once_the_other_runs]
    with pytest.raises(SindError, match=r"^the other step failed$"):
        progress.each(lambda step: step(), steps)
    assert remains(engine, mark) == []


@pytest.mark.skipif(not shutil.which("mmdebstrap") or os.geteuid(), reason="needs mmdebstrap and root")
def test_a_mirror_that_refuses_is_reported(engine, mark, monkeypatch):
    monkeypatch.setattr(debian, "OFFICIAL", f"absent:{mark}")
    monkeypatch.setattr(debian, "BOOTSTRAPPED", f"sind-test-debian:{mark}")
    at_once = host_apt.AptSettings(('Acquire::Retries "0";', 'Acquire::http::Proxy "DIRECT";'))
    monkeypatch.setattr(host_apt, "settings", lambda: at_once)
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        monkeypatch.setenv("SIND_DEBIAN_MIRROR", f"http://127.0.0.1:{holder.getsockname()[1]}/debian")
        with (
            pytest.raises(SindError, match=r"refused.*SIND_DEBIAN_MIRROR"),
            debian.base(engine, print, offline=True),
        ):
            pass


def test_the_chosen_mirror_reaches_a_build_on_any_parent(engine, define, monkeypatch):
    monkeypatch.setenv("SIND_DEBIAN_MIRROR", "http://mine.example/debian")
    wanted = define("ARG SIND_DEBIAN_MIRROR", 'RUN echo "E: got $SIND_DEBIAN_MIRROR"; exit 1')
    with pytest.raises(SindError, match=r"got http://mine\.example/debian;"):
        Images(engine, offline=True).built(wanted)


def test_a_local_debian_image_is_the_base_and_keeps_its_tag(engine, define, monkeypatch):
    stand_in = Images(engine, offline=True).built(define()).tags[0]
    monkeypatch.setattr(debian, "OFFICIAL", stand_in)
    with debian.base(engine, print, offline=True) as base:
        assert base == stand_in
    assert local.inspect(engine, stand_in)


def test_a_missing_host_program_is_named(engine, mark, monkeypatch, tmp_path):
    monkeypatch.setattr(debian, "OFFICIAL", f"absent:{mark}")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SindError, match="install mmdebstrap"), debian.base(engine, print, offline=True):
        pass


def test_the_probe_ignores_labels_entrypoint_user_and_leaves_nothing(engine, define, mark):
    wanted = define(
        f'LABEL {FACTS_LABEL}="version slurm 99.1.0,program slurmd,end,"',
        "USER nobody",
        'ENTRYPOINT ["/bin/false", "x"]',
    )
    Images(engine, offline=True).built(wanted)
    facts = Images(engine, offline=True).node(wanted.reference)
    assert (facts.slurm_version, facts.plugins, facts.programs) == ("", frozenset(), {"setpriv", "su"})
    assert facts.users["nobody"] == (65534, 65534)
    assert engine.containers({MARK: mark}) == []


def test_the_probe_finds_a_slurm_under_another_prefix(engine, define):
    """The programs and plugins here are empty doubles; only their places matter."""
    wanted = define(
        "RUN mkdir -p /site/sbin /site/lib64/slurm && cd /site/lib64/slurm"
        " && touch auth_munge.so metrics_openmetrics.so && ln -s /site/sbin/slurmd /usr/sbin/"
        " && printf '#!/bin/sh\\necho slurm 26.11.0-0rc1\\n' > /site/sbin/slurmd"
        " && chmod +x /site/sbin/slurmd"
    )
    Images(engine, offline=True).built(wanted)
    facts = Images(engine, offline=True).node(wanted.reference)
    assert (facts.slurm_version, facts.plugins) == ("26.11.0-0rc1", {"auth_munge", "metrics_openmetrics"})


def test_an_image_without_a_shell_is_refused(engine, define, mark):
    wanted = define("COPY mark /", start="scratch")
    Images(engine, offline=True).built(wanted)
    with pytest.raises(SindError, match=f"cannot look into image {wanted.reference}; .* working sh"):
        Images(engine, offline=True).node(wanted.reference)
    assert engine.containers({MARK: mark, probe.PROBE_LABEL: "true"}) == []


@pytest.mark.parametrize("name", ["images.tar", "images.tar.gz"])
def test_a_loaded_image_needs_no_parent(engine, define, tmp_path, monkeypatch, name):
    wanted = define("COPY mark /", start="scratch")
    original = Images(engine, offline=True).built(wanted)
    archive.save(engine, [wanted.reference], tmp_path / name)
    assert [path.name for path in tmp_path.iterdir()] == [name]
    assert (tmp_path / name).read_bytes().startswith(gzip.compress(b"")[:2]) == name.endswith(".gz")
    local.remove(engine, wanted.reference)

    assert archive.load(engine, tmp_path / name) == [wanted.reference]
    asked = []
    inspect = engine.api.inspect_image
    monkeypatch.setattr(engine.api, "inspect_image", lambda name: asked.append(name) or inspect(name))
    assert Images(engine, offline=True).built(wanted).id == original.id
    assert asked == [wanted.reference]


def test_a_damaged_archive_loads_nothing_and_a_failed_save_keeps_the_old_file(engine, define, mark, tmp_path):
    wanted, path = define("COPY mark /", start="scratch"), tmp_path / "images.tar"
    Images(engine, offline=True).built(wanted)
    archive.save(engine, [wanted.reference], path)
    local.remove(engine, wanted.reference)
    sound = path.read_bytes()

    with pytest.raises(SindError, match="cannot save the images"):
        archive.save(engine, [wanted.reference], path)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], sound)

    parts = wire.unpack([sound])
    layer = max(parts, key=lambda name: len(parts[name]))
    flipped = sound.replace(parts[layer], parts[layer][:-1] + b"\xff")
    for damaged in (flipped, sound[: len(sound) // 2]):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match="is not a sound image archive"):
            archive.load(engine, path)
    assert remains(engine, mark) == []
