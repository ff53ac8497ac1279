"""The mgpu* names that programs call by hand."""

import pytest


@pytest.mark.parametrize(
    "name",
    ["streams_and_events", "null_stream_and_shared_memory", "forgotten_handles", "registering"],
)
def test_runs(scenario, name):
    done = scenario("mgpu.c", name)
    assert (done.returncode, done.stderr) == (0, "")


def test_sets_the_default_device(scenario, cuda):
    done = scenario("mgpu.c", "second_device")
    assert (done.returncode, done.stderr) == (0, "")
    assert [call["device"] for call in cuda.calls("cuMemAllocFromPoolAsync")] == [1]
