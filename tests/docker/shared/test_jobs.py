"""`sind job` and the Jobs dashboard, on a cluster with a db node."""

import pytest

from tests.support.jobs import MIB, by_id, epoch, record, sized, submit, submit_all, truth, waited
from tests.support.schemas import conforming
from tests.support.sind import eventually

AWKWARD = 'a"b\\c|d\n</script>{{x}}\x1b[31m é$(id)'
JOBS = {
    "sized": (sized(100, 2), "--mem=200", "--output=sized-%4j-%u.txt"),
    "pair": (f"{sized(60, 1, 2.5)} & {sized(60, 1, 2.5)}; wait", "--mem=240", "--cpus-per-task=1"),
    "wide": ("sleep 2", "--nodes=2", "--mem=10"),
    "spread": (f"srun {sized(1, 1)}", "--nodes=2", "--mem=50"),
    "awkward": ("exit 3", f"--job-name={AWKWARD}", f"--comment={AWKWARD}", "--mem=10"),
    "chatty": ("seq 3000; rm $SLURM_JOB_ID.txt; samtools view", "--output=%j.txt", "--mem=10"),
    "signalled": ("kill -SEGV $$", "--mem=10"),
    "array": ("exit $SLURM_ARRAY_TASK_ID", "--array=0-2", "--mem=10"),
}


@pytest.fixture(scope="module")
def ran(shared):
    """The records of JOBS by name, and of the array's tasks by id."""
    ids = submit_all(shared, JOBS, user="alice")
    found = by_id(shared.json("job", "wait", *ids.values(), "--timeout", "8m", code=139))
    return found | {name: found.get(job_id, job_id) for name, job_id in ids.items()}


def sacct(shared, job, columns):
    """The rows of a job that has reached the database, its steps' too."""

    def rows():
        text = shared.sh(f"SLURM_TIME_FORMAT=%s sacct -nP --noconvert -j {job['id']} -o End,{columns}")
        found = [line.split("|") for line in text.splitlines()]
        assert len(found) > 1
        assert all(row[0].isdecimal() for row in found)
        return [row[1:] for row in found]

    return eventually(rows)


def test_a_short_job_is_reported_at_its_true_size_and_as_sacct_has_it(shared, ran):
    job = ran["sized"]
    assert job["output_file"] == f"/data/sized-{job['job_id']:04}-alice.txt"
    seconds, memory = truth(shared, job)
    assert (job["state"], job["exit_code"], job["killed_by"]) == ("COMPLETED", 0, None)
    assert (job["user"], job["account"], job["cpus"]) == ("alice", "physics", 1)
    assert job["memory_per_node_bytes"] == 200 * MIB
    assert job["cpu_time"]["value"] == pytest.approx(seconds, rel=0.1)
    assert not job["cpu_time"]["lower_bound"]
    assert job["peak_memory"]["value"] == pytest.approx(memory, rel=0.15)
    assert job["cpu_efficiency"] == pytest.approx(seconds / job["elapsed_seconds"], rel=0.1)

    whole, batch = sacct(shared, job, "Submit,Start,End,TotalCPU,MaxRSS")
    assert [int(epoch(job[f"{event}_time"])) for event in ("submit", "start", "end")] == list(
        map(int, whole[:3])
    )
    assert job["cpu_time"]["value"] == pytest.approx(float(whole[3].split(":")[1]), rel=0.1)
    assert job["peak_memory"]["value"] == pytest.approx(int(batch[4]), rel=0.15)


def test_the_memory_of_a_jobs_processes_adds_up(shared, ran):
    sacct(shared, ran["pair"], "MaxRSS")
    job = record(shared, ran["pair"]["id"])
    seconds, memory = truth(shared, job)
    assert job["cpu_time"]["value"] == pytest.approx(seconds, rel=0.1)
    assert job["peak_memory"]["value"] == pytest.approx(memory, rel=0.15)
    assert job["peak_memory"]["source"] in ("sacct", "cgroup")


def test_a_job_has_all_its_nodes_and_their_cpu_time(shared, ran):
    assert (ran["wide"]["nodes"], ran["wide"]["cpus"]) == (["worker-0", "worker-1"], 2)
    assert ran["wide"]["cpu_time"]["value"] > 0
    assert ran["spread"]["cpu_time"]["value"] == pytest.approx(truth(shared, ran["spread"])[0], rel=0.1)
    assert ran["spread"]["memory_per_node_bytes"] == 50 * MIB


def test_wait_exits_as_the_job_did(shared, ran):
    assert waited(shared, ran["awkward"]["id"], code=3)["state"] == "FAILED"
    assert (ran["signalled"]["exit_signal"], ran["signalled"]["killed_by"]) == (11, "signal")
    tasks = conforming("job", shared.json("job", "wait", ran["array"], code=2))["jobs"]
    assert [(task["array_task_id"], task["exit_code"]) for task in tasks] == [(0, 0), (1, 1), (2, 2)]
    assert waited(shared, f"{ran['array']}_1", code=1)["output_file"] == f"/data/slurm-{ran['array']}_1.out"


def test_the_end_of_a_failed_jobs_output_outlasts_its_file_and_is_private(shared, ran):
    job = ran["chatty"]
    *numbers, last = job["output_tail"].splitlines()
    assert numbers == list(map(str, range(3001 - len(numbers), 3001)))
    assert 4090 < len(job["output_tail"]) <= 4096
    assert last.endswith("samtools: not found")
    assert shared.run("job", "status", job["id"]).stdout.endswith(f"    3000\n    {last}\n")
    shared.sh("! cat /var/lib/sind/jobs/outputs.jsonl", node=job["nodes"][0], user="bob")


def test_a_users_text_stays_text(shared, ran):
    job = ran["awkward"]
    assert (job["name"], job["comment"]) == (AWKWARD, AWKWARD)
    shown = shared.run("job", "status", job["id"]).stdout
    assert 'Name:          a"b\\c|d\\n</script>{{x}}\\x1b[31m é$(id)\n' in shown
    listed = shared.run("job", "list", "--user", "alice", "--state", "failed").stdout.splitlines()
    assert all(" FAILED " in line and "\x1b" not in line for line in listed[1:])
    assert job["id"] in [line.split()[0] for line in listed]
    promql = f'last_over_time(sind_job_record_cpus{{job_id="{job["id"]}"}}[1h])'
    assert eventually(lambda: shared.series(promql))[0][0]["name"] == AWKWARD


def test_a_pending_job_times_out_a_wait_and_can_be_cancelled(shared):
    job_id = submit(shared, "true", "--hold", f"--job-name={AWKWARD}", user="bob")
    late = shared.run("job", "wait", job_id, "--timeout", "1s", code=124)
    assert f"Error: job {job_id} is still PENDING (JobHeldUser) after 1s" in late.stderr
    assert shared.error("job", "cancel", job_id, "999999").startswith('no job 999999 in cluster "default"')
    assert (record(shared, job_id)["name"], record(shared, job_id)["state"]) == (AWKWARD, "PENDING")
    job = record(shared, job_id, verb="cancel")
    assert (job["state"], job["source"], job["start_time"], job["nodes"]) == ("CANCELLED", "hook", None, [])
    assert (job["cpu_time"], job["peak_memory"], job["exit_code"]) == (None, None, None)
    assert waited(shared, job_id, code=1)["killed_by"] == "cancel"


def test_a_requeued_job_keeps_its_runs_and_a_cancelled_one_its_use(shared):
    script = f'[ -n "$SLURM_RESTART_COUNT" ] || sleep 600; {sized(50, 1, 600)}'
    job_id = submit(shared, script, "--mem=100", user="bob")
    try:
        eventually(lambda: record(shared, job_id)["state"] == "RUNNING")
        shared.sh(f"scontrol requeue {job_id}")
        eventually(lambda: shared.sh(f"squeue -hj {job_id} -o %T") == "PENDING")
        shared.sh(f"scontrol update job {job_id} StartTime=now")
        eventually(lambda: (record(shared, job_id)["cpu_time"] or {"value": 0})["value"] > 0.95, timeout=300)
    finally:
        shared.run("job", "cancel", job_id)
    job = waited(shared, job_id, code=143)
    assert [(run["state"], run["restarts"]) for run in (*job["earlier_runs"], job)] == [
        ("REQUEUED", 0),
        ("CANCELLED", 1),
    ]
    assert 0.9 < job["cpu_time"]["value"] < 2
    assert job["cpu_time"]["lower_bound"] == (job["cpu_time"]["source"] != "cgroup")


def test_logs_are_the_jobs_own_from_every_node(shared, ran):
    job = ran["spread"]

    def lines():
        answer = conforming("job-logs", shared.json("job", "logs", job["id"]))
        assert {line["node"] for line in answer["lines"]} == {"controller", "worker-0", "worker-1"}
        assert answer["jobs"][0]["output_file"] == f"/data/slurm-{job['id']}.out"
        return answer["lines"]

    found = eventually(lines)
    assert found == sorted(found, key=lambda line: line["time"])
    assert f"submit_batch_job: JobId={job['id']} " in found[0]["message"]
    assert not [line for line in found if f"JobId={ran['wide']['id']} " in line["message"]]


def test_a_user_cannot_touch_the_records(shared, ran):
    script = """
    cd /var/lib/sind/jobs && test -s runs.jsonl -o -s steps.jsonl
    for attempt in 'echo >> runs.jsonl' 'echo >> steps.jsonl' 'touch new' 'rm -f *.jsonl' \
        'mv ../jobs ../gone' \
        'touch /usr/lib/sind-jobs.so' 'touch /etc/sind-plugstack.conf' 'touch /etc/slurm/jobcomp.lua'; do
        if bash -c "$attempt" 2> /dev/null; then echo "$attempt"; fi
    done
    """
    for node in ("controller", ran["sized"]["nodes"][0]):
        assert shared.sh(script, node=node, user="bob") == ""


def test_the_dashboard_has_a_short_job_at_its_true_times(shared, ran):
    job = ran["wide"]
    eventually(lambda: shared.series(f'last_over_time(sind_job_record_cpus{{job_id="{job["id"]}"}}[1h])'))
    report = shared.json("report", "--since", "10m")
    (board,) = (board for board in report["dashboards"] if board["title"] == "Jobs")
    assert [panel["title"] for panel in board["panels"] if panel["error"] or not panel["data"]] == []
    panels = {panel["title"]: panel["data"] for panel in board["panels"]}
    start, end = epoch(job["start_time"]), epoch(job["end_time"])

    times = panels["Each job"]["times"]
    bars = {one["name"]: one["values"] for one in panels["Each job"]["series"]}
    for node in job["nodes"]:
        shown = [time for time, value in zip(times, bars[f"{node} job {job['id']}"], strict=True) if value]
        assert start - 1.01 < shown[0] < start + 0.01
        assert end - 1.01 < shown[-1] < end + 0.01

    names = [column["name"] for column in panels["Runs"]["columns"]]
    rows = {row[0]: dict(zip(names, row, strict=True)) for row in panels["Runs"]["rows"]}
    row = rows[job["id"]]
    assert (row["Start"] / 1000, row["End"] / 1000) == pytest.approx((start, end), abs=0.002, rel=0)
    assert (row["CPUs"], row["Memory asked"], row["Wait"]) == (2, 10 * MIB, job["wait_seconds"])
