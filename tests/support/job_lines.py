"""Lines as the job hooks write them. The defaults are those of a real job."""

import json

from sind_monitoring.exporter.history_rows import COLUMNS

START = 1_798_171_118
BATCH = 4294967291
UNSET = 4294967294
COMPLETING = 0x8000
STATES = {"COMPLETED": 3, "CANCELLED": 4, "FAILED": 5, "TIMEOUT": 6, "NODE_FAIL": 7, "OUT_OF_MEMORY": 11}


def _line(fields):
    given = {key: value for key, value in fields.items() if value is not None}
    return f"\n{json.dumps({'format': 1} | given)}\n".encode()


def run_line(job_id=1, state="COMPLETED", **changes):
    return _line(
        {
            "job_id": job_id,
            "restart_cnt": 0,
            "job_state": 0x400 if state == "REQUEUED" else COMPLETING | STATES[state],
            "exit_code": 0,
            "user_id": 2000,
            "user_name": "alice",
            "submit_time": START - 1,
            "start_time": START,
            "end_time": START + 10,
            "time_limit": 4294967295,
            "array_job_id": 0,
            "array_task_id": UNSET,
            "het_job_id": 0,
            "name": "wrap",
            "partition": "all",
            "nodes": "worker-0",
            "tres_fmt_req_str": "cpu=1,mem=200M,node=1,billing=1",
            "tres_fmt_alloc_str": "cpu=1,mem=200M,node=1,billing=1",
            "work_dir": "/data",
            "std_out": "slurm-%j.out",
        }
        | changes
    )


def queue_cells(**changes):
    """squeue's cells for the job of `run_line`."""
    cells = {"JobID": 1, "JobArrayID": 1, "State": "COMPLETED", "exit_code": "0:0", "NodeList": "worker-0"}
    cells |= {"SubmitTime": START - 1, "StartTime": START, "EndTime": START + 10, "TimeUsed": "0:10"}
    cells |= {"Reason": "None", "tres-alloc": "cpu=1,mem=200M,node=1", "WorkDir": "/data", "BatchFlag": 1}
    return [str((cells | changes).get(name, "(null)")) for name in COLUMNS]


def kept_row(**changes):
    return "\x1f".join(["1", *queue_cells(**changes)]).encode() + b"\n"


def step_lines(job_id=1, step_id=BATCH, start=START + 0.25, end=START + 10.25, **changes):
    begun = {"job_id": job_id, "step_id": step_id, "start_us": round(start * 1e6)}
    if end is None:
        return _line(begun | changes)
    used = {"status": 0, "allocated_mib": 200, "cpu_us": 9_000_000, "largest_rss_kib": 150 * 1024}
    return _line(begun) + _line(begun | {"end_us": round(end * 1e6), "host_oom_kills": 0} | used | changes)


def cgroup(peak_mib=150, cpu_seconds=9.5, limit_mib=200, kills=0, ooms=0):
    """The further fields of a step that had a cgroup."""
    return {
        "cgroup_cpu_us": round(cpu_seconds * 1e6),
        "cgroup_peak_bytes": peak_mib << 20,
        "cgroup_limit_bytes": limit_mib and limit_mib << 20,
        "cgroup_oom_kills": kills,
        "cgroup_ooms": ooms,
    }
