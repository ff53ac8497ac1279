"""Neighbouring threads touch neighbouring memory, whatever the loop order or layout.

The cpu device runs the threads of a block in order, so a counter tells which thread wrote what.
"""

import itertools

import numpy as np
import pytest

from support.arrays import Array, Case

TICKET = """%one = arith.constant 1 : i32
    %ticket = memref.atomic_rmw addi %one, %a[] : (i32, !a) -> i32"""


def in_memory_order(a, b):
    b.transpose(np.argsort(b.strides)[::-1]).flat = a + np.arange(b.size)
    a += b.size


def case(body, strides):
    return Case([Array((), "i32"), Array((4, 5, 6), "i32", strides)], body, in_memory_order, 120)


def loop(order, at="%i0, %i1, %i2", memref="%b", type="!b"):
    variables = ", ".join(f"%i{n}" for n in order)
    return f"""scf.forall ({variables}) in ({", ".join(str(4 + n) for n in order)}) {{
      {TICKET}
      %flat = affine.apply affine_map<(i, j, k) -> (i * 30 + j * 6 + k)>(%i0, %i1, %i2)
      memref.store %ticket, {memref}[{at}] : {type}
    }}"""


LAYOUTS = {"row": None, "column": (1, 4, 20), "middle": (5, 1, 20)}
MAP = f"linalg.map outs(%b : !b) (%old: i32) {{\n{TICKET}\nlinalg.yield %ticket : i32\n}}"
FLATTEN = "%all = memref.collapse_shape %b [[0, 1, 2]] : !b into memref<120xi32>\n"
CASES = {
    **{f"linalg_{name}": case(MAP, strides) for name, strides in LAYOUTS.items()},
    **{
        f"loop_{name}_{order[0]}": case(loop(order), strides)
        for (name, strides), order in itertools.product(LAYOUTS.items(), [(0, 1, 2), (2, 0, 1)])
    },
    "flat_subscript": case(FLATTEN + loop((2, 1, 0), "%flat", "%all", "memref<120xi32>"), None),
}


@pytest.mark.parametrize("name", CASES)
def test_threads_go_through_memory_in_order(results, name):
    results.check(name)
