"""What the first build asks of the host, and the remedy that each failure gets."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from sind_monitoring.engine.images import debian, host_apt, local
from sind_monitoring.errors import InputError, SindError

ROOT = Path(__file__).parents[3]


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """Leaves only the programs that a test adds on the PATH, as scripts."""
    tools = {name: shutil.which(name) for name in ("sh", "env", "mktemp", "rm", "sed", "tail", "tee", "true")}
    for name, path in tools.items():
        (tmp_path / name).symlink_to(path)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(debian, "KEYRING", tmp_path)
    monkeypatch.delenv("SIND_DEBIAN_MIRROR", raising=False)

    def add(**scripts):
        for name, script in scripts.items():
            path = tmp_path / name.replace("_", "-")
            path.write_text(f"#!/bin/sh\n{script}\n")
            path.chmod(0o755)

    return add


def test_only_a_user_who_is_not_root_needs_uidmap(programs, monkeypatch):
    programs(mmdebstrap="")
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    debian.require_host_programs("")
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    with pytest.raises(SindError, match=r"^cannot bootstrap Debian without uidmap; install uidmap on "):
        debian.require_host_programs("")
    programs(newuidmap="", newgidmap="")
    debian.require_host_programs("")


def build_images():
    script = ". scripts/common.sh; build_images"
    return subprocess.run(["sh", "-euc", script], cwd=ROOT, capture_output=True, text=True)


@pytest.fixture
def bare_host(programs, monkeypatch, tmp_path):
    """Its python names what a bootstrap lacks, and its sind fails until apt-get has run."""
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    monkeypatch.setattr(debian, "KEYRING", tmp_path / "absent")
    with pytest.raises(SindError) as raised:
        debian.require_host_programs("")
    asked = tmp_path / "asked"
    programs(
        id="echo 1000",
        apt_get=f'echo "$*" > {asked}',
        python=f"echo {' '.join(raised.value.packages)}",
        sind=f"[ -e {asked} ]",
    )
    return asked


def test_the_scripts_install_all_that_sind_names(programs, bare_host):
    programs(sudo='exec "$@"')
    assert build_images().returncode == 0
    assert bare_host.read_text().endswith("recommends mmdebstrap debian-archive-keyring uidmap\n")


@pytest.mark.parametrize("sudo", [{}, {"sudo": "exit 1"}], ids=["absent", "refuses"])
def test_without_sudo_the_scripts_say_what_root_must_run(programs, bare_host, sudo):
    programs(**sudo)
    ended = build_images()
    assert (ended.returncode, bare_host.exists()) == (1, False)
    assert "run apt-get install mmdebstrap debian-archive-keyring uidmap," in ended.stderr.splitlines()[-1]


def test_an_https_mirror_is_bootstrapped_from_even_if_debians_image_is_present(programs, monkeypatch):
    monkeypatch.setattr(local, "inspect", lambda engine, reference: reference == debian.OFFICIAL)
    monkeypatch.setenv("SIND_DEBIAN_MIRROR", "http://mine.example/debian")
    with debian.base(None, print, offline=True) as base:
        assert base == debian.OFFICIAL
    monkeypatch.setenv("SIND_DEBIAN_MIRROR", "https://mine.example/debian")
    with (
        pytest.raises(SindError, match="without mmdebstrap") as raised,
        debian.base(None, print, offline=True),
    ):
        pass
    assert "no certificates for the https mirror" in raised.value.details


@pytest.mark.parametrize("text", ["mine.example/debian", "file:/debian", "http://", "http://a.example/ main"])
def test_a_mirror_that_no_build_can_use_is_refused(monkeypatch, text):
    monkeypatch.setenv("SIND_DEBIAN_MIRROR", text)
    with pytest.raises(InputError, match=r"^SIND_DEBIAN_MIRROR is not the address of a mirror; write http"):
        host_apt.mirror()


@pytest.mark.parametrize(
    ("cause", "remedy"),
    [
        ("failed to parse /etc/subuid and /etc/subgid", "give your user a range"),
        ("unshare syscall failed: Operation not permitted", "run sind images build once as root"),
        ("You don't have enough free space in /var/cache/apt/archives/", "free some disk space"),
        (
            "Release file for http://a.example/InRelease is expired (invalid since 9d)",
            "check this host's clock",
        ),
        ("Failed to fetch http://a.example/InRelease  Connection refused", "check that this host reaches"),
        ("Failed to fetch https://a.example/InRelease  certificate verify failed", "name an http mirror"),
        ("The repository 'http://a.example forky Release' does not have a Release file", "check that this"),
        ("Debian's slurmdbd 26.11.0 does not work with its MariaDB", "try again when Debian has changed"),
        ("Sub-process /usr/bin/dpkg returned an error code (1)", "try again, or bring"),
    ],
)
def test_the_first_cause_decides_the_remedy(cause, remedy):
    error = debian.explain("build", ["I: working", f"E: {cause}.", "E: a later one"], "a step failed")
    assert str(error).startswith(f"cannot build: {cause}; {remedy}")
