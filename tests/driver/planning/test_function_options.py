"""Stage options for one function."""

import pytest

from support.elementwise import edit, elementwise, evaluate, lowered, scalar

MANIFEST = """project.targets = ["cpu"]
[library.k]
sources = ["k.mlir"]
stage.schedule.block-size = 128
function.f.stage.schedule.block-size = 64
"""
CALL = "%r = func.call @{}(%v) : (f32) -> f32"
WHOLE = """func.func @{}(%x: tensor<?xf32>) -> tensor<?xf32> {{
  %y = call @{}(%x) : (tensor<?xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}}
"""
TINY = """%w = arith.extf %v : f32 to f64
    %c = arith.constant 1.0e-12 : f64
    %s = arith.addf %w, %c : f64
    %d = arith.cmpf ogt, %s, %w : f64
    %r = arith.uitofp %d : i1 to f32"""
LAUNCHES = (
    """module attributes {gpu.container_module} {
memref.global @total : memref<f32> = dense<0.0>
gpu.module @device {
  gpu.func @add(%m: memref<f32>, %v: f32) kernel {
    %old = memref.load %m[] : memref<f32>
    %new = arith.addf %old, %v : f32
    memref.store %new, %m[] : memref<f32>
    gpu.return
  }
}
"""
    + "".join(
        f"""func.func @{name}(%v: f32) -> f32 {{
  %n = arith.constant 1 : index
  %m = memref.get_global @total : memref<f32>
  gpu.launch_func @device::@add blocks in (%n, %n, %n) threads in (%n, %n, %n)
      args(%m : memref<f32>, %v : f32)
  %r = memref.load %m[] : memref<f32>
  return %r : f32
}}
"""
        for name in "fg"
    )
    + "}"
)


@pytest.fixture
def library(project):
    project.write("gpubuild.toml", MANIFEST)
    shared = elementwise("shared", CALL.format("bump")).replace("func @", "func private @")
    calls = [("f", "shared"), ("g", "shared"), ("through", "f")]
    callers = "".join(WHOLE.format(*pair) for pair in calls)
    project.write("k.mlir", scalar("bump", "addf", 1.0) + shared + callers)
    return project


def test_a_source_that_is_inspected_has_the_options_of_each_of_its_artifacts(library):
    def blocks():
        rows = library.gpubuild("inspect", "k.mlir").stdout.partition("\n\n")[0].splitlines()[1:]
        return sorted((row.split()[0], row.split()[3]) for row in rows)

    edit(library / "gpubuild.toml", "function.f.", 'rename."k.mlir".f = "h"\nfunction.h.')
    assert blocks() == [("k", "128x1x1"), ("k", "64x1x1")]
    edit(library / "gpubuild.toml", "[library.k]", 'library.b.sources = ["k.mlir"]\n[library.k]')
    assert set(blocks()) == {("b", "256x1x1"), ("k", "128x1x1"), ("k", "64x1x1")}


def test_they_reach_its_kernels_and_those_of_its_private_callees_alone(library):
    assert "warning" not in library.gpubuild("build").stderr
    calls = "[k.f(x), k.g(x), k.through(x)]"
    assert evaluate(library, calls) == ([[2, 3]] * 3, [64, 128, 64])
    edit(library / "gpubuild.toml", "= 64", "= 32")
    assert all(kernel.startswith("f_") for kernel in lowered(library))
    assert evaluate(library, calls)[1] == [32, 128, 32]
    assert "32x1x1" in library.gpubuild("inspect").stdout
    library.gpubuild("verify", "--entry=f", "--device=cpu")


def test_set_overrides_them_as_it_does_an_artifacts(library):
    flags = ["--set=stage.schedule.block-size=32"]
    library.gpubuild("build", *flags)
    assert evaluate(library, "[k.f(x), k.g(x)]")[1] == [32, 32]
    library.gpubuild("build", *flags, "--set=library.k.function.g.stage.schedule.block-size=64")
    assert evaluate(library, "[k.f(x), k.g(x)]")[1] == [32, 64]


def test_they_can_be_of_a_stage_before_outlining(library):
    edit(library / "gpubuild.toml", "schedule.block-size = 64", "transform.demote-f64 = true")
    library.write("k.mlir", elementwise("f", TINY) + elementwise("g", TINY))
    library.gpubuild("build")
    assert evaluate(library, "[k.f(x), k.g(x)]")[0] == [[0, 0], [1, 1]]


def test_functions_with_different_options_share_public_variables_but_no_private_one(library):
    library.write("k.mlir", LAUNCHES)
    library.gpubuild("build")
    assert evaluate(library, "[k.f(1), k.g(2), k.f(4)]") == ([1, 3, 7], [1, 1, 1])
    edit(
        library / "k.mlir",
        "global @total : memref<f32> =",
        'global "private" @total : memref<f32> =',
    )
    stderr = library.gpubuild("check", status=1).stderr
    assert "k.mlir:2:1: error: functions with different options cannot share" in stderr


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("function.f.", "function.shared.", "the sources of k have no public function `shared`"),
        ("block-size = 64", "block-size = 65", "must be a power of two"),
        ("block-size = 64", "blocksize = 64", "did you mean `block-size`"),
        ("schedule.block-size = 64", "link.strip = true", "unknown key `link`"),
    ],
)
def test_a_wrong_one_is_an_error_at_its_key(library, old, new, said):
    edit(library / "gpubuild.toml", old, new)
    stderr = library.gpubuild("check", status=2).stderr
    assert "gpubuild.toml:5:" in stderr and said in stderr
