import pytest

from sind_monitoring.slurm.daemon_log import last_words

USED = "mariadb.service: Consumed 18.283s CPU time, 508.2M memory peak."


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["[1] error: no port", "[2] error: later", "[3] fatal: ends"], "error: no port / fatal: ends"),
        (
            ["mariadb.service: Failed with result 'oom-kill'.", USED],
            "it ran out of memory; give the node more",
        ),
        (["Failed to start mariadb.service", USED], "Failed to start mariadb.service"),
        ([], "it logged nothing"),
    ],
)
def test_the_cause_of_a_failed_start(lines, cause):
    assert last_words("\n".join(lines)) == cause
