"""Plans for the tests of the stack's files."""

import json
from pathlib import Path

from sind_monitoring.config.model import ExtraTarget, Monitoring, SlurmPorts
from sind_monitoring.engine.types import File, Host
from sind_monitoring.realm.names import Names
from sind_monitoring.stack.containers import live_files, services
from sind_monitoring.stack.plan import LIVE, PlanCluster, PlanNode, StackPlan
from tests.support import alloy_config

ALLOY_TABLE = json.loads((Path(__file__).parent.parent / "data/alloy-components.json").read_text())

# Text that ends a string or starts a comment, a template or a variable in one of the formats.
AWKWARD = "a\"b'c`d\\e{{f}}${g}//h Größe 🙂"

SMALL = PlanCluster(
    "dev", (PlanNode("controller", "controller", True, "c1"), PlanNode("worker-0", "worker", True, "w1"))
)
EVERY_ROLE = PlanCluster(
    "1-big",
    (
        PlanNode("controller", "controller", True, "c2"),
        PlanNode("controller-backup", "controller", True, "b2"),
        PlanNode("db", "db", True, "d2"),
        PlanNode("api", "api", True, "a2"),
        PlanNode("submitter", "submitter", True, "s2"),
        PlanNode("worker-0", "worker", True, "w2", running=False),
        PlanNode("worker-1", "worker", False, "u2"),
    ),
    Monitoring(
        interval=1,
        targets=(
            ExtraTarget("everywhere", 9100),
            ExtraTarget("app", 8000, f"/{AWKWARD}", nodes=("worker", "db")),
        ),
    ),
    SlurmPorts(slurmctld=7001, slurmd=7002, slurmdbd=7003, slurmrestd=7004),
)


def plan(kind, *clusters, **more):
    return StackPlan(Names("lab"), kind, Host(), clusters, **more)


def service(stack_plan, name):
    return next(each for each in services(stack_plan) if each.name == name)


def alloy_files(stack_plan):
    """The texts in Alloy's config folder, with its links followed."""
    alloy = service(stack_plan, "alloy")
    live = {f"{LIVE}/{path}": text for path, text in live_files(stack_plan).items()}
    folder = alloy.container.command[1]
    return {
        path.removeprefix(f"{folder}/"): live[file.link] if isinstance(file, File) else file
        for path, file in alloy.files.items()
        if Path(path).parent == Path(folder) and path.endswith(".alloy")
    }


def alloy_components(stack_plan):
    blocks = [block for text in alloy_files(stack_plan).values() for block in alloy_config.parse(text)]
    return alloy_config.check(blocks, ALLOY_TABLE)
