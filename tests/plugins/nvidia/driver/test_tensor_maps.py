"""TMA's descriptors on the stand-in for libcuda, and the kernels that take them."""

import json
import re
import struct
import sys
from pathlib import Path

import pytest

from support.fake_cuda import FakeCuda
from support.projects import Project

SOURCE = Path(__file__).with_name("tma.mlir").read_text()
CALLER = """
import numpy as np, tma
a, b = np.zeros((100, 72), np.float16), np.zeros((64, 64), np.float16)
for arguments in ({}):
    try:
        tma.copy(*arguments)
    except ValueError as error:
        print(error)
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("tma"))
    project.compile(SOURCE, "--python", "tma.py", output="libtma.so", targets=["sm_90a"])
    return project


def call(project, folder, arguments):
    cuda, trace = FakeCuda(folder), folder / "trace.jsonl"
    environment = {**cuda.environment, "GPUBUILD_DEVICE": "cuda", "GPUBUILD_TRACE": str(trace)}
    done = project.call(sys.executable, "-c", CALLER.format(arguments), env=environment)
    return cuda, done.stdout.splitlines(), list(map(json.loads, trace.read_text().splitlines()))


def test_each_launch_takes_its_maps_by_value_for_the_mirrors_of_host_memory(built, tmp_path):
    cuda, errors, trace = call(built, tmp_path, "(a[2:, 8:], b, 64, 3),")
    assert not errors
    maps = cuda.calls("cuTensorMapEncodeTiled")
    assert [one["dimensions"] for one in maps] == 3 * [
        [[64, 2, 64], [98, 144, 64]],
        [[64, 2, 64], [64, 128, 64]],
    ]
    assert {(one["type"], *one["modes"], one["memory"]) for one in maps} == {
        (6, 0, 3, 2, 1, "device")
    }
    given = (bytes.fromhex(p["bytes"]) for one in cuda.launches() for p in one["parameters"])
    assert [struct.unpack_from("QQ", data) for data in given if len(data) == 128] == [
        (number, one["address"]) for number, one in enumerate(maps, 1)
    ]
    assert sum(event["op"] == "alloc" for event in trace) == 2
    # Only what a TMA store may have written comes home.
    assert [e["bytes"] for e in trace if e.get("direction") == "to_host"] == [64 * 64 * 2]


def test_a_map_that_breaks_a_rule_of_cuda_is_an_error_that_names_the_rule(built, tmp_path):
    rules = {
        "a[:, 1:], b, 64": "the first element must lie at a multiple of 16 bytes",
        "a[:, ::2], b, 64": "the last stride must be 1",
        "a.reshape(-1, 36), b, 64": "each stride but the last must be a multiple of 16 bytes",
        "a[:0], b, 64": "each size must be from 1 to 2^31",
        "a, b, 257": "each size of the box must be from 1 to 256",
        "a, b, 4": "a row of the box must be a multiple of 16 bytes, not 8",
        "a, b, 72": "a row of the box must fit the swizzle's 128 bytes, not 144",
    }
    cuda, errors, _ = call(built, tmp_path, "".join(f"({given}, 1)," for given in rules))
    assert not cuda.launches()
    for error, rule in zip(errors, rules.values(), strict=True):
        assert "copy_kernel: cannot make a tensor map with sizes" in error
        assert rule in error


LOWERED = """
llvm.func @mgpuTensorMapEncodeTiledMemref(i64, !llvm.ptr, i64, i64, i64, i64, i64, !llvm.ptr)
    -> !llvm.ptr
func.func @main() {
  %c1 = arith.constant 1 : index
  %none = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %f32 = arith.constant 7 : i64
  %width = arith.constant 32 : i64
  %data = gpu.alloc() : memref<100xf32>
  %any = memref.cast %data : memref<100xf32> to memref<*xf32>
  %pair = builtin.unrealized_conversion_cast %any : memref<*xf32> to !llvm.struct<(i64, ptr)>
  %memref = llvm.extractvalue %pair[1] : !llvm.struct<(i64, ptr)>
  %box = llvm.alloca %one x i64 : (i64) -> !llvm.ptr
  llvm.store %width, %box : i64, !llvm.ptr
  %map = llvm.call @mgpuTensorMapEncodeTiledMemref(
      %one, %memref, %f32, %none, %none, %none, %none, %box)
      : (i64, !llvm.ptr, i64, i64, i64, i64, i64, !llvm.ptr) -> !llvm.ptr
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
      threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    nvvm.prefetch tensormap, %map : !llvm.ptr
    gpu.terminator
  }
  gpu.dealloc %data : memref<100xf32>
  return
}
"""


def test_a_lowered_source_gets_a_map_in_device_memory_that_is_given_back(project, tmp_path):
    project.compile(LOWERED, targets=["sm_90"])
    cuda = FakeCuda(tmp_path)
    project.execute(env={**cuda.environment, "GPUBUILD_DEVICE": "cuda"})
    assert [one["dimensions"] for one in cuda.calls("cuTensorMapEncodeTiled")] == [[[100, 4, 32]]]
    assert [p["memory"] for one in cuda.launches() for p in one["parameters"]] == ["device"]
    assert len(cuda.calls("cuMemFreeAsync")) == 2


def test_the_ptx_uses_the_maps_in_place_and_aligns_the_tiles(built):
    built.compile(SOURCE, output="tma.ptx", targets=["sm_90a"])
    ptx = (built / "tma.ptx").read_text()
    assert len(re.findall(r"\.param \.align 64 \.b8 \w+\[128\]", ptx)) == 2
    assert ".version 8.3" in ptx  # for the fence
    assert ".local" not in ptx
    assert re.search(r"\.shared \.align 1024 \.b8 \S+\[8192\]", ptx)
    assert re.search(r"\.extern \.shared \.align 1024 \.b8 \S+\[\]", ptx)
    assert "wgmma.mma_async.sync.aligned.m64n64k16" in ptx


@pytest.mark.parametrize(
    ("target", "op", "reason"),
    [
        ("sm_80", "nvgpu.tma.async.load", "needs sm_90 or later; sm_80 lacks it"),
        ("sm_90", "nvgpu.warpgroup.mma", "needs sm_90a; sm_90 lacks it"),
        ("sm_120a", "nvgpu.warpgroup.mma", "needs sm_90a; sm_120a lacks it"),
        ("gfx90a", "nvgpu.tma.async.store", "is for NVIDIA's GPUs; gfx90a lacks it"),
        ("vulkan", "nvgpu.tma.async.load", "cannot be lowered in a kernel for vulkan"),
    ],
)
def test_a_target_that_lacks_an_op_is_named_at_its_line(built, target, op, reason):
    done = built.compile(SOURCE, output="other.so", targets=[target], status=1)
    line = SOURCE[: SOURCE.index(op + " ")].count("\n") + 1
    assert re.search(rf"main.mlir:{line}:\d+: error: `{op}` {reason}", done.stderr), done.stderr
    assert target in ("gfx90a", "vulkan") or "--target sm_90a" in done.stderr
