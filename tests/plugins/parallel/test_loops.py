"""Awkward nests and shared buffers give what running them in order gives."""

import numpy as np
import pytest

from support.arrays import Array, Case, generic

FUNCTIONS = """
func.func private @double(%row: memref<?xf32, strided<[1], offset: ?>>) {
  linalg.add ins(%row, %row : memref<?xf32, strided<[1], offset: ?>>,
                              memref<?xf32, strided<[1], offset: ?>>)
             outs(%row : memref<?xf32, strided<[1], offset: ?>>)
  return
}
func.func private @double_through(%row: memref<?xf32, strided<[1], offset: ?>>) {
  func.call @double(%row) : (memref<?xf32, strided<[1], offset: ?>>) -> ()
  return
}
func.func private @square(%x: f32) -> f32 {
  %y = arith.mulf %x, %x : f32
  return %y : f32
}
"""
ROW = "memref<?xf32, strided<[1], offset: ?>>"
ACCUMULATE = """affine.for %i = 0 to 500 {
  %x = affine.load %a[%i] : !a
  %y = affine.load %b[%i] : !b
  %z = arith.addf %x, %y : f32
  affine.store %z, %b[%i] : !b
}"""


def accumulate(a, b):
    for i in range(500):
        b[i] += a[i]


def triangle(a, b):
    b[...] = np.where(np.tri(*a.shape, -1), a, b)


def imperfect(a, b, c):
    b[...] = a[:, 0]
    c[...] = a * b[:, None]


def scan(a):
    a[...] = a.cumsum(axis=0)


def double_rows_and_then_the_first(a):
    a *= 2
    a[0] *= 2


def full_convolution(a, b, c):
    c += [np.convolve(row, b) for row in a]


def two_outputs(a, b, c):
    b[...] = a
    c[...] = -a


CASES = {
    "triangular": Case(
        [Array((45, 45))] * 2,
        """affine.for %i = 0 to 45 {
          affine.for %j = 0 to affine_map<(i) -> (i)>(%i) {
            %x = affine.load %a[%i, %j] : !a
            affine.store %x, %b[%i, %j] : !b
          }
        }""",
        triangle,
        threads=1000,
    ),
    "tiled": Case(
        [Array((1000,), dynamic=True)] * 2,
        """%n = memref.dim %a, %c0 : !a
        affine.for %t = 0 to %n step 64 {
          affine.for %i = affine_map<(t) -> (t)>(%t)
              to min affine_map<(t)[n] -> (t + 64, n)>(%t)[%n] {
            %x = memref.load %a[%i] : !a
            %y = func.call @square(%x) : (f32) -> f32
            memref.store %y, %b[%i] : !b
          }
        }""",
        lambda a, b: np.square(a, out=b),
        threads=500,
    ),
    "imperfect": Case(
        [Array((3, 700)), Array((3,)), Array((3, 700))],
        """%n = memref.dim %a, %c1 : !a
        scf.parallel (%i) = (%c0) to (%c3) step (%c1) {
          %first = memref.load %a[%i, %c0] : !a
          memref.store %first, %b[%i] : !b
          %scale = memref.load %b[%i] : !b
          scf.parallel (%j) = (%c0) to (%n) step (%c1) {
            %x = memref.load %a[%i, %j] : !a
            %y = arith.mulf %x, %scale : f32
            memref.store %y, %c[%i, %j] : !c
          }
        }""",
        imperfect,
        threads=2100,
    ),
    "row_scaled_by_its_own_element": Case(
        [Array((9, 300))],
        """affine.for %i = 0 to 9 {
          %scale = affine.load %a[%i, 0] : !a
          affine.for %j = 0 to 300 {
            %x = affine.load %a[%i, %j] : !a
            %y = arith.mulf %x, %scale : f32
            affine.store %y, %a[%i, %j] : !a
          }
        }""",
        lambda a: np.multiply(a, a[:, :1].copy(), out=a),
        threads=9,
    ),
    "dependence_in_the_outer_loop": Case(
        [Array((50, 300))],
        """affine.for %i = 1 to 50 {
          affine.for %j = 0 to 300 {
            %x = affine.load %a[%i - 1, %j] : !a
            %y = affine.load %a[%i, %j] : !a
            %z = arith.addf %x, %y : f32
            affine.store %z, %a[%i, %j] : !a
          }
        }""",
        scan,
        threads=300,
        launches=1,
    ),
    "wavefront": Case(
        [Array((6, 300))],
        """affine.for %i = 1 to 6 {
          affine.for %j = 1 to 300 {
            %x = affine.load %a[%i - 1, %j - 1] : !a
            affine.store %x, %a[%i, %j] : !a
          }
        }""",
        lambda a: [np.copyto(a[i, 1:], a[i - 1, :-1]) for i in range(1, 6)],
        threads=299,
        launches=5,
    ),
    "matmul_with_k_in_the_middle": Case(
        [Array((20, 9)), Array((9, 30)), Array((20, 30))],
        """affine.for %i = 0 to 20 { affine.for %k = 0 to 9 { affine.for %j = 0 to 30 {
          %x = affine.load %a[%i, %k] : !a
          %y = affine.load %b[%k, %j] : !b
          %z = affine.load %c[%i, %j] : !c
          %r = math.fma %x, %y, %z : f32
          affine.store %r, %c[%i, %j] : !c
        } } }""",
        lambda a, b, c: np.add(c, a @ b, out=c),
        threads=600,
        launches=1,
    ),
    "buffers_and_assertions_in_the_body": Case(
        [Array((300, 4))] * 2,
        """%n = memref.dim %a, %c0 : !a
        scf.forall (%i) in (%n) {
          %inside = arith.cmpi ult, %i, %n : index
          cf.assert %inside, "outside"
          %heap = memref.alloc() : memref<4xf32>
          %stack = memref.alloca() : memref<4xf32>
          %from = memref.subview %a[%i, 0] [1, 4] [1, 1]
              : !a to memref<4xf32, strided<[1], offset: ?>>
          %to = memref.subview %b[%i, 0] [1, 4] [1, 1]
              : !b to memref<4xf32, strided<[1], offset: ?>>
          memref.copy %from, %heap : memref<4xf32, strided<[1], offset: ?>> to memref<4xf32>
          linalg.negf ins(%heap : memref<4xf32>) outs(%stack : memref<4xf32>)
          memref.copy %stack, %to : memref<4xf32> to memref<4xf32, strided<[1], offset: ?>>
          memref.dealloc %heap : memref<4xf32>
        }""",
        lambda a, b: np.negative(a, out=b),
        threads=300,
        launches=1,
    ),
    "few_large_tiles": Case(
        [Array((3, 2000))],
        """scf.forall (%i) in (3) {
          %row = memref.subview %a[%i, 0] [1, 2000] [1, 1]
              : !a to memref<2000xf32, strided<[1], offset: ?>>
          linalg.negf ins(%row : memref<2000xf32, strided<[1], offset: ?>>)
                      outs(%row : memref<2000xf32, strided<[1], offset: ?>>)
        }""",
        lambda a: np.negative(a, out=a),
        threads=2000,
    ),
    "matmul_on_tiles_that_do_not_divide": Case(
        [Array((50, 7)), Array((7, 40)), Array((50, 40))],
        """%zero = arith.constant 0.0 : f32
        scf.forall (%i) = (0) to (50) step (16) {
          %m = affine.min affine_map<(i) -> (16, 50 - i)>(%i)
          %x = memref.subview %a[%i, 0] [%m, 7] [1, 1]
              : !a to memref<?x7xf32, strided<[7, 1], offset: ?>>
          %z = memref.subview %c[%i, 0] [%m, 40] [1, 1]
              : !c to memref<?x40xf32, strided<[40, 1], offset: ?>>
          linalg.fill ins(%zero : f32) outs(%z : memref<?x40xf32, strided<[40, 1], offset: ?>>)
          linalg.matmul ins(%x, %b : memref<?x7xf32, strided<[7, 1], offset: ?>>, !b)
                        outs(%z : memref<?x40xf32, strided<[40, 1], offset: ?>>)
        }""",
        lambda a, b, c: np.copyto(c, a @ b),
        threads=2000,
    ),
    "histogram_along_a_reduced_dimension": Case(
        [Array((200,), "i32"), Array((7,), "i32")],
        """linalg.generic {iterator_types = ["reduction"], indexing_maps = [affine_map<(i) -> (i)>]}
            ins(%a : !a) {
        ^bb0(%x: i32):
          %one = arith.constant 1 : i32
          %value = arith.index_cast %x : i32 to index
          %bin = arith.addi %value, %c3 : index
          %old = memref.load %b[%bin] : !b
          %new = arith.addi %old, %one : i32
          memref.store %new, %b[%bin] : !b
          linalg.yield
        }""",
        lambda a, b: np.add.at(b, a + 3, 1),
        threads=1,
    ),
    "indices_past_32_bits": Case(
        [Array((3, 100), "i64")],
        """%far = arith.constant 0x300000000 : index
        %end = arith.constant 0x300000064 : index
        scf.parallel (%i, %j) = (%c0, %far) to (%c3, %end) step (%c1, %c1) {
          %k = arith.subi %j, %far : index
          %x = arith.index_cast %j : index to i64
          memref.store %x, %a[%i, %k] : !a
        }""",
        lambda a: np.copyto(a, np.arange(100) + (3 << 32)),
        threads=300,
    ),
    "two_negative_trip_counts": Case(
        [Array((5, 5), dynamic=True)],
        """%n = memref.dim %a, %c0 : !a
        %one = arith.constant 1.0 : f32
        scf.parallel (%i, %j) = (%n, %n) to (%c1, %c1) step (%c1, %c2) {
          memref.store %one, %a[%c0, %c0] : !a
        }""",
        lambda a: None,
        launches=0,
    ),
    "function_called_from_both_sides": Case(
        [Array((70, 5), dynamic=True)],
        f"""%m = memref.dim %a, %c0 : !a
        %n = memref.dim %a, %c1 : !a
        scf.parallel (%i) = (%c0) to (%m) step (%c1) {{
          %row = memref.subview %a[%i, 0] [1, %n] [1, 1] : !a to {ROW}
          func.call @double_through(%row) : ({ROW}) -> ()
        }}
        %first = memref.subview %a[%c0, 0] [1, %n] [1, 1] : !a to {ROW}
        func.call @double_through(%first) : ({ROW}) -> ()""",
        double_rows_and_then_the_first,
        threads=70,
    ),
    "output_map_that_is_not_injective": Case(
        [Array((40, 6)), Array((3,)), Array((40, 8))],
        """linalg.generic {iterator_types = ["parallel", "parallel", "parallel"], indexing_maps = [
            affine_map<(r, i, k) -> (r, i)>, affine_map<(r, i, k) -> (k)>,
            affine_map<(r, i, k) -> (r, i + k)>]} ins(%a, %b : !a, !b) outs(%c : !c) {
        ^bb0(%x: f32, %y: f32, %z: f32):
          %r = math.fma %x, %y, %z : f32
          linalg.yield %r : f32
        }""",
        full_convolution,
        threads=40,
    ),
    "transpose_in_place": Case(
        [Array((60, 60))],
        "linalg.transpose ins(%a : !a) outs(%a : !a) permutation = [1, 0]",
        lambda a: np.copyto(a, a.T.copy()),
        threads=3600,
    ),
    "input_one_behind_the_output": Case(
        [
            Array((900,), strides=(2,), offset=1, dynamic=True),
            Array((900,), "f32", (2,), 3, within=0),
        ],
        "linalg.negf ins(%a : !a) outs(%b : !b)",
        lambda a, b: np.copyto(b, -a),
        threads=900,
    ),
    "interleaved_outputs": Case(
        [Array((400,)), Array((400,), strides=(2,)), Array((400,), "f32", (2,), 1, within=1)],
        generic(
            *(1, [[0]] * 3, [], 1, "%x: f32, %y: f32, %z: f32"),
            "%r = arith.negf %x : f32\nlinalg.yield %x, %r : f32, f32",
        ),
        two_outputs,
        threads=400,
    ),
    "gather_from_the_output": Case(
        [Array((800,)), Array((800,), within=0)],
        """%last = arith.constant 799 : index
        linalg.map outs(%b : !b) (%old: f32) {
          %i = linalg.index 0 : index
          %j = arith.subi %last, %i : index
          %x = memref.load %a[%j] : !a
          linalg.yield %x : f32
        }""",
        lambda a, b: np.copyto(b, a[::-1].copy()),
        threads=800,
    ),
    "one_array_passed_twice": Case(
        [Array((500,)), Array((500,), within=0)], ACCUMULATE, accumulate, 500
    ),
    "halves_of_one_array": Case(
        [Array((500,)), Array((500,), offset=500, within=0)], ACCUMULATE, accumulate, 500
    ),
    "overlapping_views": Case(
        [Array((500,)), Array((500,), offset=1, within=0)], ACCUMULATE, accumulate
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_loop_agrees_with_numpy(results, name):
    packed = ("one_array_passed_twice", "halves_of_one_array", "imperfect", "transpose_in_place")
    results.check(name, packed=name in packed)


def test_a_loop_over_overlapping_buffers_says_that_it_runs_in_order(results):
    (launch,) = results.launches("overlapping_views")
    assert launch["grid"] + launch["block"] == [1] * 6
    (notice,) = [line for line in results.done.stderr.splitlines() if "overlap" in line]
    assert "overlapping_views: this loop's buffers may overlap" in notice
