"""An op that reads along one dimension and writes along another goes through shared memory."""

import numpy as np
import pytest

from support.arrays import Array, Case, Results, generic, program
from support.vulkan import Lavapipe


def transpose(shape, order, element="f32", **facts):
    def expect(a, b):
        b[...] = a.transpose(order)

    arrays = [Array(shape, element, **facts), Array(tuple(shape[n] for n in order), element)]
    arrays[1].dynamic = arrays[0].dynamic
    body = f"linalg.transpose ins(%a : !a) outs(%b : !b) permutation = {list(order)}"
    return Case(arrays, body, expect, launches=int(all(shape)), inputs=1)


def add_transposed(a, b, c):
    c[...] = a.T * b + c + np.arange(c.shape[1])


def in_place(a, b):
    b[...] = a.T.copy()


FUSED = """%j = linalg.index 1 : index
    %w = arith.index_cast %j : index to i32
    %p = arith.muli %x, %y : i32
    %s = arith.addi %p, %z : i32
    %r = arith.addi %s, %w : i32
    linalg.yield %r : i32"""
CASES = {
    "odd": transpose((45, 67), (1, 0)),
    "whole_tiles": transpose((64, 32), (1, 0), "f64"),
    "bytes": transpose((3, 17, 2, 35), (2, 3, 0, 1), "i8"),
    "dynamic": transpose((33, 2, 19), (2, 1, 0), "f16", dynamic=True),
    "thin": transpose((70, 1), (1, 0), dynamic=True),
    "empty": transpose((0, 40), (1, 0), dynamic=True),
    "padded": transpose((20, 37), (1, 0), strides=(41, 1), offset=3),
    "fused": Case(
        [Array((37, 50), "i32"), Array((50, 37), "i32"), Array((50, 37), "i32")],
        generic(2, [(1, 0), (0, 1), (0, 1)], (), 2, "%x: i32, %y: i32, %z: i32", FUSED),
        add_transposed,
        inputs=2,
    ),
    "in_place": Case(
        [Array((40, 40)), Array((40, 40), within=0)],
        "linalg.transpose ins(%a : !a) outs(%b : !b) permutation = [1, 0]",
        in_place,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_it_matches_numpy(results, name):
    results.check(name)


def test_vulkan_runs_it_too(project):
    cases = {name: CASES[name] for name in ("bytes", "dynamic")}
    results = Results(cases, Lavapipe(project).run(program(cases), targets=("vulkan", "gfx90a")))
    for name in cases:
        results.check(name)


def test_each_sector_is_touched_once_with_no_bank_conflict(results):
    (event,) = [e for e in results.done.trace if "transactions" in e and "whole" in e["name"]]
    assert event["transactions"] == 2 * 64 * 32 * 8 // 32 and not event["bank_conflicts"]
