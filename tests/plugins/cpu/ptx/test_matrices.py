"""Tensor cores' instructions, with the fragments and layouts of the PTX manual."""

from itertools import product
from typing import NamedTuple

import numpy as np
import pytest

from support.foreign_kernels import Kernels, entry, module
from support.ptx_floats import FORMATS, encode

BITS = {"f64": 64, "f32": 32, "tf32": 32, "s32": 32, "f16": 16, "bf16": 16, "s4": 4, "u4": 4}
BITS |= {"b1": 1, **dict.fromkeys(("e4m3", "e5m2", "s8", "u8"), 8)}
WORDS = 128
"""That each thread has in a buffer of fragments."""


def random_matrix(seed, type, *shape):
    """Of integers, whose sums are exact in any type."""
    low, high = {"u": (0, 16), "s": (-8, 8)}.get(type[0], (0, 2) if type == "b1" else (-4, 5))
    scale = 15 if type[1:] == "8" else 1
    return np.random.default_rng(seed).integers(low, high, shape) * scale


def as_bytes(values, type):
    """Along the last axis."""
    codes = values
    if type in FORMATS:
        distinct, places = np.unique(values, return_inverse=True)
        table = [encode(int(value), "f32" if type == "tf32" else type) for value in distinct]
        codes = np.array(table, np.uint64)[places]
    bits = codes.astype(np.uint64)[..., None] >> np.arange(BITS[type], dtype=np.uint64) & 1
    return np.packbits(bits.astype(np.uint8).reshape(*values.shape[:-1], -1), -1, "little")


def fragments(matrix, type, run):
    """A lane has `run` neighbours in row `lane // 4`, then 8 rows below, then to the right."""
    lanes, (rows, columns) = np.arange(len(matrix) * 2 if len(matrix) > 16 else 32), matrix.shape
    parts = [
        matrix[lanes // 32 * 16 + lanes % 32 // 4 + top, left + lanes % 4 * run + at]
        for left, top, at in product(range(0, columns, 4 * run), (0, 8)[: rows // 8], range(run))
    ]
    data = as_bytes(np.stack(parts, 1), type)
    return np.pad(data, ((0, 0), (0, 4 * WORDS - data.shape[1])))


def operand_fragments(matrix, type):
    return fragments(matrix, type, max(32 // BITS[type], 1))


def registers(first, bits, type="b32"):
    """Those that hold so many bits of each lane."""
    name, size = ("%d", 64) if type == "f64" else ("%r", 32)
    return [f"{name}{first + n}" for n in range(bits // size)]


def vector(names):
    return f"{{{', '.join(names)}}}"


def move(opcode, buffer, names, offset=0):
    """Between registers and the thread's own words."""
    lines = [f"mad.wide.u32 %d31, %t, {4 * WORDS}, {buffer};"]
    for n, name in enumerate(names):
        size = 8 if name[1] == "d" else 4
        operands = [name, f"[%d31+{offset + n * size}]"][:: 1 if opcode == "ld" else -1]
        lines.append(f"{opcode}.global.b{8 * size} {', '.join(operands)};")
    return "\n".join(lines)


class Mma(NamedTuple):
    m: int
    k: int
    a: str
    b: str
    sums: str
    more: str = ""

    def body(self):
        m, k, a, b, sums, more = self
        left = registers(0, m * k * BITS[a] // 32, a)
        right, total = registers(8, k * BITS[b] // 4, b), registers(16, m * BITS[sums] // 4, sums)
        opcode = f"mma.sync.aligned.m{m}n8k{k}.row.col.{sums}.{a}.{b}.{sums}{more}"
        operands = ", ".join(map(vector, (total, left, right, total)))
        loads = map(move, ["ld"] * 3, ("%a", "%b", "%c"), (left, right, total))
        return "\n".join([*loads, f"{opcode} {operands};", move("st", "%c", total)])


MMAS = [
    *(Mma(16, k, "f16", "f16", sums) for k in (8, 16) for sums in ("f16", "f32")),
    *(Mma(16, k, t, t, "f32") for t, k in (("bf16", 8), ("bf16", 16), ("tf32", 4), ("tf32", 8))),
    *(Mma(m, k, "f64", "f64", "f64") for m, k in ((8, 4), (16, 4), (16, 8), (16, 16))),
    *(Mma(16, k, "e4m3", "e5m2", "f32") for k in (16, 32)),
    Mma(16, 32, "e5m2", "e4m3", "f16"),
    *(Mma(m, k, "s8", "u8", "s32") for m, k in ((8, 16), (16, 16), (16, 32))),
    *(Mma(m, k, "u4", "s4", "s32") for m, k in ((8, 32), (16, 32), (16, 64))),
    *(Mma(m, k, "b1", "b1", "s32", ".and.popc") for m, k in ((8, 128), (16, 128), (16, 256))),
]

# The bytes of a row of the swizzle's pattern, and its number in a descriptor.
SWIZZLES = {16: 0, 32: 3, 64: 2, 128: 1}
LEADING, STRIDE, MATRIX = 2048, 1024, 32768


def shared_matrix(matrix, type, span, is_transposed, skip):
    """The canonical layout of `matrix`, whose rows are along M or N; and its descriptor.

    `skip` bytes of each row of the pattern come first, as they do after a step along K.
    """
    data = as_bytes(matrix, type).reshape(*matrix.shape, -1)
    row, k, byte = np.indices(data.shape)
    size, leading, stride = data.shape[2], LEADING, STRIDE
    if not is_transposed:
        along, leading = k * size + byte + skip, 128
        places = row // 8 * stride + row % 8 * span + along // span * leading + along % span
    else:
        along = row * size + byte
        outer, inner = (stride, 128) if span == 16 else (leading, stride)
        leading = 128 if span == 16 else leading
        places = along // span * outer + along % span + k % 8 * span + k // 8 * inner
    memory = np.full(MATRIX, 0x7F, np.uint8)
    memory[places ^ (places >> 7) % (span // 16) << 4] = data
    return memory, skip >> 4 | leading >> 4 << 16 | stride >> 4 << 32 | SWIZZLES[span] << 62


class Wgmma(NamedTuple):
    n: int
    a: str
    b: str
    sums: str
    span: int
    transposed: str = ""
    in_registers: bool = False
    scale: int = 1
    accumulates: int = 1

    def body(self):
        """%a has the shared memory and then the descriptors, and %b the fragments of A."""
        n, a, b, sums, *_ = self
        left, total = registers(140, 128), registers(0, n * BITS[sums] // 2)
        rest = [self.accumulates, *[1, self.scale] * (sums != "s32")]
        if BITS[a] == 16:
            rest += [int(side in self.transposed) for side in "ab"[self.in_registers :]]
        return f"""mov.u64 %d0, memory; mul.wide.u32 %d1, %t, 16;
        copy: add.u64 %d2, %a, %d1; ld.global.v2.b64 {{%d3, %d4}}, [%d2];
          add.u64 %d2, %d0, %d1; st.shared.v2.b64 [%d2], {{%d3, %d4}};
          add.u64 %d1, %d1, 2048; setp.lt.u64 %p0, %d1, {2 * MATRIX}; @%p0 bra copy;
        fence.proxy.async; bar.sync 0;
        ld.global.v2.b64 {{%d1, %d2}}, [%a+{2 * MATRIX}]; bfe.u64 %d0, %d0, 4, 14;
        add.u64 %d1, %d1, %d0; add.u64 %d2, %d2, %d0; add.u64 %d2, %d2, {MATRIX >> 4};
        {move("ld", "%b", left)} {move("ld", "%c", total)}
        wgmma.fence.sync.aligned;
        wgmma.mma_async.sync.aligned.m64n{n}k{256 // BITS[a]}.{sums}.{a}.{b} {vector(total)},
            {vector(left) if self.in_registers else "%d1"}, %d2, {", ".join(map(str, rest))};
        wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;
        {move("st", "%c", total)}"""


WGMMAS = [
    *(Wgmma(64, "f16", "f16", "f32", span, t) for span in SWIZZLES for t in ("", "ab")),
    Wgmma(256, "bf16", "bf16", "f32", 128, "b"),
    Wgmma(24, "bf16", "bf16", "f32", 64, "a", scale=-1),
    Wgmma(8, "f16", "f16", "f16", 32, accumulates=0),
    Wgmma(40, "f16", "f16", "f16", 128, "b", in_registers=True),
    Wgmma(16, "tf32", "tf32", "f32", 128),
    Wgmma(16, "tf32", "tf32", "f32", 16, in_registers=True),
    Wgmma(32, "e4m3", "e5m2", "f32", 64),
    Wgmma(8, "e5m2", "e4m3", "f16", 128, in_registers=True),
    Wgmma(48, "s8", "u8", "s32", 32),
    Wgmma(8, "u8", "s8", "s32", 128, in_registers=True),
]


class Rows(NamedTuple):
    opcode: str
    count: int
    trans: str

    def body(self):
        """%a has a row of 16 bytes for each lane, which names that of the lane opposite."""
        names, modifiers = registers(0, 32 * self.count), f"m8n8.x{self.count}{self.trans}"
        opcode = f"{self.opcode}.sync.aligned.{modifiers}.shared.b16"
        start = """mov.u32 %r9, memory; mad.lo.u32 %r10, %t, 16, %r9; xor.b32 %r11, %r10, 496;
            mad.wide.u32 %a, %t, 16, %a; ld.global.v2.b64 {%d0, %d1}, [%a];
            st.shared.v2.b64 [%r10], {%d0, %d1}; bar.warp.sync -1;"""
        if self.opcode == "ldmatrix":
            return f"{start} {opcode} {vector(names)}, [%r11]; {move('st', '%b', names)}"
        return f"""{start} {move("ld", "%b", names)} {opcode} [%r11], {vector(names)};
            bar.warp.sync -1; ld.shared.v2.b64 {{%d0, %d1}}, [%r10];
            mad.wide.u32 %c, %t, 16, %c; st.global.v2.b64 [%c], {{%d0, %d1}};"""


ROWS = [Rows(*each) for each in product(("ldmatrix", "stmatrix"), (1, 2, 4), ("", ".trans"))]
TRANSPOSE = "movmatrix.sync.aligned.m8n8.trans.b16 %r0, %r0;"
NAMES = {case: f"k{number}" for number, case in enumerate((*MMAS, *WGMMAS, *ROWS))}


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    bodies = {name: case.body() for case, name in NAMES.items()}
    bodies["transpose"] = move("ld", "%a", ["%r0"]) + TRANSPOSE + move("st", "%a", ["%r0"])
    entries = (entry(*each) for each in bodies.items())
    text = module(".extern .shared .align 1024 .b8 memory[];", *entries, version="8.7")
    with Kernels(tmp_path_factory.mktemp("matrices"), "matrices.ptx", text, bodies) as built:
        yield built


def operands(case, m, n, k):
    shapes = (case.a, m, k), (case.b, n, k), (case.sums, m, n)
    return [random_matrix(seed, *shape) for seed, shape in enumerate(shapes)]


@pytest.mark.parametrize("case", MMAS, ids=str)
def test_mma(kernels, case):
    a, b, c = operands(case, case.m, 8, case.k)
    given = operand_fragments(a, case.a), operand_fragments(b, case.b), fragments(c, case.sums, 2)
    expected = fragments(a @ b.T + c, case.sums, 2)
    np.testing.assert_array_equal(kernels.run(NAMES[case], *given), expected)


@pytest.mark.parametrize("case", WGMMAS, ids=str)
def test_wgmma(kernels, case):
    a, b, c = operands(case, 64, case.n, 256 // BITS[case.a])
    skip = max(case.span - 32, 0)
    memories, descriptors = zip(
        *(
            shared_matrix(matrix, type, case.span, turned, 0 if turned else skip)
            for matrix, type, side in ((a, case.a, "a"), (b, case.b, "b"))
            for turned in [side in case.transposed]
        ),
        strict=True,
    )
    shared = np.concatenate([*memories, np.array(descriptors, np.uint64).view(np.uint8)])
    given = shared, operand_fragments(a, case.a), fragments(c, case.sums, 2)
    expected = fragments(case.scale * a @ b.T + case.accumulates * c, case.sums, 2)
    found = kernels.run(NAMES[case], *given, threads=128, shared=2 * MATRIX)
    if case.sums != "s32":  # a zero may have either sign
        found, expected = (each.view(f"f{BITS[case.sums] // 8}") for each in (found, expected))
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("case", ROWS, ids=str)
def test_ldmatrix_and_stmatrix(kernels, case):
    rows = np.arange(256, dtype=np.uint16).reshape(32, 8)
    tiles = rows[::-1].reshape(4, 8, 8)[: case.count]
    own = np.zeros((32, 2 * WORDS), np.uint16)
    own[:, : 2 * case.count] = np.hstack([(t.T if case.trans else t).reshape(32, 2) for t in tiles])
    if case.opcode == "ldmatrix":
        np.testing.assert_array_equal(kernels.run(NAMES[case], rows, 0 * own, shared=512), own)
    else:
        before = rows.copy()
        before[32 - 8 * case.count :] = 0
        np.testing.assert_array_equal(
            kernels.run(NAMES[case], before, own, 0 * rows, shared=512), rows
        )


def test_movmatrix(kernels):
    tile, own = np.arange(64).reshape(8, 8), np.zeros((32, 2 * WORDS), np.uint16)
    own[:, :2] = tile.reshape(32, 2)
    np.testing.assert_array_equal(kernels.run("transpose", own)[:, :2].reshape(8, 8), tile.T)
