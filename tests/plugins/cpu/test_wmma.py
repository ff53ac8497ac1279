"""The `gpu.subgroup_mma_*` ops, against NumPy."""

import numpy as np
import pytest

from support.warps import build_library, kernel

SHAPES = ((16, 16, 16), (32, 8, 16), (8, 32, 16))
DTYPES = {"f16": "f2", "f32": "f4", "f64": "f8", "si8": "i1", "ui8": "u1", "i32": "i4"}
PADDING = 16
MMAS = {
    f"mma{number}": (*case, number % 2 == 1)
    for number, case in enumerate(
        (
            *(("f16", accumulator, shape) for accumulator in ("f16", "f32") for shape in SHAPES),
            *((operand, "i32", shape) for operand in ("si8", "ui8") for shape in SHAPES),
            *2 * [("f32", "f32", (16, 16, 8))],
            *2 * [("f64", "f64", (8, 8, 4))],
        )
    )
}
FLOAT_OPS = {"addf": np.add, "subf": np.subtract, "mulf": np.multiply, "divf": np.divide}
FLOAT_OPS |= {"maxf": np.maximum, "minf": np.minimum, "negatef": lambda x, _: -x}
INTEGER_OPS = {"addi": np.add, "subi": np.subtract, "muli": np.multiply}
INTEGER_OPS |= {"divs": lambda x, y: np.trunc(x / y), "negates": lambda x, _: -x}
INTEGER_OPS |= {"divu": lambda x, y: (x.astype(np.uint32) // y).astype(np.int32)}
# The element, the operand and its shape, and the ops to try.
ELEMENTWISE = {
    "halves": ("f16", "COp", (16, 16), FLOAT_OPS),
    "floats": ("f32", "COp", (32, 8), FLOAT_OPS),
    "integers": ("i32", "COp", (16, 16), INTEGER_OPS),
}


def matrix(shape, element, operand):
    return f'!gpu.mma_matrix<{shape[0]}x{shape[1]}x{element}, "{operand}">'


def memref(shape, element):
    return f"memref<{'x'.join(map(str, shape))}x{element.lstrip('su')}>"


def padded(shape, transposed):
    rows, columns = shape[::-1] if transposed else shape
    return rows, columns + PADDING


def mma(name, operand, accumulator, shape, transposed):
    """c += a b, twice over, so that a fragment passes through a loop."""
    m, n, k = shape
    parts = {"a": ((m, k), operand), "b": ((k, n), operand), "c": ((m, n), accumulator)}
    arguments, body, types = [], "", []
    for x, (size, element) in parts.items():
        stored = padded(size, transposed)
        place = f"{{leadDimension = {stored[1]} : index{', transpose' * transposed}}}"
        buffer, type = memref(stored, element), matrix(size, element, f"{x.upper()}Op")
        body += f"%{x}.in = gpu.subgroup_mma_load_matrix %{x}[%c0, %c0] {place}"
        body += f" : {buffer} -> {type}\n"
        arguments.append(f"%{x}: {buffer}")
        types.append(type)
    flags = "{a_transpose, b_transpose}" * transposed
    body += f"""%d = scf.for %i = %c0 to %c2 step %c1 iter_args(%sum = %c.in) -> {type} {{
          %more = gpu.subgroup_mma_compute %a.in, %b.in, %sum {flags}
              : {types[0]}, {types[1]} -> {type}
          scf.yield %more : {type}
        }}
        gpu.subgroup_mma_store_matrix %d, %c[%c0, %c0] {place} : {type}, {buffer}"""
    return kernel(name, ", ".join(arguments), body)


def elementwise(name, element, operand, shape, ops):
    type, place = matrix(shape, element, operand), f"{{leadDimension = {shape[1]} : index}}"
    source, results = memref(shape, element), memref((len(ops), *shape), element)
    body = f"""%x = gpu.subgroup_mma_load_matrix %in[%c0, %c0] {place} : {source} -> {type}
        %y = gpu.subgroup_mma_constant_matrix %scalar : {type}\n"""
    for index, op in enumerate(ops):
        count = 1 if op.startswith("negate") else 2
        body += f"""%i{index} = arith.constant {index} : index
            %{op} = gpu.subgroup_mma_elementwise {op} {", ".join(["%x", "%y"][:count])}
                : ({", ".join([type] * count)}) -> {type}
            gpu.subgroup_mma_store_matrix %{op}, %out[%i{index}, %c0, %c0] {place}
                : {type}, {results}\n"""
    return kernel(name, f"%in: {source}, %scalar: {element}, %out: {results}", body)


def scaled(name, element, accumulator, shape):
    """c = (a * scalar) (a matrix of the scalar): elementwise ops on the operands."""
    m, n, k = shape
    a, b = matrix((m, k), element, "AOp"), matrix((k, n), element, "BOp")
    c, source, result = (
        matrix((m, n), accumulator, "COp"),
        memref((m, k), element),
        memref((m, n), accumulator),
    )
    body = f"""%zero = arith.constant 0.0 : {accumulator}
        %x = gpu.subgroup_mma_load_matrix %in[%c0, %c0] {{leadDimension = {k} : index}}
            : {source} -> {a}
        %s = gpu.subgroup_mma_constant_matrix %scalar : {a}
        %a = gpu.subgroup_mma_elementwise mulf %x, %s : ({a}, {a}) -> {a}
        %b = gpu.subgroup_mma_constant_matrix %scalar : {b}
        %c = gpu.subgroup_mma_constant_matrix %zero : {c}
        %d = gpu.subgroup_mma_compute %a, %b, %c : {a}, {b} -> {c}
        gpu.subgroup_mma_store_matrix %d, %out[%c0, %c0] {{leadDimension = {n} : index}}
            : {c}, {result}"""
    return kernel(name, f"%in: {source}, %scalar: {element}, %out: {result}", body)


SCALED = {
    "scaled_f16": ("f16", "f32", (8, 32, 16)),
    "scaled_f32": ("f32", "f32", (16, 16, 8)),
}
TILE = matrix((16, 16), "f32", "COp")
SHIFTED = kernel(
    "shifted",
    "%in: memref<16x32xf32>, %row: index, %column: index, %step: index",
    f"""%own = arith.muli %t, %step : index
    %at = arith.addi %own, %column : index
    %x = gpu.subgroup_mma_load_matrix %in[%row, %at] {{leadDimension = 32 : index}}
        : memref<16x32xf32> -> {TILE}
    gpu.subgroup_mma_store_matrix %x, %in[%c0, %c0] {{leadDimension = 32 : index}}
        : {TILE}, memref<16x32xf32>""",
)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    kinds = ((mma, MMAS), (elementwise, ELEMENTWISE), (scaled, SCALED))
    kernels = [make(name, *case) for make, cases in kinds for name, case in cases.items()]
    return build_library(tmp_path_factory.mktemp("wmma"), [*kernels, SHIFTED])


@pytest.mark.parametrize("name", MMAS)
def test_an_mma_matches_numpy(library, name):
    operand, accumulator, (m, n, k), transposed = MMAS[name]
    rng = np.random.default_rng(0)
    low, high = {"si8": (-128, 128), "ui8": (0, 256)}.get(operand, (-5, 6))
    buffers = [
        rng.integers(low, high, padded(size, transposed)).astype(DTYPES[element])
        for size, element in (((m, k), operand), ((k, n), operand), ((m, n), accumulator))
    ]
    copies = [buffer.astype(np.int64) for buffer in buffers]
    a, b, c = (x[:, :-PADDING].T if transposed else x[:, :-PADDING] for x in copies)
    c += 2 * a @ b
    getattr(library, name)(*(x.view("i1") if x.itemsize == 1 else x for x in buffers))
    np.testing.assert_array_equal(buffers[2], copies[2])


@pytest.mark.parametrize("name", ELEMENTWISE)
def test_elementwise_ops_match_numpy(library, name):
    element, _, shape, ops = ELEMENTWISE[name]
    x = np.random.default_rng(0).integers(-9, 9, shape).astype(DTYPES[element])
    if element != "i32":
        x[0, 0] = np.nan
    out = np.zeros((len(ops), *shape), x.dtype)
    getattr(library, name)(x, 4, out)
    np.testing.assert_array_equal(out, [op(x, 4) for op in ops.values()])


@pytest.mark.parametrize("name", SCALED)
def test_operands_can_be_constant_or_computed(library, name):
    element, accumulator, (m, n, k) = SCALED[name]
    x = np.random.default_rng(0).integers(-9, 9, (m, k)).astype(DTYPES[element])
    out = np.zeros((m, n), DTYPES[accumulator])
    getattr(library, name)(x, 3, out)
    np.testing.assert_array_equal(out, 3 * x @ np.full((k, n), 3))


@pytest.mark.parametrize(
    ("place", "message"),
    [
        ((0, 2, 0), "wmma.load the address .* misaligned"),
        ((0, 4, 0), "must be multiples of 32 and 16"),
        ((0, 0, 4), r"thread \[1,0,0\]: gave wmma.load another address"),
        ((4, 0, 0), "out of bounds, at offset"),
    ],
)
def test_a_load_from_a_wrong_place_is_an_error(library, place, message):
    with pytest.raises(RuntimeError, match=message):
        library.shifted(np.zeros((16, 32), np.float32), *place)


def test_a_shape_that_tensor_cores_lack_is_refused(project):
    type, buffer = matrix((8, 8), "f16", "COp"), "memref<8x8xf16>"
    body = f"""%x = gpu.subgroup_mma_constant_matrix %scalar : {type} // HERE
        gpu.subgroup_mma_store_matrix %x, %out[%c0, %c0] {{leadDimension = 8 : index}}
            : {type}, {buffer}"""
    source = kernel("fill", f"%scalar: f16, %out: {buffer}", body)
    message = project.refusal(source, output="k.ptx", targets=["sm_80"])
    assert message == f"tensor cores have no {type}"
