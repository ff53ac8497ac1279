import re

import pytest

from support.needs import needs
from support.programs import printer, setter

LIBRARY = """
func.func @saxpy(%a: f32, %x: memref<?xf32>, %y: memref<?xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = memref.dim %x, %c0 : memref<?xf32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %n, %sy = %c1, %sz = %c1) {
    %u = memref.load %x[%tx] : memref<?xf32>
    %v = memref.load %y[%tx] : memref<?xf32>
    %w = math.fma %a, %u, %v : f32
    memref.store %w, %y[%tx] : memref<?xf32>
    gpu.terminator
  }
  return
}
func.func @"same */ again"(%x: memref<2xf32>, %flag: i1) -> (memref<2xf32>, i1) {
  return %x, %flag : memref<2xf32>, i1
}
"""

CALLER = r"""
#include <stdio.h>
#include "one.h"
#include "two.h"
int main(void) {
  static float x[2000] = {1, 2}, y[2000] = {10, 20};
  one_memref_1d_f32 a = {x, {2}, {1}}, b = {y, {2}, {1}}, many = {x, {2000}, {1}};
  one_memref_1d_f32 copy = {NULL, {0}, {0}};
  two_memref_1d_f32 c = {x, {2}, {1}}, d = {y, {2}, {1}};
  bool flag = false;
  int status = one_saxpy(1, &many, &many);
  printf("%d %s\n", status == ONE_RT_DEVICE_ERROR, one_rt_error());
  status = one_same____again(&many, true, &copy, &flag);
  printf("%d %s\n", status == ONE_RT_BAD_ARGUMENT, one_rt_error());
  if (one_saxpy(2, &a, &b) || two_saxpy(1, &c, &d)) return 1;
  if (one_same____again(&b, true, &copy, &flag)) return 2;
  printf("%g %g %d %d\n", copy.data[0], copy.data[1], copy.data != y, flag);
  return one_rt_free(copy.data);
}
"""


@pytest.mark.parametrize(
    ("suffix", "compiler"),
    [(".so", "cc"), (".a", "cc"), pytest.param(".o", "c++", marks=needs("c++"))],
)
def test_two_libraries_share_a_program_and_survive_failed_calls(project, suffix, compiler):
    files = [f"{'' if suffix == '.o' else 'lib'}{name}{suffix}" for name in ("one", "two")]
    for name, file in zip(("one", "two"), files, strict=True):
        project.compile(LIBRARY, "--header", f"{name}.h", output=file)
    project.write("caller.c", CALLER)
    flags = ["-std=c11" if compiler == "cc" else "-std=c++17", "-Wall", "-Wextra", "-pedantic"]
    libraries = ["-lm", "-ldl", "-lpthread", "-Wl,-rpath,$ORIGIN"]
    project.call(compiler, *flags, "-Werror", "caller.c", *files, *libraries, "-o", "program")
    too_large, wrong_shape, values = project.execute().stdout.splitlines()
    assert re.match("1 .*saxpy_kernel.*1,?024", too_large)
    assert re.match("1 .*arg0", wrong_shape)
    assert values == "13 26 1 1"


def test_a_shared_library_shows_only_its_exports_and_needs_only_libc(project):
    project.write("a.mlir", setter("shown") + setter("kept"))
    project.write("gpubuild.toml", '[library.k]\nsources = ["a.mlir"]\nexports = ["shown"]\n')
    project.gpubuild("build")
    listing = project.call("nm", "-Dg", "--defined-only", "build/release/libk.so").stdout
    names = {line.split()[-1] for line in listing.splitlines()} - {"_end", "_edata", "__bss_start"}
    assert {name for name in names if not name.startswith("k_rt_")} == {"k_shown"}
    needed = re.findall(
        r"NEEDED.*\[([a-z]+)", project.call("readelf", "-d", "build/release/libk.so").stdout
    )
    assert set(needed) <= {"libc", "libm", "libdl", "libpthread", "ld"}
    stderr = project.gpubuild("build", "--set", 'library.k.exports=["showm"]', status=1).stderr
    assert "did you mean `shown`" in stderr


def test_sources_call_each_other_and_private_names_stay_private(project):
    def hidden(name, value):
        call = "func.call @set(%out) : (memref<i32>) -> ()"
        return setter("set", value).replace("func.func", "func.func private") + (
            f"func.func @{name}(%out: memref<i32>) {{\n {call}\n return\n}}\n"
        )

    project.write("a.mlir", hidden("first", 1) + "memref.global @g : memref<i32> = dense<5>")
    project.write("b.mlir", hidden("second", 2))
    body = """%g = memref.get_global @g : memref<i32>
      %old = memref.load %g[] : memref<i32>
      vector.print %old : i32
      return"""
    main = 'memref.global "private" @g : memref<i32>\n' + printer("second").replace("return", body)
    project.write("main.mlir", main)
    project.gpubuild("compile", "a.mlir", "b.mlir", "main.mlir", "-o", "program")
    assert project.execute().stdout == "2\n5\n"


@pytest.mark.parametrize(
    ("other", "said"),
    [
        (
            setter("set").replace("i32", "i64"),
            "main.mlir:1:1: error: this declaration of `set` disagrees",
        ),
        (setter("else"), "main.mlir:1:1: error: `set` is declared, but nothing"),
        (setter("set") + setter("main"), "error: `main` is defined twice"),
    ],
)
def test_sources_must_agree(project, other, said):
    project.write("main.mlir", printer("set"))
    project.write("other.mlir", other)
    assert (
        said in project.gpubuild("compile", "main.mlir", "other.mlir", "-o", "p", status=1).stderr
    )
    assert not (project / "p").exists()


def test_an_executable_needs_an_entry_that_takes_nothing(project):
    assert "no public function `main`" in project.compile(setter("set"), status=1).stderr
    assert "cannot start in" in project.compile(setter("main"), status=1).stderr
