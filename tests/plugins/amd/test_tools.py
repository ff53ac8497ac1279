"""Finding the linker and the device libraries, and doing without them."""

import pytest

from gpubuild_amd import tools
from support.fake_hip import needs_libraries, needs_linker
from support.programs import ONE_THREAD, library, setter, unique

MATH = f"""
func.func @wave(%data: memref<f32>) {{
  %c1 = arith.constant 1 : index
  {ONE_THREAD} {{
    %x = memref.load %data[] : memref<f32>
    %y = math.tan %x : f32
    memref.store %y, %data[] : memref<f32>
    gpu.terminator
  }}
  return
}}"""


@pytest.fixture
def rocm(project):
    """An empty installation, which is the only place that gpubuild looks in."""
    project.env["ROCM_PATH"] = str(project / "rocm")
    return project / "rocm"


def link(path, to):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(to)


def fake_linker(project, name, version, then="exit 1"):
    script = f'#!/bin/sh\n[ "$1" = --version ] && echo "LLD {version}" && exit\n{then}\n'
    project.write(name, script).chmod(0o755)
    return project / name


def test_other_targets_do_without_them_and_doctor_names_the_command(project, rocm):
    project.compile(setter("f"), output="k.cubin", targets=["sm_80"])
    fake_linker(project, "rocm/bin/ld.lld", "11.0.1")
    stderr = project.compile(setter("f"), output="k.hsaco", targets=["gfx90a"], status=3).stderr
    assert "need ld.lld 14 or later" in stderr and "is version 11.0.1" in stderr
    for text in (stderr, project.gpubuild("doctor").stdout):
        assert "-c conda-forge lld=22 rocm-device-libs" in " ".join(text.split())


@needs_linker
@needs_libraries
def test_only_kernels_that_call_the_libraries_need_them(project, rocm):
    link(rocm / "llvm/bin/ld.lld", tools.find_linker().files[0])
    project.compile(setter("f"), output="k.hsaco", targets=["gfx90a"])
    stderr = project.compile(MATH, output="k.hsaco", targets=["gfx90a"], status=3).stderr
    assert "main.mlir:6:" in stderr and "ROCm's device libraries" in stderr
    link(rocm / "amdgcn/bitcode", tools.find_libraries().files[0].parent)
    project.compile(MATH, output="k.hsaco", targets=["gfx90a"])


@needs_linker
def test_another_linker_redoes_just_the_jobs_that_use_it(project, rocm):
    real = f'exec "{tools.find_linker().files[0]}" "$@"'
    library(project, targets='["sm_80", "gfx90a"]')
    project.write("src/k.mlir", setter("f", unique(project.root)))
    fake_linker(project, "rocm/bin/ld.lld", "20.0", real)
    project.rebuilt()
    assert not project.rebuilt()
    fake_linker(project, "rocm/llvm/bin/ld.lld", "21.0", real)
    redone = project.rebuilt()
    assert [job.split()[::3] for job in redone] == [["serialize", "gfx90a"]]
    assert "ld.lld" in next(iter(redone.values()))
    project.gpubuild("build", env={"ROCM_PATH": str(project / "nothing")}, status=3)


@pytest.mark.parametrize(
    ("variable", "folder", "prefix"),
    [("XDG_DATA_HOME", "", "gpubuild/rocm/"), ("CONDA_PREFIX", "", ""), ("PATH", "bin", "")],
)
def test_they_are_found_with_no_setting(project, monkeypatch, variable, folder, prefix):
    for name in ("ROCM_PATH", "CONDA_PREFIX"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("XDG_DATA_HOME", str(project / "empty"))
    monkeypatch.setenv(variable, str(project / folder))
    monkeypatch.setattr(tools, "SYSTEM_ROCM", str(project / "empty"))
    linker = fake_linker(project, f"{prefix}bin/ld.lld", "22.1.0")
    files = [project.write(f"{prefix}lib/amdgcn/bitcode/{n}.bc", n) for n in ("ocml", "ockl")]
    assert tools.find_linker.__wrapped__().files == (linker,)
    assert list(tools.find_libraries().files) == files
