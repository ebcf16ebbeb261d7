"""The lines that the job hooks append to a node's folder. The command line reads them with this too."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice, product
from typing import Any, TypeVar

T = TypeVar("T")

FORMAT = 1
FOLDER = "jobs"
RUNS = "runs.jsonl"
STEPS = "steps.jsonl"
OUTPUTS = "outputs.jsonl"
CONTROLLERS = ("controller", "controller-backup")

MIB = 2**20
BATCH_STEP = 0xFFFFFFFB
MOST_NODES = 4096
_UNSET = 0xFFFFFFFE  # Slurm's NO_VAL. INFINITE is one more.
_REQUEUE_FLAG, _RESIZING_FLAG = 0x400, 0x2000
_STATES = (
    *("PENDING", "RUNNING", "SUSPENDED", "COMPLETED", "CANCELLED", "FAILED", "TIMEOUT", "NODE_FAIL"),
    *("PREEMPTED", "BOOT_FAIL", "DEADLINE", "OUT_OF_MEMORY"),
)
ENDED = frozenset({*_STATES[3:], "REQUEUED"})


@dataclass(slots=True)
class Run:
    """One run of a job as Slurm tells it; a requeued job has several. Times are seconds since the epoch.

    `status` is a wait status and `memory` the bytes on all nodes. `array_tasks` is set instead of
    `array_task_id` where tasks that never started share a record: their indexes, or else their number.
    `sluid` is Slurm's own name for the run, and `used` its count of the seconds that the run was not
    suspended, which `counted_by` gave if `source` had none. `unmet` is what is left of `dependency`, with the
    state of each part. `explanation` and `launched` are not Slurm's, but what sind has inferred.
    """

    job_id: int
    state: str
    submit: float
    restarts: int = 0
    sluid: str = ""
    start: float | None = None
    end: float | None = None
    used: int | None = None
    status: int | None = None
    name: str = ""
    user: str = ""
    account: str = ""
    partition: str = ""
    comment: str = ""
    reason: str = ""
    qos: str = ""
    gres: str = ""
    licenses: str = ""
    priority: int | None = None
    dependency: str = ""
    unmet: str = ""
    expected_start: float | None = None
    nodes: tuple[str, ...] = ()
    node_count: int = 1
    cpus: int | None = None
    memory: int | None = None
    time_limit: int | None = None
    array_job_id: int | None = None
    array_task_id: int | None = None
    array_tasks: str | int | None = None
    het_job_id: int | None = None
    het_job_offset: int | None = None
    work_dir: str = ""
    stdin: str = ""
    stdout: str = ""
    stderr: str = ""
    batch: bool = False
    source: str = "hook"
    counted_by: str = ""
    explanation: str = ""
    launched: bool = True


@dataclass(slots=True)
class Step:
    """A step on one node. It has a line when it starts, without `end`, and another when it ends.

    Only the first has the job's `name`, `user` and `partition`, and the array's figures.
    """

    node: str
    job_id: int
    step_id: int
    start: float
    end: float | None
    name: str
    user: str
    partition: str
    status: int | None
    allocated_mib: int | None
    cpu_us: int | None
    largest_rss_kib: int | None
    host_oom_kills: int | None
    cgroup_cpu_us: int | None
    cgroup_oom_kills: int | None
    cgroup_ooms: int | None
    cgroup_peak_bytes: int | None
    cgroup_limit_bytes: int | None
    array_count: int | None
    array_min: int | None
    array_max: int | None
    array_step: int | None
    array_job_id: int | None
    array_task_id: int | None


@dataclass(slots=True)
class Output:
    """The ends of what a batch step wrote. `start` is that of its `Step`."""

    job_id: int
    start: float
    stdout: str | None
    stderr: str | None


_STEP_FIGURES = Step.__slots__[8:]


def runs(content: bytes) -> Iterator[Run | None]:
    """The runs that have ended. None stands for a line that is damaged, or in another format."""
    return (run for run in _parsed(content, _run) if run is None or run.state in ENDED)


def steps(node: str, content: bytes) -> Iterator[Step | None]:
    def step(fields: dict[str, Any]) -> Step:
        end = _number(fields.get("end_us"))
        return Step(
            node,
            _required(fields["job_id"]),
            _required(fields["step_id"]),
            _required(fields["start_us"]) / 1e6,
            None if end is None else end / 1e6,
            _text(fields.get("name")),
            _text(fields.get("user")),
            _text(fields.get("partition")),
            *map(_number, map(fields.get, _STEP_FIGURES)),
        )

    return _parsed(content, step)


def outputs(content: bytes) -> Iterator[Output | None]:
    def output(fields: dict[str, Any]) -> Output:
        texts = (_text(fields[key]) if key in fields else None for key in ("stdout", "stderr"))
        return Output(_required(fields["job_id"]), _required(fields["start_us"]) / 1e6, *texts)

    return _parsed(content, output)


def _parsed(content: bytes, build: Callable[[dict[str, Any]], T]) -> Iterator[T | None]:
    """Parses the whole lines. What follows the last newline is still being written."""
    for line in filter(None, content.decode(errors="replace").split("\n")[:-1]):
        try:
            fields = json.loads(line)
            yield build(fields) if fields["format"] == FORMAT else None
        except (ValueError, LookupError, TypeError, RecursionError):
            yield None


def _number(value: object) -> int | None:
    return value if type(value) is int and 0 <= value < 2**53 else None


def _required(value: object) -> int:
    if (number := _number(value)) is None:
        raise ValueError(value)
    return number


def _text(value: object) -> str:
    if type(value) is not str:
        return ""
    return value if value.isascii() else value.encode(errors="replace").decode()


def _run(fields: dict[str, Any]) -> Run:
    def text(key: str) -> str:
        return _text(fields[key]) if key in fields else ""

    def given(key: str) -> int | None:
        value = fields.get(key)
        return value if type(value) is int and 0 <= value < _UNSET else None

    flags, nodes = _required(fields["job_state"]), hosts(text("nodes"))
    state = _STATES[flags & 0xFF]
    if flags & _RESIZING_FLAG:
        state = "RESIZING"
    elif flags & _REQUEUE_FLAG and state == "PENDING":
        state = "REQUEUED"
    node_count, cpus, memory = resources((nodes and text("tres_fmt_alloc_str")) or text("tres_fmt_req_str"))
    array, task, minutes = given("array_job_id") or None, given("array_task_id"), given("time_limit")
    job_id, leader = _required(fields["job_id"]), given("het_job_id") or None
    return Run(
        job_id=job_id,
        sluid=text("original_sluid"),
        state=state,
        submit=_required(given("submit_time")),
        restarts=given("restart_cnt") or 0,
        start=given("start_time") if nodes else None,
        end=_required(given("end_time")),
        status=given("exit_code"),
        name=text("name"),
        user=text("user_name") or str(given("user_id")),
        account=text("account"),
        partition=text("partition"),
        comment=text("comment"),
        qos=text("qos"),
        gres=gres(",".join(text(f"tres_per_{scope}") for scope in ("node", "job", "socket", "task"))),
        licenses=text("licenses"),
        priority=given("priority"),
        dependency=text("orig_dependency"),
        nodes=nodes,
        node_count=node_count,
        cpus=cpus,
        memory=memory,
        time_limit=minutes * 60 if minutes else None,
        array_job_id=array,
        array_task_id=task if array else None,
        array_tasks=given("array_task_cnt") or 1 if array and task is None else None,
        het_job_id=leader,
        het_job_offset=leader and (given("het_job_offset") or job_id - leader),
        work_dir=text("work_dir"),
        stdin=text("std_in"),
        stdout=text("std_out"),
        stderr=text("std_err"),
    )


def resources(tres: str) -> tuple[int, int | None, int | None]:
    """The nodes, CPUs and bytes of memory in a text such as `cpu=2,mem=1.50G,node=1`."""
    counts = dict(re.findall(r"(?:^|,)(cpu|node)=([0-9]{1,9})(?=,|$)", tres))
    memory = re.search(r"(?:^|,)mem=([0-9]{1,15}(?:\.[0-9]+)?)([KMGTP]?)", tres)
    return (
        int(counts.get("node", 1)) or 1,
        int(counts["cpu"]) if "cpu" in counts else None,
        round(float(memory[1]) * 1024 ** ("KMGTP".index(memory[2] or "M") + 1)) if memory else None,
    )


def gres(tres: str) -> str:
    """The generic resources in a text such as `cpu=2,gres/gpu:a100=1`, as --gres takes them."""
    return ",".join(item[5:].replace("=", ":") for item in tres.split(",") if item.startswith("gres/"))


def hosts(expression: str) -> tuple[str, ...]:
    """The names in a list such as `worker-[0-2,5],gpu1`."""
    if "[" not in expression:
        return tuple(filter(None, expression.split(",")))[:MOST_NODES]
    groups = re.findall(r"(?:[^,\[\]]|\[[0-9,-]*\])+", expression)
    return tuple(islice((name for group in groups for name in _expanded(group)), MOST_NODES))


def _expanded(group: str) -> Iterator[str]:
    parts = re.split(r"\[(.*?)\]", group)
    choices = (islice(indexes(part), MOST_NODES) if at % 2 else [part] for at, part in enumerate(parts))
    return map("".join, product(*choices))


def indexes(ranges: str) -> Iterator[str]:
    """Each number in a list such as `01-03,7` or `0-8:2`, padded as it was written."""
    for low, high, stride in re.findall(r"([0-9]+)(?:-([0-9]+)(?::([1-9][0-9]*))?)?", ranges):
        for number in range(int(low), int(high or low) + 1, int(stride or 1)):
            yield str(number).zfill(len(low))
