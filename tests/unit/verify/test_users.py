"""What users do to their jobs and ask of Slurm, who drained a worker, and the rules on jobs."""

import json
from pathlib import Path

import pytest

from sind_monitoring.errors import InputError
from sind_monitoring.exporter.history_use import Figure
from sind_monitoring.records.nodes import SlurmNode
from sind_monitoring.redaction.redactor import Redactor
from sind_monitoring.verify import drains, formats
from sind_monitoring.verify.findings import LONGEST, published
from sind_monitoring.verify.rules import load
from sind_monitoring.verify.subject import NodeState
from tests.doubles.recorded_sources import FakeRun

CTLD, SLURMD = "slurmctld.service", "slurmd.service"
CANCEL = "[1.batch] error: *** JOB 1 ON worker-0 CANCELLED AT 2027-01-15T08:05:00 DUE to SIGNAL Killed ***"


@pytest.fixture
def run():
    return FakeRun()


@pytest.fixture
def captured():
    """What Slurm 26.05.5 logged, with LogTimeFormat=thread_id, for some 90 mistakes and cancels of users."""
    capture = json.loads((Path(__file__).parents[2] / "data/users-errors.json").read_text())
    run = FakeRun(["controller", "db", "api", {"worker": 2}], end=200, users=["alice", "bob"])
    for number, state, start, end, nodes in capture["jobs"]:
        run.job(number, state, start, end, nodes=tuple(nodes))
    for time, node, unit, level, message in capture["lines"]:
        run.log(time, node, unit, message, level)
    return run


def test_nothing_that_users_caused_fails(captured):
    assert captured.verdict().passed


@pytest.mark.parametrize(
    ("at", "node", "errors", "violations"),
    [
        (100.001, "worker-0", ["[1.batch] error: hello"], 0),
        (99.999, "worker-0", ["[1.batch] error: two\nlines"], 0),
        (100.001, "worker-0", ["[1.batch] error: hello", "[1.batch] error: the plugin broke"], 1),
        (100.001, "worker-0", ["[1.batch] error: Prolog hung on node worker-1"], 1),
        (100.001, "worker-0", ["[2.batch] error: hello"], 1),
        (100.001, "worker-0", ["error: hello"], 1),
        (100.001, "worker-1", ["[1.batch] error: hello"], 1),
        (110, "worker-0", ["[1.batch] error: hello"], 1),
        (99, "worker-0", ["[1.batch] error: hello"], 1),
    ],
)
def test_scontrol_notify_explains_one_error_of_its_step(run, at, node, errors, violations):
    run.log(100, "worker-0", SLURMD, "send notification to StepId=1.batch", "info")
    for error in errors:
        run.log(at, node, SLURMD, error)
    assert len(run.verdict().violations) == violations


def test_slurms_own_notice_of_the_memory_limit_is_not_put_down_to_scontrol(run):
    run.log(100, "worker-0", SLURMD, "send notification to StepId=1.batch", "info")
    run.log(100.001, "worker-0", SLURMD, "[1.batch] error: Exceeded job memory limit")
    assert [one.reason for one in run.verdict().findings] == ["the job exceeded its memory limit"]


def test_strict_counts_every_error_line_that_is_not_allowed(captured):
    errors = sum(line.level == "err" for line in captured.store.held)
    assert sum(one.count for one in captured.verdict(strict=True).violations) == errors > 100
    assert captured.verdict(strict=True, allow=["error"]).passed


def test_without_the_jobs_record_a_cancel_cannot_be_told_from_a_fault(run):
    run.log(100, "worker-0", SLURMD, CANCEL)
    assert run.verdict().outcome == "fail"
    run.jobs_lack = "the cluster sets its own JobCompType"
    assert run.verdict().outcome == "unknown"


@pytest.mark.parametrize(
    ("node", "end", "passes"), [("worker-0", 500, True), ("worker-1", 500, False), ("worker-0", 60, False)]
)
def test_the_record_must_have_the_job_on_that_node_at_that_time(run, node, end, passes):
    run.job(1, "CANCELLED", 50, end, node=node)
    run.log(500, "worker-0", SLURMD, CANCEL)
    assert run.verdict().passed == passes


def test_a_sites_task_epilog_may_not_fail(run):
    run.job(1, "COMPLETED", 50, 60)
    run.log(60, "worker-0", SLURMD, "[1.0] error: TaskEpilog failed status=1")
    assert run.verdict().passed
    run.last_look["settings"] = {"taskepilog": "/etc/slurm/epilog"}
    assert run.verdict().outcome == "fail"


def test_an_unknown_node_in_the_config_is_no_users_mistake(run):
    run.log(5, "controller", CTLD, 'error: _find_node_record: lookup failure for node "gpu1"')
    assert run.verdict().outcome == "fail"


@pytest.mark.parametrize(
    ("result", "passes"),
    [
        ("Invalid job id specified", True),
        ("Unable to contact slurm controller (connect failure)", False),
        ("Protocol authentication error", False),
    ],
)
def test_slurmrestd_may_refuse_a_client_but_not_fail_it(run, result, passes):
    run.log(100, "api", "slurmrestd.service", f"error: _dump_nodes: [a:6820(fd:9)] rc[1]={result} -> no")
    run.log(100.01, "api", "slurmrestd.service", f"error: wrap_on_data: [a] on_data returned rc: {result}")
    assert run.verdict().passed == passes


def worker(state, reason=""):
    return NodeState("running", SlurmNode({"State": state, "Reason": reason}))


@pytest.mark.parametrize(
    ("reasons", "passes"),
    [
        (("test", None), True),
        (("test", "test"), False),
        (("drain", "drain: new fan"), True),
        (("drain", "test"), False),
        (("maintenance", "maintenance"), False),
        (("Prolog error", None), False),
    ],
)
def test_a_worker_must_be_usable_at_the_end_unless_sind_took_all_out(run, reasons, passes):
    for number, reason in enumerate(reasons):
        run.states[f"worker-{number}"] = worker("IDLE+DRAIN", reason) if reason else worker("MIXED")
    verdict = run.verdict()
    assert verdict.passed == passes
    assert any(reasons[0] in one.summary for one in verdict.findings if one.node == "worker-0")


@pytest.mark.parametrize(
    ("program", "passes"),
    [
        (None, True),
        ("test -e /scratch || scontrol update nodename=$N state=drain reason='disk is bad'", False),
        ('scontrol update NodeName=$N State=DRAIN Reason="disk $state"', False),
        ('scontrol update nodename=$N state=drain reason="$1"', False),
        ('run(["scontrol", "update", "state=drain", "reason=" + why])', False),
        ("exec /usr/sbin/nhc", False),
        ("", False),
        ("scontrol update nodename=$N state=drain reason=no-gpu", True),
        ("date >> /tmp/checked", True),
    ],
)
def test_a_drain_is_the_health_checks_unless_that_cannot_have_given_its_reason(run, program, passes):
    run.states = {"worker-0": worker("IDLE+DRAIN", "disk is bad"), "worker-1": worker("IDLE")}
    run.last_look["health_check_reasons"] = lambda: drains.possible_reasons(program)
    assert run.verdict().passed == passes


@pytest.mark.parametrize(
    ("slurm", "outcome"),
    [
        ({"main": "SlurmctldDebug=quiet"}, "unknown"),
        ({"main": "SlurmdDebug=fatal"}, "unknown"),
        ({"main": "SlurmdSyslogDebug=quiet"}, "unknown"),
        ({"main": "SlurmctldDebug=error\nHealthCheckProgram=/bin/check"}, "unknown"),
        ({"slurmdbd": "DebugLevel=QUIET"}, "unknown"),
        ({"main": "SlurmctldDebug=error\nSlurmctldSyslogDebug=quiet"}, "pass"),
    ],
)
def test_a_daemon_that_logs_no_errors_cannot_pass(slurm, outcome):
    assert FakeRun(slurm=slurm).verdict().outcome == outcome


@pytest.fixture
def jobs(run):
    exact, partial = (Figure(9, "seconds", "hook", bound) for bound in (False, True))
    run.job(1, "COMPLETED", 20, 30, name="train-a", cpu_efficiency=0.9, cpu_time=exact, wait_seconds=40)
    run.job(2, "FAILED", 20, 200, name="train-b", cpu_efficiency=0.2, cpu_time=exact)
    run.job(3, "CANCELLED", 20, 30, name="other", user="bob", cpu_efficiency=0.5, cpu_time=partial, tasks=3)
    run.job(4, "RUNNING", 900, name="late", partition="short")
    return run


@pytest.mark.parametrize(
    ("rule", "outcome", "summary"),
    [
        ({"select": {"name": "train-*"}, "count": 2}, "pass", ""),
        ({"select": {"user": "bob"}, "count": 3}, "pass", ""),
        (
            {"select": {"state": ["failed", "timeout"]}, "count": 0},
            "fail",
            "the count of jobs is 1, not == 0: 2",
        ),
        ({"select": {"name": "train-*"}, "state": "completed"}, "fail", "jobs are not COMPLETED: 2"),
        ({"select": {"name": "tran"}, "state": "completed"}, "unknown", "the rule selects no job"),
        ({"wait": "< 30s"}, "fail", "jobs' wait is not < 30s: 1"),
        ({"select": {"name": "train-*"}, "elapsed": "<= 3m"}, "pass", ""),
        ({"select": {"partition": "short"}, "elapsed": "< 1m"}, "fail", "jobs' elapsed is not < 60s: 4"),
        ({"select": {"partition": "short"}, "elapsed": "< 1h"}, "unknown", "jobs' elapsed is not measured"),
        (
            {"select": {"name": "train-*"}, "cpuEfficiency": ">= 80%"},
            "fail",
            "jobs' cpuEfficiency is not >= 0.8: 2",
        ),
        ({"select": {"user": "bob"}, "cpuEfficiency": "> 0.4"}, "pass", ""),
        (
            {"select": {"user": "bob"}, "cpuEfficiency": "> 0.6"},
            "unknown",
            "jobs' cpuEfficiency is not measured",
        ),
        ({"select": {"user": "bob"}, "memoryEfficiency": "> 1%"}, "unknown", "jobs' memoryEfficiency is not"),
    ],
)
def test_rules_on_jobs(jobs, rule, outcome, summary):
    verdict = jobs.verdict({"jobs": [rule]})
    assert (verdict.outcome, verdict.checks[-1].outcome) == (outcome, outcome)
    assert "".join(one.summary for one in verdict.findings).startswith(summary)


def test_jobs_that_may_be_missing_prove_no_count(jobs):
    jobs.jobs_lack = "Slurm does not answer"
    outcomes = [jobs.verdict({"jobs": [{"count": count}]}).outcome for count in (6, ">= 9", "< 6")]
    assert outcomes == ["unknown", "unknown", "fail"]


@pytest.mark.parametrize(
    ("rule", "said"),
    [
        ({"name": "train"}, "asserts nothing"),
        ({"state": "complete"}, "COMPLETED"),
        ({"wait": "< soon"}, "not a duration"),
        ({"cpuEfficiency": "> 80"}, '"80%"'),
        ({"select": "train", "count": 1}, "a map"),
        ({"user": "bob", "count": 1}, "under select"),
    ],
)
def test_a_bad_rule_on_jobs_is_refused(rule, said):
    with pytest.raises(InputError, match=said):
        load({"jobs": [rule]})


def test_the_last_line_counts_the_jobs_of_the_judged_time(jobs):
    assert jobs.verdict().headline.endswith("; jobs: 3 cancelled, 1 completed, 1 failed, 1 running")
    assert jobs.verdict(start=100).jobs == {"FAILED": 1, "RUNNING": 1}


def test_a_finding_is_printed_once(run):
    run.log(100, "db", "mine.service", "[2027-01-15T08:01:40.000] error: it broke")
    verdict = run.verdict()
    assert [form.count("it broke") for form in (verdict.text(), formats.markdown(verdict))] == [1, 1]
    assert "db mine.service errors: error: it broke" in verdict.text()


def test_no_form_of_the_verdict_has_a_secret(run):
    password = "Tr0ub4dor-horse"
    run.log(100, "db", "mine.service", f"error: cannot log in with {password}")
    run.log(200, "db", "mine.service", f"{'a ' * (LONGEST // 2 - 5)}{password}")  # cut inside the password
    run.log(300, "db", "mine.service", f"known {password}")
    rules = {"logs": [{"message": password, "count": 0}]}
    verdict = published(run.verdict(rules, allow=[f"known {password}"]), Redactor((), [password]).text)
    for form in (
        verdict.text(everything=True),
        formats.junit(verdict),
        formats.markdown(verdict),
        formats.json(verdict),
    ):
        assert ("redacted" in form, password[:6] in form) == (True, False)


def look(metric, node, value, **labels):
    return {"__name__": metric, "node": node, **labels}, value


def test_the_last_look_sees_what_no_scrape_has_and_must_be_whole():
    run = FakeRun(["controller", "worker"])
    run.states = {"worker-0": worker("IDLE")}
    up, kills = look("sind_node_up", "worker-0", 1), look("sind_node_oom_kills_total", "worker-0", 0)
    probe = look("probe_success", "worker-0", 1, service="slurmd", check="readyz")
    outcomes = []
    for samples in ([up, kills, probe], [up, (kills[0], 1), probe], [up, kills, (probe[0], 0)], [up, probe]):
        run.last_look["samples"] = samples
        outcomes.append(run.verdict().outcome)
    assert outcomes == ["pass", "fail", "fail", "unknown"]


def test_a_stop_at_which_the_oom_kills_could_not_be_read_cannot_pass(run):
    run.did("cycle", "worker-0", 100, 105, oom_kills=None)
    assert (run.verdict().outcome, run.verdict(start=200).outcome) == ("unknown", "pass")


def test_a_node_that_docker_started_again_is_no_longer_away(run):
    run.did("shutdown", "worker-0", 100, 105)
    run.states = {"worker-0": worker("IDLE")}
    assert [one.summary for one in run.verdict().violations] == ["the node was running without sind power"]
