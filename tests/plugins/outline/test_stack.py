"""A thread's stack is as large on every device, and an overflow is an assertion's failure."""

import functools
from pathlib import Path

import pytest

from support import fake_hip
from support.fake_cuda import FakeCuda

SOURCE = Path(__file__).with_name("stack.mlir").read_text()
RECURSION, BUFFERS = 0, 1


def check_bounds_of(project, machine):
    def run(way, size, status=0):
        return project.execute(status=status, env=machine | {"WAY": str(way), "SIZE": str(size)})

    assert int(run(RECURSION, 120).stdout) == functools.reduce(
        lambda below, n: (below ^ n) + n, range(1, 121), 0
    )
    for depth in (200, 10**9):
        assert run(RECURSION, depth, status=1).stderr.count("the recursion is too deep") == 1
    assert int(run(BUFFERS, 500).stdout) == 50 * 500
    for size in (600, 2**61 + 1, -1):
        assert "the buffer is too large" in run(BUFFERS, size, status=1).stderr


def test_the_cpu_device_has_the_stack_that_cuda_is_asked_for(project, tmp_path):
    project.compile(SOURCE, targets=["cpu", "sm_90", "compute_80"])
    check_bounds_of(project, {"GPUBUILD_DEVICE": "cpu"})
    for gpu, way in ((90, RECURSION), (80, BUFFERS)):
        cuda = FakeCuda(tmp_path, devices=[gpu])
        project.execute(
            env=cuda.environment | {"GPUBUILD_DEVICE": "cuda", "WAY": str(way), "SIZE": "9"}
        )
        (launch,) = cuda.launches()
        assert 8192 < launch["stack"] < 32768


@fake_hip.needs_linker
@fake_hip.needs_headers
@pytest.mark.parametrize("profile", ["release", "debug"])
def test_so_has_hip(project, profile):
    twins = fake_hip.build_host_kernels(project, SOURCE, "gfx90a", f"--profile={profile}")
    check_bounds_of(project, twins | fake_hip.machine("gfx90a", version="7.0"))


def test_an_option_gives_more(project):
    project.compile(SOURCE, "--set=stage.outline.thread-stack=65536", targets=["cpu"])
    assert int(project.execute(env={"WAY": str(BUFFERS), "SIZE": "4000"}).stdout) == 50 * 4000


def test_a_stack_that_cannot_be_counted_is_refused(project):
    source = """gpu.module @kernels {
      llvm.func @again() attributes {gpu.kernel} {
        llvm.call @again() : () -> ()
        llvm.return
      }
    }"""
    done = project.compile(source, output="k.ptx", targets=["sm_80"], status=1)
    assert "main.mlir:3:9: error: the stack of an `llvm.func`" in done.stderr
