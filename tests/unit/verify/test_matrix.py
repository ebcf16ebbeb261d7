"""Planted faults and harmless actions, alone and in pairs: no fault passes, and nothing harmless fails."""

import random

import pytest

from tests.doubles.recorded_sources import T0, FakeRun

CTLD, SLURMD, OOM = "slurmctld.service", "slurmd.service", "sind_node_oom_kills_total"
# A harmless action lasts this long. It is done to worker-0 unless it names another node.
SPAN = 20


def killed(run, at, job, why, node="worker-0"):
    words = f"*** JOB {job} ON {node} CANCELLED AT 2027-01-15T08:05:00 DUE {why} ***"
    run.log(at, node, SLURMD, f"[{job}.batch][77]: [{job}.batch] error: {words}")


def ends(run, at, node, unit, how="Deactivated successfully."):
    run.log(at, node, unit, f"{unit}: {how}", "info")


def outage(action, node="worker-0", unit=SLURMD):
    def plant(run, at):
        run.did(action, node, at, at + SPAN, found="running")
        run.set(0, at, at + SPAN, node=node, __name__="probe_success")
        run.set(0, at, at + SPAN - 5, node=node, __name__="sind_node_up")
        ends(run, at + 1, node, unit)
        run.log(at + SPAN - 4, node, "systemd-journald.service", "Journal started", "info")

    return plant


def off_and_on(run, at):
    run.did("shutdown", "worker-0", at, at + 2, found="running")
    run.did("on", "worker-0", at + SPAN - 3, at + SPAN, found="exited")
    run.log(at + 9, "controller", CTLD, "error: Nodes worker-0 not responding")


def freeze(run, at):
    run.did("freeze", "worker-0", at, at + 1, found="running")
    run.did("unfreeze", "worker-0", at + SPAN - 1, at + SPAN, found="paused")
    run.scrape("sind_node_stalled_timestamp_seconds", "worker-0", T0 + at + SPAN - 1)


def restart(run, at):
    run.did("restart", "controller", at, at + SPAN, unit=CTLD)
    ends(run, at + 1, "controller", CTLD)
    run.set(0, at, at + SPAN, node="controller", __name__="probe_success")


def change_of_workers(run, at):
    run.did("create", "worker-4", at, at + 8, found="missing")
    run.did("delete", "worker-4", at + 10, at + SPAN, found="running")
    run.set(0, at, at + SPAN, node="controller", __name__="probe_success")


def failed_create(run, at):
    run.did("create", "worker-4", at, at + 8, found="missing", left="created")
    run.did("delete", "worker-4", at + 9, at + SPAN, found="created")


def interrupted_shutdown(run, at):
    run.did("shutdown", "worker-0", at, at + SPAN, found="running", left="running")


def reconfigure(run, at):
    at = (at + 14) // 15 * 15
    run.log(at, "controller", CTLD, "Processing Reconfiguration Request", "info")
    run.set(0, at, at, node="controller", __name__="probe_success")


def apply(run, at):
    run.did("apply", "", at, at + SPAN, unit=f"{CTLD},{SLURMD}")
    run.set(0, at, at + SPAN, node="worker-0", __name__="probe_success")
    run.log(at + 1, "controller", CTLD, "error: Invalid partition (old) for JobId=3")


def job_ended(state, why):
    def plant(run, at):
        run.job(1, state, at, at + SPAN)
        killed(run, at + SPAN, 1, why)

    return plant


def bad_program(run, at):
    run.job(1, "FAILED", at, at + 1)
    run.log(at, "worker-0", SLURMD, "[1.0] error: execve(): /no/such: No such file or directory")


def over_its_own_limit(run, at):
    run.job(at, "OUT_OF_MEMORY", at, at + 1, node="worker-3", oom_kills=1)
    run.set(len([job for job in run.jobs if job.oom_kills]), at, run.end, node="worker-3", __name__=OOM)


def drain(reason, node="worker-0"):
    def plant(run, at):
        run.log(at, "controller", CTLD, f"update_node: node {node} reason set to: {reason}", "info")
        run.log(at, "controller", CTLD, f"update_node: node {node} state set to DRAINED", "info")

    return plant


def says(node, unit, message, level="err"):
    return lambda run, at: run.log(at, node, unit, message, level)


HARMLESS = {
    "reboot": outage("reboot"),
    "cycle": outage("cycle"),
    "reboot of the controller": outage("reboot", "controller", CTLD),
    "off and on": off_and_on,
    "freeze": freeze,
    "restart": restart,
    "change of workers": change_of_workers,
    "failed create": failed_create,
    "interrupted shutdown": interrupted_shutdown,
    "reconfigure": reconfigure,
    "apply": apply,
    "cancel": job_ended("CANCELLED", "to SIGNAL Terminated"),
    "time limit": job_ended("TIMEOUT", "TO TIME LIMIT"),
    "preemption": job_ended("PREEMPTED", "TO PREEMPTION"),
    "requeue": job_ended("REQUEUED", "TO JOB REQUEUE"),
    "bad program": bad_program,
    "over its own limit": over_its_own_limit,
    "drain by hand": drain("new fan"),
    "bad node": says("controller", CTLD, 'error: _find_node_record: lookup failure for node "nope"'),
    "no right": says("controller", CTLD, "error: Security violation, UPDATE_NODE RPC from uid=2000"),
    "busy host": says(
        "controller", CTLD, "error: High latency for 1000 calls to gettimeofday(): 9 microseconds"
    ),
    "no database": says("controller", CTLD, "error: Job accounting information gathered, but not stored"),
}


def crash(run, at):
    ends(run, at, "worker-1", SLURMD, "Main process exited, code=dumped, status=11/SEGV")
    ends(run, at, "worker-1", SLURMD, "Failed with result 'core-dump'.")


def node_failure(why):
    def plant(run, at):
        run.job(9, "NODE_FAIL", at - 5, at, node="worker-1")
        killed(run, at, 9, why, "worker-1")

    return plant


def full_disk(run, at):
    run.job(9, "FAILED", at, at + 1, node="worker-1")
    run.log(at, "worker-1", SLURMD, "[9.batch] error: Could not open stdout file /o: No space left on device")


def limit_without_record(run, at):
    run.job(9, "COMPLETED", at - 5, at, node="worker-1")
    killed(run, at, 9, "TO TIME LIMIT", "worker-1")


# Each befalls worker-1 or the db, which no harmless action is about.
FAULTS = {
    "a plugin's error": says("worker-1", SLURMD, "[9.0] error: spank: my.so: task_init() failed with rc=-1"),
    "a Lua error": says("controller", CTLD, "error: job_submit/lua: /etc/slurm/job_submit.lua:3: boom"),
    "a crash": crash,
    "a restart by hand": lambda run, at: ends(run, at, "db", "munge.service"),
    "docker kill and power on": lambda run, at: run.did("on", "worker-1", at, at + 3, found="exited"),
    "docker kill and power cycle": lambda run, at: run.did("cycle", "worker-1", at, at + 3, found="exited"),
    "docker kill, as released": lambda run, at: run.did("on", "worker-1", at, at + 3),
    "docker pause and unfreeze": lambda run, at: run.did("unfreeze", "worker-1", at, at + 1, found="paused"),
    "docker restart": says("worker-1", "systemd-journald.service", "Journal started", "info"),
    "an OOM kill": lambda run, at: run.set(1, at, run.end, node="worker-1", __name__=OOM),
    "an OOM kill and a cycle": lambda run, at: run.did("cycle", "worker-1", at, at + 3, oom_kills=1),
    "a short stop": lambda run, at: run.scrape(
        "sind_unit_stalled_timestamp_seconds", "worker-1", T0 + at, unit=SLURMD
    ),
    "a short pause": lambda run, at: run.scrape("sind_node_stalled_timestamp_seconds", "db", T0 + at),
    "a hang": lambda run, at: run.set(0, at, at + 60, node="worker-1", __name__="probe_success"),
    "a failed probe of the db": lambda run, at: run.set(0, at, at + 14, node="db", __name__="probe_success"),
    "a node failure": node_failure("TO NODE FAILURE, SEE SLURMCTLD LOG FOR DETAILS"),
    "a requeue for a node failure": node_failure("TO JOB REQUEUE"),
    "a cancel of no job": lambda run, at: killed(run, at, 99, "to SIGNAL Terminated", "worker-1"),
    "a time limit that the record denies": limit_without_record,
    "a full disk": full_disk,
    "a drain by slurmctld": says("controller", CTLD, "drain_nodes: node worker-1 state set to DRAIN", "info"),
    "a drain by slurmstepd": drain("Kill task failed (JobId=9 StepId=0)", "worker-1"),
    "a drain by NHC": drain("NHC: check_fs_mount: /scratch not mounted", "worker-1"),
    "a daemon's wrong user": says(
        "controller", CTLD, "error: Security violation, NODE_REGISTER RPC from uid=2000"
    ),
    "a lost node": says("controller", CTLD, 'error: _find_node_record: lookup failure for node "worker-1"'),
    "a silent worker": says("controller", CTLD, "error: Nodes worker-1 not responding"),
}


def verdict(*plants):
    run = FakeRun(["controller", "db", {"worker": 4}])
    for plant, at in plants:
        plant(run, at)
    return run.verdict()


@pytest.mark.parametrize("action", HARMLESS)
def test_what_is_harmless_passes_and_is_reported(action):
    found = verdict((HARMLESS[action], 300))
    assert (found.outcome, {one.status for one in found.findings}) == ("pass", {"expected"}), str(found)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_fails(fault):
    assert verdict((FAULTS[fault], 300)).outcome == "fail"


@pytest.mark.parametrize("action", HARMLESS)
def test_no_action_hides_a_fault_before_during_or_after_it(action):
    dice = random.Random(action)
    hidden = [
        f"{fault} at {at}"
        for fault in FAULTS
        for at in (dice.randint(200, 299), dice.randint(300, 300 + SPAN), dice.randint(321, 500))
        if verdict((HARMLESS[action], 300), (FAULTS[fault], at)).outcome != "fail"
    ]
    assert hidden == []


@pytest.mark.parametrize("action", HARMLESS)
def test_two_harmless_actions_pass(action):
    dice = random.Random(action)
    alarms = [
        other
        for other in HARMLESS
        if not verdict((HARMLESS[action], 300), (HARMLESS[other], dice.randint(321, 400))).passed
    ]
    assert alarms == []


@pytest.mark.parametrize("action", [failed_create, interrupted_shutdown])
def test_a_command_that_failed_excuses_nothing_for_good(action):
    lost = says("controller", CTLD, "error: connect io: Connection refused")
    assert verdict((action, 300), (lost, 310)).passed
    assert verdict((action, 300), (lost, 500)).outcome == "fail"


def test_nor_does_a_failed_create_of_the_first_release():
    run = FakeRun()
    run.did("create", "worker-4", 300, None)
    run.log(500, "controller", CTLD, "error: connect io: Connection refused")
    assert run.verdict().outcome == "fail"


def test_a_restart_excuses_only_its_own_service():
    run = FakeRun()
    restart(run, 300)
    ends(run, 305, "controller", "munge.service")
    run.log(306, "controller", "systemd-journald.service", "Journal started", "info")
    assert [one.check for one in run.verdict().violations] == ["daemons", "nodes"]


def test_a_killed_command_excuses_only_its_usual_time():
    run = FakeRun()
    run.did("shutdown", "worker-0", 100, None, found="running")
    run.did("reboot", "worker-0", 900, 910, found="running")
    assert run.verdict().passed
    run.set(0, 400, 600, node="worker-0", __name__="probe_success")
    assert run.verdict().outcome == "fail"


def test_the_restart_of_another_service_excuses_no_node_failure():
    run = FakeRun()
    run.did("restart", "worker-1", 300, 301, unit="cron.service")
    run.log(310, "controller", CTLD, "error: Nodes worker-1 not responding, setting DOWN")
    node_failure("TO NODE FAILURE, SEE SLURMCTLD LOG FOR DETAILS")(run, 310)
    assert len(run.verdict().violations) == 2


@pytest.mark.parametrize(("action", "passes"), [(change_of_workers, True), (off_and_on, False)])
def test_only_a_change_of_workers_explains_another_slurm_conf(action, passes):
    words = "error: Node worker-1 appears to have a different slurm.conf than the slurmctld.  This could"
    assert verdict((action, 300), (says("controller", CTLD, words), 310)).passed == passes


def test_a_reconfigure_does_not_excuse_the_last_look():
    run = FakeRun()
    run.log(run.end - 3, "controller", CTLD, "Processing Reconfiguration Request", "info")
    probe = {"__name__": "probe_success", "node": "worker-0", "service": "slurmd", "check": "readyz"}
    run.last_look["samples"] = [(probe, 0)]
    assert [one.check for one in run.verdict().violations] == ["probes"]
