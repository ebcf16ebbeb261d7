"""Winners, noise, gates, and how configs differ."""

import json
import random
import re

import pytest

from sind_monitoring.errors import InputError
from sind_monitoring.experiments import comparison, figures, formats, gates
from sind_monitoring.query.jobs.workloads import Lateness
from sind_monitoring.text import json_text
from sind_monitoring.verify.model import Finding, Verdict
from tests.support.schedules import BACKFILL, BUILTIN, compared, jobs_of, observed, repeats, sample
from tests.support.schemas import conforming


def results(found):
    return {change.figure: change.result for change in found.differences[0].figures}


def test_backfill_beats_builtin_by_more_than_the_repeats_differ():
    found = compared(builtin=repeats(BUILTIN, 0, 1, 2), backfill=repeats(BACKFILL, 1, 0, 2))
    assert (found.winner, found.warnings) == ("backfill", ())
    assert "makespan 81s against 111s" in found.conclusion
    builtin = found.runs[0]
    assert (builtin.repeats, builtin.makespan_seconds) == (3, 111)
    assert builtin.spread["makespan_seconds"].values == (110, 111, 112)
    assert {results(found)[name] for name in ("makespan_seconds", "utilization", "wait_seconds.mean")} == {
        "better"
    }
    (gained,) = found.differences[0].gained
    assert (gained.job, gained.baseline_wait_seconds, gained.wait_seconds) == ("#3", 79, 0)
    assert found.differences[0].lost == ()
    conforming("compare", json.loads(json_text(found)))
    assert compared(backfill=repeats(BACKFILL, 0, 0), builtin=repeats(BUILTIN, 0, 0)).winner == "backfill"


def test_one_run_of_each_names_no_winner():
    found = compared(builtin=repeats(BUILTIN, 0), backfill=repeats(BACKFILL, 0))
    assert (found.winner, results(found)["makespan_seconds"], found.runs[0].spread) == (
        None,
        "unrepeated",
        {},
    )
    assert "backfill leads builtin in makespan" in found.conclusion


@pytest.mark.parametrize(
    ("first", "second"),
    [((0, 0, 0), (1, 1, 1)), ((0, 10, 20), (12, 22, 32)), ((0, 3), (9, 12))],
    ids=["within a second", "within the range", "too few for the spread"],
)
def test_noise_is_no_result(first, second):
    found = compared(a=repeats(BUILTIN, *first), b=repeats(BUILTIN, *second))
    assert (found.winner, results(found)["makespan_seconds"]) == (None, "noise")


@pytest.mark.parametrize("count", [2, 3, 5])
def test_a_config_against_itself_seldom_wins_by_chance(count):
    dice = random.Random(count)
    pool = repeats(BUILTIN, *(max(0, dice.gauss(20, 5)) for _ in range(200)))
    winners = [compared(a=dice.sample(pool, count), b=dice.sample(pool, count)).winner for _ in range(200)]
    assert winners.count(None) >= 194


def test_late_submissions_widen_the_noise():
    late = [sample(BUILTIN, delay=4, late_seconds=Lateness(1, 5, 6))] * 2
    assert compared(a=repeats(BUILTIN, 0, 0), b=repeats(BUILTIN, 4, 4)).winner == "a"
    found = compared(a=repeats(BUILTIN, 0, 0), b=late)
    assert found.winner is None
    assert found.warnings[0].startswith("b: the host was too busy")


def test_a_trade_off_has_no_winner_and_of_three_one_must_beat_both():
    fast_end = [(0, 30, 40, 1, "a"), (0, 30, 90, 1, "a")]
    short_waits = [(0, 0, 10, 1, "a"), (0, 40, 100, 1, "a")]
    found = compared(a=repeats(fast_end, 0, 0), b=repeats(short_waits, 0, 0))
    assert found.winner is None
    assert re.fullmatch(r"No one winner: a leads b in makespan.*; b leads a in mean wait.*", found.conclusion)
    worse, best = repeats(BUILTIN, 0, 0), repeats(BACKFILL, 0, 0)
    assert compared(a=worse, b=best, c=worse).winner == "b"
    assert compared(a=worse, b=best, c=best).winner is None


def test_other_loads_and_lost_jobs_have_no_winner():
    baseline = repeats(BUILTIN, 0, 0)
    found = compared(a=baseline, b=[sample(BACKFILL, digest="other", seed=2)] * 2)
    assert (found.winner, found.warnings) == (
        None,
        ("the loads differ between a and b: the seed is 1 against 2",),
    )
    found = compared("wait_seconds.mean > +10%", a=baseline, b=[sample(BUILTIN[:1])] * 2)
    assert (found.winner, found.warnings) == (None, ("not the same jobs started: 3 in a and 1 in b",))
    assert (found.gates[0].outcome, found.exit_code) == ("unknown", 3)


@pytest.mark.parametrize(
    ("rows", "how"),
    [
        (BACKFILL, None),
        (BUILTIN[:2], "3 jobs against 2"),
        (
            [*BUILTIN[:2], (2, 80, 110, 2, "alice")],
            "the user, the CPUs or the time limit is another for 1 job",
        ),
        ([*BUILTIN[:2], (2, 80, 200, 1, "alice")], "the run time is another"),
        ([*BUILTIN[:2], (50, 80, 110, 1, "alice")], "the submit time is another"),
    ],
)
def test_without_a_workload_the_jobs_tell_whether_the_loads_differ(rows, how):
    a, b = (figures.samples(observed(jobs_of(own))) for own in (BUILTIN, rows))
    warnings = compared(a=a, b=b).warnings
    assert [how in warning for warning in warnings] == ([True] if how else [])


def test_a_failed_verdict_of_any_repeat_is_told():
    finding = Finding("daemons", "violation", "worker-0", 0, 0, "slurmd crashed", ())
    failed = Verdict(1, "r", "dev", 0, 1, "fail", (), (finding,))
    found = compared(a=repeats(BUILTIN, 0, 0), b=[sample(BUILTIN), sample(BUILTIN, seen={"verdict": failed})])
    assert found.warnings == ("b, repeat 2: the verdict failed: worker-0 slurmd crashed",)
    assert [run.verdict for run in found.runs] == [None, "fail"]


@pytest.mark.parametrize(
    ("condition", "outcome"),
    [
        ("wait_seconds.p95 > +10%", "fail"),
        ("wait_seconds.p95>+50%", "pass"),
        ("wait_seconds.median > +1000%", "fail"),
        ("makespan_seconds > +30s", "pass"),
        ("makespan_seconds >= +30", "fail"),
        ("makespan_seconds > 1m45s", "fail"),
        ("makespan_seconds > 1M45S", "fail"),
        ("makespan_seconds > 01:45", "fail"),
        ("makespan_seconds > +0-1", "pass"),
        ("makespan_seconds < -1%", "pass"),
        ("makespan_seconds > -1%", "fail"),
        ("utilization < -20%", "fail"),
        ("utilization < 60%", "fail"),
        ("utilization < 0.5", "pass"),
        ("waits_by_user.alice.max > +1m", "fail"),
        ("waits_by_size.2.mean > +1%", "pass"),
        ("outcomes.failed > 0", "pass"),
        ("waits_by_user.nobody.mean > +1%", "unknown"),
        ("scheduler.main.mean_seconds > 5ms", "unknown"),
    ],
)
def test_a_gate(condition, outcome):
    found = compared(condition, old=repeats(BACKFILL, 0), new=repeats(BUILTIN, 0))
    assert (found.outcome, found.exit_code) == (outcome, {"pass": 0, "fail": 1, "unknown": 3}[outcome])


def test_a_gate_does_not_fail_on_noise():
    (gate,) = compared("wait_seconds.p95 > +1%", a=repeats(BUILTIN, 0, 10), b=repeats(BUILTIN, 5, 15)).gates
    assert (gate.outcome, "within the noise" in gate.summary) == ("pass", True)


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("p95", "is not a condition"),
        ("wait_seconds.p96 > +1%", 'did you mean "wait_seconds.p95"'),
        ("wait_seconds.p95 > 10%", "write +10% or -10%"),
        ("utilization < 5s", '"5s" is no value for utilization'),
        ("outcomes.broken > 0", "no job state"),
    ],
)
def test_a_bad_condition_is_refused(condition, message):
    with pytest.raises(InputError, match=re.escape(message)):
        gates.parse(condition)


def test_the_configs_differ_by_what_slurm_would_read():
    def side(name, conf, lua, priority):
        files = {
            "slurm/slurm.conf": f"# {name}\nClusterName={name}\n{conf}",
            "slurm/sind-nodes.conf": "DefMemPerCPU=256\n",
            "slurm/job_submit.lua": f"function f()\n{lua}\nend\n",
            "scheduler/qos.txt": f"Name|Priority|MaxWall\nnormal|0|\nhigh|{priority}|\n",
            "scheduler/associations.txt": f"Cluster|Account|User|Partition|Share\n{name}|root|||1\n",
            "scheduler/sdiag.txt": name,
        }
        return [sample(BUILTIN, seen={"files": files})]

    found = compared(
        a=side("a", "MpiDefault=none\nSchedulerType=sched/builtin\nPartitionName=p Nodes=x MaxTime=5", "", 5),
        b=side("b", "DefMemPerCPU=9\nmpidefault = none\nPartitionName=p MaxTime=5 Nodes=x", "return 1", 9),
    )
    assert {one.key: one.values for one in found.config} == {
        "DefMemPerCPU": ("256", "9"),
        "SchedulerType": ("sched/builtin", None),
        "job_submit.lua: return 1": (None, "yes"),
        "QOS high": ("Priority=5", "Priority=9"),
    }


def test_sides_of_one_name_are_numbered():
    assert [side.name for side in comparison.sides(["a", "a", "a-2"], [[]] * 3)] == ["a", "a-2", "a-2-2"]


def test_markdown_keeps_a_users_text_as_text():
    rows = [[(*row[:4], "<b>|@all www.x.io") for row in own] for own in (BUILTIN, BACKFILL)]
    text = formats.markdown(compared(builtin=repeats(rows[0], 0, 1), backfill=repeats(rows[1], 0, 1)))
    assert "| Makespan | 110.5s (110s to 111s) | 80.5s (80s to 81s) | -30s (-27%), better |" in text
    assert "<code>&lt;b&gt;&#124;&#64;all www.x.io</code>" in text
    assert not re.search("<b>|@", text)
