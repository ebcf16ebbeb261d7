"""Finds the user's line that Slurm's parser refuses. Only an image's own Slurm knows which keys it has."""

import re
import shlex

from sind_monitoring import bundled
from sind_monitoring.cluster import slurm_settings
from sind_monitoring.config import conflicts, prerequisites, slurmconf
from sind_monitoring.config.model import SECTIONS, ClusterSpec
from sind_monitoring.engine.client import Engine
from sind_monitoring.engine.images import probe
from sind_monitoring.engine.images.facts import NodeImage
from sind_monitoring.errors import InputError
from sind_monitoring.text import quoted, visible

# The script is one argument of a command, and Linux takes 128 KiB. A longer config is left to slurmctld.
_LONGEST_SCRIPT = 120 * 1024
_UNKNOWN_KEY = re.compile(r"unrecognized key: ([\w.]+)")


def check(engine: Engine, spec: ClusterSpec, image: NodeImage) -> None:
    """Has scontrol read slurm.main in the image, and refuses the line that it stops at."""
    # A mounted folder of plugins is not there yet, and what an unread file holds may make a line right.
    gone = ("plugindir", *conflicts.dropped(spec, "main"))
    lines = [line for line in slurmconf.lines(spec.slurm) if line.include is None and line.key not in gone]
    if not lines or slurmconf.includes_unread(spec.slurm):
        return
    own = {line.key for line in lines}
    defaults = slurm_settings.main(spec, prerequisites.ports(spec), engine.host, [image])
    ours = "".join(f"{key}={value}\n" for key, value in defaults.items() if key.lower() not in own)
    theirs = "".join(re.sub(r"[\\#]", r"\\\g<0>", line.text) + "\n" for line in lines)
    script = f"ours={shlex.quote(ours)} theirs={shlex.quote(theirs)}\n{bundled.text('slurm/parse.sh')}"
    if len(script.encode()) > _LONGEST_SCRIPT or "\0" in script:
        return
    number, _, complaint = probe.run(engine, image.reference, script).strip().partition(" ")
    if number:
        line, key = lines[int(number) - 1], _UNKNOWN_KEY.search(complaint)
        start = f"{line.where}: {quoted(line.text)}"
        if key:
            raise InputError(
                f"{start} has the key {quoted(key[1])}, which Slurm {image.slurm_version} does not know",
                "spell it as slurm.conf(5) does, or remove it",
            )
        advice = "write one Key=Value on each line" if line.rest else "correct it as slurm.conf(5) says"
        raise InputError(f"{start} is refused by Slurm ({visible(complaint)})", advice)


def remedy(spec: ClusterSpec, journal: str) -> str:
    """Names the user's line with the key that a daemon's last lines call unknown. Empty if there is none."""
    unknown = {key.lower() for key in _UNKNOWN_KEY.findall(journal)}
    lines = (line for name in SECTIONS for line in slurmconf.lines(spec.slurm, f"slurm.{name}"))
    return next((f"correct {line.where}" for line in lines if unknown & line.by_key.keys()), "")
