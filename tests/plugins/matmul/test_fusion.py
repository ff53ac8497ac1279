"""A product shares its kernel with what comes before it and after it."""

import numpy as np
import pytest

from support.arrays import Array, Case, program
from support.products import MATMUL, counts, on_tensors, windows

FILL = """%one = arith.constant 1.0 : f32
          linalg.fill ins(%one : f32) outs(%c : !c)
"""
TAIL = """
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
WIDE, DEEP, IMAGE = "tensor<12x40xf32>", "tensor<4x6xf32>", "tensor<1x16x6x8xf32>"


def fill_and_multiply(a, b, c):
    c[...] = 1
    c += a @ b


def with_tail(a, b, c, bias):
    fill_and_multiply(a, b, c)
    c[...] = np.maximum(c, bias)


def layer(x, weights, bias, residual, out):
    sums = x.astype("f4") @ weights.T.astype("f4") + bias
    out[...] = np.maximum(sums, 0).reshape(out.shape).astype("f2") + residual


def biased_convolution(image, filter, bias, out):
    sums = np.einsum("nchwuv,fcuv->nfhw", windows(image, (3, 3), (1, 1), (1, 1)), filter)
    out[...] = abs(sums + bias[:, None, None])


CASES = {
    "on_memrefs": Case(
        [Array((5, 3)), Array((3, 4)), Array((5, 4)), Array((4,))],
        FILL + MATMUL + TAIL,
        with_tail,
        launches=1,
    ),
    "on_memrefs_that_overlap": Case(
        [Array((4, 4))] * 2 + [Array((4, 4), offset=3, within=0), Array((4,), offset=5, within=0)],
        FILL + MATMUL + TAIL,
        with_tail,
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
    "tail_in_place_of_a_split_sum": on_tensors(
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
def test_fused_products_are_right(results, name):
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
