"""Computations and conversions that MLIR's sparsifier would leave on the host, or get wrong."""

import numpy as np
import pytest

from support.sparse_formats import Format, random_matrix

CSR, CSC, DCSR, PAIRS, HEAP, BSR = map(Format, ("csr", "csc", "dcsr", "pairs", "heap", "bsr"))
RNG = np.random.default_rng(0)
A, B = (random_matrix(RNG, (12, 20), density).astype(np.float32) for density in (0.3, 1))
A[3], A[4], A[:, ::2] = 0, -1, 0
FULL = np.vstack([-abs(B[:1]), A[1:]])

# The formats and loops of the operands, the body, the operands, and NumPy's answer.
COMPUTATIONS = {
    "residual": (
        [(HEAP, "ij"), (None, "kj"), (None, "ik")],
        "%t = arith.mulf %x0, %x1 : f32 %r = arith.subf %x2, %t : f32",
        [A, B, B[:, :12].copy()],
        B[:, :12] - A @ B.T,
    ),
    "weighted": (
        [(PAIRS, "ij"), (None, "kj"), (None, "j")],
        "%t = arith.mulf %x0, %x1 : f32 %u = arith.mulf %t, %x0 : f32"
        " %r = arith.addf %u, %x2 : f32",
        [A, B, B[0]],
        B[0] + (A * A).sum(0) * B.sum(0),
    ),
    "largest": (
        [(CSC, "ij"), (None, "i")],
        "%r = arith.maximumf %x0, %x1 : f32",
        [FULL, np.full(12, -9, np.float32)],
        FULL.max(1),
    ),
    "pointwise": (
        [(HEAP, "ij"), (BSR, "ij"), (None, "ji")],
        "%r = arith.maximumf %x0, %x1 : f32",
        [A, FULL, B.T.copy()],
        np.maximum(A, FULL).T,
    ),
}
MASK = """%t = arith.mulf %x0, %x1 : f32
    %zero = arith.constant 0.0 : f32
    %r = arith.maximumf %t, %zero : f32"""
PRODUCT = "%t = arith.mulf %x0, %x1 : f32 %r = arith.addf %x2, %t : f32"
CONVERSIONS = {
    "repeats": (HEAP, BSR),
    "groups": (CSC, Format("two_four", "f16")),
    "narrow": (CSR, Format("csr", "i32", (8, 8))),
}


def computation(name, operands, body):
    types = [f.type() if f else f"tensor<{'?x' * len(own)}f32>" for f, own in operands]
    loops = sorted({loop for _, own in operands for loop in own})
    maps = [f"affine_map<({','.join(loops)}) -> ({','.join(own)})>" for _, own in operands]
    kinds = ['"parallel"' if loop in operands[-1][1] else '"reduction"' for loop in loops]
    *inputs, out = names = [f"%a{n}" for n in range(len(types))]
    return f"""
    func.func @{name}({", ".join(map("{}: {}".format, names, types))}) -> {types[-1]} {{
      %0 = linalg.generic {{indexing_maps = [{",".join(maps)}],
                            iterator_types = [{",".join(kinds)}]}}
          ins({", ".join(inputs)} : {", ".join(types[:-1])}) outs({out} : {types[-1]}) {{
      ^bb0({", ".join(f"%x{n}: f32" for n in range(len(types)))}):
        {body}
        linalg.yield %r : f32
      }} -> {types[-1]}
      return %0 : {types[-1]}
    }}"""


def conversion(name, source, result):
    return f"""
    func.func @{name}(%a: {source.type()}) -> {result.type()} {{
      %r = sparse_tensor.convert %a : {source.type()} to {result.type()}
      return %r : {result.type()}
    }}"""


@pytest.fixture(scope="module")
def library(build_library):
    functions = [computation(name, *case[:2]) for name, case in COMPUTATIONS.items()]
    functions += [conversion(name, *formats) for name, formats in CONVERSIONS.items()]
    functions.append(computation("gram", [(CSR, "ki"), (CSR, "kj"), (PAIRS, "ij")], PRODUCT))
    functions.append(computation("mask", [(DCSR, "ij"), (None, "ji"), (DCSR, "ij")], MASK))
    return build_library("".join(functions))


@pytest.mark.parametrize("name", COMPUTATIONS)
def test_a_dense_result_agrees_with_numpy(library, name):
    operands, _, arrays, expected = COMPUTATIONS[name]
    pairs = zip(operands, arrays, strict=True)
    parts = [part for (f, _), array in pairs for part in (f.parts(array) if f else [array])]
    np.testing.assert_equal(library.call(name, parts, [(np.float32, expected.ndim)]), [expected])
    assert library.count("launch", name=f"{name}_{'densify' if name == 'pointwise' else 'scatter'}")


def test_a_result_with_its_inputs_pattern_is_a_kernel_over_any_levels(library):
    parts = DCSR.parts(A)
    result = library.call("mask", [*parts, B.T.copy(), *parts], DCSR.part_types())
    np.testing.assert_equal(result, [*parts[:-1], np.maximum(DCSR.parts(A * B)[-1], 0)])
    assert library.count("launch", name="mask_locate")


def test_spgemm_takes_any_formats_and_adds_to_its_output(library):
    a, old = abs(A), np.eye(20)
    result = library.call("gram", [*2 * CSR.parts(a), *PAIRS.parts(old)], PAIRS.part_types())
    np.testing.assert_equal(result, PAIRS.parts(old + a.T @ a))
    assert library.count("library", name="spgemm") == 1


@pytest.mark.parametrize("matrix", [A, 0 * A], ids=["some", "none"])
@pytest.mark.parametrize("name", CONVERSIONS)
def test_a_conversion_gives_scipys_arrays(library, name, matrix):
    source, result = CONVERSIONS[name]
    converted = library.call(name, source.parts(matrix), result.part_types())
    np.testing.assert_equal(converted, result.parts(matrix))


def test_neighbours_that_repeat_are_all_summed(library):
    parts = [2, 2, *np.array([[1, 1, 0, 1], [0, 0, 1, 0]], np.int32), np.float32([1, 2, 4, 8])]
    assert library.call("repeats", parts, BSR.part_types())[-1].tolist() == [0, 4, 11, 0]


@pytest.mark.parametrize(
    ("name", "shape", "message"),
    [
        ("narrow", (16, 16), "too many entries for posWidth = 8"),
        ("narrow", (0, 257), "too many rows or columns for crdWidth = 8"),
        ("repeats", (3, 4), "not a multiple of 2"),
        ("groups", (4, 6), "not a multiple of 4"),
    ],
)
def test_a_conversion_that_does_not_fit_is_refused(library, name, shape, message):
    source, result = CONVERSIONS[name]
    with pytest.raises(library.Error, match=message):
        library.call(name, source.parts(np.ones(shape)), result.part_types())
