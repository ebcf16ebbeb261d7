import pytest

from sind_monitoring.engine.client import Engine
from sind_monitoring.engine.images.store import Images
from tests.doubles.fake_docker import FakeDocker


@pytest.fixture
def engine():
    return Engine(FakeDocker())


@pytest.fixture
def images(engine):
    return Images(engine, offline=True)
