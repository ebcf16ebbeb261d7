"""Images that let the full stack's controller run where the makers' images cannot be had.

Prometheus is real. Alloy, Loki and Grafana are the test doubles of tests/doubles, with the users, paths and
permissions of the makers' images. With SIND_TEST_LOKI, Loki is that program rather than its double.
"""

import os
from functools import cache
from pathlib import Path

import yaml

from sind_monitoring import parallel
from sind_monitoring.engine.client import Engine
from sind_monitoring.engine.images.store import Images
from sind_monitoring.engine.types import ContainerSpec
from tests.support.images import committed

TESTS = Path(__file__).parent.parent

RECIPES = {
    "alloy": {
        "parent": "prometheus",
        "script": "install -d -o 473 -g 473 -m 770 /var/lib/alloy /var/lib/alloy/data; mkdir /etc/alloy",
        "user": "root",
        "command": ["run", "/etc/alloy/config.alloy", "--storage.path=/var/lib/alloy/data"],
    },
    "loki": {
        "parent": "tools",
        "script": "install -d -o 10001 -g 10001 /loki /etc/loki",
        "user": "10001",
        "command": ["-config.file=/etc/loki/local-config.yaml"],
    },
    "grafana": {
        "parent": "tools",
        "script": "install -d -o 472 -m 777 /var/lib/grafana /etc/grafana/provisioning/dashboards "
        "/etc/grafana/provisioning/datasources",
        "user": "472",
        "command": [],
    },
}


@cache
def full_stack_environment():
    """The variables with which `--stack full` runs on the doubles. It builds the images that are missing."""
    engine = Engine.connect()
    images = Images(engine, offline=os.environ.get("SIND_OFFLINE", "") not in ("", "0"))
    built = parallel.each(lambda name: _image(images, name), RECIPES)
    chosen = {**dict(zip(RECIPES, built, strict=True)), "prometheus": images.own("prometheus")}
    return {f"SIND_IMAGE_{name.upper()}": image for name, image in chosen.items()}


def _image(images, name):
    sources = [
        *(
            path
            for part in ("*_double.py", "alloy_*.py", "double_server.py")
            for path in TESTS.glob(f"doubles/{part}")
        ),
        TESTS / "support/alloy_config.py",
        TESTS / "data/alloy-components.json",
    ]
    files = {f"/double/{path.name}": path.read_bytes() for path in sources}
    files |= {
        f"/double/yaml/{path.name}": path.read_bytes() for path in Path(yaml.__file__).parent.glob("*.py")
    }
    entrypoint = ["python3", f"/double/{name}_double.py"]
    if name == "alloy":
        files["/usr/bin/blackbox_exporter"] = _blackbox_exporter(images)
    elif name == "loki" and (program := os.environ.get("SIND_TEST_LOKI")):
        files, entrypoint = {"/double/loki": Path(program).read_bytes()}, ["/double/loki"]
    return committed(images, f"double-{name}", **RECIPES[name], entrypoint=entrypoint, files=files)


def _blackbox_exporter(images):
    engine = images.engine
    container = engine.create(ContainerSpec("", images.own("blackbox")))
    try:
        (program,) = engine.get_files(container, "/usr/bin/prometheus-blackbox-exporter").values()
    finally:
        engine.remove(container)
    return program
