"""The release profile refuses each wrong size, and the host alone compares them."""

import re

import numpy as np
import pytest

from support.checked import PRELUDE, Case, build, count, ids
from support.projects import Project

TWO = [(count(5), count(5)), (count(0), count(0))]
UNEQUAL = [(count(5), count(3)), (count(3), count(5)), (count(0), count(1))]
WINDOWS = np.lib.stride_tricks.sliding_window_view
CASES = {
    "cast_of_a_computed_tensor": Case(
        "(%x: !v) -> tensor<100000xf32>",
        "%y = arith.negf %x : !v %r = tensor.cast %y : !v to tensor<100000xf32>",
        lambda x: -x,
        [(count(100000),)],
        [(count(3),), (count(100001),)],
        "other sizes",
    ),
    "cast_of_unranked": Case(
        "(%x: memref<*xf32>) -> f32",
        "%y = memref.cast %x : memref<*xf32> to memref<2x?xf32> "
        "%r = memref.load %y[%c1, %c1] : memref<2x?xf32>",
        lambda x: x[1, 1],
        [(count(2, 3),)],
        [(count(6),), (count(2, 3, 1),), (count(3, 2),), (count(2, 6)[:, ::2],)],
        "another rank|other sizes|another layout",
    ),
    "cast_of_strides": Case(
        "(%x: !loose, %out: !grid)",
        "%y = memref.cast %x : !loose to !grid linalg.copy ins(%y : !grid) outs(%out : !grid)",
        lambda x, _: x,
        [(x, count(*x.shape) * 0) for x in (count(2, 3), count(2, 6)[:1, :3], count(0, 3))],
        [(count(2, 6)[:, :3], count(2, 3)), (count(3, 2).T, count(2, 3))],
        "another layout",
    ),
    "cast_of_an_offset": Case(
        "(%x: !row, %i: index) -> f32",
        "%s = memref.subview %x[%i] [%c2] [1] : !row to !part %y = memref.cast %s : !part to !row "
        "%r = memref.load %y[%c1] : !row",
        lambda x, i: x[1],
        [(count(4), 0)],
        [(count(4), 1)],
        "another layout",
    ),
    "cast_that_is_not_reached": Case(
        "(%x: !v, %go: i1) -> !v",
        """%r = scf.if %go -> !v {
          %y = tensor.cast %x : !v to tensor<4xf32> %n = arith.negf %y : tensor<4xf32>
          %z = tensor.cast %n : tensor<4xf32> to !v scf.yield %z : !v
        } else { scf.yield %x : !v }""",
        lambda x, go: -x if go else x,
        [(count(4), True), (count(3), False)],
        [(count(3), True)],
        "other sizes",
    ),
    "static_sizes_that_contradict": Case(
        "(%x: tensor<2xf32>, %y: tensor<3xf32>, %n: index) -> !v",
        """%a = tensor.cast %x : tensor<2xf32> to !v %b = tensor.cast %y : tensor<3xf32> to !v
        %r = scf.for %i = %c0 to %n step %c1 iter_args(%s = %a) -> !v {
          %t = func.call @add(%a, %b) : (!v, !v) -> !v scf.yield %t : !v
        }""",
        lambda x, *_: x,
        [(count(2), count(3), 0)],
        [(count(2), count(3), 1)],
        "needs",
        """func.func private @add(%a: !v, %b: !v) -> !v {
          %r = arith.addf %a, %b : !v return %r : !v }""",
    ),
    "static_sizes_that_contradict_in_a_kernel": Case(
        "(%x: memref<2xf32>, %y: memref<?x3xf32>)",
        """%a = memref.cast %x : memref<2xf32> to !row %n = memref.dim %y, %c0 : memref<?x3xf32>
        scf.forall (%i) in (%n) {
          %c3 = arith.constant 3 : index
          %b = memref.subview %y[%i, 0] [1, %c3] [1, 1] : memref<?x3xf32> to !part
          linalg.copy ins(%a : !row) outs(%b : !part)
        }""",
        lambda _, y: y,
        [(count(2), count(0, 3))],
        [(count(2), count(2, 3))],
        "needs",
    ),
    "expand_shape": Case(
        "(%x: !v, %n: index) -> tensor<?x4xf32>",
        "%r = tensor.expand_shape %x [[0, 1]] output_shape [%n, 4] : !v into tensor<?x4xf32>",
        lambda x, n: x.reshape(n, 4),
        [(count(8), 2), (count(0), 0)],
        [(count(9), 2), (count(8), 3)],
        "number of elements",
    ),
    "reinterpreted": Case(
        "(%x: !row, %y: memref<2x4xf32>)",
        """%n = memref.dim %x, %c0 : !row
        %own = memref.alloc(%n) : !row memref.copy %x, %own : !row to !row
        %v = memref.reinterpret_cast %own to offset: [0], sizes: [2, 4], strides: [4, 1]
          : !row to memref<2x4xf32>
        linalg.copy ins(%v : memref<2x4xf32>) outs(%y : memref<2x4xf32>)""",
        lambda x, _: x[:8].reshape(2, 4),
        [(count(9), count(2, 4) * 0)],
        [(count(7), count(2, 4))],
    ),
    "collapse_with_gaps": Case(
        "(%x: memref<?x?xf32, strided<[?, 1]>>) -> f32",
        "%y = memref.collapse_shape %x [[0, 1]] : memref<?x?xf32, strided<[?, 1]>> into "
        "memref<?xf32, strided<[?]>> %r = memref.load %y[%c4] : memref<?xf32, strided<[?]>>",
        lambda x: x.flat[4],
        [(count(2, 3),), (count(2, 9)[:1, :6],)],
        [(count(2, 6)[:, :3],)],
        "no gaps",
    ),
    "reshape": Case(
        "(%x: !v, %shape: tensor<2xi32>) -> tensor<?x3xf32>",
        "%r = tensor.reshape %x(%shape) : (!v, tensor<2xi32>) -> tensor<?x3xf32>",
        lambda x, shape: x.reshape(shape),
        [(count(6), ids(2, 3)), (count(0), ids(0, 3))],
        [(count(6), ids(3, 3)), (count(6), ids(3, 2)), (count(6), ids(-2, 3))],
        "number of elements|other sizes",
    ),
    "elementwise": Case(
        "(%x: !v, %y: !v) -> !v",
        "%n = arith.negf %y : !v %r = arith.subf %x, %n : !v",
        np.add,
        TWO,
        UNEQUAL,
        "needs the size",
    ),
    "matmul_on_memrefs": Case(
        "(%a: !grid, %b: !grid, %c: !grid)",
        "linalg.fill ins(%zero : f32) outs(%c : !grid) "
        "linalg.matmul ins(%a, %b : !grid, !grid) outs(%c : !grid)",
        lambda a, b, _: a @ b,
        [(count(2, 3), count(3, 4), count(2, 4)), (count(2, 0), count(0, 4), count(2, 4))],
        [(count(2, 3), count(2, 4), count(2, 4)), (count(2, 3), count(3, 4), count(2, 5))],
        "needs the size",
    ),
    "convolution": Case(
        "(%x: !v, %w: !v, %y: !v) -> !v",
        "%r = linalg.conv_1d ins(%x, %w : !v, !v) outs(%y : !v) -> !v",
        lambda x, w, y: y + WINDOWS(x, len(w))[: len(y)] @ w if len(y) else y,
        [(count(n), count(3), count(m)) for n, m in ((6, 4), (9, 4), (0, 0))],
        [(count(5), count(3), count(4))],
    ),
    "halved_subscript": Case(
        "(%x: !v, %y: !v) -> !v",
        """%r = linalg.generic {indexing_maps = [affine_map<(i) -> (i floordiv 2)>, #each],
          iterator_types = ["parallel"]} ins(%x : !v) outs(%y : !v) {
          ^bb0(%a: f32, %b: f32): linalg.yield %a : f32 } -> !v""",
        lambda x, y: x.repeat(2)[: len(y)],
        [(count(3), count(6)), (count(3), count(5)), (count(0), count(0))],
        [(count(3), count(7))],
    ),
    "slice": Case(
        "(%x: !v, %at: index, %n: index, %step: index) -> !v",
        "%r = tensor.extract_slice %x[%at] [%n] [%step] : !v to !v",
        lambda x, at, n, step: x[at + step * np.arange(n)],
        [(count(6), *part) for part in ((1, 3, 2), (6, 0, 1), (5, 3, -2))],
        [(count(6), *part) for part in ((2, 3, 2), (-1, 2, 1), (6, 1, 1), (2, -1, 1), (3, 3, -2))],
    ),
    "inserted_slice": Case(
        "(%x: !v, %y: !v, %n: index) -> !v",
        "%p = arith.negf %x : !v %r = tensor.insert_slice %p into %y[2] [%n] [1] : !v into !v",
        lambda x, y, n: np.concatenate([y[:2], -x, y[2 + n :]]),
        [(count(3), count(5), 3), (count(0), count(2), 0)],
        [(count(3), count(5), 2), (count(100000), count(5), 100000)],
        "needs the size|out of bounds",
    ),
    "concatenation": Case(
        "(%x: !m, %y: !m) -> tensor<5x?xf32>",
        "%r = tensor.concat dim(0) %x, %y : (!m, !m) -> tensor<5x?xf32>",
        lambda x, y: np.concatenate([x, y]),
        [(count(2, 3), count(3, 3))],
        [(count(2, 3), count(3, 2)), (count(2, 3), count(2, 3))],
        "one size|differs",
    ),
    "pack": Case(
        "(%x: !v, %y: tensor<?x4xf32>) -> tensor<?x4xf32>",
        "%r = linalg.pack %x inner_dims_pos = [0] inner_tiles = [4] into %y "
        ": !v -> tensor<?x4xf32>",
        lambda x, _: x.reshape(-1, 4),
        [(count(8), count(2, 4))],
        [(count(7), count(2, 4)), (count(8), count(3, 4))],
        "whole tiles|needs the size",
    ),
    "tosa": Case(
        "(%x: !v, %y: !v) -> !v",
        "%r = tosa.add %x, %y : (!v, !v) -> !v",
        np.add,
        [(count(5), count(5)), (count(5), count(1))],
        UNEQUAL[:2],
        "needs.* size",
    ),
    "tiles": Case(
        "(%x: !v, %y: !v) -> !v",
        """%n = tensor.dim %y, %c0 : !v
        %r = scf.forall (%i) = (0) to (%n) step (4) shared_outs(%o = %y) -> !v {
          %k = affine.min affine_map<(i)[n] -> (4, n - i)>(%i)[%n]
          %a = tensor.extract_slice %x[%i] [%k] [1] : !v to !v
          %b = tensor.extract_slice %o[%i] [%k] [1] : !v to !v
          %s = linalg.add ins(%a, %a : !v, !v) outs(%b : !v) -> !v
          scf.forall.in_parallel {
            tensor.parallel_insert_slice %s into %o[%i] [%k] [1] : !v into !v
          }
        }""",
        lambda x, y: 2 * x[: len(y)],
        [*TWO, (count(12), count(9))],
        [(count(8), count(9)), (count(2), count(3))],
    ),
    "rows_in_a_parallel_loop": Case(
        "(%x: !row, %y: !grid)",
        """%n = memref.dim %y, %c0 : !grid %m = memref.dim %y, %c1 : !grid
        scf.parallel (%i) = (%c0) to (%n) step (%c1) {
          %row = memref.subview %y[%i, 0] [1, %m] [1, 1] : !grid to !part
          linalg.copy ins(%x : !row) outs(%row : !part)
        }""",
        lambda x, y: y * 0 + x if len(y) else y,
        [(count(3), count(2, 3)), (count(5), count(0, 3))],
        [(count(2), count(2, 3))],
        "needs the size",
    ),
    "elements_in_an_affine_loop": Case(
        "(%x: !row, %y: !row)",
        """%n = memref.dim %y, %c0 : !row
        affine.for %i = 0 to %n {
          %a = affine.load %x[2 * %i + 1] : !row affine.store %a, %y[%i] : !row
        }""",
        lambda x, y: x[1::2][: len(y)],
        [(count(6), count(3)), (count(0), count(0))],
        [(count(5), count(3))],
    ),
    "elements_in_a_linalg_body": Case(
        "(%x: !m, %row: index, %n: index) -> !v",
        """%y = arith.negf %x : !m
        %r = tensor.generate %n { ^bb0(%i: index):
          %v = tensor.extract %y[%row, %i] : !m tensor.yield %v : f32 } : !v""",
        lambda x, row, n: -x[row, :n] if n else [],
        [(count(2, 3), 1, 3), (count(2, 3), 5, 0)],
        [(count(2, 3), 2, 3), (count(2, 3), -1, 3), (count(2, 3), 0, 4)],
    ),
    "one_element": Case(
        "(%x: !v) -> f32",
        "%r = tensor.extract %x[%c2] : !v",
        lambda x: x[2],
        [(count(3),)],
        [(count(2),)],
    ),
    "subscript_that_wraps": Case(
        "(%x: !v, %y: !v) -> !v",
        """%r = linalg.generic {indexing_maps = [affine_map<(i) -> ((i * 3) mod 10)>, #each],
          iterator_types = ["parallel"]} ins(%x : !v) outs(%y : !v) {
          ^bb0(%a: f32, %o: f32): linalg.yield %a : f32 } -> !v""",
        lambda x, y: x[np.arange(len(y)) * 3 % 10],
        [(count(10), count(5)), (count(7), count(3)), (count(0), count(0))],
        [(count(8), count(5))],
    ),
    "collapse_of_a_column": Case(
        "(%x: !loose, %y: !row)",
        """%v = memref.collapse_shape %x [[0, 1]] : !loose into !line
        linalg.copy ins(%v : !line) outs(%y : !row)""",
        lambda x, y: x.ravel(),
        [(x, count(x.size)) for x in (count(3, 4)[:, :1], count(3, 4)[:1, ::2], count(3, 4))],
        [(count(3, 4)[:, :2], count(6))],
        "no gaps",
        "!line = memref<?xf32, strided<[?], offset: ?>>",
    ),
    "cast_in_a_launch": Case(
        "(%y: !row)",
        """gpu.launch blocks(%a, %b, %c) in (%d = %c1, %e = %c1, %f = %c1)
                   threads(%i, %j, %k) in (%l = %c4, %m = %c1, %n = %c1) {
          %four = memref.cast %y : !row to memref<4xf32>
          memref.store %zero, %four[%i] : memref<4xf32>
          gpu.terminator
        }""",
        lambda y: y * 0,
        [(count(4),)],
        [(count(3),)],
        "other sizes",
    ),
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("sizes"))
    functions = (case.behind_a_call(name) for name, case in CASES.items())
    return project, build(project, functions, "--emit=schedule")


@pytest.mark.parametrize("name", CASES)
def test_a_wrong_size_is_refused_and_a_right_one_is_computed(built, name):
    CASES[name].check(built[1], name)


def test_no_kernel_compares_sizes(built):
    kernels = [path.read_text() for path in built[0].root.rglob("*schedule*.mlir")]
    assert kernels
    assert all("contradict" in text for text in kernels if "gpubuild_end_thread" in text)


def test_a_check_is_made_once_and_leaves_fusion_alone(project):
    body = """%p = arith.addf %x, %y : !v %q = arith.mulf %p, %y : !v
        %n = tensor.dim %z, %c0 : !v %m = tensor.dim %q, %c0 : !v
        %same = arith.cmpi eq, %n, %m : index cf.assert %same, "mine"
        %s = arith.subf %q, %z : !v %r = arith.divf %s, %x : !v"""
    chain = Case("(%x: !v, %y: !v, %z: !v) -> !v", body, None, [], [])
    project.compile(PRELUDE + chain.function("chain"), "--emit=transform", output="libchain.a")
    (text,) = (path.read_text() for path in project.root.rglob("*transform*.mlir"))
    assert re.findall(r'cf.assert %\w+, "([\w.]+)', text) == ["arith.addf", "mine"]
    assert text.count("linalg.generic") == 1
