"""The site of examples/site: its policy, its panels, and changes to it while jobs run."""

import copy
import json
import re
import shutil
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


@pytest.fixture(scope="module")
def sind(module_realm):
    sind = module_realm()
    shutil.copytree(EXAMPLE, sind.folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
    sind.run(
        "create", "cluster", "--config", "cluster.yaml", "--monitoring", "--stack", "lite", "--data", "volume"
    )
    return sind


def ask(sind, script, **options):
    return sind.sh(script, cluster="site", **options)


def table(sind, command):
    return [[cell.strip() for cell in line.split("|")] for line in ask(sind, command).splitlines()]


def queue(sind):
    return ask(sind, "squeue --noheader --sort=i --format='%i %T %S %r'")


def apply(sind, change=lambda site: None, *, main="", code=0):
    site = copy.deepcopy(SITE)
    change(site)
    site["slurm"]["main"] += main
    (sind.folder / "changed.yaml").write_text(json.dumps(site))
    result = sind.run("apply", "--config", "changed.yaml", "-o", "json", code=code)
    return result.stderr if code else conforming("apply", json.loads(result.stdout))


def everything(sind):
    """All that an apply may change."""
    return ask(
        sind,
        "cd /etc/slurm; find . -type f -exec stat -c '%n %a %U' {} ';' -exec md5sum {} ';' | sort;"
        "scontrol show partitions; scontrol show licenses; sinfo --Node --format='%N %T %G';"
        "scontrol show config | grep -v 'BOOT_TIME\\|as of'; sacctmgr --quiet dump tiger file=/dev/stdout",
    )


def test_a_job_gets_its_gpus_and_the_sites_policy_holds(sind):
    run = "srun --immediate=60 --mem=10 --gpus=a100:2 {} printenv CUDA_VISIBLE_DEVICES"
    assert ask(sind, run.format("--time=1"), user="alice") == "0,1"
    assert "A job with a GPU needs --time." in ask(sind, f"! {run.format('')} 2>&1", user="alice")
    too_long = "! sbatch --partition=quick --time=11 --wrap=true 2>&1"
    assert "QOSMaxWallDurationPerJobLimit" in ask(sind, too_long, user="alice")


@pytest.fixture(scope="module")
def jobs(sind):
    """The queue of three running jobs, and one that its QOS holds back."""
    for user, options in JOBS:
        ask(sind, f"sbatch --mem=10 --output=/dev/null {options} --wrap='sleep 3000'", user=user)

    def settled():
        found = queue(sind)
        return found.count("RUNNING") == 3 and "QOSMaxJobsPerUserLimit" in found and found

    return [line for line in eventually(settled).splitlines() if "RUNNING" in line]


def test_a_change_reaches_slurm_while_jobs_go_on_and_a_second_run_finds_none(sind, jobs):
    script = (EXAMPLE / "job_submit.lua").read_text()
    (sind.folder / "new.lua").write_text(script.replace("needs --time", "needs a time limit"))
    before = everything(sind)

    def limits(owner):
        return {key: VALUES[kind] for key, kind in KEYS[owner].values() if kind != "amount"}

    def change(site):
        site["slurm"]["files"]["job_submit.lua"] = "new.lua"
        site["qos"].append({"name": "long", "limits": limits("qos")})
        site["accounts"].append({"name": "optics", "parent": "physics", "limits": limits("account")})
        site["users"].append({"name": "carol", "accounts": ["optics"], "limits": limits("user")})

    partition = "PartitionName=slow Nodes=worker-0 QOS=long\n"
    done = apply(sind, change, main=partition)
    assert [file["path"] for file in done["files"]] == ["job_submit.lua", "slurm.conf"]
    assert done["steps"] == ["add the Linux user carol", "reconfigure"]
    assert "QoS=long" in ask(sind, "scontrol show partition slow")
    assert "needs a time limit" in ask(sind, "! sbatch --gpus=1 --wrap=true 2>&1", user="carol")
    again = apply(sind, change, main=partition)
    assert (again["applied"], again["files"], again["accounting"]) == (False, [], [])

    apply(sind)
    assert everything(sind) == before
    assert set(jobs) < set(queue(sind).splitlines())


def bad_lua(site):
    site["qos"][1]["limits"]["MaxWall"] = 20
    site["slurm"]["files"]["job_submit.lua"] = "broken.lua"


def bad_qos(site):
    """Only the database knows that this closes a circle."""
    site["qos"].append("long")
    site["qos"][0]["limits"]["Preempt"] = "short"


@pytest.mark.parametrize(
    ("how", "words"),
    [
        ({"main": "Bogus=1"}, "Slurm refuses the new files: .*unrecognized key: Bogus"),
        ({"change": bad_lua}, r"slurmctld on controller refuses .*job_submit.lua:1: .* expected near"),
        ({"main": "TaskPlugin=task/nope"}, "slurmd on worker-0, worker-1 refuses .*task/nope"),
        ({"change": bad_qos}, 'sacctmgr refuses "modify qos where name=normal .*loop'),
        ({"main": "SelectType=select/linear"}, "a change of SelectType would cost the cluster its jobs"),
    ],
    ids=["slurm.conf", "Lua", "slurmd", "sacctmgr", "SelectType"],
)
def test_what_is_refused_leaves_all_as_it_was(sind, jobs, how, words):
    ask(sind, "sacctmgr --immediate modify qos short set Preempt=normal")
    (sind.folder / "broken.lua").write_text("function slurm_job_submit(")
    before = everything(sind)
    assert re.search(f"^Error: {words}", apply(sind, **how, code=1), re.MULTILINE)
    assert everything(sind) == before
    assert set(jobs) < set(queue(sind).splitlines())


def gres_by_node(sind):
    rows = table(sind, "sinfo --noheader --Node --partition=all --Format='NodeList:|,GresUsed:|,Gres:'")
    counts = ((node, *(re.match(r"(\w+):(\w+):(\d+)", one).groups() for one in both)) for node, *both in rows)
    return [[node, *has[:2], int(used[2]), int(has[2])] for node, used, has in counts]


def by_user_and_qos(sind):
    gres, qos = Counter(), {}
    columns = "State:|,UserName:|,Account:|,QOS:|,NumCPUs:|,Reason:|,tres-alloc:"
    for state, user, account, name, cpus, reason, tres in table(sind, f"squeue -hr --Format='{columns}'"):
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


def shares(sind):
    columns = "Account,User,Partition,RawShares,NormShares,RawUsage,EffectvUsage,FairShare"
    rows = table(sind, f"sshare --all --noheader --parsable2 --format={columns}")
    return sorted([*row[:3], *(float(cell) if cell else None for cell in row[3:])] for row in rows)


def test_the_panels_equal_slurms_commands(sind, jobs):
    def check():
        found = Figures(sind.json("report", "site", "--no-verdict"))
        assert found.rows("Shares now") == shares(sind)
        assert found.rows("GRES by node") == gres_by_node(sind)
        assert (found.rows("GRES by user"), found.table("QOS now")) == by_user_and_qos(sind)
        licence = {
            key: int(count) for key, count in re.findall(r"(\w+)=(\d+)", ask(sind, "scontrol show lic"))
        }
        assert found.table("Licences now") == {"matlab": licence}
        assert found.last("GPUs by user") == {"alice": 1, "bob": 1}
        return found

    found = eventually(check)
    assert found.stat("GPUs allocated") == {"allocated": 2, "total": 3}
    assert found.table("Licences now")["matlab"]["Used"] == 1
    assert found.last("Jobs held by a QOS limit") == {"short QOSMaxJobsPerUserLimit": 1}
    (board,) = (board for board in found.report["dashboards"] if board["uid"] == "sind-resources")
    assert [panel["title"] for panel in board["panels"] if panel["data"] is None] == []


def test_each_apply_is_an_event_and_the_verdict_passes(sind):
    report = sind.json("report", "site")
    outcomes = ["applied"] * 2 + ["rolled back"] * 3
    told = [re.match("sind apply: (applied|rolled back) ", text) for text in Figures(report).events]
    assert [found[1] for found in told if found] == outcomes
    assert report["verdict"]["outcome"] == "pass", sind.run("verify", "site", code=None).stdout

    def marked():
        series = sorted(sind.series("sind_cluster_apply_timestamp_seconds"), key=lambda one: one[1])
        return [labels["outcome"] for labels, _ in series] == outcomes

    eventually(marked)
