"""Special registers, barriers, warp operations and spinning."""

from itertools import product

import pytest


@pytest.fixture(scope="module", params=["release", "debug"])
def rows(request, build_program):
    return build_program("threads.mlir", f"--profile={request.param}").rows()


def test_special_registers_describe_the_launch(rows):
    expected = []
    for bz, by, bx, tz, ty, tx in product(*map(range, (2, 3, 4, 2, 3, 7))):
        warp, lane = divmod(tx + 7 * (ty + 3 * tz), 32)
        cluster = (bx // 2, bz, bx % 2 + 2 * bz, 4, 3)
        masks = (2**lane - 1, 2 ** (lane + 1) - 1, 2**32 - 2 ** (lane + 1))
        expected.append((bz, by, bx, tz, ty, tx, warp, lane, 3, 4, *cluster, *masks))
    assert sorted(rows["ids"]) == expected


def test_shuffles_stay_within_their_segment(rows):
    expected = []
    for (offset, clamp, width), t in product([(5, 0x1F, 32), (3, 0x181F, 8)], range(64)):
        place = t % width
        has_later = place + offset < width
        down, up = t + offset * has_later, t - offset * (place >= offset)
        expected.append((offset, clamp, t, t ^ offset, t - place + offset, down, has_later, up))
    assert sorted(rows["shuffle"]) == sorted(expected)


def test_lanes_past_the_width_of_a_gpu_shuffle_get_no_value(rows):
    assert rows["narrow"] == [(t ^ 1,) for t in range(16)]


def test_votes_matches_and_reductions_cover_their_mask(rows):
    expected = []
    for t in range(32):
        group = range(t % 2, 32, 2)
        ballot = sum(2**lane for lane in group if lane != 7)
        same = sum(2**lane for lane in group if lane // 7 == t // 7)
        values = [lane - 20 for lane in group]
        unanimous = 7 not in group
        flags = unanimous + 2 + 4 * unanimous + 8 * (t < 2)
        reductions = (sum(values), min(values), t % 2)
        expected.append((t, ballot, same, 0x55555555 << t % 2, *reductions, flags))
    assert sorted(rows["group"]) == expected


def test_barriers_publish_shared_memory_that_starts_as_garbage(rows):
    votes = sum(t % 5 != 0 for t in range(1024))
    block = [(t, -1, 1023 - t, 5 * (1023 - t), votes, 0, 1) for t in range(1024)]
    assert sorted(rows["barrier"]) == sorted(3 * block)


def test_blocks_of_a_cluster_reach_each_others_shared_memory(rows):
    assert sorted(rows["neighbour"]) == [(0, 1), (1, 0), (2, 3), (3, 2)]


def test_a_thread_may_spin_until_a_later_one_has_run(rows):
    assert rows["turn"] == [(t,) for t in reversed(range(40))]


def test_a_block_prints_in_order_and_goes_on_without_threads_that_exit(rows):
    assert rows["stayed"] == [(0,), (1,), (2,)]
