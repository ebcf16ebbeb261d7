"""The names of the exporter's series. tests/docker/shared/test_pinned.py has their labels."""

from sind_monitoring.exporter.series import FAMILIES
from tests.support.pinned import assert_pinned


def test_the_exporter_s_names():
    names = sorted(name for name in FAMILIES if not name.startswith("sind_slurm_"))
    assert_pinned("metric-names.txt", "".join(f"{name}\n" for name in names))
