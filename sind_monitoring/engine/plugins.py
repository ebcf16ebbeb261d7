"""The plugins that an engine has."""

from sind_monitoring.engine.client import Engine
from sind_monitoring.engine.faults import translated


def volume_drivers(engine: Engine) -> list[str]:
    """Such as `local` and `cvmfs:latest`."""
    with translated("ask Docker about its plugins"):
        return list((engine.api.info().get("Plugins") or {}).get("Volume") or ())
