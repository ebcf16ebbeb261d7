"""install-packages and the real apt, against a small Debian of empty packages in a folder."""

import hashlib
import io
import tarfile
from typing import NamedTuple

import pytest

from sind_monitoring.engine.images.debian import explain
from sind_monitoring.engine.images.store import Images
from sind_monitoring.engine.sidecar import sidecar
from sind_monitoring.engine.types import ContainerSpec, File


class Package(NamedTuple):
    name: str
    version: int
    depends: str = "dpkg"


def tied_to_libc(version):
    return [
        Package("t-libc", version),
        *(Package(name, version, f"t-libc (= {version})") for name in ("t-headers", "t-module", "t-later")),
        Package("t-make", version),
        Package("t-slurm", version, f"t-libc (>= {version})"),
    ]


SUITES = {
    "trixie": [*tied_to_libc(1), Package("t-dropped", 1)],
    "forky": [*tied_to_libc(2), Package("t-broken", 2, "t-libc (>= 3)")],
}
# Debian's image has its sources in this file. These are out of reach.
OFFICIAL_SOURCES = "Types: deb\nURIs: file:/absent\nSuites: trixie trixie-security\nComponents: main\n"
UNSIGNED = 'Acquire::AllowInsecureRepositories "true"; APT::Get::AllowUnauthenticated "true";\n'


def control(package):
    return (
        f"Package: {package.name}\nVersion: {package.version}\nDepends: {package.depends}\n"
        "Architecture: all\nMaintainer: test\nDescription: test\n"
    )


def tar(**files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.GNU_FORMAT) as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"./{name}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return buffer.getvalue()


def deb(package):
    members = {"debian-binary": b"2.0\n", "control.tar": tar(control=control(package)), "data.tar": tar()}
    return b"!<arch>\n" + b"".join(
        f"{name:16}{0:<12}{0:<6}{0:<6}{644:<8}{len(data):<10}`\n".encode() + data
        for name, data in members.items()
    )


def mirror_files():
    files = {}
    for suite, packages in SUITES.items():
        index = ""
        for package in packages:
            path, data = f"pool/{package.name}_{package.version}.deb", deb(package)
            files[path] = data
            index += f"{control(package)}Filename: {path}\nSize: {len(data)}\n"
            index += f"SHA256: {hashlib.sha256(data).hexdigest()}\n\n"
        files[f"dists/{suite}/main/binary-all/Packages"] = index.encode()
        files[f"dists/{suite}/Release"] = (
            f"Codename: {suite}\nComponents: main\nArchitectures: all\nSHA256:\n"
            f" {hashlib.sha256(index.encode()).hexdigest()} {len(index)} main/binary-all/Packages\n"
        ).encode()
    return {f"/mirror/{path}": File(data) for path, data in files.items()}


class Debian:
    def __init__(self, engine, container):
        self.engine, self.container = engine, container

    def run(self, script):
        script = f"export SIND_DEBIAN_MIRROR=file:/mirror; exec 2>&1; {script}"
        return self.engine.run(self.container, ["sh", "-ec", script])

    def versions_after(self, script):
        outcome = self.run(script)
        assert outcome.code == 0, outcome.text
        rows = self.run("dpkg-query --show --showformat '${db:Status-Abbrev}${Package} ${Version}\n' 't-*'")
        return {row[1]: int(row[2]) for row in map(str.split, rows.text.splitlines()) if row[0] == "ii"}


@pytest.fixture
def debian(engine):
    with sidecar(engine, ContainerSpec("", Images(engine, offline=True).own("tools"))) as container:
        files = {
            "/etc/apt/sources.list": File(b""),
            "/etc/apt/sources.list.d/debian.sources": File(OFFICIAL_SOURCES.encode()),
            "/etc/apt/apt.conf.d/99unsigned": File(UNSIGNED.encode()),
        }
        engine.put_files(container, files | mirror_files())
        yield Debian(engine, container)


def test_only_what_is_tied_to_a_library_from_forky_moves_with_it(debian):
    assert debian.versions_after("install-packages t-module") == {"t-libc": 1, "t-module": 1}
    moved = {"t-libc": 2, "t-module": 2, "t-headers": 2, "t-slurm": 2, "t-make": 1}
    assert debian.versions_after("install-packages t-headers t-make t-slurm/forky") == moved
    # As in the MPI image or a user's own, where nothing names forky and no mirror is chosen.
    later = "unset SIND_DEBIAN_MIRROR; install-packages t-later t-make"
    assert debian.versions_after(later) == moved | {"t-later": 2}


def test_a_base_that_is_ahead_of_the_chosen_mirror_follows_it(debian):
    script = (
        "dpkg --install /mirror/pool/t-libc_2.deb; install-packages t-headers=1 /mirror/pool/t-make_2.deb"
    )
    assert debian.versions_after(script) == {"t-libc": 1, "t-headers": 1, "t-make": 2}


def test_what_forky_cannot_give_is_told_with_the_remedy(debian):
    for package, cause in [
        ("t-dropped", "Debian forky has no package t-dropped"),
        ("t-broken", "Unable to satisfy dependencies"),
    ]:
        outcome = debian.run(f"install-packages {package}/forky")
        assert outcome.code != 0
        error = explain("build", outcome.text.splitlines(), "")
        assert str(error).startswith(f"cannot build: {cause}; try again when Debian has changed, name ")
        assert package in error.details
