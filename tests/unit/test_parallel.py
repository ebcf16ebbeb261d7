import signal
import threading

import pytest

from sind_monitoring.errors import NotReadyError, SindError
from sind_monitoring.interrupts import defer_signals
from sind_monitoring.parallel import Background, each, together
from sind_monitoring.waiting import Deadline


def never():
    raise NotReadyError("not yet")


def test_every_step_runs_and_every_failure_is_told():
    done = []

    def step(number):
        done.append(number)
        if number % 2:
            raise SindError(f"no {number}")

    with pytest.raises(SindError, match="no 1") as caught:
        each(step, range(5))
    assert (sorted(done), caught.value.details) == ([0, 1, 2, 3, 4], "also: no 3")


def test_a_failure_ends_the_other_waits_and_is_the_one_reported():
    deadline, waiting = Deadline(10**6), threading.Event()

    def wait():
        waiting.set()
        deadline.poll("it", never)

    def fail():
        waiting.wait()
        raise SindError("the cause")

    with pytest.raises(SindError, match="the cause") as caught:
        together(wait, fail, deadline=deadline)
    assert caught.value.details == ""


def test_a_timeout_names_the_check_and_its_last_word():
    with pytest.raises(SindError, match="slurmd is not ready after 0s: not yet"):
        Deadline(0).poll("slurmd", never)


def test_a_held_signal_arrives_after_the_block():
    steps = []

    def work():
        with defer_signals():
            signal.raise_signal(signal.SIGINT)
            steps.append("finished")
        steps.append("went on")

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            work()
    finally:
        signal.signal(signal.SIGINT, before)
    assert steps == ["finished"]


def test_tries_come_at_once_and_last_at_the_deadline():
    assert len(list(Deadline(0).tries())) == 1
    deadline = Deadline(0.5)
    left = [deadline.left for _ in deadline.tries(pause=60)]
    assert left[0] > 0
    assert left[1:] == [0]


def test_a_slow_background_step_is_left_behind():
    release = threading.Event()
    steps = Background({"slow": release.wait, "quick": lambda: 1})
    assert steps.results(Deadline(0.5)) == {"quick": 1}
    release.set()
    assert steps.results(Deadline()) == {"slow": True, "quick": 1}


def test_a_background_step_s_error_reaches_the_caller():
    with pytest.raises(NotReadyError, match="not yet"):
        Background({"broken": never}).results(Deadline())
