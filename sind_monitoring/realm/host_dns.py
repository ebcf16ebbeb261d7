"""Lets the host resolve a realm's names, where systemd-resolved allows it.

The setting belongs to the mesh's bridge, so it ends when the realm is deleted and the bridge goes.
"""

import os
import shutil
import subprocess

from sind_monitoring.console import log
from sind_monitoring.engine.client import Engine
from sind_monitoring.realm.inventory import Inventory
from sind_monitoring.realm.service_client import mesh_interface

_RESOLVED = ("org.freedesktop.resolve1", "/org/freedesktop/resolve1", "org.freedesktop.resolve1.Manager")
_AF_INET = 2
ACTIONS = tuple(f"{_RESOLVED[0]}.set-{what}" for what in ("default-route", "domains", "dns-servers"))


def obstacle() -> str:
    """Why this host cannot be told at all; empty if it is worth trying."""
    if os.environ.get("SIND_HOST_DNS") == "0":
        return "SIND_HOST_DNS=0 turns it off"
    if not (os.path.exists("/run/systemd/resolve/io.systemd.Resolve") and shutil.which("busctl")):
        return "systemd-resolved is not running"
    return ""


def permitted() -> bool:
    if os.geteuid() == 0:
        return True
    checks = (["pkcheck", "--process", str(os.getpid()), "--action-id", action] for action in ACTIONS)
    return bool(shutil.which("pkcheck")) and not any(
        subprocess.run(check, capture_output=True).returncode for check in checks
    )


def announce(engine: Engine, inventory: Inventory) -> None:
    """Tells systemd-resolved of the realm's DNS server. Best effort, and never asks for a password."""
    server = inventory.address("dns")
    if obstacle() or not server or (link := mesh_interface(engine, inventory.names)) is None:
        return
    # The server comes last, so that no failure leaves it answering for other domains.
    for call in (
        ("SetLinkDefaultRoute", "ib", link, "false"),
        ("SetLinkDomains", "ia(sb)", link, 1, inventory.names.zone, "true"),
        ("SetLinkDNS", "ia(iay)", link, 1, _AF_INET, 4, *server.split(".")),
    ):
        command = ["busctl", "--allow-interactive-authorization=no", "--timeout=2", "call", *_RESOLVED]
        result = subprocess.run(
            [*command, *map(str, call)], stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        if result.returncode:
            log.debug("The host will not resolve %s: %s", inventory.names.zone, result.stderr.strip())
            return
