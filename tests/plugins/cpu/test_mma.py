"""`nvgpu.mma.sync` and its sparse form, against NumPy."""

import numpy as np
import pytest

from support.fragments import BITS, a_place, as_words, b_place, c_place, sparsify, spread
from support.warps import build_library, kernel

# The types of the operands and of the accumulator, m, k, and the selector of a sparse one.
CASES = {
    f"mma_{operand}_{accumulator}_{m}_{k}_{selector}": (operand, accumulator, m, k, selector)
    for operand, accumulator, m, k, selector in (
        *(("f16", accumulator, 16, k, None) for accumulator in ("f16", "f32") for k in (8, 16)),
        *(("bf16", "f32", 16, k, None) for k in (8, 16)),
        *(("f32", "f32", 16, k, None) for k in (4, 8)),
        ("f64", "f64", 8, 4, None),
        *(("i8", "i32", m, k, None) for m, k in ((8, 16), (16, 16), (16, 32))),
        *(("i4", "i32", m, k, None) for m, k in ((8, 32), (16, 32), (16, 64))),
        *(("f16", "f16", 16, 16, 1), ("f16", "f32", 16, 32, 1), ("bf16", "f32", 16, 32, 0)),
        *(("f32", "f32", 16, 8, 1), ("f32", "f32", 16, 16, 1)),
        *(("i8", "i32", 16, 32, 1), ("i8", "i32", 16, 64, 0)),
        *(("i4", "i32", 16, 64, 1), ("i4", "i32", 16, 128, 0)),
    )
}


def mma(name, operand, accumulator, m, k, selector):
    stored = k if selector is None else k // 2
    run = max(32 // BITS[operand], 1)
    arguments, body, types = [], "", []
    for x, element, size, row in (
        ("a", operand, m * stored, run),
        ("b", operand, 8 * k, run),
        ("c", accumulator, 8 * m, 2),
    ):
        count = size // 32
        words = count * BITS[element] // 32
        memref, flat = f"memref<32x{words}xi32>", f"vector<{count}x{element}>"
        raw, shaped = f"vector<{words}xi32>", f"vector<{count // row}x{row}x{element}>"
        arguments.append(f"%{x}: {memref}")
        types.append(shaped)
        body += f"""%{x}.raw = vector.load %{x}[%t, %c0] : {memref}, {raw}
            %{x}.flat = vector.bitcast %{x}.raw : {raw} to {flat}
            %{x}.in = vector.shape_cast %{x}.flat : {flat} to {shaped}\n"""
    attributes = f"mmaShape = [{m}, 8, {k}]" + ", tf32Enabled" * (operand == "f32")
    op = "nvgpu.mma.sync(%a.in, %b.in, %c.in)"
    if selector is not None:
        arguments.append("%e: memref<32x2xi16>")
        body += "%e.in = vector.load %e[%t, %c0] : memref<32x2xi16>, vector<2xi16>\n"
        op = "nvgpu.mma.sp.sync(%a.in, %b.in, %c.in) metadata(%e.in)"
        attributes += f", sparsitySelector = {selector} : i32"
    body += f"""%d = {op} {{{attributes}}} : ({", ".join(types)}) -> {shaped}
        %d.flat = vector.shape_cast %d : {shaped} to {flat}
        %d.raw = vector.bitcast %d.flat : {flat} to {raw}
        vector.store %d.raw, %c[%t, %c0] : {memref}, {raw}"""
    return kernel(name, ", ".join(arguments), body)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return build_library(tmp_path_factory.mktemp("mma"), (mma(n, *c) for n, c in CASES.items()))


def run(library, name, a, b, c, *metadata):
    operand, accumulator = CASES[name][:2]
    parts = ((a, a_place, operand), (b, b_place, operand), (c, c_place, accumulator))
    words = [as_words(spread(*part), part[2]) for part in parts]
    getattr(library, name)(*words, *(m.view(np.int16).reshape(32, 2) for m in metadata))
    return words[2].view(f"{accumulator[0]}{BITS[accumulator] // 8}")


@pytest.mark.parametrize("name", CASES)
def test_an_mma_matches_numpy(library, name):
    operand, accumulator, m, k, selector = CASES[name]
    rng = np.random.default_rng(k)
    most = 128 if operand == "i8" else 8
    shapes = ((m, k if selector is None else k // 2), (k, 8), (m, 8))
    a, b, c = (rng.integers(-most, most, shape) for shape in shapes)
    dense, *metadata = (a,) if selector is None else sparsify(rng, a, operand, selector)
    expected = spread(dense @ b + c, c_place, accumulator)
    np.testing.assert_array_equal(run(library, name, a, b, c, *metadata), expected)


def test_tf32_drops_the_low_bits_of_its_operands(library):
    a, b = np.full((16, 8), 1 + 2**-10 + 2**-11), np.eye(8)
    assert (run(library, "mma_f32_f32_16_8_None", a, b, np.zeros((16, 8))) == 1 + 2**-10).all()


def test_integer_sums_saturate(library):
    a, b, c = np.full((8, 16), 100), np.full((16, 8), 100), np.full((8, 8), 2**31 - 5)
    assert (run(library, "mma_i8_i32_8_16_None", a, b, c) == 2**31 - 1).all()


def test_sums_of_f16_are_rounded_to_the_nearest(library):
    rng = np.random.default_rng(0)
    scales = 2.0 ** np.arange(-22, 18, 2.5)[:, None]
    a = (rng.standard_normal((16, 8)) * scales / 16).astype(np.float16)
    b = (rng.standard_normal((8, 8)) * 16).astype(np.float16)
    with np.errstate(over="ignore"):
        expected = (a.astype(float) @ b.astype(float)).astype(np.float16)
    found = run(library, "mma_f16_f16_16_8_None", a, b, np.zeros((16, 8)))
    assert np.isinf(expected).any()
    np.testing.assert_array_equal(found, spread(expected, c_place, "f16"))


def test_metadata_that_names_one_place_twice_is_an_error(library):
    matrices = (np.ones(shape) for shape in ((16, 8), (16, 8), (16, 8)))
    with pytest.raises(RuntimeError, match="metadata 0x00000000, in which 0x0 is not allowed"):
        run(library, "mma_f16_f16_16_16_1", *matrices, np.zeros(32, np.int32))


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (("f16", "f32", 16, 32, None), "of f16 has no shape [16, 8, 32]"),
        (("i8", "i32", 16, 64, 1), "its `sparsitySelector` must be 0"),
        (("bf16", "f16", 16, 16, None), "accumulate bf16 in f32, not in f16"),
        (("f32", "f32", 16, 8, None), "rounds its operands to TF32, which it must ask for"),
    ],
)
def test_what_tensor_cores_lack_is_refused(project, case, message):
    lines = mma("wrong", *case).replace(", tf32Enabled", "").splitlines()
    source = "\n".join(line + " // HERE" * ("nvgpu." in line) for line in lines)
    assert message in project.refusal(source, output="k.ptx", targets=["sm_80"])
