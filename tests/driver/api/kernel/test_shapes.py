"""A schedule's clusters and tensor maps reach the driver, for the target that it chose them for."""

import struct
import sys

import pytest

from support.fake_cuda import FakeCuda
from support.projects import Project

SOURCE = """
!rows = memref<?x64xf16, strided<[?, 1], offset: ?>>
func.func @move(%a: !rows, %b: memref<?x64xf16>) {
  linalg.copy ins(%a : !rows) outs(%b : memref<?x64xf16>)
  return
}
"""
PLUGIN = """
from gpubuild.api import Axis, Shape, hookimpl, rewrite
from gpubuild.api.kernel import Configuration, Feature, derived_kernels


def use_tma(code):
    applies = ALWAYS or Feature.TMA in code.targets[0].features
    for kernel in derived_kernels(code) if applies else ():
        if kernel.op.name == "linalg.copy":
            source, target = kernel.op.operands
            maps = [kernel.add_tensor_map(source, [8, 64], 128)]
            maps += [kernel.add_tensor_map(target, [8, 32])]
            with rewrite.before(kernel.op):
                for map in maps:
                    rewrite.create("nvgpu.tma.prefetch.descriptor", [map])
            grid = kernel.axis(kernel.work.extents[:1], 8, 1024), Axis(), Axis()
            kernel.claim(Shape(grid, (32, 1, 1), cluster=(2, 1, 1)), Configuration("tma", 32))


@hookimpl
def gpubuild_schedule(steps):
    steps.add("use-tma", use_tma, before="map-threads")
"""
CALLER = """
import numpy as np, rows
rows.move(np.zeros((20, 72), np.float16)[:, 8:], np.zeros((20, 64), np.float16))
"""


def with_plugin(project, always):
    project.plugins = [project.write("tma.py", f"ALWAYS = {always}\n{PLUGIN}").name]
    return project


@pytest.fixture(scope="module", params=["release", "debug"])  # whose kernel has assertions
def built(request, tmp_path_factory):
    project = with_plugin(Project(tmp_path_factory.mktemp("shapes")), always=False)
    flags = "--python=rows.py", f"--profile={request.param}"
    project.compile(SOURCE, *flags, output="librows.so", targets=["sm_80", "sm_90a"])
    return project


def call(project, cuda):
    project.call(sys.executable, "-c", CALLER, env={**cuda.environment, "GPUBUILD_DEVICE": "cuda"})
    return cuda.launches()[-1], cuda.calls("cuTensorMapEncodeTiled")


def test_each_launch_has_whole_clusters_and_its_maps_as_its_last_parameters(built, tmp_path):
    launch, maps = call(built, FakeCuda(tmp_path, devices=(90,)))
    assert (launch["grid"], launch["cluster"]) == ([4, 1, 1], [2, 1, 1])
    assert [(one["type"], one["modes"][1], one["dimensions"]) for one in maps] == [
        (1, 3, [[64, 2, 64], [20, 144, 8]]),
        (1, 0, [[64, 2, 32], [20, 128, 8]]),
    ]
    last = (bytes.fromhex(parameter["bytes"]) for parameter in launch["parameters"][-2:])
    assert [struct.unpack_from("QQ", data) for data in last] == [
        (number, one["address"]) for number, one in enumerate(maps, 1)
    ]


def test_another_family_in_the_same_library_has_neither(built, tmp_path):
    launch, maps = call(built, FakeCuda(tmp_path, devices=(80,)))
    assert not maps
    assert launch.get("cluster") in (None, [0, 0, 0], [1, 1, 1])


def test_a_target_that_lacks_them_is_refused_when_it_is_built(project):
    done = with_plugin(project, always=True).compile(
        SOURCE, output="librows.so", targets=["sm_80"], status=1
    )
    assert (
        "main.mlir:3:3: error: kernel move_copy is launched in clusters, which sm_80" in done.stderr
    )
