"""Tiled products match NumPy on the cpu device, with no race and no bank conflict."""

import pytest

from support.arrays import Array, Case
from support.products import accumulate, contraction, convolution, counts, matmul

NCHW = {"n": 2, "c": 3, "f": 20, "h": 5, "w": 7, "u": 3, "v": 3}
NHWC = {"n": 1, "c": 8, "f": 24, "h": 6, "w": 6, "u": 2, "v": 2}
VIEWS = [{"strides": (41, 1), "offset": 1}, {"strides": (2, 80)}, {"strides": (48, 1), "offset": 2}]

CASES = {
    "odd_halves": matmul(67, 45, 131, "f16"),
    "both_transposed": contraction(
        "bkm,nk->bmn", {"b": 2, "m": 24, "n": 40, "k": 72}, "f16", "f32"
    ),
    "strided_views": matmul(35, 43, 39, arrays=VIEWS),
    "bytes": contraction("mk,nk->nm", {"m": 40, "n": 33, "k": 48}, "i8", "i32"),
    "even_halves": matmul(50, 70, 76, "f16"),
    "odd_floats": matmul(65, 45, 99),
    "doubles": matmul(34, 38, 37, "f64"),
    "strided_nchw": convolution("conv_2d_nchw_fchw", "nchw,fcuv->nfhw", NCHW, stride=2),
    "dilated_nhwc": convolution("conv_2d_nhwc_hwcf", "nhwc,uvcf->nhwf", NHWC, "f16", dilation=2),
    "loops_on_flat_buffers": Case(
        [Array((36 * 33,)), Array((33 * 40,)), Array((36, 40))],
        """affine.for %i = 0 to 36 { affine.for %j = 0 to 40 { affine.for %k = 0 to 33 {
             %x = affine.load %a[%i * 33 + %k] : !a
             %y = affine.load %b[(32 - %k) * 40 + %j] : !b
             %z = affine.load %c[%i, %j] : !c
             %s = math.fma %x, %y, %z : f32
             affine.store %s, %c[%i, %j] : !c
           } } }""",
        lambda a, b, c: accumulate("mk,kn->mn")(a.reshape(36, 33), b.reshape(33, 40)[::-1], c),
        inputs=2,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_a_product_is_tiled_and_right(results, name):
    results.check(name)
    counted = counts(results, name)
    assert counted["shared_accesses"] > 0
    assert counted["bank_conflicts"] == 0


@pytest.mark.parametrize("name", ["even_halves", "odd_floats"])
def test_rows_that_are_not_aligned_to_16_bytes_are_still_read_side_by_side(results, name):
    counted = counts(results, name)
    assert counted["transactions"] < 2.2 * counted["fewest_transactions"]
