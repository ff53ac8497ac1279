"""A kernel calls a function of another source as if it stood in its own."""

import os

import pytest

from support.elementwise import edit, elementwise, evaluate, lowered, mapping, scalar

MANIFEST = 'project.targets = ["cpu"]\n[library.k]\nsources = ["*.mlir"]\n'
STATE = """
memref.global "private" constant @table : memref<2xf32> = dense<[10.0, 20.0]>
memref.global "private" @tile : memref<2xf32, 3>
memref.global @bias : memref<f32> = dense<0.0>
memref.global "private" @calls : memref<f32> = dense<0.0>
func.func private @bump(f32) -> f32
func.func private @helper(%v: f32) -> f32 {
  %one = arith.constant 1 : index
  %table = memref.get_global @table : memref<2xf32>
  %entry = memref.load %table[%one] : memref<2xf32>
  %r = arith.mulf %v, %entry : f32
  return %r : f32
}
func.func @look_up(%v: f32) -> f32 {
  %a = call @helper(%v) : (f32) -> f32
  %b = call @bump(%a) : (f32) -> f32
  %bias = memref.get_global @bias : memref<f32>
  %c = memref.load %bias[] : memref<f32>
  %r = arith.addf %b, %c : f32
  return %r : f32
}
func.func @set_bias(%v: f32) {
  %bias = memref.get_global @bias : memref<f32>
  memref.store %v, %bias[] : memref<f32>
  return
}
func.func @put(%v: f32) {
  %i = gpu.thread_id x
  %tile = memref.get_global @tile : memref<2xf32, 3>
  memref.store %v, %tile[%i] : memref<2xf32, 3>
  gpu.barrier
  return
}
func.func @get(%i: index) -> f32 {
  %tile = memref.get_global @tile : memref<2xf32, 3>
  %r = memref.load %tile[%i] : memref<2xf32, 3>
  return %r : f32
}
func.func @count(%v: f32) -> f32 {
  %calls = memref.get_global @calls : memref<f32>
  %old = memref.load %calls[] : memref<f32>
  %r = arith.addf %old, %v : f32
  memref.store %r, %calls[] : memref<f32>
  return %r : f32
}
"""
BY_HAND = """
module attributes {gpu.container_module} {
gpu.module @device {
  func.func private @put(f32)
  func.func private @get(index) -> f32
  gpu.func @swap(%m: memref<2xf32>) kernel {
    %i = gpu.thread_id x
    %one = arith.constant 1 : index
    %v = memref.load %m[%i] : memref<2xf32>
    func.call @put(%v) : (f32) -> ()
    %other = arith.subi %one, %i : index
    %r = func.call @get(%other) : (index) -> f32
    memref.store %r, %m[%i] : memref<2xf32>
    gpu.return
  }
}
func.func @swapped(%m: memref<2xf32>) -> memref<2xf32> {
  %one = arith.constant 1 : index
  %two = arith.constant 2 : index
  gpu.launch_func @device::@swap blocks in (%one, %one, %one) threads in (%two, %one, %one)
      args(%m : memref<2xf32>)
  return %m : memref<2xf32>
}
}
"""
LAUNCH = """func.func private @{0}(f32) -> f32
func.func @launch(%m: memref<f32>) {{
  %n = arith.constant 1 : index
  gpu.launch blocks(%a, %b, %c) in (%d = %n, %e = %n, %f = %n)
      threads(%g, %h, %i) in (%j = %n, %k = %n, %l = %n) {{
    %v = memref.load %m[] : memref<f32>
    %r = func.call @{0}(%v) : (f32) -> f32
    memref.store %r, %m[] : memref<f32>
    gpu.terminator
  }}
  return
}}
"""


@pytest.fixture
def library(project):
    project.write("gpubuild.toml", MANIFEST)
    project.write("bump.mlir", scalar("bump", "addf", 1.0))
    return project


def test_kernels_import_functions_with_all_that_those_use(library):
    library.write("state.mlir", STATE)
    own = scalar("helper", "addf", 7.0).replace("func.func", "func.func private")
    library.write("f.mlir", mapping("counted", "count"))
    library.write("hand.mlir", BY_HAND)
    library.write("launch.mlir", own + LAUNCH.format("look_up"))
    (warning,) = (line for line in library.gpubuild("build").stderr.splitlines() if "warn" in line)
    assert "count, which is defined in state.mlir and uses the private variable `calls`" in warning
    calls = "[k.set_bias(100) or k.launch(m := np.array(x[0])) or m, *k.swapped(x)]"
    assert evaluate(library, calls) == ([121, 2, 1], [1, 2])
    calls = "[k.counted(x)[1], k.count(1), k.bump(1), hasattr(k, 'put')]"
    assert evaluate(library, calls) == ([3, 4, 2, 0], [])


def test_an_edit_recompiles_only_the_kernels_that_use_the_function(library):
    unique = float(int.from_bytes(os.urandom(2)) + 2)
    library.write("bump.mlir", scalar("bump", "addf", 1.0) + scalar("triple", "mulf", 3.0))
    plain = elementwise("h", "%r = arith.negf %v : f32")
    library.write("f.mlir", mapping("f", "bump") + mapping("g", "triple") + plain)
    library.gpubuild("build")
    edit(library / "bump.mlir", "constant 1.0 : f32", f"constant {unique} : f32\n")
    (kernel,) = lowered(library)
    assert kernel.startswith("f_")
    values, launches = evaluate(library, "[k.f(x), k.g(x)]")
    assert values == [[1 + unique, 2 + unique], [3, 6]] and len(launches) == 2
    assert "warning" not in library.gpubuild("check", "f.mlir").stderr


def test_imports_follow_renames_on_both_sides(library):
    renames = 'rename."bump.mlir".bump = "step"\nrename."f.mlir".next = "step"\n'
    library.write("gpubuild.toml", MANIFEST + renames)
    library.write("f.mlir", mapping("f", "next"))
    library.gpubuild("build")
    assert evaluate(library, "k.f(x)") == ([2, 3], [256])


def test_compile_imports_among_its_files(library):
    library.write("f.mlir", mapping("f", "bump"))
    library.gpubuild("compile", "f.mlir", "bump.mlir", "-o", "f.ptx", "--target=sm_80")
    assert "0f3F800000" in (text := (library / "f.ptx").read_text()) and "call" not in text


ON_DEVICE = "func.func @lane(%v: f32) -> f32 {\n  gpu.barrier\n  return %v : f32\n}\n"
ON_HOST = """func.func private @lane(f32) -> f32
func.func @f(%v: f32, %t: tensor<f32>) -> f32 {
  %r = call @lane(%v) : (f32) -> f32
  return %r : f32
}"""


@pytest.mark.parametrize(
    ("other", "user", "said"),
    [
        (
            scalar("wide", "addf", 1.0).replace("f32", "f64"),
            mapping("f", "wide"),
            ["f.mlir:1:1: error: this declaration of `wide` disagrees", "other.mlir:1:1"],
        ),
        (ON_DEVICE, ON_HOST, ["f.mlir:1:1: error: the host calls `lane`", "other.mlir:1:1"]),
        (
            STATE[STATE.index("func.func @count") :] + STATE.splitlines()[4],
            LAUNCH.format("count"),
            ["f.mlir:7:10: error: no kernel can call `count`", "private variable"],
        ),
    ],
    ids=["another type", "on the host", "private state"],
)
def test_a_call_that_cannot_work_names_both_sides(library, other, user, said):
    library.write("other.mlir", other)
    library.write("f.mlir", user)
    stderr = library.gpubuild("check", status=1).stderr
    assert all(text in stderr for text in said), stderr


def test_a_device_function_that_no_kernel_calls_is_a_warning(library):
    library.write("other.mlir", ON_DEVICE)
    assert "other.mlir:1:1: warning: `lane` is not exported" in library.gpubuild("check").stderr


@pytest.mark.parametrize("is_split", [False, True])
def test_a_function_that_only_calls_a_device_function_is_one_too(library, is_split):
    call = "func.func @{}(%v: f32) -> f32 {{ %r = call @{}(%v) : (f32) -> f32 return %r : f32 }}\n"
    declaration = "func.func private @{}(f32) -> f32\n"
    library.write("a.mlir", declaration.format("middle") + call.format("outer", "middle"))
    library.write("b.mlir", declaration.format("inner") + call.format("middle", "inner"))
    inner = declaration.format("bump") + call.format("inner", "lane")
    library.write("c.mlir", inner + call.format("lane", "bump").replace("{ ", "{ gpu.barrier "))
    library.write("f.mlir", LAUNCH.format("outer"))
    if is_split:
        library.write("gpubuild.toml", f"{MANIFEST}function.inner.stage.lower.opt-level = 1")
    assert "warning" not in library.gpubuild("build").stderr
    calls = "[k.launch(m := np.array(x[0])) or m, hasattr(k, 'outer'), hasattr(k, 'bump')]"
    assert evaluate(library, calls) == ([2, 0, 1], [1])


def test_a_function_may_wrap_a_barrier_alone_but_a_program_needs_its_launch(library):
    library.write("sync.mlir", "func.func @sync() {\n  gpu.barrier\n  return\n}")
    caller = "func.func @lane(%v: f32) -> f32 { call @sync() : () -> () return %v : f32 }"
    library.write("lane.mlir", f"func.func private @sync()\n{caller}")
    library.write("launch.mlir", LAUNCH.format("lane"))
    assert "warning" not in library.gpubuild("check").stderr
    body = "  %i = gpu.thread_id x\n  vector.print %i : index\n  return"
    library.write("start.mlir", f"func.func @start() {{\n{body}\n}}")
    assert "start.mlir:2:8: error" in library.gpubuild("check", status=1).stderr
