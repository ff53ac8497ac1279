"""Every kind of access reaches device memory."""

import pytest


@pytest.fixture(scope="module", params=["release", "debug"])
def rows(request, build_program):
    return build_program("memory.mlir", f"--profile={request.param}").rows()


def test_lanes_that_are_masked_off_may_be_out_of_bounds(rows):
    assert rows["vector"] == [(1, 2, 3, 100), (3, 1, 2, 100), (1, 100, 2, 3), (3, 1, 2, -1)]


def test_copies_work_between_constants_the_heap_the_stack_and_the_device(rows):
    assert rows["copied"] == [(7,)]


def test_atomics_add_floats_of_every_width(rows):
    assert rows["sums"] == [(200.5, 201, 202)]


def test_division_by_zero_and_overflow_do_not_end_the_process(rows):
    assert len(rows["quotients"]) == 3
    assert rows["quotients"][0] == (-7, 0, 0, -7)


def test_the_end_of_a_huge_allocation_is_in_reach_and_not_zero(rows):
    assert rows["far"] == [(-1, 6)]
