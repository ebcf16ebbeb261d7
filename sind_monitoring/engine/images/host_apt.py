"""How this host reaches Debian's packages, so that a build can do the same."""

import os
import re
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from sind_monitoring.errors import InputError

MIRROR_VARIABLE = "SIND_DEBIAN_MIRROR"

# What a mirror or a network may need. A frozen mirror, for one, has expired Release files.
_PASSED_ON = {
    "acquire::check-date",
    "acquire::check-valid-until",
    "acquire::forceipv4",
    "acquire::forceipv6",
    "acquire::http::no-cache",
    "acquire::http::pipeline-depth",
    "acquire::http::timeout",
    "acquire::max-futuretime",
}
_UPDATES = {f"{name}-updates" for name in ("bullseye", "bookworm", "trixie", "forky", "stable", "testing")}


@dataclass(frozen=True)
class AptSettings:
    """`options` are lines of apt.conf. `proxies` are variables, which Docker keeps out of an image."""

    options: tuple[str, ...] = ()
    proxies: Mapping[str, str] = field(default_factory=dict)


def settings() -> AptSettings:
    options = []
    proxies = {
        name: value
        for name in ("http_proxy", "https_proxy", "no_proxy")
        if (value := os.environ.get(name) or os.environ.get(name.upper()))
    }
    for key, value in re.findall(r'^(\S+) "(.+)";$', _ask("apt-config", "dump"), re.MULTILINE):
        if key.lower() in _PASSED_ON:
            options.append(f'{key} "{value}";')
        elif proxy := re.fullmatch(r"acquire::(https?)::proxy", key.lower()):
            proxies[f"{proxy[1]}_proxy"] = value if "://" in value else ""
    return AptSettings(tuple(options), {name: value for name, value in proxies.items() if value})


def chosen_mirror() -> str:
    """The mirror that the user has named, if any. It becomes a word of an apt source inside a container."""
    chosen = os.environ.get(MIRROR_VARIABLE, "").strip()
    if chosen and not re.fullmatch(r"https?://[^/\s#][^\s#]*", chosen):
        raise InputError(
            f"{MIRROR_VARIABLE} is not the address of a mirror",
            "write http://HOST/PATH or https://HOST/PATH, where PATH holds the folder dists",
        )
    return chosen


def mirror() -> str:
    """The chosen mirror, else the host's, or nothing if it has none, as on another distribution."""
    if chosen := chosen_mirror():
        return chosen
    targets = ("apt-get", "indextargets", "--format", "$(RELEASE) $(REPO_URI)")
    found = _ask(*targets, "Origin: Debian", "Label: Debian").splitlines()
    # Until `apt-get update` has run, no origin is known. Only Debian's own archive has these suites.
    found += [
        line for line in _ask(*targets, "--no-release-info").splitlines() if line.split()[0] in _UPDATES
    ]
    for line in found:
        for uri in _listed(line.split()[-1]):
            if uri.startswith(("http://", "https://")):
                return uri
    return ""


def _listed(uri: str) -> list[str]:
    """Debian's cloud images name a file that lists mirrors."""
    if not uri.startswith("mirror+file:"):
        return [uri]
    try:
        return Path(uri.removeprefix("mirror+file:")).read_text().split()
    except OSError:
        return []


def _ask(*command: str) -> str:
    try:
        return subprocess.run(command, capture_output=True, text=True, errors="replace", check=False).stdout
    except OSError:
        return ""
