"""Which image of a fatbin runs, and that its kernels are launched as that one needs."""

import subprocess

import pytest

from support import cbuild
from support.fake_cuda import FakeCuda
from support.projects import GPUBUILD

# sm_80 has tensor cores for bf16 and sm_75 has none, so their launches differ.
SOURCE = """
!factor = memref<4096x4096xbf16>
!sum = memref<4096x4096xf32>
func.func @main() {
  %a = memref.alloc() : !factor
  %c = memref.alloc() : !sum
  linalg.matmul ins(%a, %a : !factor, !factor) outs(%c : !sum)
  %c0 = arith.constant 0 : index
  %first = memref.load %c[%c0, %c0] : !sum
  vector.print %first : f32
  return
}
"""
ONE_LAUNCH = """
func.func @main() {
  %c1 = arith.constant 1 : index
  %m = gpu.alloc () : memref<index>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
      threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    memref.store %tx, %m[] : memref<index>
    gpu.terminator
  }
  gpu.dealloc %m : memref<index>
  return
}
"""


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("images")
    (folder / "main.mlir").write_text(SOURCE)
    for name in ("sm_80", "compute_75", "sm_80+compute_75"):
        flags = [f"--target={target}" for target in name.split("+")]
        flags.append("--set=stage.serialize.compress=true")
        subprocess.run(
            [GPUBUILD, "compile", "main.mlir", *flags, "-o", name], cwd=folder, check=True
        )
    return folder


def run(program, cuda, **environment):
    done = cbuild.run(program, **cuda.environment, **environment)
    assert done.returncode == 0, done.stderr
    shapes = [(one["grid"], one["block"], one["dynamic_shared"]) for one in cuda.launches()]
    return {load["target"] for load in cuda.calls("cuModuleLoadDataEx")}, shapes


@pytest.mark.parametrize(
    ("machine", "environment", "target"),
    [
        ({"devices": [86]}, {}, "sm_80"),
        ({"devices": [87]}, {}, "compute_75"),
        ({"devices": [80]}, {"CUDA_FORCE_PTX_JIT": 1}, "compute_75"),
        ({"devices": [80], "version": 12000}, {}, "compute_75"),
    ],
    ids=["cubin", "tegra", "forced", "cuda-12"],
)
def test_a_launch_is_that_of_the_loaded_image(programs, tmp_path, machine, environment, target):
    alone = {
        name: run(programs / name, FakeCuda(tmp_path, devices=[80]))
        for name in ("sm_80", "compute_75")
    }
    assert alone["sm_80"][1] != alone["compute_75"][1]
    both = run(programs / "sm_80+compute_75", FakeCuda(tmp_path, **machine), **environment)
    assert both == alone[target]


def test_a_cuda_12_driver_asks_for_ptx(programs, tmp_path):
    cuda = FakeCuda(tmp_path, devices=[80], version=12080)
    done = cbuild.run(programs / "sm_80", **cuda.environment)
    assert done.returncode == 3
    assert "needs target compute_80, since its driver is for CUDA 12.8" in done.stderr


@pytest.mark.parametrize(("version", "target"), [(12080, "compute_120"), (12090, "compute_120f")])
def test_ptx_that_is_too_new_for_the_driver_is_passed_over(project, tmp_path, version, target):
    project.compile(ONE_LAUNCH, targets=["compute_120", "compute_120f"])
    cuda = FakeCuda(tmp_path, devices=[120], version=version)
    assert run(project / "program", cuda)[0] == {target}
