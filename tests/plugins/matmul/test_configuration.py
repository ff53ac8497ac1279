"""Which schedule a product gets, by its size, its type, the target and the options."""

import json

import numpy as np
import pytest

from support.arrays import Results, program
from support.products import contraction, counts, matmul
from support.vulkan import Lavapipe

COUNT = "--set=stage.lower.count-accesses=true"
LARGEST = "--set=stage.schedule.matmul-tile=[128, 128, 32]"


def function(name, m, n, k, element, total="f32"):
    a, b, c = f"memref<{m}x{k}x{element}>", f"memref<{k}x{n}x{element}>", f"memref<{m}x{n}x{total}>"
    return f"""func.func @{name}(%a: {a}, %b: {b}, %c: {c}) {{
      linalg.matmul ins(%a, %b : {a}, {b}) outs(%c : {c})
      return
    }}\n"""


def inspect(project, *flags):
    done = project.gpubuild("inspect", "main.mlir", "--message-format=json", *flags)
    rows = [row for row in map(json.loads, done.stdout.splitlines()) if "kernel" in row]
    kernels = {row["kernel"]: {} for row in rows}
    for row in rows:
        kernels[row["kernel"]] |= row
    return kernels


def call(project, source, calls, *flags, **more):
    """Call functions of a library on the cpu device. Returns each call's output, and the trace."""
    project.compile(source, "--python=kernels.py", *flags, output="libkernels.so", **more)
    np.savez(project / "in.npz", *(array for _, *arrays in calls for array in arrays))
    script = f"""
import kernels, numpy as np
arrays = [*np.load("in.npz").values()]
for n, name in enumerate({[name for name, *_ in calls]}):
    getattr(kernels, name)(*arrays[3 * n : 3 * n + 3])
np.savez("out.npz", *arrays[2::3])"""
    env = {"GPUBUILD_DEVICE": "cpu", "GPUBUILD_TRACE": "trace"}
    project.call(project.command.with_name("python"), "-c", script, env=env)
    trace = map(json.loads, (project / "trace").read_text().splitlines())
    return list(np.load(project / "out.npz").values()), list(trace)


def operands(m, n, k, dtype, total="f4"):
    random = np.random.default_rng(m)
    shapes = ((m, k), dtype), ((k, n), dtype), ((m, n), total)
    return [random.standard_normal(shape).astype(type) for shape, type in shapes]


def exact(a, b, c):
    return c + a.astype("f8") @ b.astype("f8")


def test_halves_use_tensor_cores_and_async_copies_without_spills(project):
    source = function("any", "?", "?", "?", "f16") + function("odd", 2047, 2049, 1023, "f16", "f16")
    project.compile(source, output="kernels.ptx", targets=["sm_80"])
    entries = (project / "kernels.ptx").read_text().split(".entry ")[1:]
    code = {entry.partition("(")[0]: entry for entry in entries}
    kernels = inspect(project, "--target=sm_80")
    assert "cp.async.cg" in code["any_matmul"]
    for name in ("any_matmul", "odd_matmul"):
        assert all(op in code[name] for op in ("mma.sync", "ldmatrix"))
        assert kernels[name]["schedule"] == "128x128x32 tiles, tensor cores"
        assert (kernels[name]["spills"], kernels[name]["private"]) == (0, 0)
    assert kernels["any_matmul"]["shared"] == 3 * 2 * 128 * 32 * 2


def test_the_host_picks_a_kernel_for_the_sizes_of_each_call(project):
    sizes = [(897, 899, 35), (37, 70, 150), (1, 70, 3000), (40, 40, 0), (0, 40, 40)]
    calls = [("any", *operands(*size, "f2", "f2")) for size in sizes]
    outputs, trace = call(project, function("any", "?", "?", "?", "f16", "f16"), calls)
    for (_, *arrays), output in zip(calls, outputs, strict=True):
        # One rounding to f16 at the end, where a sum in f16 would be off by many.
        np.testing.assert_allclose(output, exact(*arrays), rtol=1e-3, atol=1e-3)
    launched = [event["name"] for event in trace if event["op"] == "launch"]
    assert launched == ["any_matmul", "any_matmul_small", "any_matmul_thin", "any_matmul_thin"]


def test_inspect_says_why_a_product_is_not_tiled(project):
    sources = {
        "vector": (1, 512, 64, "f32"),
        "thin": (2, 512, 512, "f32"),
        "shallow": (512, 512, 3, "f32"),
        "tiny": (8, 8, 8, "f32"),
        "deep": (8, 8, 100_000, "f32"),
        "half": (16, 16, 16, "f16"),
    }
    project.write("main.mlir", "".join(function(name, *rest) for name, rest in sources.items()))
    kernels = inspect(project, "--target=sm_75")
    expected = ["a vector", "fewer than 4 rows", "8 terms", "too small", "long sums", "from sm_80"]
    for name, words in zip(sources, expected, strict=True):
        assert words in kernels[f"{name}_matmul"]["schedule"]


def test_without_swizzling_banks_conflict(project):
    cases, conflicts = {"halves": matmul(128, 128, 96, "f16", "f32")}, []
    for flags in ([], ["--set=stage.schedule.swizzle=false"]):
        results = Results(cases, project.run(program(cases), COUNT, LARGEST, *flags))
        results.check("halves")
        counted = counts(results, "halves")
        assert counted["transactions"] == counted["fewest_transactions"]
        conflicts.append(counted["bank_conflicts"])
    assert conflicts[0] == 0 < conflicts[1]


def test_the_largest_tile_of_singles_is_right_at_its_edges(project):
    cases = {"singles": contraction("mk,nk->mn", {"m": 130, "n": 140, "k": 70})}
    results = Results(cases, project.run(program(cases), COUNT, LARGEST))
    results.check("singles")
    assert counts(results, "singles")["bank_conflicts"] == 0


def test_tf32_is_used_only_when_asked_and_rounds_to_nearest(project):
    a, b, c = operands(40, 36, 44, "f4")
    source, tf32 = function("single", 40, 36, 44, "f32"), "--set=stage.schedule.tf32=true"
    (plain,), _ = call(project, source, [("single", a, b, c)])
    (fast,), _ = call(project, source, [("single", a, b, c)], tf32)
    rounded = [((x.view("u4") + 0x1000) & 0xFFFFE000).view("f4") for x in (a, b)]
    np.testing.assert_allclose(plain, exact(a, b, c), atol=2e-5)
    np.testing.assert_allclose(fast, exact(*rounded, c), atol=2e-5)
    assert abs(fast - plain).max() > 1e-3


def test_vulkan_runs_tiles_that_wait_in_registers(project):
    cases = {"aligned": matmul(40, 36, 72), "odd": matmul(19, 35, 67, "f16", "f32")}
    results = Results(cases, Lavapipe(project).run(program(cases)))
    for name in cases:
        results.check(name)
    assert all("tiles" in k["schedule"] for k in inspect(project, "--target=vulkan").values())


@pytest.mark.parametrize("tile", ["[128, 128]", "[24, 32, 32]", "[256, 256, 32]"])
def test_a_tile_that_cannot_be_is_refused(project, tile):
    done = project.compile("", f"--set=stage.schedule.matmul-tile={tile}", status=2)
    assert "powers of two from 16 to 256" in done.stderr


def test_a_pass_of_the_users_just_before_the_mapping_leaves_a_product_tiled(project):
    project.write("main.mlir", function("small", 32, 32, 32, "f32"))
    project.write(
        "gpubuild.toml",
        """
        library.kernels.sources = ["main.mlir"]
        [[stage.schedule.steps]]
        name = "clean"
        passes = ["canonicalize"]
        before = ["map-threads"]
        """,
    )
    assert "tiles, FMA" in project.gpubuild("inspect", "--target=cpu").stdout


def test_the_debug_profile_tiles_a_fused_matmul_and_checks_loops_and_both_sum_in_f32(project):
    fill = """%zero = arith.constant 0.0 : f16
      linalg.fill ins(%zero : f16) outs(%c : memref<8x64xf16>)"""
    source = function("half", 8, 64, "?", "f16", "f16").replace("linalg.", f"{fill}\n linalg.")
    a, b, c = "memref<8x?xf16>", "memref<?x64xf16>", "memref<8x64xf16>"
    source += f"""func.func @loops(%a: {a}, %b: {b}, %c: {c}) {{
      %one = arith.constant 1 : index
      %depth = memref.dim %a, %one : {a}
      %zero = arith.constant 0.0 : f16
      affine.parallel (%i, %j) = (0, 0) to (8, 64) {{
        %sum = affine.for %k = 0 to %depth iter_args(%old = %zero) -> f16 {{
          %x = affine.load %a[%i, %k] : {a}
          %y = affine.load %b[%k, %j] : {b}
          %term = arith.mulf %x, %y : f16
          %new = arith.addf %old, %term : f16
          affine.yield %new : f16
        }}
        affine.store %sum, %c[%i, %j] : {c}
      }}
      return
    }}"""
    a, b, c = operands(8, 64, 120, "f2", "f2")
    outputs, _ = call(project, source, [("half", a, b, c), ("loops", a, b, c)], "--profile=debug")
    for output in outputs:
        np.testing.assert_allclose(output, exact(a, b, 0), rtol=1e-3, atol=1e-3)
    kernels = inspect(project, "--target=cpu", "--profile=debug")
    assert "tiles, tensor cores" in kernels["half_matmul"]["schedule"]
    assert "checks assertions or bounds" in kernels["loops_loop"]["schedule"]


@pytest.mark.parametrize(
    ("limits", "schedule"),
    [
        ("threads=64", "16x16x32 tiles"),
        ("static_shared=4096, shared=4096", "16x16x32 tiles"),
        ("threads=32", "untiled: the target allows"),
    ],
)
def test_a_tile_stays_within_the_limits_of_an_added_target(project, limits, schedule):
    plugin = f"""
        from gpubuild.api import hookimpl

        @hookimpl
        def gpubuild_register(registry):
            registry.add_target("board", like="cpu", {limits})
    """
    project.plugins = [project.write("board.py", plugin).name]
    a, b, c = operands(250, 256, 24, "f4")
    source = function("layer", 250, 256, 24, "f32")
    (output,), _ = call(project, source, [("layer", a, b, c)], targets=["board"])
    np.testing.assert_allclose(output, exact(a, b, c), atol=1e-4)
    assert schedule in inspect(project, "--target=board")["layer_matmul"]["schedule"]
