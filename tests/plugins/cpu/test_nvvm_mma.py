"""The forms of mma that only `nvvm.mma.sync` has."""

from itertools import product

import numpy as np
import pytest

from support.fragments import a_place, as_words, b_place, c_place, sparsify, spread
from support.warps import build_library, kernel

PAIR = "vector<2xf16>"
WORDS = "memref<32x8xi32>"


def mma(name, shape, operands, sums, attributes, layouts=("row", "col")):
    """`operands` has the registers' type and how many A and B have; `sums`, those of C.

    Without `layouts` it is sparse, and its metadata follows A.
    """
    (operand, *counts), (accumulator, count) = operands, sums
    body, lists = "", []
    for x, type, size in zip("abc", (operand, operand, accumulator), (*counts, count), strict=True):
        for i in range(size):
            body += f"""%{x}{i}.at = arith.constant {i} : index
                %{x}{i}.word = memref.load %{x}[%t, %{x}{i}.at] : {WORDS}
                %{x}{i}.in = llvm.bitcast %{x}{i}.word : i32 to {type}\n"""
        lists.append(f"{x.upper()}[{', '.join(f'%{x}{i}.in' for i in range(size))}]")
    result = f"!llvm.struct<({', '.join([accumulator] * count)})>"
    if layouts:
        attributes += f"layoutA = #nvvm.mma_layout<{layouts[0]}>, "
        attributes += f"layoutB = #nvvm.mma_layout<{layouts[1]}>,"
    else:
        body += f"%e = memref.load %a[%t, %c4] : {WORDS}\n%zero = arith.constant 0 : i32\n"
        lists.append("sparseMetadata[%e] selector[%zero]")
    body += f"""%d = nvvm.mma{"" if layouts else ".sp"}.sync {" ".join(lists)} {{{attributes}
        shape = #nvvm.shape<m = {shape[0]}, n = 8, k = {shape[1]}>}}
        : ({operand}, {operand}, {accumulator}) -> {result}\n"""
    for i in range(count):
        body += f"""%d{i} = llvm.extractvalue %d[{i}] : {result}
            %d{i}.word = llvm.bitcast %d{i} : {accumulator} to i32
            memref.store %d{i}.word, %c[%t, %c{i}.at] : {WORDS}\n"""
    return kernel(name, ", ".join(f"%{x}: {WORDS}" for x in "abc"), body)


def typed(a, b, more):
    sides = zip("AB", (a, b), strict=True)
    return "".join(f"multiplicand{x}PtxType = #nvvm.mma_type<{t}>, " for x, t in sides) + more


QUARTERS = list(product(("row", "col"), ("row", "col"), ("f16", "f32")))
WRAPS = "intOverflowBehavior = #nvvm.mma_int_overflow<wrapped>,"
ORDERED = f"{WRAPS} orderedMetadata,"
ROUNDINGS = {
    "rna": "",
    "rz": ", relu = true",
    "rn": ", sat = #nvvm.sat_mode<satfinite>",
}
KERNELS = [
    mma("sparse", (16, 64), ("i32", 4, 4), ("i32", 4), typed("u8", "s8", ORDERED), layouts=()),
    *(
        kernel(
            mode,
            "%in: memref<32xf32>, %out: memref<32xi32>",
            f"""%x = memref.load %in[%t] : memref<32xf32>
            %y = nvvm.convert.float.to.tf32 %x {{rnd = #nvvm.fp_rnd_mode<{mode}>{more}}}
            memref.store %y, %out[%t] : memref<32xi32>""",
        )
        for mode, more in ROUNDINGS.items()
    ),
    mma("mixed", (16, 16), ("i32", 2, 1), ("i32", 4), typed("u8", "s8", WRAPS)),
    *(
        mma(op, (16, 128), ("i32", 2, 1), ("i32", 4), typed("b1", "b1", attribute))
        for op in ("xor_popc", "and_popc")
        for attribute in [f"b1Op = #nvvm.mma_b1op<{op}>,"]
    ),
    *(
        mma(f"{a}_{b}_{accumulator}", (8, 4), (PAIR, 2, 2), sums, "", (a, b))
        for a, b, accumulator in QUARTERS
        for sums in [(PAIR, 4) if accumulator == "f16" else ("f32", 8)]
    ),
]


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return build_library(tmp_path_factory.mktemp("nvvm"), KERNELS, targets=("cpu", "sm_100"))


def run(function, *registers):
    buffers = [np.pad(words, ((0, 0), (0, 8 - words.shape[1]))) for words in registers]
    function(*buffers)
    return buffers[2][:, : registers[2].shape[1]].copy()


def test_operands_may_differ_in_sign_and_sums_may_wrap(library):
    rng = np.random.default_rng(0)
    a, b = rng.integers(0, 256, (16, 16)), rng.integers(-128, 128, (16, 8))
    c = np.full((16, 8), 2**31 - 1)
    parts = ((a, a_place, "i8"), (b, b_place, "i8"), (c, c_place, "i32"))
    found = run(library.mixed, *(as_words(spread(*part), part[2]) for part in parts))
    np.testing.assert_array_equal(found, spread(a @ b + c, c_place, "i32").astype(np.int32))


@pytest.mark.parametrize(("name", "op"), [("xor_popc", np.not_equal), ("and_popc", np.multiply)])
def test_an_mma_of_bits_counts(library, name, op):
    a, b = np.split(np.random.default_rng(0).integers(0, 2, (24, 128), np.uint8), [16])
    words = (np.packbits(x, axis=1, bitorder="little").view(np.int32).ravel() for x in (a, b))
    of_a, of_b = (x.reshape(-1, 32).T.copy() for x in words)
    found = run(getattr(library, name), of_a, of_b, np.zeros((32, 4), np.int32))
    np.testing.assert_array_equal(found, spread(op(a[:, None], b).sum(2), c_place, "i32"))


@pytest.mark.parametrize(("of_a", "of_b", "accumulator"), QUARTERS)
def test_m8n8k4_of_f16_is_four_matmuls(library, of_a, of_b, accumulator):
    rng = np.random.default_rng(0)
    a, b, c = (rng.integers(-8, 8, (4, *shape)) for shape in ((8, 4), (4, 8), (8, 8)))
    lane, i, j = np.arange(32)[:, None], np.arange(4), np.arange(8)
    which, own, half = lane // 4 % 4, lane % 4, 4 * (lane >= 16)
    in_a = (which, own + half, i) if of_a == "row" else (which, i + half, own)
    in_b = (which, own, i + half) if of_b == "row" else (which, i, own + half)
    in_c = (which, (lane & 1) + (j & 2) + half, (j & 4) + (lane & 2) + (j & 1))
    in_c = (which, own + half, j) if accumulator == "f16" else in_c
    registers = (as_words(a[in_a], "f16"), as_words(b[in_b], "f16"), as_words(c[in_c], accumulator))
    found = run(getattr(library, f"{of_a}_{of_b}_{accumulator}"), *registers)
    np.testing.assert_array_equal(found, as_words((a @ b + c)[in_c], accumulator))


def test_a_sparse_mma_may_be_unsigned(library):
    rng = np.random.default_rng(0)
    a, b = rng.integers(0, 256, (16, 32)), rng.integers(-128, 128, (64, 8))
    dense, metadata = sparsify(rng, a, "i8", 0)
    of_a = np.column_stack([as_words(spread(a, a_place, "i8"), "i8"), metadata])
    of_b = as_words(spread(b, b_place, "i8"), "i8")
    found = run(library.sparse, of_a, of_b, np.zeros((32, 4), np.int32))
    np.testing.assert_array_equal(found, spread(dense @ b, c_place, "i32"))


ULP = 2.0**-10
LARGEST = (2 - ULP) * 2.0**127


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("rna", [1 + ULP, 1 + 2 * ULP, -1 - ULP, np.inf, np.nan]),
        ("rz", [1, 1 + ULP, 0, np.inf, np.nan]),
        ("rn", [1, 1 + 2 * ULP, -1, LARGEST, np.nan]),
    ],
)
def test_rounding_to_tf32(library, mode, expected):
    given = np.resize(np.float32([1 + ULP / 2, 1 + 1.5 * ULP, -1 - ULP / 2, np.inf, np.nan]), 32)
    out = np.zeros(32, np.int32)
    getattr(library, mode)(given, out)
    np.testing.assert_array_equal(out.view(np.float32)[:5], expected)
