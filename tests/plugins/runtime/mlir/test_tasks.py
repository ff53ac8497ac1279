"""The async runtime. Every scenario also checks that the call leaves no thread behind."""

import pytest

ASSERTION_FAILED = 4

each_sanitizer = pytest.mark.parametrize("sanitizer", ["address", "thread"])


@each_sanitizer
@pytest.mark.parametrize(
    "name",
    [
        "chain_of_values",
        "groups",
        "error_states",
        "more_sleepers_than_workers",
        "tasks_run_at_once",
        "loop_of_awaits",
        "blocking_ops_are_ordered",
    ],
)
def test_runs(scenario, name, sanitizer):
    done = scenario("tasks.c", name, sanitizer)
    assert (done.returncode, done.stderr) == (0, "")


@each_sanitizer
@pytest.mark.parametrize(
    "name", ["failing_task", "failing_task_that_nobody_awaits", "failing_caller"]
)
def test_a_failure_ends_the_whole_call_and_leaks_nothing(scenario, name, sanitizer):
    done = scenario("tasks.c", name, sanitizer)
    assert done.returncode == ASSERTION_FAILED, done.stderr
    [message] = done.stderr.splitlines()
    assert "the task gave up" in message


def test_a_coroutine_goes_on_with_the_device_that_it_had(scenario, cuda):
    done = scenario("tasks.c", "coroutine_keeps_its_device")
    assert (done.returncode, done.stderr) == (0, "")
    assert [call["device"] for call in cuda.calls("cuMemAllocFromPoolAsync")] == [1]
