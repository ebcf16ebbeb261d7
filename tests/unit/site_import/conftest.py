import pytest

from sind_monitoring.api import import_site

NODES = "NodeName=n[1-4] CPUs=4 RealMemory=8000\nPartitionName=p Nodes=n[1-4] Default=YES\n"


@pytest.fixture
def imported(tmp_path):
    """Imports a site with this slurm.conf, to which some nodes are added if it has none, and these files."""

    def call(main="", files=None, **options):
        main = main if "nodename" in main.lower() else f"{main}\n{NODES}"
        for name, text in {"slurm.conf": main, **(files or {})}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return import_site(tmp_path, **options)

    return call
