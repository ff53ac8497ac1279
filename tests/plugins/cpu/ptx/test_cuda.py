"""What NVRTC makes of the language, and of NVIDIA's headers."""

import math
import re
from pathlib import Path

import numpy as np
import pytest

from support.foreign_kernels import Kernels
from support.ptx_floats import decode, encode

SOURCE = Path(__file__).with_name("features.cu")
VALUES = np.random.default_rng(0).integers(0, 99, 256, np.int32)


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    text, folder = SOURCE.read_text(), tmp_path_factory.mktemp("cuda")
    with Kernels(folder, SOURCE.name, text, re.findall(r"(?m)^KERNEL\((\w+)", text)) as built:
        yield built


def check(kernels, name, given, rows, dtype=np.int32, rtol=0, blocks=1):
    """There is a row for each thread."""
    expected = np.array(rows, dtype)
    threads = len(expected) // blocks
    found = kernels.run(name, given, np.zeros_like(expected), threads=threads, blocks=blocks)
    np.testing.assert_allclose(found, expected, rtol)


@pytest.mark.parametrize(("dtype", "rtol"), [("f4", 1e-6), ("f8", 2e-15)])
def test_libdevice(kernels, dtype, rtol):
    given = (np.geomspace(1e-3, 3e3, 64) * (-1) ** np.arange(64)).astype(dtype)
    rows = [
        [
            *(math.sin(x), math.tan(x), math.exp(scaled), math.log(abs(x)), abs(x) ** 1.5),
            *(math.atan2(x, 3), math.erf(x), math.cbrt(x), math.fmod(x, 3), math.tanh(x)),
            *(math.lgamma(abs(x) + 3), abs(x) ** -0.5, math.hypot(x, 2), round(x)),
        ]
        for x, scaled in zip(given.tolist(), (given / 99).tolist(), strict=True)
    ]
    check(kernels, f"libdevice_f{8 * given.itemsize}", given, rows, dtype, 10 * rtol)


def test_narrow_floats(kernels):
    def near(type, *values):
        return [decode(encode(value, type), type) for value in values]

    given = np.linspace(-7, 7.3, 32, dtype=np.float32)
    rows = []
    for t, x in enumerate(given.tolist()):
        (h,), (b,) = near("f16", x), near("bf16", x)
        halves = near("f16", h * h, math.exp(h), abs(h) ** 0.5, h / 3, 2 * abs(h) + 1, h > 1)
        others = *near("bf16", 2 * b, math.log(abs(b))), *near("e4m3", x), *near("e5m2", x)
        rows.append([*halves, *others, *near("f16", float(given[t ^ 1]))])
    check(kernels, "narrow_floats", given, rows, np.float32)


def test_structs_loops_switches_calls_and_variables(kernels):
    def row(t, x):
        path = [x + 1]
        while path[-1] != 1:
            path.append(3 * path[-1] + 1 if path[-1] % 2 else path[-1] // 2)
        cases = {0: VALUES[1], 1: x * x, 2: x + 1 + VALUES[2], 3: x + VALUES[2], 5: 77 // (x or 1)}
        return [
            *(x % 3 + 1 - t, 3 * x, len(path) - 1, sum(n % 5 == 1 for n in path[1:])),
            *(cases.get(x % 8, -1), x * x >> t % 2),
            -(x % 12) if t % 2 else round(((1 + 5**0.5) / 2) ** (x % 12) / 5**0.5),
            *([[2, 3, 0], [5, 7, 11]][t % 2][x % 3], [b"zero", b"one"][t % 2][x % 3]),
            *(b"acked"[x % 5], x + (t if t % 2 else x), (x << 40) // (t + 3)),
        ]

    check(kernels, "language", VALUES, list(map(row, range(40), VALUES.tolist())), np.int64)


def test_cooperative_groups(kernels):
    def row(t, x):
        tile, warp = VALUES[t // 8 * 8 :][:8], VALUES[t // 32 * 32 :][:32]
        odd = [sum(warp[: t % 32] % 2), warp[warp % 2 == 1][-1]] if x % 2 else [-1, -1]
        return [
            *(sum(tile), sum(tile[: t % 8 + 1]), sum(tile % 2 << np.arange(8))),
            *(sum(warp[warp % 3 == x % 3]), *odd, sum(VALUES[:64] % 2), 5 in VALUES[:64], t),
        ]

    check(kernels, "groups", VALUES, list(map(row, range(64), VALUES)))


def test_tiles_of_several_warps(kernels):
    rows = [[sum(tile), tile[40]] for tile in VALUES[:128].reshape(2, 64) for _ in tile]
    check(kernels, "wide_tiles", VALUES, rows * 2, blocks=2)


def test_cub(kernels):
    check(kernels, "cub_blocks", VALUES - 50, np.sort(VALUES[:128] - 50).cumsum().reshape(64, 2))


def test_pipelines_and_barriers(kernels):
    stages, others = VALUES.reshape(4, 64), np.arange(64) ^ 33
    check(kernels, "staged", VALUES, np.stack([stages.sum(0)[::-1], *stages[:2, others]], 1))


def test_a_lock(kernels):
    found = kernels.run("locked", VALUES, np.zeros(3, np.int32), blocks=2, threads=64)
    assert found.tolist() == [0, *[2 * sum(VALUES[:64])] * 2]


def test_wmma(kernels):
    given, expected = np.tile(VALUES % 7 - 3, 2).astype(np.float32), np.zeros((5, 256), np.float32)
    shapes = (16, 16, 16), (8, 32, 16), (16, 16, 16), (16, 16, 8), (8, 8, 4)
    for row, (m, n, k) in zip(expected, shapes, strict=True):
        sums = given[: m * k].reshape(m, k) @ given[: k * n].reshape(k, n) + 1
        row[: m * n] = sums.T.ravel()
    np.testing.assert_array_equal(kernels.run("tensor_cores", given, 0 * expected), expected)


def test_clusters(kernels):
    totals = [0 if b % 2 else 2 * sum(VALUES[:32]) + 32 * (2 * b + 1) for b in range(4)]
    rows = [
        [VALUES[31 - t] + (b ^ 1), totals[b], ~b % 2, b // 2] for b in range(4) for t in range(32)
    ]
    check(kernels, "clusters", VALUES, rows, blocks=4)
