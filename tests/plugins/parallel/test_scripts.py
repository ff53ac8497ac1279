"""A transform script that maps an op takes over from the default schedule."""

import json
import re
import sys

import pytest

from support.projects import ROOT

MANUAL = (ROOT / "docs/schedules.md").read_text()
PROMOTED = re.search(r"```mlir\n(.*?)```", MANUAL, re.DOTALL)[1]
START = PROMOTED[: PROMOTED.index("%shared =")]
END = "transform.yield } }"
THREADS = f"""{START}
    %thread, %threads = transform.structured.tile_using_forall %tile num_threads [8, 8]
        (mapping = [#gpu.thread<y>, #gpu.thread<x>]) : (!op) -> (!op, !op)"""
FUNCTION = '%f = transform.structured.match ops{["func.func", "gpu.func"]} in %root : (!op) -> !op'
LAUNCHED = f"""{THREADS} {FUNCTION}
    %launch = transform.gpu.map_forall_to_blocks %f generate_gpu_launch : (!op) -> !op
    %done = transform.gpu.map_nested_forall_to_threads %launch block_dims = [8, 8, 1] : (!op) -> !op
"""
WARPS = f"""{START}
    %warp, %warps = transform.structured.tile_using_forall %tile tile_sizes [16, 8]
        (mapping = [#gpu.warp<y>, #gpu.warp<x>]) : (!op) -> (!op, !op)"""
LANES = f"""{WARPS}
    %lane, %lanes = transform.structured.tile_using_forall %warp num_threads [4, 8]
        (mapping = [#gpu.lane<linear_dim_1>, #gpu.lane<linear_dim_0>]) : (!op) -> (!op, !op)"""
CORES = f"""{WARPS} {FUNCTION}
    transform.apply_patterns to %f {{ transform.apply_patterns.canonicalization }} : !op
    %small = transform.structured.match ops{{["linalg.matmul"]}} in %root : (!op) -> !op
    transform.nvgpu.rewrite_matmul_as_mma_sync %small : (!op) -> ()"""
HOISTED = PROMOTED.replace(
    "memory_space = #gpu.address_space<workgroup>", "mapping = [#gpu.memory_space<workgroup>]"
)

CALL = """
import k, numpy as np
random = np.random.default_rng(0)
a, b, c = (random.integers(-2, 3, s).astype("f2") for s in ((M, 48), (48, 64), (M, 64)))
expected = c + a @ b
k.f(a, b, c)
assert (c == expected).all()
"""


def matmul(rows="96"):
    a, b, c = f"memref<{rows}x48xf16>", "memref<48x64xf16>", f"memref<{rows}x64xf16>"
    return f"""func.func @f(%a: {a}, %b: {b}, %c: {c}) {{
      linalg.matmul ins(%a, %b : {a}, {b}) outs(%c : {c}) // HERE
      return
    }}"""


def write(project, stage, script, source, options=""):
    step = f'[[stage.{stage}.steps]]\nname = "mine"\nscript = "script.mlir"' if stage else ""
    project.write("script.mlir", script)
    project.write("f.mlir", source if stage else script + source)
    project.write(
        "gpubuild.toml",
        f"""
        [project]
        name = "k"
        targets = ["cpu"]
        [library.k]
        sources = ["f.mlir"]
        [stage.lower]
        count-accesses = true
        [stage.schedule]
        {options}
        {step}
        """,
    )


def launches(project, rows=96):
    assert "warning" not in project.gpubuild("build").stderr
    env = {"GPUBUILD_DEVICE": "cpu", "GPUBUILD_TRACE": "trace", "PYTHONPATH": "build/release"}
    project.call(sys.executable, "-c", CALL.replace("M", str(rows)), env=env)
    events = map(json.loads, (project / "trace").read_text().splitlines())
    return [(event["grid"], event["block"]) for event in events if event["op"] == "launch"]


@pytest.mark.parametrize(
    ("stage", "script", "block", "options"),
    [
        pytest.param("", PROMOTED, [8, 8, 1], "", id="manual"),
        pytest.param("transform", HOISTED, [8, 8, 1], "pipeline = 2", id="pipelined"),
        pytest.param("transform", THREADS + END, [8, 8, 1], "", id="threads"),
        pytest.param("transform", LANES + END, [32, 4, 1], "", id="lanes"),
        pytest.param("schedule", LAUNCHED + END, [8, 8, 1], "", id="launched"),
        pytest.param("schedule", CORES + END, [32, 4, 1], "", id="cores"),
    ],
)
def test_the_launch_is_the_scripts(project, stage, script, block, options):
    write(project, stage, script, matmul(), options)
    assert launches(project) == [([4, 3, 1], block)]


def test_a_script_in_the_schedule_stage_covers_dynamic_sizes(project):
    write(project, "schedule", THREADS + END, matmul("?"))
    assert [block for _, block in launches(project, rows=77)] == [[8, 8, 1]]


def test_a_script_in_the_schedule_stage_that_maps_nothing_is_refused(project):
    script = re.sub(r"\(mapping = .*?\)", "", START) + END
    write(project, "schedule", script, matmul())
    errors = project.gpubuild("build", status=1).stderr
    assert (
        "f.mlir:2:7: error: a script has rewritten this op, but not into one scf.forall" in errors
    )


def test_a_pass_that_drops_the_marker_does_not_leave_the_op_to_one_thread(project):
    fold = "transform.apply_patterns to %f { transform.apply_patterns.canonicalization } : !op"
    write(
        project, "schedule", f"{START[: START.index('%matmul')]} {FUNCTION} {fold} {END}", matmul()
    )
    ((_, block),) = launches(project)
    assert block[0] >= 32


def test_what_stands_beside_the_loops_that_a_script_maps_is_done_once_for_a_block(project):
    rows, counts = "memref<2x4xi32>", "memref<2xi32>"
    constants = """%c0 = arith.constant 0 : index
      %c3 = arith.constant 3 : index
      %one = arith.constant 1 : i32"""
    source = f"""
    func.func @rows(%rows: {rows}, %counts: {counts}, %tickets: {counts}) {{
      {constants}
      scf.forall (%b) in (2) {{
        %count = memref.load %counts[%b] : {counts}
        %more = arith.addi %count, %one : i32
        memref.store %more, %counts[%b] : {counts}
        %ticket = memref.atomic_rmw addi %one, %tickets[%b] : (i32, {counts}) -> i32
        %first = memref.load %rows[%b, %c0] : {rows}
        %tile = memref.alloc() : memref<4xi32>
        scf.forall (%t) in (4) {{
          %x = memref.load %rows[%b, %t] : {rows}
          %y = arith.addi %x, %first : i32
          memref.store %y, %tile[%t] : memref<4xi32>
          memref.store %ticket, %rows[%b, %t] : {rows}
          %old = memref.atomic_rmw addi %one, %counts[%b] : (i32, {counts}) -> i32
        }} {{mapping = [#gpu.thread<x>]}}
        scf.forall (%t) in (4) {{
          %other = arith.subi %c3, %t : index
          %x = memref.load %tile[%other] : memref<4xi32>
          %y = memref.load %rows[%b, %t] : {rows}
          %z = arith.addi %x, %y : i32
          memref.store %z, %rows[%b, %t] : {rows}
        }} {{mapping = [#gpu.thread<x>]}}
        memref.dealloc %tile : memref<4xi32>
      }} {{mapping = [#gpu.block<x>]}}
      return
    }}
    memref.global @table : {rows} = dense<[[1, 2, 3, 4], [5, 6, 7, 8]]>
    memref.global @counts : {counts} = dense<0>
    memref.global @tickets : {counts} = dense<100>
    func.func @main() {{
      {constants}
      %rows = memref.get_global @table : {rows}
      %counts = memref.get_global @counts : {counts}
      %tickets = memref.get_global @tickets : {counts}
      call @rows(%rows, %counts, %tickets) : ({rows}, {counts}, {counts}) -> ()
      %all = vector.transfer_read %rows[%c0, %c0], %one : {rows}, vector<2x4xi32>
      %counted = vector.load %counts[%c0] : {counts}, vector<2xi32>
      %taken = vector.load %tickets[%c0] : {counts}, vector<2xi32>
      vector.print %all : vector<2x4xi32>
      vector.print %counted : vector<2xi32>
      vector.print %taken : vector<2xi32>
      return
    }}
    !op = !transform.any_op
    module attributes {{transform.with_named_sequence}} {{
      transform.named_sequence @__transform_main(%root: !op) {{
        %f = transform.structured.match attributes {{sym_name = "rows"}} in %root : (!op) -> !op
        %launch = transform.gpu.map_forall_to_blocks %f generate_gpu_launch : (!op) -> !op
        transform.gpu.map_nested_forall_to_threads %launch block_dims = [4, 1, 1] : (!op) -> !op
        {END}"""
    printed = [int(n) for n in re.findall(r"\d+", project.run(source).stdout)]
    assert printed == [105, 104, 103, 102, 113, 112, 111, 110, 5, 5, 101, 101]
