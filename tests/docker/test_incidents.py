"""Incidents and lemons on one cluster."""

import pytest

from sind_monitoring.agent.weights import LEMON
from sind_monitoring.api import Cluster
from sind_monitoring.cluster.probes import MAINTENANCE_FILE
from tests.support import node_shells
from tests.support.sind import eventually

CLUSTER = {
    "monitoring": {"interval": "2s"},
    "validation": {"checks": [{"name": "disk", "run": "test ! -e /run/broken"}]},
    "nodes": ["controller", {"role": "worker", "count": 3}],
}
CRASH = (
    "systemctl kill --kill-whom=main --signal KILL {0}; "
    'until [ "$(systemctl show --value -p SubState {0})" = failed ]; do sleep 0.1; done'
)


@pytest.fixture(scope="module")
def sind(module_realm):
    sind = module_realm()
    sind.create(CLUSTER, "--stack", "lite")
    return sind


@pytest.fixture(scope="module")
def api(sind):
    return Cluster.attach(realm=sind.realm)


def story(api, worker):
    return [one.cause + ("" if one.closed else " open") for one in api.health(worker).nodes[0].history]


def sinfo(api, options):
    return node_shells.output(api.realm, f"sinfo --noheader {options}").split()


def weights(api):
    return [int(word) for word in sinfo(api, "--Node --format %w")]


def wait_until_idle(api):
    eventually(lambda: sinfo(api, "--format %t") == ["idle"], timeout=180)


def placed(api, count):
    wait_until_idle(api)
    return sorted(api.exec(f"srun -N{count} hostname", timeout=120).stdout.split())


def test_a_new_cluster_has_no_incident_and_no_timer(sind, api):
    assert sind.run("health").stdout == "Workers: 3 ready\nLemons: none\n"
    assert "not a managed worker" in sind.error("health", "controller")
    assert "sind-review" not in api.exec("systemctl list-timers").stdout


def test_incidents_make_a_lemon_whose_weight_and_story_last(sind, api, engine):
    """A worker's incidents cannot be taken back, so each step stands on the one before."""
    a_crash_is_an_incident_until_the_daemon_is_back(api)
    the_third_makes_a_lemon_which_gets_only_what_fits_nowhere_else(sind, api)
    the_weight_and_a_running_job_outlast_every_reading_of_the_files(sind, api)
    a_death_and_a_down_state_are_incidents_but_the_users_own_acts_are_not(sind, api, engine)


def a_crash_is_an_incident_until_the_daemon_is_back(api):
    api.exec(CRASH.format("slurmd"), node="worker-0")
    assert (story(api, "worker-0"), api.health().states["down"]) == (["slurmd open"], 1)
    api.query('sind_node_incidents_open{node="worker-0"} == 1', wait=90)
    api.exec(f"systemctl start slurmd; {CRASH.format('munge')}; systemctl start munge", node="worker-0")
    assert (story(api, "worker-0"), api.health().lemons) == (["slurmd", "munge"], ())


def the_third_makes_a_lemon_which_gets_only_what_fits_nowhere_else(sind, api):
    api.exec("scontrol update nodename=worker-2 weight=500")
    assert placed(api, 2) == ["worker-0", "worker-1"]
    wait_until_idle(api)
    api.exec("touch /run/broken", node="worker-0")
    for _ in range(2):
        assert not api.validate(nodes="worker-0", wait=60).passed
    eventually(lambda: weights(api) == [LEMON, 1, 500])
    assert placed(api, 2) == ["worker-1", "worker-2"]
    assert placed(api, 3) == ["worker-0", "worker-1", "worker-2"]

    (row,) = sind.json("health", "worker-0")["nodes"]
    assert [row[key] for key in ("state", "lemon", "incidents", "rate", "median_rate")] == [
        "ready",
        True,
        3,
        3,
        0,
    ]
    assert "only jobs that fit nowhere else" in row["advice"]
    assert [one.labels["node"] for one in api.query("sind_node_lemon == 1", wait=90)] == ["worker-0"]


def the_weight_and_a_running_job_outlast_every_reading_of_the_files(sind, api):
    job = api.exec("sbatch --parsable -w worker-0 -o /dev/null --wrap 'sleep 900'").stdout.strip()
    shown = f"squeue --noheader --job {job} --Format State,RestartCnt"
    eventually(lambda: api.exec(shown).stdout.split() == ["RUNNING", "0"])
    for command in ("scontrol reconfigure", "systemctl restart slurmctld"):
        api.exec(command)
        assert eventually(lambda: api.exec("scontrol ping", check=False).code == 0)
        assert weights(api)[0] == LEMON
    sind.run("create", "worker")
    assert weights(api) == [LEMON, 1, 1, 1]
    assert api.exec(shown).stdout.split() == ["RUNNING", "0"]
    api.exec(f"scancel {job}")
    assert placed(api, 3) == ["worker-1", "worker-2", "worker-3"]
    assert api.logs(grep="different slurm.conf") == []


def a_death_and_a_down_state_are_incidents_but_the_users_own_acts_are_not(sind, api, engine):
    wait_until_idle(api)
    api.exec("scontrol update nodename=worker-1 state=drain reason=firmware")
    api.exec(
        f"systemctl restart slurmd; install -D /dev/null {MAINTENANCE_FILE}; {CRASH.format('slurmd')}; "
        f"systemctl start slurmd; rm {MAINTENANCE_FILE}",
        node="worker-1",
    )
    # Any answer from a worker ends its DOWN state, so this comes well after the end of its last job.
    api.exec("scontrol update nodename=worker-3 state=down reason='bad disk'")
    engine.kill(f"{sind.realm}-default-worker-2")
    api.power("freeze", "worker-1")
    api.power("cycle", "worker-[0-2]")
    eventually(lambda: story(api, "worker-3") == ["down open"])
    stories = [story(api, f"worker-{number}") for number in range(3)]
    assert stories == [["slurmd", "munge", "check:script:disk open"], [], ["node"]]
    assert (api.health().states["drained"], weights(api)[0]) == (1, LEMON)
