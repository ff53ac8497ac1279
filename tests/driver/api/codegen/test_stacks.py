"""The stack that each thread is given follows from the functions that its kernel can reach."""

import pytest

from gpubuild.api import BuildError, Image, Kernel, Stack, codegen
from gpubuild_nvidia.platform import PLATFORM
from support import fake_hip

KERNEL = Kernel("k", (), stack=Stack(size=1000, depth=100))
FRAMES = {"k": 1, "other": 2, "even": 20, "odd": 30, "leaf": 4000, "foreign": 5000}


def stack_of(calls, frames=FRAMES):
    kernels = KERNEL, Kernel("other", ())
    image = Image(target=PLATFORM.targets[0], kernels=kernels, code=b"", symbol="")
    calls = dict.fromkeys(FRAMES, ()) | {"other": ["foreign"]} | calls
    return codegen.thread_stack(image, KERNEL, 1, frames, calls)


def test_only_functions_on_a_cycle_count_at_every_depth():
    calls = {"k": ["even", "vprintf"], "even": ["odd"], "odd": ["even", "leaf"]}
    assert stack_of(calls) == 1 + 20 + 30 + 4000 + 100 * 30
    assert stack_of({"k": ["leaf"]}) == 1 + 4000 + 1000


def test_an_indirect_call_may_reach_any_function():
    assert stack_of({"k": ["odd"], "odd": [None]}) == 1 + 20 + 30 + 4000 + 5000 + 100 * 30


def test_a_function_that_the_assembler_adds_counts_once():
    assert stack_of({}, FRAMES | {"division": 8}) == 1 + 8 + 1000


def test_more_than_the_target_allows_is_refused():
    with pytest.raises(BuildError, match=r"needs 606,001 bytes of stack .* sm_75 allows 524,288"):
        stack_of({"k": ["odd"], "odd": ["odd"]}, FRAMES | {"odd": 6000})


SOURCE = """
gpu.module @kernels {
  func.func private @large(%n: index) -> index attributes {no_inline} {
    %buffer = memref.alloca() : memref<1024xindex>
    affine.for %i = 0 to %n { memref.store %i, %buffer[%i] : memref<1024xindex> }
    %last = memref.load %buffer[%n] : memref<1024xindex>
    return %last : index
  }
  func.func private @down(%n: index) -> index {
    %c1 = arith.constant 1 : index
    %done = arith.cmpi ule, %n, %c1 : index
    %r = scf.if %done -> index {
      scf.yield %n : index
    } else {
      %less = arith.subi %n, %c1 : index
      %below = func.call @down(%less) : (index) -> index
      %ratio = arith.divui %n, %below : index
      scf.yield %ratio : index
    }
    return %r : index
  }
  gpu.func @k(%n: index, %out: memref<index>) kernel {
    %a = func.call @large(%n) : (index) -> index
    %r = func.call @down(%a) : (index) -> index
    memref.store %r, %out[] : memref<index>
    gpu.return
  }
}"""
SHOW = """
from gpubuild.api import hookimpl

@hookimpl
def gpubuild_serialize(steps):
    def show(image):
        image.warn(f"stack {image.usage['k'].dynamic_stack}")
    steps.add("show", show, after=("assemble", "link-hsaco"))
"""


@pytest.mark.parametrize(
    ("target", "output"),
    [("sm_90", "k.cubin"), pytest.param("gfx90a", "k.hsaco", marks=fake_hip.needs_linker)],
)
def test_a_large_helper_beside_a_recursion_counts_once(project, target, output):
    project.write("show.py", SHOW)
    project.plugins = ["show.py"]
    said = project.compile(SOURCE, output=output, targets=[target]).stderr
    assert 2 * 8192 < int(said.partition("warning: stack ")[2].split()[0]) < 4 * 8192
