"""The site of examples/site: its policy, its panels, and changes to it while jobs run."""

import copy
import json
import platform
import re
import time
from collections import Counter
from pathlib import Path

import pytest
import yaml

from sind_monitoring.config.limits import KEYS
from tests.support.reports import Figures
from tests.support.schemas import conforming
from tests.support.sind import eventually

EXAMPLE = Path(__file__).parents[2] / "examples/site"
SITE = yaml.safe_load((EXAMPLE / "cluster.yaml").read_text())
JOBS = (
    ("alice", "--gpus=a100:1 --time=60 --licenses=matlab"),
    ("bob", "--gpus=t4:1 --time=60"),
    ("alice", "--partition=quick --cpus-per-task=2"),
    ("alice", "--partition=quick"),
)
RUNNING = "squeue --noheader --states=RUNNING --sort=i --format='%i %S'"
# All that an apply may change.
EVERYTHING = """
getent passwd
cd /etc/slurm; find . -type f -exec stat -c '%n %a %U' {} + -exec md5sum {} + | sort
scontrol show partitions; scontrol show licenses; sinfo --Node --format='%N %T %G'
scontrol show config | grep -v 'BOOT_TIME\\|as of'; sacctmgr --quiet dump tiger file=/dev/stdout
"""
LISTINGS = {
    "nodes": "sinfo --noheader --Node --partition=all --Format='NodeList:|,GresUsed:|,Gres:'",
    "jobs": "squeue -hr --Format='State:|,UserName:|,Account:|,QOS:|,NumCPUs:|,Reason:|,tres-alloc:'",
    "shares": "sshare -anP -o Account,User,Partition,RawShares,NormShares,RawUsage,EffectvUsage,FairShare",
    "licenses": "scontrol show licenses",
}
OUTCOMES = ["applied"] + ["rolled back"] * 3
# A value for each kind of limit, in another form than the one in which sacctmgr gives it back.
VALUES = {
    "number": 7,
    "factor": ".5",
    "shares": "parent",
    "time": "90",
    "seconds": "00:01:00",
    "tres": "mem=2048,cpu=5,gres/gpu:a100=2",
    "qos": "short",
    "qos list": "short,normal",
    "flags": "nodecay,DenyOnLimit",
    "account flags": "UsersAreCoords",
    "modes": "Within,Requeue",
    "text": "Some: Text",
}


def limits(owner):
    return {key: VALUES[kind] for key, kind in KEYS[owner].values() if kind != "amount"}


def example_with(qos, account, user, partition, *, limits=lambda owner: {}):
    site = copy.deepcopy(SITE)
    site["qos"].append({"name": qos, "limits": limits("qos")})
    site["accounts"].append({"name": account, "parent": "physics", "limits": limits("account")})
    site["users"].append({"name": user, "accounts": [account], "limits": limits("user")})
    site["slurm"]["main"] += f"PartitionName={partition} Nodes=worker-0 QOS={qos}\n"
    return site


# One apply takes the cluster from the first to the second, and so adds and removes one of each kind.
# The new user gets the uid of the former one.
FIRST = example_with("former_qos", "former_account", "former_user", "former_partition")
CHANGED = example_with("long", "optics", "carol", "slow", limits=limits)
CHANGED["slurm"]["files"]["job_submit.lua"] = "new.lua"


@pytest.fixture(scope="module")
def sind(module_realm):
    sind = module_realm()
    script = (EXAMPLE / "job_submit.lua").read_text()
    (sind.folder / "job_submit.lua").write_text(script)
    (sind.folder / "new.lua").write_text(script.replace("needs --time", "needs a time limit"))
    (sind.folder / "broken.lua").write_text("function slurm_job_submit(")
    sind.create(FIRST, "--monitoring", "--stack", "lite", "--data", "volume")
    return sind


def ask(sind, **scripts):
    """The output of each of these scripts, which run in order on the controller, in one call."""
    outputs = sind.sh("\necho @@\n".join(scripts.values()), cluster="site").split("@@")
    return dict(zip(scripts, map(str.strip, outputs), strict=True))


def table(text):
    return [[cell.strip() for cell in line.split("|")] for line in text.splitlines()]


def refused(user, command):
    return f"if runuser -u {user} -- {command} 2>&1; then exit 1; fi"


def apply(sind, change=lambda site: None, *, main="", code=0):
    site = copy.deepcopy(CHANGED)
    change(site)
    site["slurm"]["main"] += main
    (sind.folder / "changed.yaml").write_text(json.dumps(site))
    result = sind.run("apply", "--config", "changed.yaml", "-o", "json", code=code)
    return result.stderr if code else conforming("apply", json.loads(result.stdout))


@pytest.fixture(scope="module")
def start(sind):
    """What the first jobs were told, and the cluster once three jobs run and a QOS holds one back."""
    run = "srun --immediate=60 --mem=10 --gpus=a100:2 {} printenv CUDA_VISIBLE_DEVICES"
    submit = "runuser -u {} -- sbatch --mem=10 --output=/dev/null {} --wrap='sleep 3000'"
    settled = "[ $(squeue -h -o '%T %r' | grep -c 'RUNNING\\|QOSMaxJobsPerUserLimit') = 4 ]"
    return ask(
        sind,
        gpus=f"runuser -u alice -- {run.format('--time=1')}",
        no_time=refused("alice", run.format("")),
        too_long=refused("alice", "sbatch --partition=quick --time=11 --wrap=true"),
        jobs="\n".join(submit.format(*job) for job in JOBS),
        settled=f"for _ in $(seq 90); do {settled} && break; sleep 1; done; {settled}",
        by_hand="sacctmgr --immediate modify qos short set Preempt=normal",
        everything=EVERYTHING,
        running=RUNNING,
    )


def test_a_job_gets_its_gpus_and_the_sites_policy_holds(start):
    assert start["gpus"] == "0,1"
    assert "A job with a GPU needs --time." in start["no_time"]
    assert "QOSMaxWallDurationPerJobLimit" in start["too_long"]


@pytest.fixture(scope="module")
def changed(sind, start):
    """What the apply told, and the cluster after it."""
    done = apply(sind)
    job = refused("carol", "sbatch --gpus=1 --wrap=true")
    return done, ask(sind, job=job, everything=EVERYTHING, running=RUNNING)


def test_a_change_reaches_slurm_while_jobs_go_on_and_a_second_run_finds_none(sind, start, changed):
    done, now = changed
    assert [file["path"] for file in done["files"]] == ["job_submit.lua", "slurm.conf"]
    assert done["steps"] == ["remove the Linux user former_user", "add the Linux user carol", "reconfigure"]
    assert "QoS=long" in now["everything"]
    assert "needs a time limit" in now["job"]
    assert [len(set(re.findall(r"former_\w+", one["everything"]))) for one in (start, now)] == [4, 0]
    assert now["running"] == start["running"]
    again = apply(sind)
    assert (again["applied"], again["files"], again["accounting"]) == (False, [], [])


def bad_lua(site):
    site["qos"][1]["limits"]["MaxWall"] = 20
    site["slurm"]["files"]["job_submit.lua"] = "broken.lua"


def bad_qos(site):
    """Only the database knows that this closes a circle."""
    site["qos"].append("longer")
    site["qos"][0]["limits"]["Preempt"] = "short"


# With a PluginDir, sind leaves it to the daemons to find their plugins.
PLUGIN_DIR = f"PluginDir=/usr/lib/{platform.machine()}-linux-gnu/slurm-wlm"
REFUSED = {
    "slurm.conf": ({"main": "Bogus=1"}, "Slurm refuses the new files: .*unrecognized key: Bogus"),
    "Lua": ({"change": bad_lua}, r"slurmctld on controller refuses .*job_submit.lua:1: .* expected near"),
    "plugin": ({"main": "TaskPlugin=task/nope"}, r"slurm.main line \d+: .* needs the plugin task_nope.so"),
    "slurmd": (
        {"main": f"{PLUGIN_DIR}\nTaskPlugin=task/nope"},
        "slurmd on worker-0, worker-1 refuses .*task/nope",
    ),
    "sacctmgr": ({"change": bad_qos}, 'sacctmgr refuses "modify qos where name=normal .*loop'),
    "SelectType": (
        {"main": "SelectType=select/linear"},
        "a change of SelectType would cost the cluster its jobs",
    ),
}


@pytest.fixture(scope="module")
def refusals(sind, changed):
    """What each apply of REFUSED told, and the cluster after it."""
    return {
        name: (apply(sind, **how, code=1), ask(sind, everything=EVERYTHING, running=RUNNING))
        for name, (how, _) in REFUSED.items()
    }


@pytest.mark.parametrize("name", REFUSED)
def test_what_is_refused_leaves_all_as_it_was(changed, refusals, name):
    said, now = refusals[name]
    assert re.search(f"^Error: {REFUSED[name][1]}", said, re.MULTILINE)
    assert now.items() <= changed[1].items()


def gres_by_node(rows):
    counts = ((node, *(re.match(r"(\w+):(\w+):(\d+)", one).groups() for one in both)) for node, *both in rows)
    return [[node, *has[:2], int(used[2]), int(has[2])] for node, used, has in counts]


def by_user_and_qos(rows):
    gres, qos = Counter(), {}
    for state, user, account, name, cpus, reason, tres in rows:
        own = qos.setdefault(name, Counter({"Running": 0, "Pending": 0, "Held by a limit": 0, "GPUs": 0}))
        own.update({state.title(): 1, "Held by a limit": reason.startswith("QOS")})
        if state == "RUNNING":
            own["CPUs"] += int(cpus)
            for kind, count in re.findall(r"gres/gpu:(\w+)=(\d+)", tres):
                gres[user, account, "gpu", kind] += int(count)
                own["GPUs"] += int(count)
    return sorted([*key, count] for key, count in gres.items()), {
        name: dict(own) for name, own in qos.items()
    }


def shares(rows):
    return sorted(
        [*row[:3], *(None if cell in ("", "parent") else float(cell) for cell in row[3:])] for row in rows
    )


@pytest.fixture(scope="module")
def end(sind, refusals):
    """A report from after the last apply, and Slurm's listings with the same fair shares, which move."""
    now = time.time()
    scraped = f'timestamp(sind_slurm_qos_jobs_pending{{reason=~"QOS.+"}}) > {now}'
    scraped += f" and on () timestamp(sind_cluster_scrape_interval_seconds) > {now}"
    eventually(lambda: sind.series(scraped), every=5)

    def look():
        slurm = ask(sind, **LISTINGS)
        found = Figures(sind.json("report", "site"))
        assert found.rows("Shares now") == shares(table(slurm["shares"]))
        return found, slurm

    return eventually(look, every=8)


def test_the_panels_equal_slurms_commands(end):
    found, slurm = end
    assert found.rows("GRES by node") == gres_by_node(table(slurm["nodes"]))
    assert (found.rows("GRES by user"), found.table("QOS now")) == by_user_and_qos(table(slurm["jobs"]))
    licence = {key: int(count) for key, count in re.findall(r"(\w+)=(\d+)", slurm["licenses"])}
    assert found.table("Licences now") == {"matlab": licence}
    assert found.last("GPUs by user") == {"alice": 1, "bob": 1}
    assert found.stat("GPUs allocated") == {"allocated": 2, "total": 3}
    assert found.table("Licences now")["matlab"]["Used"] == 1
    assert found.last("Jobs held by a QOS limit") == {"short QOSMaxJobsPerUserLimit": 1}
    (board,) = (board for board in found.report["dashboards"] if board["uid"] == "sind-resources")
    assert [panel["title"] for panel in board["panels"] if panel["data"] is None] == []


def test_each_apply_is_an_event_and_the_verdict_passes(sind, end):
    found, _ = end
    told = [re.match("sind apply: (applied|rolled back) ", text) for text in found.events]
    assert [one[1] for one in told if one] == OUTCOMES
    assert found.report["verdict"]["outcome"] == "pass", sind.run("verify", "site", code=None).stdout
    series = sorted(sind.series("sind_cluster_apply_timestamp_seconds"), key=lambda one: one[1])
    assert [labels["outcome"] for labels, _ in series] == OUTCOMES
