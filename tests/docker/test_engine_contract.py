"""The fake engine's contract, on a real engine."""

from tests.unit.lifecycle.test_engine_contract import *  # noqa: F403
