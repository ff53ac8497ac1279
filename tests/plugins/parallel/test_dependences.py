"""Affine loops beyond upstream's dependence test, and loops that name their own threads."""

import numpy as np
import pytest

from support.arrays import Array, Case

FUNCTIONS = """
func.func private @__nv_fabsf(f32) -> f32
func.func private @absolute(%m: memref<300xf32>, %i: index) {
  %x = memref.load %m[%i] : memref<300xf32>
  %y = func.call @__nv_fabsf(%x) : (f32) -> f32
  memref.store %y, %m[%i] : memref<300xf32>
  return
}
"""
ROW = "memref<40xf32, strided<[1], offset: ?>>"
SHARED = "memref<40xf32, #gpu.address_space<workgroup>>"
THREADS, BLOCKS = "{mapping = [#gpu.thread<x>]}", "{mapping = [#gpu.block<x>]}"


def add(source, target, dialect="affine"):
    """`target += source`, for two elements such as `a[%i]`."""
    return f"""
      %x = {dialect}.load %{source} : !{source[0]}
      %y = {dialect}.load %{target} : !{target[0]}
      %z = arith.addf %x, %y : f32
      {dialect}.store %z, %{target} : !{target[0]}"""


def flat_rows(row, columns):
    return f"""%m = memref.dim %a, %c1 : !a
      %w = arith.addi %m, %c{columns} : index
      affine.for %i = 0 to 30 {{
        affine.for %j = 0 to %w {{
          %first = arith.muli %i, {row} : index
          %k = arith.addi %first, %j : index
          {add("a[%i, %c0]", "b[%k]", "memref")}
        }}
      }}"""


def add_to_flat_rows(columns):
    def expect(a, b):
        for i in range(30):
            b[i * 40 : i * 40 + 40 + columns] += a[i, 0]

    return expect


def vectors(step):
    return f"""affine.for %i = 0 to 400 step {step} {{
      %v = affine.vector_load %a[%i] : !a, vector<4xf32>
      %w = arith.addf %v, %v : vector<4xf32>
      affine.vector_store %w, %a[%i] : !a, vector<4xf32>
    }}"""


def double_vectors(step):
    def expect(a):
        for i in range(0, 400, step):
            a[i : i + 4] *= 2

    return expect


def accumulate(a, b):
    b += a


def total(a, b):
    b += a.sum()


def total_in_order(a, b):
    for i in range(len(a)):
        b += a[i]


def statistics(a, b):
    b[...] = b[0] + a[a > 0].sum(), max(b[1], a.max())


def mirror_and_count(a, b):
    a[...] = a[:, ::-1].copy()
    b += a[:, 0]


SUM = f"""%n = memref.dim %a, %c0 : !a
  affine.for %i = 0 to %n {{ {add("a[%i]", "b[0]")} }}"""
ADD = f"""affine.for %i = 0 to 30 {{
  affine.for %j = 0 to 8 {{ {add("a[%i, %j]", "b[%i, %j]")} }}
}}"""


def row_sums(start):
    return f"""%n = memref.dim %a, %c1 : !a
      %zero = arith.constant 0.0 : f32
      affine.for %i = 0 to 6 {{
        {start}
        affine.for %j = 0 to %n {{ {add("a[%i, %j]", "b[%i]")} }}
      }}"""


def add_rows(a, b):
    b += a.sum(axis=1)


def columns(first, **more):
    return Array((30, 8), strides=(20, 1), offset=first, dynamic=True, **more)


CASES = {
    "rows_of_dynamic_length": Case(
        [Array((30, 40), dynamic=True), Array((1200,))],
        flat_rows("%m", 0),
        add_to_flat_rows(0),
        threads=1200,
    ),
    "rows_that_share_an_element": Case(
        [Array((30, 40), dynamic=True), Array((1201,))],
        flat_rows("%m", 1),
        add_to_flat_rows(1),
        launches=30,
    ),
    "vectors": Case([Array((400,))], vectors(4), double_vectors(4), threads=100),
    "row_views": Case(
        [Array((30, 40))] * 2,
        f"""affine.for %i = 0 to 30 {{
          %x = memref.subview %a[%i, 0] [1, 40] [1, 1] : !a to {ROW}
          %y = memref.subview %b[%i, 0] [1, 40] [1, 1] : !b to {ROW}
          linalg.add ins(%x, %y : {ROW}, {ROW}) outs(%y : {ROW})
        }}""",
        accumulate,
        threads=1200,
        launches=1,
    ),
    "carried_tensor": Case(
        [Array((300,))] * 2,
        """%t = bufferization.to_tensor %a restrict : !a to tensor<300xf32>
        %e = tensor.empty() : tensor<300xf32>
        %r = affine.for %i = 0 to 300 iter_args(%u = %e) -> tensor<300xf32> {
          %x = tensor.extract %t[%i] : tensor<300xf32>
          %v = tensor.insert %x into %u[%i] : tensor<300xf32>
          affine.yield %v : tensor<300xf32>
        }
        bufferization.materialize_in_destination %r in writable %b : (tensor<300xf32>, !b) -> ()""",
        lambda a, b: np.copyto(b, a),
        threads=300,
    ),
    "sum_in_memory": Case([Array((9000,), dynamic=True), Array((1,))], SUM, total, threads=256),
    "sum_of_nothing": Case([Array((0,), dynamic=True), Array((0,), dynamic=True)], SUM, total),
    "sum_into_its_input": Case(
        [Array((50,)), Array((1,), offset=7, within=0)], SUM, total_in_order
    ),
    "cell_that_does_not_exist": Case(
        [Array((50,)), Array((1,), dynamic=True)],
        f"""%n = memref.dim %b, %c0 : !b
        %has_second = arith.cmpi ugt, %n, %c1 : index
        affine.for %i = 0 to 50 {{
          scf.if %has_second {{ {add("a[%i]", "b[1]")} }}
          {add("a[%i]", "b[0]")}
        }}""",
        total,
    ),
    "two_cells": Case(
        [Array((30, 40)), Array((2,))],
        f"""%zero = arith.constant 0.0 : f32
        affine.for %i = 0 to 30 {{
          affine.for %j = 0 to 40 {{
            %v = affine.load %a[%i, %j] : !a
            %counts = arith.cmpf ogt, %v, %zero : f32
            scf.if %counts {{ {add("a[%i, %j]", "b[0]")} }}
            %old = affine.load %b[1] : !b
            %new = arith.maximumf %old, %v : f32
            affine.store %new, %b[1] : !b
          }}
        }}""",
        statistics,
        threads=128,
    ),
    "row_sums_in_memory": Case(
        [Array((6, 900), dynamic=True), Array((6,))], row_sums(""), add_rows, threads=6 * 32
    ),
    "row_sums_from_zero": Case(
        [Array((6, 900), dynamic=True), Array((6,))],
        row_sums("affine.store %zero, %b[%i] : !b"),
        lambda a, b: np.copyto(b, a.sum(axis=1)),
        threads=6 * 32,
    ),
    "empty_rows": Case([Array((6, 0), dynamic=True), Array((6,))], row_sums(""), add_rows),
    "conditional_maximum": Case(
        [Array((900,)), Array((1,))],
        """affine.for %i = 0 to 900 {
          %x = affine.load %a[%i] : !a
          %y = affine.load %b[0] : !b
          %wins = arith.cmpf ogt, %x, %y : f32
          scf.if %wins { affine.store %x, %b[0] : !b }
        }""",
        lambda a, b: np.maximum(b, a.max(), out=b),
        threads=32,
    ),
    "helper_and_libdevice": Case(
        [Array((300,))],
        "affine.for %i = 0 to 300 { func.call @absolute(%a, %i) : (!a, index) -> () }",
        lambda a: np.abs(a, out=a),
        threads=300,
    ),
    "scratch_scalar": Case(
        [Array((300,))] * 2,
        """%t = memref.alloca() : memref<f32>
        affine.for %i = 0 to 300 {
          %x = affine.load %a[%i] : !a
          affine.store %x, %t[] : memref<f32>
          %y = affine.load %t[] : memref<f32>
          affine.store %y, %b[%i] : !b
        }""",
        lambda a, b: np.copyto(b, a),
        threads=300,
    ),
    "columns_side_by_side": Case([columns(10), columns(2, within=0)], ADD, accumulate, 240),
    "columns_that_meet": Case(
        [columns(0), columns(33, within=0)],
        ADD,
        lambda a, b: [accumulate(x, y) for x, y in zip(a, b, strict=True)],
    ),
    "blocks_with_shared_memory": Case(
        [Array((5, 40)), Array((5,))],
        f"""scf.forall (%i) in (5) {{
          %row = memref.alloc() : {SHARED}
          scf.forall (%j) in (40) {{
            %v = memref.load %a[%i, %j] : !a
            memref.store %v, %row[%j] : {SHARED}
          }} {THREADS}
          scf.forall (%j) in (40) {{
            %k = affine.apply affine_map<(j) -> (39 - j)>(%j)
            %v = memref.load %row[%k] : {SHARED}
            memref.store %v, %a[%i, %j] : !a
          }} {THREADS}
          {add("a[%i, %c0]", "b[%i]", "memref")}
        }} {BLOCKS}""",
        mirror_and_count,
        threads=200,
    ),
    "mapped_inside_a_launch": Case(
        [Array((5, 40))] * 2,
        f"""gpu.launch blocks(%bx, %by, %bz) in (%gx = %c2, %gy = %c1, %gz = %c1)
                   threads(%tx, %ty, %tz) in (%sx = %c3, %sy = %c2, %sz = %c1) {{
          scf.forall (%i) in (5) {{
            scf.forall (%j) in (40) {{ {add("a[%i, %j]", "b[%i, %j]", "memref")} }} {THREADS}
          }} {BLOCKS}
          gpu.terminator
        }}""",
        accumulate,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_loop_agrees_with_numpy(results, name):
    packed = ("carried_tensor", "columns_side_by_side", "helper_and_libdevice")
    results.check(name, packed=name in packed)


def test_vectors_that_overlap_stay_in_order(project):
    source = f"func.func @f(%a: memref<404xf32>) {{\n{vectors(3)}\nreturn\n}}"
    done = project.compile(source.replace("!a", "memref<404xf32>"), output="f.o")
    assert "main.mlir:2:1: warning: this loop runs on the host" in done.stderr
