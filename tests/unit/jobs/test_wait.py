"""`sind job wait` while slurmctld comes and goes."""

import pytest
from click.testing import CliRunner

from sind_monitoring import waiting
from sind_monitoring.cli import job as commands
from sind_monitoring.cli.common import App
from sind_monitoring.errors import InputError
from sind_monitoring.exporter.history_lines import ENDED, Run
from sind_monitoring.query.jobs.recorded import Recorded
from tests.doubles.fake_jobs import SILENT, FakeJobs


def run(state, number=7, status=0, **more):
    return Run(number, state, 1, start=2, end=3 if state in ENDED else None, status=status, **more)


TASK = run("COMPLETED", 8, array_job_id=7, array_task_id=1)


@pytest.fixture
def wait(monkeypatch):
    def call(records, *queues, arguments=("7",)):
        jobs = FakeJobs(Recorded(runs=records, hooked=True), *queues)
        monkeypatch.setattr(waiting, "time", jobs)
        monkeypatch.setattr(commands, "_open", lambda *_: jobs)
        result = CliRunner().invoke(
            commands.wait, arguments, obj=App(), standalone_mode=False, catch_exceptions=False
        )
        return result.return_value, jobs.now, result.stderr

    return call


@pytest.mark.parametrize("first", [SILENT, [run("RUNNING", array_job_id=7, array_task_id=2)]])
@pytest.mark.parametrize("records", [[], [TASK], [run("REQUEUED")], [run("COMPLETED", het_job_id=7)]])
def test_silence_is_no_end(wait, records, first):
    code, seconds, said = wait(records, first, SILENT)
    assert (code, seconds) == (124, pytest.approx(600))
    assert "not confirmed after 600s; slurmctld does not answer" in said


@pytest.mark.parametrize("records", [[], [TASK]])
def test_it_waits_through_silence_for_the_jobs_own_code(wait, records):
    code, seconds, _ = wait(records, SILENT, [run("RUNNING")], SILENT, [run("FAILED", status=3 << 8)])
    assert code == 3
    assert seconds < 2


def test_a_final_record_needs_no_slurmctld(wait):
    assert wait([run("COMPLETED")], SILENT)[:2] == (0, 0)


def test_a_job_that_runs_on_is_named_at_the_timeout(wait):
    code, _, said = wait([], [run("RUNNING")])
    assert code == 124
    assert "job 7 is still RUNNING" in said


def test_an_unknown_job_is_an_error_as_soon_as_slurmctld_can_tell(wait):
    with pytest.raises(InputError, match=r"no job 7 .* see sind job list --cluster dev"):
        wait([], SILENT, [])


def test_all_waits_for_every_job_also_one_that_comes_later(wait):
    second = [run("COMPLETED"), run("RUNNING", 8)]
    last = [run("COMPLETED"), run("FAILED", 8, status=3 << 8)]
    assert wait([], [run("RUNNING")], second, last, arguments=["--all"])[0] == 3
    assert wait([], [], arguments=["--all"])[:2] == (0, 0)
