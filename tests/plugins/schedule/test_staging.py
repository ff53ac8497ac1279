"""Pipelining and multi-buffering keep results, and make no races."""

import numpy as np
import pytest

from support import staged
from support.staged import ASYNC_COPY, COPY, INPUT, LENGTHS, READ, TILE, VECTOR, folded, loop

INSIDE = "%inside = arith.cmpi ult, %i, %n : index"
PADDED = f"""{INSIDE}
  %v = scf.if %inside -> i32 {{
    %w = memref.load %a[%i] : {VECTOR}
    scf.yield %w : i32
  }} else {{
    scf.yield %zero : i32
  }}
  memref.store %v, %tile[%tx] : {TILE}"""
EITHER = f"""{INSIDE}
  scf.if %inside {{ {COPY} }} else {{
    memref.store %zero, %tile[%tx] : {TILE}
  }}"""
CONVERTED = f"""
  %v = memref.load %a[%i] : {VECTOR}
  %short = arith.trunci %v : i32 to i16
  memref.store %short, %shorts[%tx] : memref<64xi16, 3>"""
WIDENED = """
  %y = memref.load %shorts[%mirror] : memref<64xi16, 3>
  %x = arith.extsi %y : i16 to i32"""
SHARED_OUT = f"""
  scf.for %j = %tx to %c64 step %sx {{
    %at = arith.addi %k, %j : index
    %v = memref.load %a[%at] : {VECTOR}
    memref.store %v, %tile[%j] : {TILE}
  }}"""
IN_PAIRS = f"""
  %is_early = arith.cmpi ult, %tx, %c32 : index
  scf.if %is_early {{
    scf.for %half = %c0 to %c64 step %c32 {{
      %j = arith.addi %half, %tx : index
      %at = arith.addi %k, %j : index
      %v = memref.load %a[%at] : {VECTOR}
      memref.store %v, %tile[%j] : {TILE}
    }}
  }}"""
ROW = "memref<64xi32, strided<[1], offset: 64>, 3>"
VIEW = f"%tile = memref.subview %rows[1, 0] [1, 64] [1, 1] : memref<2x64xi32, 3> to {ROW}"
TAG = "%tag = memref.alloca() : memref<1xi32>"
AFFINE_DMA = f"""
  affine.dma_start %a[%k + symbol(%tx)], %tile[symbol(%tx)], %tag[0], %c1
      : {VECTOR}, {TILE}, memref<1xi32>
  affine.dma_wait %tag[0], %c1 : memref<1xi32>"""
MEMREF_DMA = f"""
  %is_first = arith.cmpi eq, %tx, %c0 : index
  scf.if %is_first {{
    memref.dma_start %a[%k], %tile[%c0], %c64, %tag[%c0] : {VECTOR}, {TILE}, memref<1xi32>
    memref.dma_wait %tag[%c0], %c64 : memref<1xi32>
  }}"""
AFFINE_FOR = "affine.for %k = 0 to %n step 64"
STREAM = f"""{READ}
  %later = arith.addi %i, %c64 : index
  memref.store %x, %out[%later] : {VECTOR}"""

FOLDS = {
    "plain": (loop(),),
    "asynchronous": (loop(ASYNC_COPY),),
    "padded": (loop(PADDED),),
    "either": (loop(EITHER),),
    "converted": (loop(CONVERTED, WIDENED), "%shorts : memref<64xi16, 3>"),
    "shared_out": (loop(SHARED_OUT),),
    "in_pairs": (loop(IN_PAIRS),),
    "barrier_first": (loop(first="gpu.barrier", last=""),),
    "allocated": (f"%tile = memref.alloc() : {TILE}" + loop(), ""),
    "viewed": (VIEW + loop().replace(TILE, ROW), "%rows : memref<2x64xi32, 3>"),
    "repeated": (f"scf.for %again = %c0 to %c2 step %c1 {{ {loop()} }}",),
    "affine_dma": (TAG + loop(AFFINE_DMA, head=AFFINE_FOR),),
    "whole_dma": (TAG + loop(MEMREF_DMA),),
}
FUNCTIONS = [staged.function(name, *parts) for name, parts in FOLDS.items()]
FUNCTIONS += [staged.function(name, loop(read=STREAM)) for name in ("stream", "stream_in_place")]
CALLS = [(name, n) for name in (*FOLDS, "stream", "stream_in_place") for n in LENGTHS]
CALLS += [(name, n) for name in ("padded", "either") for n in (1, 100, 300)]


def expected(name, n):
    if name in FOLDS:
        return folded(n)
    source = INPUT.copy()
    out = source if name == "stream_in_place" else np.zeros_like(INPUT)
    for k in range(0, n, 64):
        out[k + 64 : k + 128] = source[k : k + 64][::-1]
    out[:64] = folded(n, source)[:64]
    return out


@pytest.mark.parametrize(
    "options",
    [{}, {"multi_buffer": 2}, {"pipeline": 3, "swizzle": True}],
    ids=str,
)
def test_results_are_the_same_at_any_number_of_turns(project, options):
    run = staged.run(project, FUNCTIONS, CALLS, **options)
    assert run.warnings == {}
    wrong = [c for c in CALLS if run.results[f"{c[0]} {c[1]}"] != expected(*c).tolist()]
    assert wrong == []
