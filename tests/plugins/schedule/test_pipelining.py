"""Pipelining and multi-buffering keep results, and make no races."""

import re

import numpy as np
import pytest

from support import staged
from support.projects import Project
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
COPIED = f"""
  %from = memref.subview %a[%i] [1] [1] : {VECTOR} to memref<1xi32, strided<[1], offset: ?>>
  %to = memref.subview %tile[%tx] [1] [1] : {TILE} to memref<1xi32, strided<[1], offset: ?>, 3>
  memref.copy %from, %to
      : memref<1xi32, strided<[1], offset: ?>> to memref<1xi32, strided<[1], offset: ?>, 3>"""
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
    "copied": (loop(COPIED),),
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
def test_results_are_the_same_at_any_trip_count(project, options):
    run = staged.run(project, FUNCTIONS, CALLS, **options)
    assert run.warnings == {}
    wrong = [c for c in CALLS if run.results[f"{c[0]} {c[1]}"] != expected(*c).tolist()]
    assert wrong == []


def test_copies_are_asynchronous_from_sm_80_and_go_through_registers_before(project):
    ptx = staged.kernels_in_ptx(project, FUNCTIONS, pipeline=3)
    waiting = {name for name, text in ptx.items() if re.search(r"cp.async.wait_group\s+1", text)}
    assert set(ptx) - waiting == {"converted", "either"}

    ptx = staged.kernels_in_ptx(project, [staged.function("f", loop())], "sm_75", pipeline=3)
    order = re.findall(r"ld.global|st.shared|bar.sync|ld.shared", ptx["f"])
    # The next iteration's load comes before this iteration's work.
    assert "bar.sync ld.global ld.shared" in " ".join(order)


def test_a_second_buffer_saves_a_barrier_in_each_iteration(project):
    source = [staged.function("f", loop(head="scf.for %k = %c0 to %threads step %c16"))]
    plain, double = (
        staged.kernels_in_ptx(project, source, multi_buffer=count)["f"] for count in (0, 2)
    )
    assert (plain.count("bar.sync"), double.count("bar.sync")) == (8, 5)
    assert "[256]" in plain and "[512]" in double


def test_vulkan_takes_the_pipelines(project):
    functions = [f for f in FUNCTIONS if "device_async" not in f]
    flags = staged.settings(pipeline=3, multi_buffer=3, swizzle=True)
    built = project.compile("\n".join(functions), *flags, output="k.spv", targets=["vulkan"])
    assert "warning" not in built.stderr


HERE = " // HERE\n"
ZEROED = f"memref.store %zero, %tile[%tx] : {TILE}"
BIG = "memref<8192xi32, 3>"
MATCH_FAILURES = {
    "stale": (
        "same elements in each iteration",
        loop(f"{INSIDE} scf.if %inside {{ {HERE} {ASYNC_COPY} }}"),
    ),
    "stale_outside": (
        "same elements in each iteration",
        "scf.for %again = %c0 to %c2 step %c1 { %is_first = arith.cmpi eq, %again, %c0 : index"
        + loop(f"scf.if %is_first {{ {HERE} {ASYNC_COPY} }}")
        + "}",
    ),
    "before": ("outside the loop", ZEROED + HERE + loop(ASYNC_COPY)),
    "early": (
        "before the iteration has filled it",
        loop(
            f"%old = memref.load %tile[%tx] : {TILE} {HERE} {ASYNC_COPY}",
            READ.replace("%x", "%y") + "\n%x = arith.addi %y, %old : i32",
        ),
    ),
    "late": (
        "after the iteration has read it",
        loop(ASYNC_COPY, last=f"gpu.barrier {ZEROED} {HERE}"),
    ),
    "escaping": (
        "escapes through `memref.extract_aligned_pointer_as_index`",
        f"%p = memref.extract_aligned_pointer_as_index %tile : {TILE} -> index {HERE}"
        + f"%q = arith.index_cast %p : index to i32 memref.store %q, %out[%c64] : {VECTOR}"
        + loop(ASYNC_COPY),
    ),
    "rewritten": (
        "may write what a later iteration copies",
        loop(read=f"{READ} memref.store %x, %a[%i] : {VECTOR} {HERE}"),
    ),
    "chasing": (
        "a value that the loop carries",
        loop(f"%j = arith.index_cast %sum : i32 to index {HERE}" + COPY.replace("%i]", "%j]")),
    ),
    "asserting": (
        "an assertion",
        loop(f'{INSIDE} cf.assert %inside, "past the end" {HERE} {COPY}'),
    ),
    "by_hand": ("already has copies in flight", loop(ASYNC_COPY + " {numGroups = 1 : i32}" + HERE)),
    "large": (
        "3 copies take 98,304 bytes of shared memory",
        loop(ASYNC_COPY).replace(TILE, BIG).replace("// LOOP", HERE),
        f"%tile : {BIG}",
    ),
}


@pytest.fixture(scope="module")
def warnings(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("failures"))
    source = "\n".join(staged.function(name, *case[1:]) for name, case in MATCH_FAILURES.items())
    source += staged.function(
        "reduces", loop("", "%x = gpu.all_reduce add %sum uniform {} : (i32) -> i32")
    )

    def build(**options):
        flags = staged.settings(**options)
        return staged.warnings(
            project, project.compile(source, *flags, output="k.ptx", targets=["sm_80"])
        )

    assert build() == {}
    return build(pipeline=3)


@pytest.mark.parametrize("name", MATCH_FAILURES)
def test_a_loop_that_cannot_be_pipelined_is_told_why_at_the_cause(warnings, name):
    message, line = warnings[name]
    assert message.startswith("this loop is not pipelined, because")
    assert MATCH_FAILURES[name][0] in message and "// HERE" in line


def test_a_loop_with_no_shared_buffer_gets_no_warning(warnings):
    assert set(warnings) == set(MATCH_FAILURES)


def test_a_copy_with_a_guard_alone_keeps_its_old_elements(project):
    body = ZEROED + loop(f"{INSIDE} scf.if %inside {{ {COPY} }}")
    run = staged.run(
        project, [staged.function("f", body)], [("f", 100)], pipeline=2, multi_buffer=2
    )
    second = np.concatenate([INPUT[64:100], INPUT[36:64]])
    assert run.results["f 100"][:64] == (3 * INPUT[:64] + second)[::-1].tolist()
    assert run.warnings["f"][0].startswith("this loop is not multi-buffered")
