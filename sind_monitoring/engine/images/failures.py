"""Turns the output of a failed build or bootstrap into one line with a remedy."""

import re
from collections.abc import Sequence

from sind_monitoring.engine.images.host_apt import MIRROR_VARIABLE
from sind_monitoring.errors import SindError

# The first pattern that the cause matches gives the remedy.
_REMEDIES = {
    r"no space left|enough free space": "free some disk space",
    r"/etc/sub[ug]id": "give your user a range in /etc/subuid and /etc/subgid",
    r"unshare|new[ug]idmap|namespace": "run sind images build once as root",
    r"release file.*(expired|not valid yet)": (
        "check this host's clock, or for a snapshot set Acquire::Check-Valid-Until to false in its apt.conf"
    ),
    r"certificate": f"name an http mirror in {MIRROR_VARIABLE}, as a build trusts only public authorities",
    # apt's solver, and the checks in images/, which start with "Debian".
    r"unable to satisfy|unmet dependencies|broken packages|^Debian\b": (
        f"try again when Debian has changed, name an earlier snapshot of it in {MIRROR_VARIABLE}"
    ),
    r"fetch|resolv|connect|release file|repository|apt-get update": (
        f"check that this host reaches Debian's mirror, name another in {MIRROR_VARIABLE}"
    ),
}


def explain(action: str, output: Sequence[str], fallback: str) -> SindError:
    """Returns the error for a failed build. Its cause is the first `E:` line, or else `fallback`."""
    cause = next((line[3:] for line in output if line.startswith("E: ")), fallback)
    # apt's solver goes on with its reasoning, which is in the details.
    cause = cause.partition(" Reached two conflicting")[0].rstrip(".:")
    remedy = next((text for sign, text in _REMEDIES.items() if re.search(sign, cause, re.I)), "try again")
    return SindError(
        f"cannot {action}: {cause}",
        f"{remedy}, or bring the images with sind images load",
        details="\n".join(output[-20:]),
    )
