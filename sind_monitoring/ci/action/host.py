"""Prepares the runner's host, and says how fit it is. Nothing here fails the job."""

import subprocess

from sind_monitoring.console import log
from sind_monitoring.engine.client import Engine
from sind_monitoring.engine.images.facts import offline_by_default
from sind_monitoring.realm import limits
from sind_monitoring.status import doctor

INOTIFY_INSTANCES = 8192


def raise_inotify_limit(engine: Engine) -> None:
    """Raises the limit if it is lower, and sudo asks for no password."""
    limit = limits.inotify_limit(engine.host)
    if limit is None or limit >= INOTIFY_INSTANCES:
        return
    command = ["sudo", "-n", "sysctl", "-w", f"{limits.INOTIFY_SYSCTL}={INOTIFY_INSTANCES}"]
    try:
        subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=30, check=True)
    except (OSError, subprocess.SubprocessError):
        log.info("%s stays at %d, as sudo cannot raise it", limits.INOTIFY_SYSCTL, limit)
    else:
        log.info("Raised %s from %d to %d", limits.INOTIFY_SYSCTL, limit, INOTIFY_INSTANCES)


def report(engine: Engine) -> None:
    """Logs what `sind doctor` finds. Only a failed check becomes an annotation."""
    for finding in doctor.examine(lambda: engine, offline=offline_by_default()):
        line = "; ".join(filter(None, (f"{finding.name}: {finding.detail}", finding.remediation)))
        (log.warning if finding.status == "failed" else log.info)("%s", line)
