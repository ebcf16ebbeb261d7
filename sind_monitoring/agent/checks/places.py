"""Where a node keeps what the checks need."""

from sind_monitoring.records.incident_folder import MOUNT

# Of the lines between an agent and its director, and of a worker's settings.
VERSION = 1

SETTINGS = "/usr/local/lib/sind/checks.json"
SCRIPTS = "/usr/local/lib/sind/checks"
MAINTENANCE = "/var/lib/sind/fleet/maintenance"
# With periodic checks: each node's socket, and the time of its last check. All nodes see this folder.
MEETING = f"{MOUNT}/checks"
