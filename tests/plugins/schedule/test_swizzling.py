"""Swizzling keeps results, and the cpu device counts fewer bank conflicts."""

import numpy as np
import pytest

from support import staged
from support.projects import Project
from support.staged import INPUT, VECTOR

SQUARE, WIDE = "memref<32x32xi32, 3>", "memref<16x32xi32, 3>"
NAMED = "memref<32x32xi32, #gpu.address_space<workgroup>>"
PART = "memref<32x32xi32, strided<[64, 1], offset: 32>, 3>"
QUAD = "vector<4xi32>"


def transpose(type=SQUARE):
    """The input is taken twice over, and the first 16 rows of the result are kept."""
    return f"""
    scf.for %row = %c0 to %c32 step %c1 {{
      %i = affine.apply affine_map<(r, t) -> (r mod 16 * 32 + t)>(%row, %tx)
      %v = memref.load %a[%i] : {VECTOR}
      memref.store %v, %tile[%row, %tx] : {type}
    }}
    gpu.barrier
    affine.for %row = 0 to 16 {{
      %v = affine.load %tile[symbol(%tx), %row] : {type}
      affine.store %v, %out[%row * 32 + symbol(%tx)] : {VECTOR}
    }}"""


def by_rows(copy):
    return f"""
    %line = arith.divui %tx, %c8 : index
    %column = affine.apply affine_map<(t) -> (t mod 8 * 4)>(%tx)
    scf.for %first = %c0 to %c16 step %c4 {{
      %row = arith.addi %first, %line : index
      %i = affine.apply affine_map<(r, c) -> (r * 32 + c)>(%row, %column)
      {copy}
    }}
    gpu.barrier
    %r = arith.remui %tx, %c16 : index
    %c = affine.apply affine_map<(t) -> (t floordiv 16 * 4)>(%tx)
    %o = arith.muli %tx, %c4 : index"""


STORED = by_rows(f"""
    %v = vector.load %a[%i] : {VECTOR}, {QUAD}
    vector.store %v, %tile[%row, %column] {{alignment = 16}} : {WIDE}, {QUAD}""")
SENT = by_rows(f"""
    %copy = nvgpu.device_async_copy %a[%i], %tile[%row, %column], 4 : {VECTOR} to {WIDE}
    %group = nvgpu.device_async_create_group %copy
    nvgpu.device_async_wait %group""")
KEEP = f"vector.store %x, %out[%o] : {VECTOR}, {QUAD}"
VECTORS = f"%x = vector.load %tile[%r, %c] {{alignment = 16}} : {WIDE}, {QUAD} {KEEP}"
TRANSFERS = f"""
    %x = vector.transfer_read %tile[%r, %c], %zero {{in_bounds = [true]}} : {WIDE}, {QUAD} {KEEP}"""
MATRICES = f"""
    %m = nvgpu.ldmatrix %tile[%r, %c] {{numTiles = 4 : i32, transpose = false}}
        : {WIDE} -> vector<4x1xi32>
    %x = vector.shape_cast %m : vector<4x1xi32> to {QUAD} {KEEP}"""
BYTES = "memref<8192xi8, #gpu.address_space<workgroup>>"
CARVED = f"""
    %far = arith.constant 4096 : index
    %tile = memref.view %bytes[%far][] : {BYTES} to {NAMED}"""

ROWS = INPUT.reshape(16, 32)
TRANSPOSED = np.vstack([ROWS, ROWS]).T[:16]
QUADS = [ROWS[t % 16, t // 16 * 4 :][:4] for t in range(32)]
FRAGMENTS = [ROWS[m % 2 * 8 + t // 4, m // 2 * 4 + t % 4] for t in range(32) for m in range(4)]
CASES = {
    "attributed": (transpose(), f"%tile : {SQUARE}", TRANSPOSED),
    "allocated": (f"%tile = memref.alloc() : {NAMED}" + transpose(NAMED), "", TRANSPOSED),
    "viewed": (
        f"%tile = memref.subview %all[0, 32] [32, 32] [1, 1] : memref<32x64xi32, 3> to {PART}"
        + transpose(PART),
        "%all : memref<32x64xi32, 3>",
        TRANSPOSED,
    ),
    "carved": (CARVED + transpose(NAMED), f"%bytes : {BYTES}", TRANSPOSED),
    "vectors": (STORED + VECTORS, f"%tile : {WIDE}", QUADS),
    "transfers": (STORED + TRANSFERS, f"%tile : {WIDE}", QUADS),
    "matrices": (SENT + MATRICES, f"%tile : {WIDE}", FRAGMENTS),
}
OBSTACLES = {
    "unaligned": (
        STORED + f"%x = vector.load %tile[%r, %n] : {WIDE}, {QUAD} // HERE\n {KEEP}",
        "not known to start at a multiple of its length",
    ),
    "lent": (
        STORED + VECTORS + f"\nfunc.call @peek(%tile, %out) : ({WIDE}, {VECTOR}) -> () // HERE\n",
        "`func.call` relies on its layout",
    ),
}
PEEK = f"""
func.func private @peek(%tile: {WIDE}, %out: {VECTOR}) {{
  %c1 = arith.constant 1 : index
  %v = memref.load %tile[%c1, %c1] : {WIDE}
  memref.store %v, %out[%c1] : {VECTOR}
  return
}}"""


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("swizzling"))
    functions = [staged.function(name, *case[:2], threads=32) for name, case in CASES.items()]
    functions += [staged.function(n, c[0], f"%tile : {WIDE}", 32) for n, c in OBSTACLES.items()]
    calls = [(name, 0) for name in CASES]
    return [staged.run(project, [PEEK, *functions], calls, **o) for o in ({}, {"swizzle": True})]


@pytest.mark.parametrize("name", CASES)
def test_conflicts_go_and_results_stay(runs, name):
    expected = np.ravel(CASES[name][2]).tolist()
    for run in runs:
        assert run.results[f"{name} 0"][: len(expected)] == expected
    plain, swizzled = (run.counts[name]["bank_conflicts"] for run in runs)
    assert plain > 0 and swizzled == 0


def test_only_the_option_warns_and_at_the_cause(runs):
    plain, swizzled = (run.warnings for run in runs)
    assert plain == {} and set(swizzled) == set(OBSTACLES)
    for name, (message, line) in swizzled.items():
        assert OBSTACLES[name][1] in message and "// HERE" in line
