"""Plugins from outside schedule derived kernels on public names alone, whatever passes have run."""

import json

import numpy as np
import pytest

from support.arrays import Array, Case, Results, program
from support.products import MATMUL, on_tensors

TRANSPOSE = '''
from gpubuild.api import Axis, Shape, hookimpl, rewrite
from gpubuild.api.kernel import Configuration, StructuredOp, derived_kernels, gpu_index

TILE = 16


def tile_transposes(code):
    """Turn each tile of a transposed matrix in shared memory."""
    for kernel in derived_kernels(code):
        if kernel.op.name != "linalg.transpose" or len(kernel.work.extents) != 2:
            continue
        op, (height, width) = StructuredOp(kernel.op), kernel.work.extents
        tile = kernel.add_shared_buffer([TILE, TILE + 1], op.outputs[0].type.element_type)
        with rewrite.before(kernel.op):
            x, y = gpu_index("thread_id", "x"), gpu_index("thread_id", "y")
            top, left = gpu_index("block_id", "y") * TILE, gpu_index("block_id", "x") * TILE

            def inside(row, column):
                return rewrite.when(rewrite.all_of([row.below(height), column.below(width)]))

            with inside(row := top + x, column := left + y):
                element = op.load(0, {0: row.value, 1: column.value})
                rewrite.store(element, tile, [x.value, y.value])
            rewrite.create("gpu.barrier")
            with inside(row := top + y, column := left + x):
                op.store([rewrite.load(tile, [y.value, x.value])], {0: row.value, 1: column.value})
        grid = kernel.axis([width], TILE, 65535), kernel.axis([height], TILE, 65535), Axis()
        kernel.explain("through shared memory")
        configuration = Configuration("transpose", TILE**2, (TILE, TILE))
        kernel.claim(Shape(grid, (TILE, TILE, 1)), configuration)


@hookimpl
def gpubuild_schedule(steps):
    steps.add("tile-transposes", tile_transposes, before="map-threads")
'''
FUSED = """
from gpubuild.api import Axis, Shape, hookimpl, rewrite
from gpubuild.api.kernel import *


def block_for_each_output(code):
    for kernel in (k for k in derived_kernels(code) if is_fused_matmul(k.op)):
        fused = FusedMatmul(kernel.op)
        (rows, columns), (depth,) = kernel.work.extents, kernel.work.lengths
        with rewrite.before(kernel.op):
            at = [gpu_index("block_id", axis).value for axis in "xy"]

            def step(k, sums):
                return fused.matmul.body({0: at[0], 1: at[1], 2: k}, {2: sums[0]})

            fused.finish(at, rewrite.loop((0, depth.folded, 1), [fused.start(at)], step)[0])
        grid = kernel.axis([rows], 1, 1024), kernel.axis([columns], 1, 1024), Axis()
        kernel.claim(Shape(grid, (1, 1, 1)), Configuration("one-each", 1))


@hookimpl
def gpubuild_schedule(steps):
    steps.add("one-each", block_for_each_output, before="map-threads")
"""
ON_THE_MARKER = """
from dataclasses import replace
from mlir import ir
from gpubuild.api import Axis, Shape, hookimpl, rewrite


def leave_to_one_thread(code):
    for marker in rewrite.find(code.module.operation, "builtin.unrealized_conversion_cast"):
        assert marker.attributes["gpubuild.unscheduled"]["role"].value == "whole"
        assert list(marker.attributes["gpubuild.unscheduled"]["extents"]) == [33, 40]
        assert len({ir.BlockArgument(size).arg_number for size in marker.operands}) == 5
        assert "gpubuild.work" in rewrite.find(marker.parent, "linalg.matmul")[0].attributes
        marker.erase()
        code.kernels[0] = replace(code.kernels[0], shape=Shape((Axis(),) * 3, (1, 1, 1)))


@hookimpl
def gpubuild_schedule(steps):
    steps.add("serial", leave_to_one_thread, before="map-threads")
"""


def multiply(a, b, c):
    c += a @ b


def negated_matmul(m, n, k, dynamic=False):
    return on_tensors(
        [Array(shape, dynamic=dynamic) for shape in ((m, k), (k, n), (m, n), (m, n))],
        """%p = linalg.matmul ins(%ta, %tb : $a, $b) outs(%tc : $c) -> $c
          %r = arith.negf %p : $d""",
        lambda a, b, c, out: np.negative(c + a @ b, out=out),
        launches=1,
    )


def plain_matmul(m, n, k, dynamic=False):
    arrays = [Array(shape, dynamic=dynamic) for shape in ((m, k), (k, n), (m, n))]
    return Case(arrays, MATMUL, multiply, launches=1)


def run_with(project, plugin, cases, *flags):
    project.plugins = [project.write("outside.py", plugin).name] if plugin else []
    results = Results(cases, project.run(program(cases), *flags))
    for name in cases:
        results.check(name)
    return {name: [(e["grid"], e["block"]) for e in results.launches(name)] for name in cases}


def test_a_plugin_schedules_one_kind_of_op_and_leaves_the_others(project):
    transpose = "linalg.transpose ins(%a : !a) outs(%b : !b) permutation = [1, 0]"
    arrays = [Array((37, 20), dynamic=True), Array((20, 37), dynamic=True)]
    cases = {
        "turn": Case(arrays, transpose, lambda a, b: np.copyto(b, a.T)),
        "other": plain_matmul(33, 40, 32),
    }
    launches = run_with(project, TRANSPOSE, cases)
    assert launches["turn"] == [([3, 2, 1], [16, 16, 1])]
    shown = project.gpubuild("inspect", "main.mlir", "--target=sm_80", "--message-format=json")
    rows = [row for row in map(json.loads, shown.stdout.splitlines()) if row["event"] == "schedule"]
    assert {row["kernel"]: row["schedule"] for row in rows} == {
        "turn_transpose": "through shared memory",
        "other_matmul": "16x16x32 tiles, FMA",
    }


def test_a_plugin_schedules_a_matmul_with_its_epilogue(project):
    launches = run_with(project, FUSED, {"layer": negated_matmul(5, 7, 9)})
    assert launches == {"layer": [([5, 7, 1], [1, 1, 1])]}


def test_a_plugin_may_read_and_erase_the_marker_itself(project):
    launches = run_with(project, ON_THE_MARKER, {"serial": plain_matmul(33, 40, 32)})
    assert launches == {"serial": [([1, 1, 1], [1, 1, 1])]}


SUM = """%zero = arith.constant 0.0 : f32
  %sum = affine.for %i = 0 to 3000 iter_args(%old = %zero) -> f32 {
    %x = affine.load %a[%i] : !a
    %new = arith.addf %old, %x : f32
    affine.yield %new : f32
  }
  affine.store %sum, %b[0] : !b"""
CASES = {
    "square": plain_matmul(48, 48, 48),
    "fused": negated_matmul(48, 48, 48, dynamic=True),
    "summed": Case([Array((3000,)), Array((1,))], SUM, lambda a, b: np.copyto(b, a.sum())),
}


def test_a_users_passes_between_any_two_steps_leave_each_launch_as_it_was(project):
    expected = run_with(project, None, CASES)
    assert expected["square"][0][1] != [1, 1, 1]
    passes = 'passes = ["cse", "canonicalize", "cse"]'
    places = ("derive-kernels", "split-by-size", "sink", "extract", "keep-markers", "detach")
    steps = {
        "outline": ", ".join(f'{{name = "clean-{n}", after = ["{n}"], {passes}}}' for n in places),
        "schedule": f'{{name = "clean", before = ["map-threads"], {passes}}}',
    }
    flags = (f"--set=stage.{stage}.steps=[{listed}]" for stage, listed in steps.items())
    assert run_with(project, None, CASES, *flags) == expected


@pytest.mark.parametrize(("like", "unit"), [("sm_75", "FMA"), ("sm_80", "tensor cores")])
def test_an_added_target_is_scheduled_by_the_features_of_its_model(project, like, unit):
    plugin = f"""
    from gpubuild.api import hookimpl

    @hookimpl
    def gpubuild_register(registry):
        registry.add_target("board", like="{like}")
    """
    project.plugins = [project.write("board.py", plugin).name]
    case = Case([Array((32, 32), "f16"), Array((32, 32), "f16"), Array((32, 32))], MATMUL, multiply)
    project.write("main.mlir", program({"halves": case}))
    assert f"tiles, {unit}" in project.gpubuild("inspect", "main.mlir", "--target=board").stdout
