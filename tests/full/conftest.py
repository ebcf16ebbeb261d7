"""The tier that needs real Alloy and Loki. It never pulls an image.

Without the makers' Prometheus it takes the lite stack's. Without Grafana it takes the double, and skips the
tests that ask for the fixture `real_grafana`.
"""

import os
from unittest.mock import patch

import pytest

from sind_monitoring.engine.images.definitions import UPSTREAM_IMAGES
from tests.support.doubles import full_stack_environment
from tests.support.stack_contract import CLUSTER


@pytest.fixture(scope="session")
def missing(images):
    return {name for name in UPSTREAM_IMAGES if not images.present(images.pinned("full", name))}


@pytest.fixture(scope="module", autouse=True)
def real_programs(missing):
    if missing & {"alloy", "loki"}:
        pytest.skip("no images of Alloy and Loki; pull them, or set SIND_IMAGE_ALLOY and SIND_IMAGE_LOKI")
    variables = (f"SIND_IMAGE_{name.upper()}" for name in missing)
    with patch.dict(os.environ, {name: full_stack_environment()[name] for name in variables}):
        yield


@pytest.fixture(scope="session")
def real_grafana(missing):
    if "grafana" in missing:
        pytest.skip("no image of Grafana; pull it, or set SIND_IMAGE_GRAFANA")


@pytest.fixture(scope="module")
def full(module_realm):
    """A Sind whose cluster `default` is on the full stack."""
    sind = module_realm()
    sind.create(CLUSTER, "--stack", "full")
    return sind
