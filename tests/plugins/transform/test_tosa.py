"""TOSA's ops give what the specification says, also for unsigned types and dynamic sizes."""

import math
from dataclasses import replace

import numpy as np
import pytest

from support import tosa
from support.tensor_programs import Case, check_library
from support.tosa import Constant, arrays, op

random = np.random.default_rng(1)


def floats(*shape):
    return random.normal(size=shape).astype("f")


def integers(dtype, *shape):
    limits = np.iinfo(dtype)
    return random.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def one(value, dtype):
    """An operand that is not a constant."""
    return np.array([value], dtype)


def less(array, zero):
    return array.astype("i") - zero


def dynamic(cases):
    return {name: replace(case, dynamic=True) for name, case in cases.items()}


A, B, CUBE = floats(3, 4), floats(3, 4), floats(2, 3, 4)
U, V, WORDS = integers("B", 3, 4), integers("B", 3, 4), integers("i", 3, 4)
BYTES, HALVES = integers("b", 3, 4), integers("h", 3, 4)
ODD = np.array([[np.nan, -np.inf, 1], [-np.inf] * 3, [np.nan] * 3], "f")
IGNORE = "nan_mode = #tosa.nan_mode<IGNORE>"
ROWS = "axis = 1 : i32"


def rescale(values, multipliers, shifts, zeros, dtype, rounding, unsigned=(False, False)):
    """Tensors that are said to be unsigned are still signless."""
    source, target = (
        np.dtype(type).char.upper() if flag else type
        for type, flag in zip((values.dtype, dtype), unsigned, strict=True)
    )
    wide = values.view(source).astype(np.int64) - zeros[0]
    result = tosa.scaled(wide, multipliers, shifts, rounding == "DOUBLE") + zeros[1]
    operands = [values, np.array(multipliers, "i"), np.array(shifts, "b")]
    operands += [one(zeros[0], source).view(values.dtype), one(zeros[1], target).view(dtype)]
    flags = zip(("input_unsigned", "output_unsigned"), unsigned, strict=True)
    flags = [("scale32", True), ("per_channel", len(shifts) > 1), *flags]
    attributes = "".join(f"{name} = {str(flag).lower()}, " for name, flag in flags)
    attributes += f"rounding_mode = #tosa.rounding_mode<{rounding}_ROUND>"
    return op("rescale", operands, tosa.saturated(result, target).view(dtype), attributes)


def elementwise():
    shifts, table = U.astype("i") % 32, integers("h", 513) // 4
    below, entries = (less(HALVES, -32768)) >> 7, table.astype("i")
    last_bit = (shifts > 0) & (WORDS >> np.maximum(shifts - 1, 0))
    extremes = np.array([-np.inf, -300, -2.5, 1.5, 200.5, 65504], "e")
    return {
        "erf": op("erf", [A], np.vectorize(math.erf)(A).astype("f")),
        "stretched": op("sub", [A[:, :1].copy(), B[:1]], A[:, :1] - B[:1], dynamic=True),
        "maximum": op("maximum", [U, V], np.maximum(U, V)),
        "greater": op("greater", [U, V], U > V),
        "clamp": op("clamp", [U], np.clip(U, 9, 200), "min_val = 9 : ui8, max_val = 200 : ui8"),
        "shift": op(
            "arithmetic_right_shift", [WORDS, shifts], (WORDS >> shifts) + last_bit, "round = true"
        ),
        "mul": op(
            "mul",
            [WORDS >> 12, WORDS >> 10, one(12, "b")],
            tosa.scaled(WORDS >> 12, WORDS >> 10, 12).astype("i"),
        ),
        "negate": op(
            "negate", [BYTES, one(3, "b"), one(-5, "b")], tosa.saturated(-5 - less(BYTES, 3), "b")
        ),
        "to_unsigned": op("cast", [extremes], np.array([0, 0, 0, 2, 200, 255], "B")),
        "to_word": op("cast", [extremes], np.array([-(2**31), -300, -2, 2, 200, 65504], "i")),
        "from_unsigned": op("cast", [U], U.astype("f")),
        "table": op(
            "table",
            [HALVES, table],
            (entries[below] << 7) + (entries[below + 1] - entries[below]) * (HALVES & 127),
        ),
        "channels": rescale(WORDS >> 2, [1500000000] * 4, [52, 53, 54, 55], (0, 5), "b", "DOUBLE"),
        "rescale_in": rescale(BYTES, [1 << 30], [30], (130, -3), "b", "INEXACT", (True, False)),
        "rescale_out": rescale(HALVES, [1 << 30], [30], (0, 32768), "h", "SINGLE", (False, True)),
    }


def reductions():
    many = np.ones((2, 3000), "e")
    return dynamic(
        {
            "infinities": op("reduce_max", [ODD], ODD.max(1, keepdims=True), ROWS),
            "ignoring": op(
                "reduce_min", [ODD], np.fmin.reduce(ODD, 1)[:, None], f"{ROWS}, {IGNORE}"
            ),
            "unsigned": op("reduce_max", [U], U.max(1, keepdims=True), ROWS),
            "halves": op("reduce_sum", [many], np.full((2, 1), 3000, "e"), ROWS),
            "every": op("reduce_all", [A > -1], (A > -1).all(1, keepdims=True), ROWS),
            "first_nan": op("argmax", [ODD[:, ::-1].copy()], np.array([2, 0, 0], "i"), ROWS),
            "no_nan": op("argmax", [ODD], np.array([2, 0, 0], "i"), f"{ROWS}, {IGNORE}"),
        }
    )


def contractions():
    image, weights, bias = integers("B", 2, 5, 6, 3), integers("B", 4, 3, 2, 3), WORDS[0] >> 20
    zeros, real = [one(130, "B"), one(120, "B")], (less(image, 130), less(weights, 120))
    slide = {"stride": [2, 1], "pad": [1, 1, 0, 2], "dilation": [1, 2]}
    pool = {"kernel": [3, 2], "stride": [2, 1], "pad": [1, 1, 0, 1]}
    words, depth = ", acc_type = i32", integers("B", 3, 2, 3, 2)
    return dynamic(
        {
            "matmul": op(
                "matmul", [U[None], V.T[None].copy(), *zeros], less(U, 130)[None] @ less(V, 120).T
            ),
            "convolution": op(
                "conv2d",
                [image, weights, bias[:1], *zeros],
                tosa.convolution(*real, **slide) + bias[0],
                arrays(**slide) + words,
            ),
            "depthwise": op(
                "depthwise_conv2d",
                [image, depth, bias[:1], *zeros],
                tosa.depthwise_convolution(real[0], less(depth, 120), **slide) + bias[0],
                arrays(**slide) + words,
            ),
            "transposed": op(
                "transpose_conv2d",
                [image, weights, bias, *zeros],
                tosa.transposed_convolution(*real, [2, 3], [1, 0, -1, 2]) + bias,
                arrays(stride=[2, 3], out_pad=[1, 0, -1, 2]) + words,
            ),
            "average": op(
                "avg_pool2d",
                [image, *zeros],
                tosa.average_pool(image, **pool, zero_points=(130, 120)),
                arrays(**pool) + words,
            ),
            "maximum": op(
                "max_pool2d", [image], tosa.windows(image, **pool).max(0), arrays(**pool)
            ),
        }
    )


def layouts():
    picks, rows, updated = np.array([[2, 0], [1, 2]], "i"), floats(2, 2, 4), CUBE.copy()
    np.put_along_axis(updated, picks[..., None], rows, 1)
    doubled, spectrum = ([4, 2, 4, 2], [-1, -1], [1, 1]), np.fft.rfft2(CUBE[:, :2])

    def resize(image, mode):
        expected = tosa.resized(image, *doubled, mode == "BILINEAR")
        return op("resize", [image, *doubled], expected, f"mode = #tosa.resize_mode<{mode}>")

    return dynamic(
        {
            "reshape": op("reshape", [CUBE, [2, -1, 2]], CUBE.reshape(2, -1, 2)),
            "slice": op("slice", [CUBE, [0, 1, 1], [-1, -1, 2]], CUBE[:, 1:, 1:3]),
            "tile": op("tile", [CUBE, [2, 1, 3]], np.tile(CUBE, (2, 1, 3))),
            "reverse": op("reverse", [CUBE], CUBE[:, ::-1], ROWS),
            "concat": op("concat", [U, V], np.hstack([U, V]), ROWS),
            "pad": op(
                "pad", [U, [1, 1, 1, 1], Constant(200, "B")], np.pad(U, 1, constant_values=200)
            ),
            "gather": op("gather", [CUBE, picks], np.take_along_axis(CUBE, picks[..., None], 1)),
            "scatter": op("scatter", [CUBE, picks, rows], updated),
            "bilinear": resize(BYTES.reshape(1, 3, 4, 1), "BILINEAR"),
            "nearest": resize(CUBE[None], "NEAREST_NEIGHBOR"),
            "fourier": Case(
                """
            %x, %y = tosa.rfft2d %a : ($a) -> ($r, $r)
            %r = tosa.sub %x, %y : ($r, $r) -> $r""",
                [CUBE[:, :2].copy()],
                (spectrum.real - spectrum.imag).astype("f"),
            ),
        }
    )


PRELUDE = """
!any = tensor<*xf32>
!one = !tosa.shape<1>
!level = tensor<3x4x!quant.uniform<u8:f32, 0.5:100>>
tosa.variable @total = dense<1.5> : tensor<3x4xf32>
"""


def programs():
    branch = """
        %r = "tosa.cond_if"(%c, %a, %b) ({
        ^bb0(%x: $a, %y: $a):
          %sum = tosa.add %x, %y : ($a, $a) -> !any
          tosa.yield %sum : !any
        }, {
        ^bb0(%x: $a, %y: $a):
          tosa.yield %y : $a
        }) : ($c, $a, $a) -> $r"""
    return {
        "taken": Case(branch, [A, B, one(True, bool)], A + B, dynamic=True),
        "not_taken": Case(branch, [A, B, np.array(False)], B),
        "loop": Case(
            """
            %n, %r = "tosa.while_loop"(%b, %a) ({
            ^bb0(%left: $b, %x: $a):
              %more = tosa.cast %left : ($b) -> tensor<1xi1>
              tosa.yield %more : tensor<1xi1>
            }, {
            ^bb0(%left: $b, %x: $a):
              %one = "tosa.const"() {values = dense<1> : $b} : () -> $b
              %fewer = tosa.sub %left, %one : ($b, $b) -> $b
              %longer = tosa.concat %x, %a {axis = 0 : i32} : ($a, $a) -> $a
              tosa.yield %fewer, %longer : $b, $a
            }) : ($b, $a) -> ($b, $a)""",
            [A, one(2, "i")],
            np.tile(A, (3, 1)),
            dynamic=True,
        ),
        "variable": Case(
            """
            %old = tosa.variable_read @total : $a
            tosa.variable_write @total, %a : $a
            %new = tosa.variable_read @total : $a
            %r = tosa.sub %new, %old : ($a, $a) -> $a""",
            [A],
            A - 1.5,
        ),
        "shapes": Case(
            """
            %rows = tosa.dim %a {axis = 0 : i32} : ($a) -> !one
            %columns = tosa.dim %a {axis = 1 : i32} : ($a) -> !one
            %half = tosa.log2_ceil_shape %columns : (!one) -> !one
            %count = tosa.mul_shape %rows, %half : (!one, !one) -> !one
            %shape = tosa.concat_shape %half, %count : (!one, !one) -> !tosa.shape<2>
            %moved = tosa.reshape %a, %shape : ($a, !tosa.shape<2>) -> !any
            %r = tosa.abs %moved : (!any) -> $r""",
            [A],
            abs(A).reshape(2, 6),
            dynamic=True,
        ),
        "quantized": Case(
            """
            %x = quant.qcast %a : $a to !level
            %y = "tosa.const"() {values = dense<130> : tensor<3x4xui8>} : () -> !level
            %z = tosa.minimum %x, %y : (!level, !level) -> !level
            %r = quant.dcast %z : !level to $r""",
            [np.round(A * 20)],
            np.clip(np.round(A * 20), -50, 15),
        ),
        "block_scaled": Case(
            """
            %x = tosa.cast %a : ($a) -> tensor<1x2x64xf8E5M2>
            %s = arith.constant dense<[[[1.0, 2.0], [4.0, 0.5]]]> : tensor<1x2x2xf8E8M0FNU>
            %r = tosa.matmul_t_block_scaled %x, %s, %x, %s
                {block_size = #tosa.block_size<BLOCK_SIZE_32>}
                : (tensor<1x2x64xf8E5M2>, tensor<1x2x2xf8E8M0FNU>,
                   tensor<1x2x64xf8E5M2>, tensor<1x2x2xf8E8M0FNU>) -> $r""",
            [np.ones((1, 2, 64), "f")],
            32 * np.array([[[5, 5], [5, 16.25]]], "f"),
        ),
    }


@pytest.mark.parametrize("cases", [elementwise, reductions, contractions, layouts, programs])
def test_ops_give_what_the_specification_says(tmp_path, cases):
    check_library(tmp_path, cases(), PRELUDE)


def test_a_convolution_takes_in_its_bias_and_its_activation(project):
    image, zero = "tensor<1x8x8x4xf32>", "tensor<1xf32>"
    done = project.run(f"""
        func.func @layer(%x: {image}, %w: tensor<4x1x1x4xf32>, %b: tensor<4xf32>) -> {image} {{
          %z = "tosa.const"() {{values = dense<0.0> : {zero}}} : () -> {zero}
          %y = tosa.conv2d %x, %w, %b, %z, %z
              {{{arrays(stride=[1, 1], pad=[0] * 4, dilation=[1, 1])}, acc_type = f32}}
              : ({image}, tensor<4x1x1x4xf32>, tensor<4xf32>, {zero}, {zero}) -> {image}
          %r = tosa.clamp %y {{min_val = 0.0 : f32, max_val = 9.0 : f32}} : ({image}) -> {image}
          return %r : {image}
        }}
        func.func @main() {{
          %x = arith.constant dense<1.0> : tensor<4xf32>
          %i = arith.constant dense<0.5> : {image}
          %w = arith.constant dense<3.0> : tensor<4x1x1x4xf32>
          %r = call @layer(%i, %w, %x) : ({image}, tensor<4x1x1x4xf32>, tensor<4xf32>) -> {image}
          %c0 = arith.constant 0 : index
          %v = tensor.extract %r[%c0, %c0, %c0, %c0] : {image}
          vector.print %v : f32
          return
        }}""")
    launched = [event["name"] for event in done.trace if event["op"] == "launch"]
    assert (done.stdout, sum(name.startswith("layer") for name in launched)) == ("7\n", 1)


def test_a_reshape_that_changes_nothing_keeps_its_sizes_in_its_branch(project):
    rows = "tensor<?x3xf32>"
    done = project.run(f"""
        func.func @f(%x: {rows}, %reshapes: i1) -> {rows} {{
          %y = scf.if %reshapes -> {rows} {{
            %s = tosa.const_shape {{values = dense<[-1, 3]> : tensor<2xindex>}}
                : () -> !tosa.shape<2>
            %r = tosa.reshape %x, %s : ({rows}, !tosa.shape<2>) -> {rows}
            scf.yield %r : {rows}
          }} else {{
            scf.yield %x : {rows}
          }}
          %sum = tosa.add %x, %y : ({rows}, {rows}) -> {rows}
          return %sum : {rows}
        }}
        func.func @main() {{
          %yes = arith.constant true
          %c1 = arith.constant 1 : index
          %k = arith.constant dense<[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]> : tensor<2x3xf32>
          %x = tensor.cast %k : tensor<2x3xf32> to {rows}
          %r = call @f(%x, %yes) : ({rows}, i1) -> {rows}
          %v = tensor.extract %r[%c1, %c1] : {rows}
          vector.print %v : f32
          return
        }}""")
    assert done.stdout == "10\n"


def test_a_shape_may_be_defined_in_a_block_that_is_written_later(project):
    done = project.run("""
        func.func @main() {
          %c1 = arith.constant 1 : index
          %x = arith.constant dense<[[3, 4]]> : tensor<1x2xi32>
          cf.br ^define
        ^use:
          %r = tosa.reshape %x, %s : (tensor<1x2xi32>, !tosa.shape<1>) -> tensor<2xi32>
          %v = tensor.extract %r[%c1] : tensor<2xi32>
          vector.print %v : i32
          return
        ^define:
          %s = tosa.const_shape {values = dense<2> : tensor<1xindex>} : () -> !tosa.shape<1>
          cf.br ^use
        }""")
    assert done.stdout == "4\n"


@pytest.mark.parametrize(
    ("type", "problem"), [("*xf32", "needs to know the rank"), ("4xi32", "is not defined for i32")]
)
def test_what_has_no_meaning_is_refused_by_name(project, type, problem):
    assert f"`tosa.exp` {problem}" in project.refusal(
        f"""
        func.func @f(%x: tensor<{type}>) -> tensor<{type}> {{
          %r = tosa.exp %x : (tensor<{type}>) -> tensor<{type}> // HERE
          return %r : tensor<{type}>
        }}""",
        output="lib.so",
    )


def test_a_shape_that_leaves_tosa_is_refused(project):
    source = """
        func.func @f(%x: tensor<?xf32>) -> !tosa.shape<1> {
          %s = tosa.dim %x {axis = 0 : i32} : (tensor<?xf32>) -> !tosa.shape<1>
          return %s : !tosa.shape<1> // HERE
        }"""
    assert "cannot take a `!tosa.shape`" in project.refusal(source, output="lib.so")
