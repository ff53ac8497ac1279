import json
import sys

import pytest

from gpubuild.api import Image, Kernel
from gpubuild.api.kernel import Derivation
from gpubuild_nvidia.assembler import AssembleOptions, assemble
from gpubuild_nvidia.chips import CHIPS, occupancy
from gpubuild_nvidia.platform import PLATFORM
from support.programs import setter
from support.projects import CUOBJDUMP


def test_every_chip_builds_with_a_ptx_version_that_knows_it(project):
    names = [target.name for target in PLATFORM.targets]
    project.compile(setter("a"), output="k.fatbin", targets=names)
    assert project.call(CUOBJDUMP, "-lelf", "-lptx", "k.fatbin").stdout.count("\n") == len(names)
    project.compile(setter("a"), output="k.ptx", targets=["sm_120"])
    assert ".version 8.7\n.target sm_120\n" in (project / "k.ptx").read_text()


def test_one_file_of_kernels_holds_those_of_every_source(project):
    project.write("a.mlir", "".join(map(setter, "abcde")))
    project.write("b.mlir", setter("f"))
    project.gpubuild("compile", "a.mlir", "b.mlir", "-o", "k.cubin")
    assert project.call(CUOBJDUMP, "-res-usage", "k.cubin").stdout.count("Function ") == 6
    two = ["--target=sm_80", "--target=sm_90"]
    assert (
        "one target"
        in project.gpubuild("compile", "a.mlir", "-o", "k.cubin", *two, status=2).stderr
    )


@pytest.mark.parametrize(
    ("chip", "threads", "registers", "shared", "share"),
    [
        (80, 256, 32, 0, 1.0),
        (80, 256, 64, 0, 0.5),
        (80, 128, 32, 48 * 1024, 0.1875),
        (86, 1024, 16, 0, 2 / 3),
    ],
)
def test_occupancy_is_bounded_by_the_scarcest_resource(chip, threads, registers, shared, share):
    assert occupancy(CHIPS[chip], threads, registers, shared) == pytest.approx(share)


def test_the_register_limit_holds_for_a_kernel_with_launch_bounds(project):
    project.write(
        "matmul.mlir",
        """
        !m = memref<512x512xf32>
        func.func @matmul(%a: !m, %b: !m, %c: !m) {
          linalg.matmul ins(%a, %b : !m, !m) outs(%c : !m)
          return
        }
        """,
    )
    flags = "--target=sm_80", "--set=stage.serialize.max-registers=40", "--message-format=json"
    lines = project.gpubuild("inspect", "matmul.mlir", *flags).stdout.splitlines()
    assert [row["registers"] for row in map(json.loads, lines) if "registers" in row] == [40]


def test_the_assembler_loads_without_a_search_that_still_works_afterwards(project):
    script = """
import sys
from gpubuild_nvidia.assembler import warm_up_assembler
warm_up_assembler()
print("cuda.pathfinder" in sys.modules)
from cuda.pathfinder import load_nvidia_dynamic_lib
print(load_nvidia_dynamic_lib("nvfatbin").was_already_loaded_from_elsewhere)
"""
    assert project.call(sys.executable, "-c", script).stdout.split() == ["False", "True"]


def test_a_softmax_of_halves_whose_rows_end_inside_a_reduction_group_compiles(project):
    source = """
    !T = tensor<?x136xf16>
    func.func @softmax(%a: !T) -> !T {
      %r = linalg.softmax dimension(1) ins(%a : !T) outs(%a : !T) -> !T
      return %r : !T
    }"""
    project.compile(source, output="k.ptx", targets=["sm_80"])
    assert (project / "k.ptx").read_text().count(".entry") == 1


@pytest.mark.parametrize("targets", [["compute_80"], ["compute_80", "sm_90"]])
def test_ptx_is_assembled_though_no_cubin_is_kept(project, targets):
    source = """
    gpu.module @kernels {
      gpu.func @newer() kernel {
        llvm.inline_asm has_side_effects "griddepcontrol.wait;", "" : () -> ()
        gpu.return
      }
    }"""
    done = project.compile(source, output="k.fatbin", targets=targets, status=1)
    assert "main.mlir:2:3: error: this kernel cannot be assembled for compute_80" in done.stderr


def test_a_kernel_with_over_4_kib_of_parameters_gets_the_ptx_version_for_that(project):
    arguments = ", ".join(f"%a{n}: memref<?x?x?x?xf32>" for n in range(60))
    source = f"gpu.module @kernels {{ gpu.func @many({arguments}) kernel {{ gpu.return }} }}"
    project.compile(source, output="k.ptx", targets=["sm_80"])
    assert ".version 8.1\n" in (project / "k.ptx").read_text()


def test_whole_programs_keep_setmaxnreg_and_a_user_hears_where_ptxas_ignores_it(project):
    kernel = """
      gpu.func @NAME() kernel attributes {BOUNDS} {
        nvvm.setmaxregister decrease 40
        gpu.return
      }"""
    bounds = "known_block_size = array<i32: 384, 1, 1>, nvvm.minctasm = 1 : i32"
    kernels = [
        kernel.replace("NAME", name).replace("BOUNDS", attributes)
        for name, attributes in (("bounded", bounds), ("unbounded", ""))
    ]
    for text, is_ignored in zip(kernels, (False, True), strict=True):
        done = project.compile(f"gpu.module @k {{{text}}}", output="k.cubin", targets=["sm_90a"])
        assert ("main.mlir:2:7: warning: ptxas, for sm_90a" in done.stderr) == is_ignored
        assert ("'setmaxnreg' ignored" in done.stderr) == is_ignored


def test_what_ptxas_ignores_in_a_derived_kernel_is_an_error():
    ptx = b""".version 8.0
    .target sm_90a
    .address_size 64
    .visible .entry k() { setmaxnreg.dec.sync.aligned.u32 40; ret; }"""
    kernel = Kernel("k", (), derivation=Derivation("whole", (), (), (1, 1), (0, 1)))
    target = next(target for target in PLATFORM.targets if target.name == "sm_90a")
    image = Image(target=target, kernels=(kernel,), code=ptx, symbol="blob")
    assemble(image, AssembleOptions())
    assert [(one.severity, "ignored" in one.message) for one in image.diagnostics] == [
        ("error", True)
    ]
