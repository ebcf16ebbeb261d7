"""The series about GRES, licences, QOS and fair share."""

import pytest
from prometheus_client.exposition import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from sind_monitoring.exporter.states import States
from sind_monitoring.records.gres import parse_gres

SHARES = """\
root|||||90|1.000000|
 root|root||1|0.250000|0|0.000000|1.000000
 physics|||3|0.750000|90|1.000000|
  physics|alice||parent|0.750000|90|1.000000|0.333333
  physics|bob|quick|2|1.000000|0|0.000000|0.666667"""


def table(*rows):
    return "\n".join("".join(f"{cell}|~|" for cell in row) for row in rows)


def series(nodes="", pending="", running="", gres="", licenses="", shares=""):
    """Each family's values, by the labels' values in the order of their names."""
    answer = "".join(f"{part}\0" for part in (nodes, pending, running, gres, licenses, shares))
    return {
        family.name.removeprefix("sind_slurm_"): {
            " ".join(value for _, value in sorted(sample.labels.items())): sample.value
            for sample in family.samples
        }
        for family in text_string_to_metric_families(generate_latest(States(answer.encode())).decode())
    }


@pytest.mark.parametrize(
    ("text", "counts"),
    [
        ("(null)", {}),
        ("gpu", {("gpu", ""): 1}),
        ("gpu:a100", {("gpu", "a100"): 1}),
        ("gpu:2080:4", {("gpu", "2080"): 4}),
        ("gpu:1g.5gb:7(S:0,1),gpu:1g.5gb:1", {("gpu", "1g.5gb"): 8}),
        ("gpu:a100:2(IDX:0,2-3),gpu:t4:0(IDX:N/A)", {("gpu", "a100"): 2, ("gpu", "t4"): 0}),
        ("shard:a100:3(3/4,0/4),mps:200", {("shard", "a100"): 3, ("mps", ""): 200}),
        ("bandwidth:lustre:no_consume:4G,tmp:2k", {("bandwidth", "lustre"): 4 * 2**30, ("tmp", ""): 2048}),
    ],
)
def test_a_list_of_gres_is_read_in_each_of_slurms_forms(text, counts):
    assert dict(parse_gres(text)) == counts


def test_a_cluster_without_any_of_it_has_no_further_series():
    found = series("NodeName=w Gres=(null) State=IDLE", table(("all", "Resources", "(null)")))
    assert set(found) == {"in_control", "node_state", "node_availability", "node_responding", "jobs_pending"}


def test_a_node_has_series_only_of_the_gres_that_it_has():
    found = series(
        "NodeName=w0 Gres=gpu:a100:2,gpu:t4:1 GresUsed=gpu:a100:1(IDX:0),gpu:t4:0(IDX:N/A),nic:0 State=IDLE\n"
        "NodeName=w1 Gres=(null) GresUsed=gpu:0,nic:0 State=IDLE Reason=x Gres=gpu:9"
    )
    assert found["node_gres"] == {"gpu w0 worker a100": 2, "gpu w0 worker t4": 1}
    assert found["node_gres_alloc"] == {"gpu w0 worker a100": 1, "gpu w0 worker t4": 0}


def test_a_suspended_job_holds_its_gres_and_one_that_has_ended_does_not():
    jobs = table(*((number, "alice", "(null)", "(null)", 1, "SUSPENDED") for number in (2, 3, 4, 5)))
    held = {1: "gpu:a100:2", 2: "gpu:a100:1,nic:2", 3: "gpu:a100:1", 4: "(null)"}
    listing = "".join(f"JobId={number}\n   JOB_GRES={gres}\n" for number, gres in held.items()) + "JobId=6"
    assert series(running=jobs, gres=listing)["jobs_gres_alloc"] == {" gpu  a100 alice": 2, " nic   alice": 2}


def test_licences_are_local_or_from_the_database():
    found = series(
        licenses="LicenseName=matlab Total=4 Used=1 Free=3 Reserved=2 Remote=no\n"
        "LicenseName=ansys@db Total=9 Used=0 Free=9 Reserved=0 Remote=yes LastConsumed=0 LastDeficit=0"
    )
    assert found["licenses"] == {"matlab": 4, "ansys@db": 9}
    assert [found[f"licenses_{name}"]["matlab"] for name in ("used", "free", "reserved")] == [1, 3, 2]
    assert "licenses" not in series(licenses="No licenses configured in Slurm.")


def test_a_qos_whose_jobs_all_wait_runs_none():
    pending = table(*[("all", "QOSGrpJobsLimit", "long")] * 2, ("quick", "QOSGrpJobsLimit", "long"))
    running = table(
        (1, "alice", "physics", "short", 2, "RUNNING"),
        (2, "bob", "physics", "short", 1, "CONFIGURING"),
        (3, "bob", "physics", "short", 4, "SUSPENDED"),
    )
    found = series(pending=pending, running=running, shares=SHARES)
    assert found["qos_jobs_pending"] == {"long QOSGrpJobsLimit": 3}
    assert found["qos_jobs_running"] == {"long": 0, "short": 2}
    assert found["qos_cpus_alloc"] == {"long": 0, "short": 3}


def test_a_share_that_sshare_leaves_empty_or_to_the_parent_has_no_series():
    found = series(shares=SHARES)
    assert found["share_raw_shares"] == {"root  root": 1, "physics  ": 3, "physics quick bob": 2}
    assert found["share_factor"] == {
        "root  root": 1,
        "physics  alice": 0.333333,
        "physics quick bob": 0.666667,
    }
    assert found["share_raw_usage"]["root  "] == 90
