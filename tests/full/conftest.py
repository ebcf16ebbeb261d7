"""The tier that needs the makers' images of Alloy, Loki, Grafana and Prometheus. It never pulls them."""

import pytest

from sind_monitoring.engine.images.definitions import UPSTREAM_IMAGES
from tests.support.full_stack import CLUSTER


@pytest.fixture(scope="session")
def makers_images(images):
    wanted = [images.pinned("full", service) for service in UPSTREAM_IMAGES]
    if missing := [reference for reference in wanted if not images.present(reference)]:
        pytest.skip(
            f"the full stack's images are not on this engine; docker pull each of {', '.join(missing)}"
        )


@pytest.fixture(scope="session")
def full(makers_images, session_realm):
    """A Sind whose cluster `default` is on the full stack. Tests must leave all of it running."""
    sind = session_realm()
    sind.create(CLUSTER, "--stack", "full")
    return sind
