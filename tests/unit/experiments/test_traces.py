"""Traces in the Standard Workload Format, and the output of sacct.

SIND_SWF_TRACES names a folder with real traces.
"""

import gzip
import math
import os
import re
import tracemalloc
from pathlib import Path

import pytest

from sind_monitoring.errors import InputError
from sind_monitoring.experiments.workloads import plan, reading
from sind_monitoring.experiments.workloads.capacity import Capacity, Partition, Worker

SWF = """\
; Version: 2.2
; MaxProcs: 64

  3  130.5  0  20.25  -1 -1 -1   8  600  2048  1  7  2 -1 -1 -1 -1 -1
  1  100    5  60      4 -1 -1   2   -1    -1  0 -1 -1 -1 -1 -1 -1 -1
  2  110   -1  -1     -1 -1 -1   4  100    -1  5  7  2 -1 -1 -1 -1 -1
  4  140    0  10      4 -1 -1   4  100    -1  2  7  2 -1 -1 -1 -1 -1
  5   -1    0  10      4 -1 -1   4  100    -1  1  7  2 -1 -1 -1 -1 -1
  6  150    0  -1      4 -1 -1   4  100    -1  1  7  2 -1 -1 -1 -1 -1
  7  160    0  10     -1 -1 -1  -1  100    -1  1  7  2 -1 -1 -1 -1 -1
"""
SACCT = """\
JobID|JobName|User|Account|Partition|Submit|Start|End|Elapsed|Timelimit|AllocTRES|State
10|sim|ann|phys|big|2026-01-31T23:59:00|2026-02-01T00:00:00|2026-02-02T02:03:04|1-02:03:04|2-00:00:00|billing=8,cpu=8,gres/gpu:a100=4,gres/gpu=4,mem=1.50G,node=2|COMPLETED
10.batch|batch||phys||2026-02-01T00:00:00|2026-02-01T00:00:00|2026-02-02T02:03:04|1-02:03:04||cpu=4,mem=768M,node=1|COMPLETED
11_3|a|b|bo|bio|small|2026-02-01T00:00:30|2026-02-01T00:01:00|2026-02-01T00:01:07|00:00:07|Partition_Limit|cpu=1,node=1|CANCELLED by 1234
11_[4-9%2]|a|bo|bio|small|2026-02-01T00:00:30|Unknown|Unknown|00:00:00|UNLIMITED||PENDING
12+1|het|bo|bio|small|2026-02-01T00:00:10|2026-02-01T00:00:10|2026-02-01T00:10:10|00:10:00|UNLIMITED|cpu=2,node=1|TIMEOUT
12+1.0|step||bio||2026-02-01T00:00:10|2026-02-01T00:00:10|2026-02-01T00:10:10|00:10:00||cpu=2,node=1|CANCELLED
13|gone|bo|bio|small|2026-02-01T00:00:40|None|2026-02-01T00:00:50|00:00:00|00:10:00||CANCELLED by 0
14|still|bo|bio|small|2026-02-01T00:00:50|2026-02-01T00:00:50|Unknown|03:00:00|1-00:00:00|cpu=1,node=1|RUNNING
"""  # noqa: E501


@pytest.fixture
def read(tmp_path):
    def read_content(content, name="trace", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return reading.read(tmp_path / name, **options)

    return read_content


def test_an_swf_trace_is_sorted_and_each_row_is_accounted_for(read):
    trace = read(SWF)
    assert [
        (
            job.name,
            job.submit,
            job.runtime,
            job.cpus,
            job.time_limit,
            job.memory_per_cpu,
            job.user,
            job.account,
        )
        for job in trace.requests
    ] == [("swf-1", 0, 60, 4, None, None, "", ""), ("swf-3", 30.5, 20.25, 8, 600, 2, "7", "2")]
    assert trace.skipped == {
        "it was cancelled before it started": 1,
        "it is a part of another row's job": 1,
        "it has no submit time": 1,
        "it has no run time": 1,
        "it has no count of CPUs": 1,
    }


def test_saccts_jobs_are_read_and_its_steps_are_not(read):
    trace = read(SACCT)
    assert [
        (job.name, job.submit, job.runtime, job.time_limit, job.cpus, job.user) for job in trace.requests
    ] == [
        ("sim", 0, 93784, 172800, 8, "ann"),
        ("het", 70, 600, math.inf, 2, "bo"),
        ("a|b", 90, 7, math.inf, 1, "bo"),
    ]
    first = trace.requests[0]
    assert (first.nodes, first.memory_per_cpu, first.gres) == (2, 192, "gpu:2")
    assert (first.account, first.partition) == ("phys", "big")
    assert trace.skipped == {"it never started": 2, "it had not ended": 1}


FORMS = {
    "gzip": lambda text: gzip.compress(text.encode()),
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "no last newline": str.rstrip,
    "blank lines": lambda text: f"\n{text}".replace("\n", "\n\n"),
}
SACCT_FORMS = {
    "trailing bar": lambda text: text.replace("\n", "|\n"),
    "command above": lambda text: f"$ sacct -P -o JobID,JobName,User\n{text}",
    "upper case": lambda text: re.sub(r"^.*", lambda line: line[0].upper(), text, count=1),
    "header again": lambda text: text.replace("\n13|", f"\n{text.splitlines()[0]}\n13|"),
    "times with a zone": lambda text: re.sub(r"T(\d\d:\d\d:\d\d)", r" \1+0100", text),
    "semicolons": lambda text: text.replace("|", ";").replace("a;b;", "a|b;"),
    "step 0 as a spreadsheet's number": lambda text: re.sub(
        r"^10\.batch;batch", "10;mpi", text.replace("|", ";").replace("a;b;", "a|b;"), flags=re.MULTILINE
    ),
    "a spreadsheet's empty cells": lambda text: text.replace("\n", ",,,\n"),
    "line break in a name": lambda text: text.replace("|gone|", "|go\nne|"),
}


@pytest.mark.parametrize(
    ("text", "form"),
    [
        *(
            pytest.param(text, form, id=f"{text[0]} {name}")
            for text in (SWF, SACCT)
            for name, form in FORMS.items()
        ),
        *(pytest.param(SACCT, form, id=name) for name, form in SACCT_FORMS.items()),
    ],
)
def test_a_trace_reads_the_same_however_it_is_saved(text, form, read):
    assert read(form(text)) == read(text)


@pytest.mark.parametrize(
    ("header", "row", "expected"),
    [
        (
            "Submit|ElapsedRaw|TimelimitRaw|NCPUS",
            "1700000000|90|5|1K",
            {"runtime": 90, "time_limit": 300, "cpus": 1024},
        ),
        ("Submit|Start|End", "100|110|170", {"runtime": 60, "time_limit": None, "cpus": None}),
        (
            "Submit|Elapsed|AllocCPUS|NNodes|ReqMem",
            "1|05:00|8|2|4Gn",
            {"memory_per_cpu": 1024, "runtime": 300},
        ),
        ("Submit|Elapsed|AllocCPUS|NNodes|ReqMem", "1|05:00|8|2|4Gc", {"memory_per_cpu": 4096}),
        ("Submit|Elapsed|AllocCPUS|NNodes|ReqMem", "1|05:00|8|2|4G", {"memory_per_cpu": 512}),
        ("Submit|Elapsed|AllocCPUS|ReqMem", "1|05:00|8|0?", {"memory_per_cpu": None}),
        ("Submit|Elapsed|ReqCPUS|AllocCPUS", "1|05:00|3|4", {"cpus": 4}),
        ("Submit|Elapsed|ReqTRES|UID", "1|05:00|cpu=3,mem=300M,node=1|1000", {"cpus": 3, "user": "1000"}),
        ("JobName|Submit|Constraints|Elapsed|User", "a|b|1|x|y|z|05:00|ann", {"name": "a|b", "user": "ann"}),
        ("JobID|Submit|Elapsed|SubmitLine", "1|1|05:00|sbatch --wrap 'a | b\nc'", {"runtime": 300}),
        ("User|Submit|Elapsed", "ann|1|05:00\n|2|04:00", {"runtime": 300}),
    ],
)
def test_any_columns_that_tell_of_a_job_will_do(header, row, expected, read):
    (job,) = read(f"{header}\n{row}\n").requests
    assert {name: getattr(job, name) for name in expected} == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (SWF + "8 170 0 10 4\n", "trace:11: a row of an SWF trace has 18 fields, and this has 5"),
        (SWF.replace("20.25", "20,25"), 'trace:4: the run time is "20,25"'),
        (SWF.replace("130.5", "nan"), 'trace:4: the submit time is "nan"'),
        (b"# caf\xe9\njobs: [{runtime: 1}]\n", "trace:1: byte 0xe9 is not UTF-8 text"),
        ("; nothing\n", "trace: there is no job to replay"),
        (gzip.compress(SWF.encode())[:-20], "cannot read"),
        (
            "JobID|JobName|Partition|AllocCPUS|State\n1|a|b|1|FAILED\n",
            "trace:1: there is no column Submit; make",
        ),
        ("JobID|Submit|Start\n", "trace:1: there is no column Elapsed"),
        ("JobID    Submit    Elapsed\n------ ------\n", "trace:1: this is sacct's table for people"),
        (SACCT.partition("\n")[2], "trace:1: there is no header"),
        (
            SACCT.replace("2026-01-31T23:59:00", "01/31/26 23:59"),
            'trace:2: "01/31/26 23:59" is no value for submit',
        ),
        (SACCT.replace("|00:10:00|UNL", "|ten|UNL"), 'trace:6: "ten" is no value for elapsed'),
        (SACCT[:-60], "trace:9: the row has 7 fields, and the header has 12"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_a_bad_trace_gets_one_line_with_its_place(content, message, read):
    with pytest.raises(InputError, match=re.escape(message)):
        read(content, limit=1)


def test_only_the_jobs_within_the_limit_are_held(tmp_path):
    with (tmp_path / "long.swf").open("w") as file:
        file.writelines(
            f"{n} {30_000 - n} 0 10 1 -1 -1 1 60 -1 1 1 1 -1 -1 -1 -1 -1\n" for n in range(30_000)
        )
    tracemalloc.start()
    trace = reading.read(tmp_path / "long.swf", limit=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [job.name for job in trace.requests] == ["swf-29999", "swf-29998"]
    assert trace.skipped == {"it comes after the first 2 jobs": 29_998}
    assert peak < 500_000


def test_real_traces_fit_a_small_cluster():
    if not (folder := os.environ.get("SIND_SWF_TRACES")):
        pytest.skip("SIND_SWF_TRACES does not name a folder with SWF traces")
    paths = list(Path(folder).glob("*.swf*"))
    assert paths
    small = Capacity({"all": Partition([Worker(2, 512)] * 2, is_default=True)}, ["alice"], cpus=4)
    for path in paths:
        text = (gzip.decompress if path.suffix == ".gz" else bytes)(path.read_bytes()).decode()
        trace = reading.read(path)
        assert len(trace.requests) + trace.skipped.total() == len(re.findall(r"^ *\d", text, re.MULTILINE))
        planned = plan.make(trace, small, 100)
        dues = [one.due for one in planned.submissions]
        assert (dues[0], dues) == (0, sorted(dues))
        assert max(job.cpus for job in planned.fitted.requests) <= 4
