"""The kernel with TMA and `wgmma` matches NumPy on the cpu device, under every check."""

import json
import re

import numpy as np
import pytest

from support.arrays import Array, Case, Results, program
from support.fake_cuda import FakeCuda
from support.products import accumulate, contraction, counts, matmul, on_tensors
from support.projects import Project

WIDE = "--set=stage.schedule.matmul-tile=[128, 256, 64]"
HALVES = "f16", "f32"
PADDED = [{"strides": (96, 1), "offset": 8}, {"strides": (80, 1)}, {"strides": (75, 1)}]
COLUMN_MAJOR = [{"strides": (1, 72)}, {"strides": (1, 88)}, {}]
APART = [{"strides": (728, 72, 1), "dynamic": True}, {"dynamic": True}, {"dynamic": True}]
SHIFTED = [{"strides": (72, 1), "offset": 1}, {}, {}]
LOOPS = """affine.for %i = 0 to 72 { affine.for %j = 0 to 80 { affine.for %k = 0 to DEPTH {
    %x = affine.load %a[%i, %k] : !a
    %y = affine.load %b[%k, %j] : !b
    %z = affine.load %c[%i, %j] : !c
    %p = arith.extf %x : f16 to f32
    %q = arith.extf %y : f16 to f32
    %s = math.fma %p, %q, %z : f32
    affine.store %s, %c[%i, %j] : !c
  } } }"""


def loops(depth):
    return Case(
        [Array((72, 88), "f16"), Array((88, 80), "f16"), Array((72, 80))],
        LOOPS.replace("DEPTH", str(depth)),
        lambda a, b, c: accumulate("mk,kn->mn")(a[:, :depth], b[:depth], c),
        inputs=2,
    )


def layer(a, b, bias, out):
    out[...] = np.maximum(a.astype("f4") @ b.astype("f4") + bias, 0)


LAYER = on_tensors(
    [Array((131, 328), "f16"), Array((328, 264), "f16"), Array((264,)), Array((131, 264), "f16")],
    """%zero = arith.constant 0.0 : f32
    %e = tensor.empty() : tensor<131x264xf32>
    %s = linalg.broadcast ins(%tc : $c) outs(%e : tensor<131x264xf32>) dimensions = [0]
    %p = linalg.matmul ins(%ta, %tb : $a, $b) outs(%s : tensor<131x264xf32>) -> tensor<131x264xf32>
    %o = tensor.empty() : $d
    %r = linalg.map ins(%p : tensor<131x264xf32>) outs(%o : $d) (%x: f32, %unused: f16) {
      %y = arith.maximumf %x, %zero : f32
      %z = arith.truncf %y : f32 to f16
      linalg.yield %z : f16
    }""",
    layer,
)
TAKEN = {
    # More tiles than blocks, and more steps than stages.
    "batches": contraction("bkm,bnk->bmn", {"b": 5, "m": 72, "n": 67, "k": 328}, *HALVES),
    "two_depths": contraction(
        "bhmk,hkn->bmn", {"b": 2, "m": 65, "n": 72, "h": 3, "k": 40}, *HALVES
    ),
    "joined_rows": contraction("bmk,nk->bmn", {"b": 9, "m": 9, "n": 40, "k": 72}, *HALVES),
    "column_major": matmul(72, 41, 80, *HALVES, arrays=COLUMN_MAJOR),
    "padded_views": matmul(70, 73, 91, *HALVES, arrays=PADDED),
    "bytes": contraction("mk,nk->nm", {"m": 75, "n": 66, "k": 272}, "i8", "i32"),
    "whole_loops": loops(88),
}
LEFT = {
    "shifted": matmul(70, 72, 72, *HALVES, arrays=SHIFTED),
    "rows_apart": contraction(
        "bmk,nk->bmn", {"b": 9, "m": 9, "n": 40, "k": 72}, *HALVES, arrays=APART
    ),
    "short_loops": loops(70),
}
LARGE = {
    "layer": LAYER,
    "transposed": contraction("km,nk->mn", {"m": 136, "n": 259, "k": 72}, *HALVES),
}


def run(folder, cases, *flags):
    project = Project(folder)
    count = "--set=stage.lower.count-accesses=true"
    project.compile(program(cases), count, *flags, targets=["compute_90a", "cpu"])
    return Results(cases, project.execute(env={"GPUBUILD_CPU_CHECKS": "all"}))


@pytest.fixture(scope="module")
def chosen(tmp_path_factory):
    return run(tmp_path_factory.mktemp("chosen"), TAKEN | LEFT)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    return run(tmp_path_factory.mktemp("large"), LARGE, WIDE)


@pytest.mark.parametrize("name", TAKEN | LEFT)
def test_operands_that_tma_can_take_get_wgmma_and_others_another_kernel(chosen, name):
    chosen.check(name)
    (launch,) = chosen.launches(name)
    assert launch["name"].endswith("$tma") == (name in TAKEN)


def test_blocks_are_persistent(chosen):
    assert [launch["grid"] for launch in chosen.launches("batches")] == [[12, 1, 1]]


@pytest.mark.parametrize("name", LARGE)
def test_the_largest_tile_is_right_and_has_no_bank_conflict(large, name):
    large.check(name)
    assert [launch["block"] for launch in large.launches(name)] == [[384, 1, 1]]
    assert counts(large, name)["bank_conflicts"] == 0


def function(m, n, k, element):
    a, b, c = f"memref<{m}x{k}x{element}>", f"memref<{k}x{n}x{element}>", f"memref<{m}x{n}xf32>"
    return f"""func.func @f(%a: {a}, %b: {b}, %c: {c}) {{
      linalg.matmul ins(%a, %b : {a}, {b}) outs(%c : {c})
      return
    }}\n"""


def launched_by(project, script):
    env = {"GPUBUILD_DEVICE": "cpu", "GPUBUILD_TRACE": "trace", "GPUBUILD_CPU_CHECKS": "all"}
    project.call(project.command.with_name("python"), "-c", script, env=env)
    trace = map(json.loads, (project / "trace").read_text().splitlines())
    return [event["name"] for event in trace if event["op"] == "launch"]


def test_each_call_with_dynamic_sizes_gets_the_kernel_that_can_take_it(project):
    source, flags = function("?", "?", "?", "bf16"), ("--python=kernels.py",)
    project.compile(source, *flags, output="libkernels.so", targets=["compute_90a", "cpu"])
    script = """
import sys
sys.modules["ml_dtypes"] = None
import kernels, numpy as np
random = np.random.default_rng(0)
for m, n, k in (37, 72, 152), (37, 72, 151), (40, 40, 0), (0, 40, 40):
    a, b, c = (random.integers(-9, 9, shape).astype("f4") for shape in ((m, k), (k, n), (m, n)))
    expected = c + a @ b
    kernels.f(*((x.view("u4") >> 16).astype("u2").view([("bfloat16", "u2")]) for x in (a, b)), c)
    assert (c == expected).all(), (m, n, k)"""
    launched = launched_by(project, script)
    assert launched == ["f_matmul_small$tma", "f_matmul_small", "f_matmul_thin"]


def test_8_bit_floats_of_both_formats_and_unsigned_bytes_are_right(project):
    def layer(name, left, right, total, cast=""):
        a, b, c = f"memref<131x400x{left}>", f"memref<133x400x{right}>", f"memref<131x133x{total}>"
        maps = ", ".join(f"affine_map<(m, n, k) -> ({one})>" for one in ("m, k", "n, k", "m, n"))
        return f"""func.func @{name}(%a: {a}, %b: {b}, %c: {c}) {{
          linalg.matmul indexing_maps = [{maps}] {cast} ins(%a, %b : {a}, {b}) outs(%c : {c})
          return
        }}\n"""

    source = layer("floats", "f8E4M3FN", "f8E5M2", "f32")
    source += layer("unsigned", "i8", "i8", "i32", "{cast = #linalg.type_fn<cast_unsigned>}")
    flags = "--python=kernels.py", "--set=stage.schedule.matmul-tile=[128, 128, 128]"
    project.compile(source, *flags, output="libkernels.so", targets=["compute_90a", "cpu"])
    script = """
import sys
sys.modules["ml_dtypes"] = None
import kernels, numpy as np
random = np.random.default_rng(0)
a, b, c = (random.integers(-7, 8, shape) for shape in ((131, 400), (133, 400), (131, 133)))
e4m3 = np.where(a, (abs(a).astype("f2").view("u2") >> 7) - 64, 0) + 128 * (a < 0)
e5m2 = b.astype("f2").view("u2") >> 8
floats, integers = c.astype("f4"), c.astype("i4")
kernels.floats(
    e4m3.astype("u1").view([("float8_e4m3fn", "u1")]),
    e5m2.astype("u1").view([("float8_e5m2", "u1")]),
    floats,
)
kernels.unsigned(a.astype("i1"), b.astype("i1"), integers)
assert (floats == c + a @ b.T).all()
assert (integers == c + (a % 256) @ (b % 256).T).all()"""
    assert launched_by(project, script) == ["floats_matmul$tma", "unsigned_matmul$tma"]


def test_plain_sm_90_gets_it_from_a_cubin_for_sm_90a_which_the_cpu_device_tests(project, tmp_path):
    cases = {"plain": matmul(72, 72, 72, *HALVES)}
    project.compile(program(cases), targets=["sm_80", "sm_90", "cpu"])
    results = Results(cases, project.execute())
    results.check("plain")
    assert [launch["name"] for launch in results.launches("plain")] == ["plain_matmul$tma"]
    for gpu, name in ((80, "plain_matmul"), (90, "plain_matmul$tma")):
        cuda = FakeCuda(tmp_path, devices=[gpu])
        project.execute(env={**cuda.environment, "GPUBUILD_DEVICE": "cuda"})
        assert [launch["name"] for launch in cuda.launches()] == [name]
    assert [one["target"] for one in cuda.calls("cuModuleLoadDataEx")] == ["sm_90a"]


def test_the_largest_tile_has_the_registers_that_it_shares_out_whatever_the_limit(project):
    project.write("main.mlir", function(4096, 4096, 4096, "f16"))
    flags = "--target=sm_90a", "--set=stage.serialize.max-registers=128", "--message-format=json"
    lines = project.gpubuild("inspect", "main.mlir", *flags).stdout.splitlines()
    rows = {row["kernel"]: row for row in map(json.loads, lines) if "registers" in row}
    assert rows["f_matmul"]["registers"] == 128
    assert (rows["f_matmul$tma"]["registers"], rows["f_matmul$tma"]["private"]) == (168, 0)
    assert rows["f_matmul$tma"]["configuration"]["tile"] == [128, 256, 64]


def test_an_option_leaves_only_mma_sync(project):
    source, flag = function(64, 64, 64, "f16"), "--set=stage.schedule.wgmma=false"
    project.compile(source, flag, output="k.ptx", targets=["sm_90a"])
    assert re.findall(r"\.entry (\S+)\(", (project / "k.ptx").read_text()) == ["f_matmul"]


@pytest.mark.parametrize("setting", ["lower.opt-level=0", "schedule.swizzle=true"])
def test_other_options_bring_no_complaint(project, setting):
    source, flags = function(64, 64, 512, "f16"), (f"--set=stage.{setting}", "--deny-warnings")
    project.compile(source, *flags, output="k.cubin", targets=["sm_90a"])
    assert b"f_matmul$tma" in (project / "k.cubin").read_bytes()
