"""Reads a YAML file of job classes, and draws their jobs."""

import random
import re
from collections.abc import Callable, Iterator

from sind_monitoring.config.document import Field
from sind_monitoring.config.model import MIB
from sind_monitoring.config.values import parse_size
from sind_monitoring.experiments.workloads import distributions
from sind_monitoring.experiments.workloads.distributions import Draw
from sind_monitoring.experiments.workloads.model import LONGEST_SECONDS, MOST_JOBS, Request, Workload

DEFAULT_SEED = 1
_MOST_CPUS = 1_000_000
_NAMES = ("gres", "partition", "qos", "account", "user")
_KEYS = (
    *("name", "count", "start", "arrivals", "runtime", "timeLimit", "cpus", "nodes", "memory"),
    *(*_NAMES, "command", "options"),
)
# For sbatch's words, the key that is spelled most alike is the wrong one.
_ELSEWHERE = {
    "seed": "at the top of the file",
    "gpus": "in gres, as in gres: gpu:1",
    "ntasks": "in cpus",
    "array": "in options, as in options: [--array=1-9]",
    **dict.fromkeys(("time", "walltime"), "in timeLimit, or in runtime if it is how long the job runs"),
}


def read(document: Field, workload: Workload) -> Iterator[Request]:
    """The jobs, class by class. It sets the workload's seed unless that has one, and notes its places."""
    kind = document.pairs("a map with the key jobs").get("kind")
    if kind and kind.given and kind.word().lower() != "workload":
        kind.fail("this is not a workload", "name a file of job classes, an SWF trace or sacct's output")
    top = document.fields("jobs", "kind", "seed", elsewhere=dict.fromkeys(_KEYS, "in an entry of jobs"))
    own_seed = top["seed"].integer(-(10**18), 10**18) if top["seed"].given else DEFAULT_SEED
    workload.seed = own_seed if workload.seed is None else workload.seed
    entries = top["jobs"].entries("a list of job classes")
    if not entries:
        top["jobs"].fail("there is no job class", "write one, such as jobs: [{count: 10, runtime: 5s}]")
    classes = [_JobClass(entry, number, workload) for number, entry in enumerate(entries, 1)]
    if (total := sum(one.count for one in classes)) > MOST_JOBS:
        top["jobs"].fail(f"the classes have {total} jobs", f"use at most {MOST_JOBS}")
    names = [one.name for one in classes]
    for at, one in enumerate(classes):
        yield from one.requests(f"{workload.seed}/{one.name}/{names[:at].count(one.name)}")


class _JobClass:
    def __init__(self, entry: Field, number: int, workload: Workload) -> None:
        keys = entry.fields(*_KEYS, elsewhere=_ELSEWHERE)

        def drawn(key: str, read: Callable[[Field], float], *, whole: bool = False) -> Draw[float] | None:
            return distributions.number(keys[key], read, whole=whole) if keys[key].given else None

        def named(key: str) -> Draw[str] | None:
            def read(field: Field) -> str:
                workload.places.setdefault((key, name := field.word("a name")), field.where)
                return name

            return distributions.choice(keys[key], read) if keys[key].given else None

        self.name = keys["name"].word() if keys["name"].given else f"class-{number}"
        self.count = keys["count"].integer(0, MOST_JOBS) if keys["count"].given else 1
        self.command = keys["command"].text("a shell script") if keys["command"].given else ""
        self.options = tuple(map(_option, keys["options"].entries("a list such as [--exclusive]")))
        self.numbers = {
            **{key: drawn(key, _duration) for key in ("start", "arrivals", "runtime")},
            **{key: drawn(key, _count, whole=True) for key in ("cpus", "nodes")},
            "timeLimit": drawn("timeLimit", _time_limit),
            "memory": drawn("memory", _memory),
        }
        self.names = {key: named(key) for key in _NAMES}
        if not (self.command or keys["runtime"].given):
            entry.fail("the class has no runtime and no command", "add one, such as runtime: 10s")
        cpus, nodes = self.numbers["cpus"], self.numbers["nodes"]
        if cpus and nodes and cpus(0) == cpus(0.999) < nodes(0) == nodes(0.999):
            keys["cpus"].fail("the job has fewer CPUs than nodes", "count the CPUs of all its nodes")

    def requests(self, seed: str) -> Iterator[Request]:
        # Each key has dice of its own, so that a change to one leaves the others' values as they were.
        dice = {key: random.Random(f"{seed}/{key}") for key in _KEYS}

        def number(key: str) -> float | None:
            draw = self.numbers[key]
            return min(draw(dice[key].random()), LONGEST_SECONDS) if draw else None

        def whole(key: str) -> int | None:
            return None if (value := number(key)) is None else max(1, round(value))

        submit = number("start") or 0
        for _ in range(self.count):
            names = {key: draw(dice[key].random()) if draw else "" for key, draw in self.names.items()}
            cpus, nodes = whole("cpus"), whole("nodes")
            yield Request(
                submit=submit,
                runtime=number("runtime"),
                name=self.name,
                time_limit=number("timeLimit"),
                cpus=cpus and max(cpus, nodes or 1),
                nodes=nodes,
                memory_per_node=number("memory"),
                command=self.command,
                options=self.options,
                **names,  # type: ignore[arg-type]
            )
            submit += number("arrivals") or 0


def _duration(field: Field) -> float:
    return field.seconds(0, LONGEST_SECONDS, "a duration such as 30s, 5m or 01:30:00")


def _time_limit(field: Field) -> float:
    # A bare number is seconds to sind and minutes to sbatch.
    if re.fullmatch(r"[0-9.]+", text := field.word("a duration such as 5m")):
        field.fail(f"{text[:20]} has no unit", f"write {text[:20]}m or {text[:20]}s")
    return _duration(field) or field.expected("a duration above 0")


def _count(field: Field) -> float:
    return field.integer(1, _MOST_CPUS)


def _memory(field: Field) -> float:
    wanted = "a size with its unit, of 1m or more"
    text = field.word(wanted)
    with field.blamed():
        size = parse_size(text)
    return size / MIB if size >= MIB else field.expected(wanted)


def _option(field: Field) -> str:
    wanted = "an option of sbatch with its value, such as --licenses=matlab:1"
    option = field.word(wanted)
    if not re.fullmatch(r"--[a-z][a-z-]*(=.*)?|-[A-Za-z]\S*", option):
        field.expected(wanted)
    if option.partition("=")[0] in ("--wait", "-W", "--wrap", "--test-only", "--quiet", "-Q"):
        field.fail(f"a workload cannot be submitted with {option.partition('=')[0]}", "remove it")
    return option
