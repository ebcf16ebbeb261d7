from pathlib import Path

import pytest

from scripts.vm.__main__ import DEFAULT_TESTS


@pytest.mark.parametrize("test", DEFAULT_TESTS)
def test_each_default_test_exists(test):
    path, _, name = test.partition("::")
    assert f"def {f'{name}(' if name else 'test_'}" in (Path(__file__).parents[3] / path).read_text()
