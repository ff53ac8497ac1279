"""A matmul shares its kernel with what comes before it and after it."""

import numpy as np
import pytest

from support.arrays import Array, Case, program
from support.products import MATMUL, counts, on_tensors, windows

FILL = """%one = arith.constant 1.0 : f32
          linalg.fill ins(%one : f32) outs(%c : !c)
"""
EPILOGUE = """
  linalg.generic {iterator_types = ["parallel", "parallel"],
      indexing_maps = [affine_map<(j, i) -> (j)>, affine_map<(j, i) -> (i, j)>]}
      ins(%d : !d) outs(%c : !c) {
    ^bb0(%bias: f32, %sum: f32):
      %most = arith.maximumf %bias, %sum : f32
      linalg.yield %most : f32
  }"""
ZEROS = """%zero = arith.constant 0.0 : f32
           %empty = tensor.empty() : {0}
           %zeros = linalg.fill ins(%zero : f32) outs(%empty : {0}) -> {0}
"""
ANY3 = "tensor<?x?x?xf32>"
WIDE, DEEP, IMAGE = "tensor<12x40xf32>", "tensor<4x6xf32>", "tensor<1x16x6x8xf32>"
ROW = "tensor<6xf32>"
WINDOWED = """linalg.generic {{iterator_types = ["parallel", "reduction"], indexing_maps = [
    affine_map<(i, k) -> (i + k)>, affine_map<(i, k) -> (k)>, affine_map<(i, k) -> (i)>]}} {} {{
  ^bb0(%x: f32, %y: f32, %sum: f32):
    {}
    %scaled = arith.mulf %x, %scale : f32
    %term = arith.mulf %scaled, %y : f32
    %next = arith.addf %sum, %term : f32
    linalg.yield %next : f32
}}"""


def fill_and_multiply(a, b, c):
    c[...] = 1
    c += a @ b


def with_epilogue(a, b, c, bias):
    fill_and_multiply(a, b, c)
    c[...] = np.maximum(c, bias)


def layer(x, weights, bias, residual, out):
    sums = x.astype("f4") @ weights.T.astype("f4") + bias
    out[...] = np.maximum(sums, 0).reshape(out.shape).astype("f2") + residual


def biased_convolution(image, filter, bias, out):
    sums = np.einsum("nchwuv,fcuv->nfhw", windows(image, (3, 3), (1, 1), (1, 1)), filter)
    out[...] = abs(sums + bias[:, None, None])


def first_pixel(size, **more):
    """A convolution of stride 2, of whose result the epilogue reads one row and column."""
    pixel = "tensor<2x1x1x5xf32>"
    return on_tensors(
        [Array((2, size, size, 4)), Array((3, 3, 4, 5)), Array((2, 5))],
        ZEROS.format(pixel)
        + f"""%p = linalg.conv_2d_nhwc_hwcf {{strides = dense<2> : tensor<2xi64>}}
            ins(%ta, %tb : $a, $b) outs(%zeros : {pixel}) -> {pixel}
          %room = tensor.empty() : $c
          %r = linalg.generic {{iterator_types = ["parallel", "parallel"], indexing_maps = [
              affine_map<(n, f) -> (n, 0, 0, f)>, affine_map<(n, f) -> (n, f)>]}}
              ins(%p : {pixel}) outs(%room : $c) {{
            ^bb0(%x: f32, %_: f32):
              %y = arith.negf %x : f32
              linalg.yield %y : f32
          }} -> $c""",
        lambda a, b, out: np.negative(np.einsum("nuvc,uvcf->nf", a[:, :3, :3], b), out=out),
        **more,
    )


def scaled_by_its_first(signal, weights, out):
    out[...] = 1
    for i, k in np.ndindex(6, 3):
        out[i] += signal[i + k] * out[0] * weights[k]


CASES = {
    "on_memrefs": Case(
        [Array((5, 3)), Array((3, 4)), Array((5, 4)), Array((4,))],
        FILL + MATMUL + EPILOGUE,
        with_epilogue,
        launches=1,
    ),
    "on_memrefs_that_overlap": Case(
        [Array((4, 4))] * 2 + [Array((4, 4), offset=3, within=0), Array((4,), offset=5, within=0)],
        FILL + MATMUL + EPILOGUE,
        with_epilogue,
        launches=3,
    ),
    "widened_and_reshaped": on_tensors(
        [Array((4, 3, 24), "f16"), Array((24, 40), "f16"), Array((12, 40))],
        """%x = arith.extf %ta : $a to tensor<4x3x24xf32>
          %room = tensor.empty() : tensor<3x4x24xf32>
          %turned = linalg.transpose ins(%x : tensor<4x3x24xf32>) outs(%room : tensor<3x4x24xf32>)
            permutation = [1, 0, 2]
          %rows = tensor.collapse_shape %turned [[0, 1], [2]]
            : tensor<3x4x24xf32> into tensor<12x24xf32>
          %w = arith.extf %tb : $b to tensor<24x40xf32>
          %twos = arith.constant dense<2.0> : $c
          %r = linalg.matmul ins(%rows, %w : tensor<12x24xf32>, tensor<24x40xf32>)
            outs(%twos : $c) -> $c""",
        lambda a, b, out: np.add(a.swapaxes(0, 1).reshape(12, 24) @ b, 2, out=out),
        launches=2,
    ),
    "half_layer": on_tensors(
        [Array((12, 24), "f16"), Array((40, 24), "f16"), Array((40,))]
        + [Array((3, 4, 40), "f16")] * 2,
        ZEROS.format(WIDE)
        + f"""%room = tensor.empty() : tensor<24x40xf16>
          %turned = linalg.transpose ins(%tb : $b) outs(%room : tensor<24x40xf16>)
            permutation = [1, 0]
          %x = arith.extf %ta : $a to tensor<12x24xf32>
          %w = arith.extf %turned : tensor<24x40xf16> to tensor<24x40xf32>
          %p = linalg.matmul ins(%x, %w : tensor<12x24xf32>, tensor<24x40xf32>)
            outs(%zeros : {WIDE}) -> {WIDE}
          %bias = linalg.broadcast ins(%tc : $c) outs(%empty : {WIDE}) dimensions = [0]
          %biased = arith.addf %p, %bias : {WIDE}
          %none = arith.constant dense<0.0> : {WIDE}
          %active = arith.maximumf %biased, %none : {WIDE}
          %split = tensor.expand_shape %active [[0, 1], [2]] output_shape [3, 4, 40]
            : {WIDE} into tensor<3x4x40xf32>
          %half = arith.truncf %split : tensor<3x4x40xf32> to $d
          %r = arith.addf %half, %td : $d""",
        layer,
        launches=1,
    ),
    "biased_convolution": on_tensors(
        [Array((1, 8, 8, 10)), Array((16, 8, 3, 3)), Array((16,)), Array((1, 16, 6, 8))],
        f"""%empty = tensor.empty() : {IMAGE}
          %bias = linalg.broadcast ins(%tc : $c) outs(%empty : {IMAGE}) dimensions = [0, 2, 3]
          %p = linalg.conv_2d_nchw_fchw ins(%ta, %tb : $a, $b) outs(%bias : $d) -> $d
          %r = math.absf %p : $d""",
        biased_convolution,
        launches=1,
    ),
    "epilogue_in_place_of_a_split_sum": on_tensors(
        [Array((3, 900)), Array((900,)), Array((3,)), Array((3,))],
        """%p = linalg.matvec ins(%ta, %tb : $a, $b) outs(%tc : $c) -> $c
          %r = linalg.generic {iterator_types = ["parallel"],
              indexing_maps = [affine_map<(i) -> (i)>]} outs(%p : $c) {
            ^bb0(%x: f32):
              %y = arith.mulf %x, %x : f32
              linalg.yield %y : f32
          } -> $c""",
        lambda a, b, c, out: np.square(c + a @ b, out=out),
    ),
    "dynamic_reshapes_on_both_sides": on_tensors(
        [
            Array((24, 6), dynamic=True),
            Array((4, 10), dynamic=True),
            Array((2, 3, 6, 10), dynamic=True),
        ],
        f"""%k = tensor.dim %tb, %c0 : $b
          %n = tensor.dim %tb, %c1 : $b
          %m = tensor.dim %ta, %c1 : $a
          %all = tensor.dim %ta, %c0 : $a
          %batch = arith.divui %all, %k : index
          %room = tensor.empty(%m, %all) : $a
          %turned = linalg.transpose ins(%ta : $a) outs(%room : $a) permutation = [1, 0]
          %x = tensor.expand_shape %turned [[0], [1, 2]] output_shape [%m, %batch, %k]
            : $a into {ANY3}
          %zero = arith.constant 0.0 : f32
          %empty = tensor.empty(%m, %batch, %n) : {ANY3}
          %zeros = linalg.fill ins(%zero : f32) outs(%empty : {ANY3}) -> {ANY3}
          %p = linalg.contract indexing_maps = [affine_map<(m, b, n, k) -> (m, b, k)>,
              affine_map<(m, b, n, k) -> (k, n)>, affine_map<(m, b, n, k) -> (m, b, n)>]
            ins(%x, %tb : {ANY3}, $b) outs(%zeros : {ANY3}) -> {ANY3}
          %half = arith.divui %m, %c2 : index
          %two = arith.divui %m, %half : index
          %split = tensor.expand_shape %p [[0, 1], [2], [3]] output_shape [%two, %half, %batch, %n]
            : {ANY3} into $c
          %r = arith.negf %split : $c""",
        lambda a, b, out: np.negative((a.T.reshape(6, 6, 4) @ b).reshape(out.shape), out=out),
        launches=1,
    ),
    "transposed_by_its_epilogue": on_tensors(
        [Array((12, 24)), Array((24, 40)), Array((12, 40)), Array((40, 12))],
        """%p = linalg.matmul ins(%ta, %tb : $a, $b) outs(%tc : $c) -> $c
          %room = tensor.empty() : $d
          %r = linalg.transpose ins(%p : $c) outs(%room : $d) permutation = [1, 0]""",
        lambda a, b, c, out: np.copyto(out, (c + a @ b).T),
        launches=1,
    ),
    "pixels_split_by_its_epilogue": on_tensors(
        [Array((1, 8, 8, 10)), Array((16, 8, 3, 3)), Array((1, 16, 2, 3, 8))],
        ZEROS.format(IMAGE)
        + f"""%p = linalg.conv_2d_nchw_fchw ins(%ta, %tb : $a, $b) outs(%zeros : {IMAGE}) -> {IMAGE}
          %split = tensor.expand_shape %p [[0], [1], [2, 3], [4]] output_shape [1, 16, 2, 3, 8]
            : {IMAGE} into $c
          %r = math.absf %split : $c""",
        lambda a, b, out: biased_convolution(a, b, np.zeros(16), out.reshape(1, 16, 6, 8)),
        launches=1,
    ),
    "window_as_large_as_its_image": first_pixel(3, launches=1),
    "window_smaller_than_its_image": first_pixel(4),
    "operand_that_is_the_start_of_a_signal": on_tensors(
        [Array((9,)), Array((5, 6)), Array((6,))],
        ZEROS.format(ROW)
        + """%room = tensor.empty() : tensor<1x5xf32>
          %frames = linalg.generic {iterator_types = ["parallel", "parallel"],
              indexing_maps = [affine_map<(i, k) -> (i + k)>, affine_map<(i, k) -> (i, k)>]}
              ins(%ta : $a) outs(%room : tensor<1x5xf32>) {
            ^bb0(%x: f32, %_: f32):
              linalg.yield %x : f32
          } -> tensor<1x5xf32>
          %frame = tensor.collapse_shape %frames [[0, 1]] : tensor<1x5xf32> into tensor<5xf32>
          %r = linalg.vecmat ins(%frame, %tb : tensor<5xf32>, $b) outs(%zeros : $c) -> $c""",
        lambda a, b, out: np.matmul(a[:5], b, out=out),
    ),
    "operand_from_an_op_with_two_outputs": on_tensors(
        [Array((4, 5)), Array((5, 6)), Array((4, 6))],
        ZEROS.format(DEEP)
        + """%room = tensor.empty() : $a
          %both:2 = linalg.generic {iterator_types = ["parallel", "parallel"],
              indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (i, k)>]}
              outs(%ta, %room : $a, $a) {
            ^bb0(%x: f32, %_: f32):
              linalg.yield %x, %zero : f32, f32
          } -> ($a, $a)
          %p = linalg.matmul ins(%both#0, %tb : $a, $b) outs(%zeros : $c) -> $c
          %r = linalg.matmul ins(%both#1, %tb : $a, $b) outs(%p : $c) -> $c""",
        np.matmul,
    ),
    "body_that_loads_what_is_stored_before_the_epilogue": Case(
        [Array((6,))],
        f"""%signal = arith.constant dense<[1., 2., 3., 4., 5., 6., 7., 8.]> : tensor<8xf32>
          %weights = arith.constant dense<[1., 0., 2.]> : tensor<3xf32>
          {ZEROS.format(ROW)}
          %p = """
        + WINDOWED.format(
            f"ins(%signal, %weights : tensor<8xf32>, tensor<3xf32>) outs(%zeros : {ROW})",
            "%scale = memref.load %a[%c0] : !a",
        )
        + f""" -> {ROW}
          %big = arith.constant 1000.0 : f32
          memref.store %big, %a[%c0] : !a
          %r = arith.negf %p : {ROW}
          bufferization.materialize_in_destination %r in writable %a : ({ROW}, !a) -> ()""",
        lambda a: np.multiply(np.arange(7, 25, 3), -a[0], out=a),
    ),
    "body_that_loads_its_filled_output": Case(
        [Array((8,)), Array((3,)), Array((6,))],
        FILL
        + WINDOWED.format(
            "ins(%a, %b : !a, !b) outs(%c : !c)", "%scale = memref.load %c[%c0] : !c"
        ),
        scaled_by_its_first,
    ),
    "both_operands_broadcast_along_the_depth": on_tensors(
        [Array((4,)), Array((6,)), Array((4, 6))],
        ZEROS.format(DEEP)
        + """%e = tensor.empty() : tensor<4x5xf32>
          %x = linalg.broadcast ins(%ta : $a) outs(%e : tensor<4x5xf32>) dimensions = [1]
          %f = tensor.empty() : tensor<5x6xf32>
          %y = linalg.broadcast ins(%tb : $b) outs(%f : tensor<5x6xf32>) dimensions = [0]
          %r = linalg.matmul ins(%x, %y : tensor<4x5xf32>, tensor<5x6xf32>)
            outs(%zeros : $c) -> $c""",
        lambda a, b, out: np.multiply(np.outer(a, b), 5, out=out),
    ),
    "residual_that_is_its_operand": on_tensors(
        [Array((12, 40)), Array((40, 40)), Array((12, 40))],
        ZEROS.format(WIDE)
        + """%x = arith.negf %ta : $a
          %p = linalg.matmul ins(%x, %tb : $a, $b) outs(%zeros : $c) -> $c
          %y = arith.addf %p, %x : $c
          %r = linalg.matmul ins(%y, %tb : $a, $b) outs(%zeros : $c) -> $c""",
        lambda a, b, out: np.matmul(-a @ b - a, b, out=out),
        launches=3,
    ),
    "carried_by_a_loop": on_tensors(
        [Array((4, 6)), Array((6, 6)), Array((4, 6))],
        ZEROS.format(DEEP)
        + """%r = scf.for %i = %c0 to %c3 step %c1 iter_args(%h = %ta) -> $c {
            %p = linalg.matmul ins(%h, %tb : $a, $b) outs(%zeros : $c) -> $c
            %n = arith.subf %h, %p : $c
            scf.yield %n : $c
          }""",
        lambda a, b, out: np.copyto(out, a @ np.linalg.matrix_power(np.eye(6) - b, 3)),
    ),
    "read_twice": on_tensors(
        [Array((4, 5)), Array((5, 6)), Array((4, 6))],
        ZEROS.format(DEEP)
        + """%p = linalg.matmul ins(%ta, %tb : $a, $b) outs(%zeros : $c) -> $c
          %n = arith.negf %p : $c
          %q = linalg.matmul ins(%ta, %tb : $a, $b) outs(%n : $c) -> $c
          %r = arith.subf %q, %p : $c""",
        lambda a, b, out: np.negative(a @ b, out=out),
        launches=2,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_fused_matmuls_are_right(results, name):
    results.check(name)


@pytest.mark.parametrize("name", ["half_layer", "biased_convolution"])
def test_they_are_still_tiled(results, name):
    assert counts(results, name)["shared_accesses"] > 0


def test_widened_halves_reach_tensor_cores_unless_fusion_is_off(project):
    project.write("main.mlir", program({"layer": CASES["widened_and_reshaped"]}))
    for fuse in ("true", "false"):
        flags = ("--target=compute_80", f"--set=stage.transform.fuse={fuse}")
        shown = project.gpubuild("inspect", "main.mlir", *flags).stdout
        assert ("tensor cores" in shown) == (fuse == "true")
