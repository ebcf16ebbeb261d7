"""Builds the first image, or prints the Debian packages that this host lacks for that."""

import sys

from sind_monitoring.cli.output import show_progress
from sind_monitoring.engine.client import Engine
from sind_monitoring.engine.images.debian import MissingPackagesError
from sind_monitoring.engine.images.facts import offline_by_default
from sind_monitoring.engine.images.store import Images
from sind_monitoring.errors import SindError

show_progress()
try:
    Images(Engine.connect(), offline=offline_by_default()).own("tools")
except MissingPackagesError as error:
    print(*error.packages)
except SindError as error:
    sys.exit(f"Error: {error}\n{error.details}".rstrip())
