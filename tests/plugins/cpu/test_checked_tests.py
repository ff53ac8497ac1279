"""What `gpubuild test` checks, and how to turn that off."""

import sys

import numpy as np
import pytest

from support.projects import Project

MANIFEST = """
[project]
name = "checked"
targets = ["sm_80"]

[library.kernels]
sources = ["shift.mlir"]

[test]
sources = ["main.mlir"]
cases = [{ entry = "shift", data = "shift.npz" }]
"""
SHIFT = """
func.func @shift(%m: memref<2x4xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c5 = arith.constant 5 : index
  %one = arith.constant 1.0 : f32
  gpu.launch blocks(%b, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%t, %ty, %tz) in (%sx = %c5, %sy = %c1, %sz = %c1) {
    memref.store %one, %m[%c0, %t] : memref<2x4xf32>
    gpu.terminator
  }
  return
}
"""
MAIN = """
func.func private @shift(memref<2x4xf32>)
func.func @main() {
  %m = memref.alloc() : memref<2x4xf32>
  call @shift(%m) : (memref<2x4xf32>) -> ()
  return
}
"""
REPORT = (
    "shift.mlir:8: kernel shift_kernel, block [0,0,0], thread [4,0,0]: index 4 is out of bounds"
)


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    """Its targets lack cpu, and its library has a bug that changes no result."""
    project = Project(tmp_path_factory.mktemp("checked"))
    for name, text in {"gpubuild.toml": MANIFEST, "shift.mlir": SHIFT, "main.mlir": MAIN}.items():
        project.write(name, text)
    ones = np.ones((2, 4), np.float32)
    np.savez(project / "shift.npz", in0=ones, out0=ones)
    return project


def said(done):
    return done.stdout + done.stderr


def test_the_library_is_checked_under_a_program_and_under_data(faulty):
    assert said(faulty.gpubuild("test", "--device=cpu", status=1)).count(REPORT) == 2


@pytest.mark.parametrize("flag", ["--no-checks", "--set=test.checks=false"])
def test_checks_can_be_turned_off(faulty, flag):
    done = faulty.gpubuild("test", "--device=cpu", flag, env={"GPUBUILD_CPU_CHECKS": "all"})
    assert "2 passed" in said(done)


def test_the_environment_can_choose_among_them(faulty):
    faulty.gpubuild("test", "--device=cpu", env={"GPUBUILD_CPU_CHECKS": "races"})


@pytest.mark.parametrize(("flags", "reports"), [((), 2), (("--no-checks",), 0)])
def test_a_bundle_checks_as_it_was_told_to(faulty, tmp_path, flags, reports):
    faulty.gpubuild("test", "--device=cpu", "--bundle", tmp_path / "bundle", *flags)
    done = faulty.call(sys.executable, tmp_path / "bundle/run.py", status=min(reports, 1))
    assert said(done).count(REPORT) == reports


FAMILIES = """
extern "C" __global__ void mark(int *out) {
#if __CUDA_ARCH__ < 900
  out[0] = threadIdx.x;
#else
  out[threadIdx.x] = 1;
#endif
}
"""
MARK = """
module attributes {gpu.container_module} {
  gpu.module @mark {
    func.func private @mark(memref<2xi32>) attributes {gpu.kernel}
  }
  func.func @main() {
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %out = memref.alloc() : memref<2xi32>
    gpu.launch_func @mark::@mark blocks in (%c1, %c1, %c1) threads in (%c2, %c1, %c1)
        args(%out : memref<2xi32>)
    return
  }
}
"""


def test_the_code_of_each_family_is_checked(project):
    project.write("mark.cu", FAMILIES)
    project.write("main.mlir", MARK)
    targets = ("--target=sm_80", "--target=sm_90a")
    output = said(
        project.gpubuild("test", "main.mlir", "mark.cu", "--device=cpu", *targets, status=1)
    )
    assert "1 passed, 1 failed" in output
    assert "main.mlir [sm_80]" in output and "mark.cu:3: kernel mark, " in output


PTX = """
.version 8.0
.target sm_80
.address_size 64
.visible .entry mark(.param .u64 out) {
  .reg .b64 %out;
  ld.param.u64 %out, [out];
  st.global.u8 [%out + 8], 1;
  ret;
}
"""


def test_a_report_points_into_a_ptx_source(project):
    project.write("mark.ptx", PTX)
    project.write("main.mlir", MARK)
    output = said(project.gpubuild("test", "main.mlir", "mark.ptx", "--device=cpu", status=1))
    assert "mark.ptx:7: kernel mark, " in output and "out of bounds, at offset 8 of" in output


ROOTS = """
func.func @roots(%x: tensor<300xf32>) -> tensor<300xf32> {
  %twice = arith.addf %x, %x : tensor<300xf32>
  %root = math.sqrt %twice : tensor<300xf32>
  %sum = arith.addf %root, %x : tensor<300xf32>
  return %sum : tensor<300xf32>
}
"""
LATE_NAN = """
func.func @main() {
  %c1 = arith.constant 1 : index
  %out = memref.alloc() : memref<1xf32>
  gpu.launch blocks(%b, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%t, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    %now = nvvm.read.ptx.sreg.warpid : i32
    %zero = arith.uitofp %now : i32 to f16
    %ratio = arith.divf %zero, %zero : f16
    %wide = arith.extf %ratio : f16 to f32
    memref.store %wide, %out[%t] : memref<1xf32>
    gpu.terminator
  }
  affine.for %i = 0 to 1000 {
    vector.print %i : index
  }
  %x = affine.load %out[0] : memref<1xf32>
  vector.print %x : f32
  return
}
// CHECK: 1.5
"""


def test_the_line_of_the_first_nan_is_named(project):
    project.write("roots.mlir", ROOTS)
    x = np.arange(300, dtype=np.float32)
    np.savez(project / "roots.npz", in0=np.where(x == 200, -2, x), out0=np.sqrt(2 * x) + x)
    done = project.gpubuild("test", "roots.mlir", "--data=roots.npz", "--device=cpu", status=1)
    (line,) = (line for line in said(done).splitlines() if "made the first NaN" in line)
    assert "roots.mlir:3: kernel " in line and line.endswith(" of -4")


def test_a_nan_counts_however_late_it_is_printed(project):
    project.write("late.mlir", LATE_NAN)
    done = project.gpubuild("test", "late.mlir", "--device=cpu", status=1)
    (line,) = (line for line in said(done).splitlines() if "made the first NaN" in line)
    assert "late.mlir:8: kernel " in line
