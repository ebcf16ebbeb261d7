"""The Docker tier's tests of `sind export` and `sind open`, with a run on real Alloy and Loki."""

import pytest

from tests.docker import test_archive as lite

run, opened = lite.run, lite.opened


@pytest.fixture(scope="module")
def stack():
    return "full"


def test_the_run_was_on_the_full_stack(run):
    assert run.manifest["stack"] == "full"


test_nothing_is_lacking = lite.test_a_healthy_cluster_lacks_nothing
test_no_secret_is_kept = lite.test_no_secret_is_anywhere_in_either_archive
test_queries_answer_as_before = lite.test_queries_answer_as_before_and_now_is_the_end_of_the_run
test_lines_and_jobs_answer_as_before = lite.test_lines_and_jobs_answer_as_before
test_the_report_is_the_archives = lite.test_the_report_is_the_one_in_the_archive
test_the_verdict_is_kept = lite.test_the_verdict_is_the_live_one_also_with_rules_that_the_export_never_saw
