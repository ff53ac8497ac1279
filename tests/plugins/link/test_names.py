import re

import pytest

from support.needs import needs
from support.programs import printer, setter

MODEL = """
func.func private @{new}(%n: i32) -> i32 {{
  %more = arith.constant {value} : i32
  %sum = arith.addi %n, %more : i32
  return %sum : i32
}}
func.func @forward(%n: i32) -> i32 {{
  %sum = func.call @{new}(%n) : (i32) -> i32
  return %sum : i32
}}
"""
MAIN = """
func.func private @forward(i32) -> i32
func.func private @two(i32) -> i32
func.func @main() {
  %zero = arith.constant 0 : i32
  %a = func.call @forward(%zero) : (i32) -> i32
  %b = func.call @two(%a) : (i32) -> i32
  vector.print %b : i32
  return
}
"""


def test_a_rename_holds_for_the_definitions_declarations_and_calls_of_one_source(project):
    project.write("a.mlir", MODEL.format(new="one", value=1))
    project.write("b.mlir", MODEL.format(new="two", value=20))
    project.write("main.mlir", MAIN)
    project.write(
        "gpubuild.toml",
        """
        project.targets = ["cpu"]
        [executable.app]
        sources = ["*.mlir"]
        rename."a.mlir".forward = "one"
        rename."./b.mlir".forward = "two"
        rename."main.mlir".forward = "one"
        """,
    )
    assert project.gpubuild("run", "--device=cpu").stdout == "21\n"
    flags = ["--rename=a.mlir:forward=one", "--rename=b.mlir:forward=two"]
    flags += ["--rename=main.mlir:forward=two", "--rename=main.mlir:two=one"]
    project.gpubuild("compile", "a.mlir", "b.mlir", "main.mlir", "-o", "program", *flags)
    assert project.execute().stdout == "21\n"


@pytest.mark.parametrize(
    ("flag", "status", "said"),
    [
        ("--rename=sat=x", 1, "no function `sat` to rename.*did you mean `set`"),
        ("--rename=set=main", 1, "main.mlir:.*`set` cannot be renamed to `main`"),
        ("--rename=other.mlir:set=x", 2, "`other.mlir` is not one of the MLIR sources"),
        ("--rename=set", 2, r"takes \[FILE:\]OLD=NEW"),
        ('--set=library.k.function.set.arguments=["a","b"]', 1, "1 argument, and .* names 2"),
        ('--set=library.k.function.sat.arguments=["a"]', 1, "did you mean `set`"),
        ('--set=library.k.function.set.arguments=["a*/"]', 2, "cannot be a name"),
        ('--set=library.k.function.set={arguments=["a"],results=["a"]}', 2, "name `a` twice"),
    ],
)
def test_a_wrong_name_is_refused(project, flag, status, said):
    source = setter("set") + printer("set", declare=False)
    done = project.compile(source, flag, output="libk.so", status=status)
    assert re.search(said, done.stderr, re.DOTALL), done.stderr


@needs("c++")
def test_names_reach_the_header_as_c_and_cxx_can_take_them(project):
    names = '{arguments = ["class", "class_", "int64_t", "linux", "out"]}'
    project.compile(
        "func.func @f(%a: i1, %b: f16, %c: index, %d: memref<*xcomplex<f32>>, %e: !llvm.ptr)"
        " -> index { return %c : index }",
        *("--header=k.h", f"--set=library.k.function.f={names}"),
        output="libk.a",
    )
    (line,) = re.findall(r"int k_f\(.*", (project / "k.h").read_text())
    assert re.findall(r"(\w+)[,)]", line) == [
        "class__",
        "class_",
        "int64_t_",
        "linux_",
        "out",
        "out_",
    ]
    for language, standard in (("c", "c11"), ("c", "gnu11"), ("c++", "c++17")):
        flags = f"-std={standard}", "-Wall", "-Wextra", "-pedantic", "-Werror", "-fsyntax-only"
        project.call("cc", *flags, "-x", language, "k.h")


def test_an_export_does_not_displace_a_function_of_the_c_library(project):
    source = "func.func @yield() {\n  return\n}\n"
    said = project.compile(source, "--header=sched.h", output="libsched.so").stderr
    assert "main.mlir:1:1: warning: `yield` is not exported: its name in C, sched_yield" in said
    assert "sched_yield" not in (project / "sched.h").read_text()
