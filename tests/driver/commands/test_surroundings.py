"""Odd command lines, streams and compilers."""

import pytest

from support.programs import library, prints, setter
from support.projects import GPUBUILD


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["compile", "src/a.mlir", "-o", "k.so", "--header", "./k.so"], "two outputs"),
        (["compile", "src/a.mlir", "-o", "out/"], "is a folder"),
        (["compile", "src/a.mlir", "-o", ""], "is a folder"),
        (["build", "--set", "project.job-timeout=99999999999"], "at most"),
        (["test", "--set", "test.timeout=99999999999"], "at most"),
    ],
)
def test_a_wrong_call_has_status_two(project, arguments, said):
    library(project)
    project.write("src/a.mlir", setter("a"))
    assert said in project.gpubuild(*arguments, status=2).stderr


def test_help_takes_a_command(project):
    assert "--junit" in project.gpubuild("help", "test").stdout


def test_closed_streams_and_any_number_of_jobs_do_not_stop_a_build(project):
    library(project)
    project.write("src/a.mlir", setter("a"))
    project.call("sh", "-c", '"$0" build -j 99999999999999 <&- >&- 2>&-', GPUBUILD)
    assert (project / "build/release/libk.so").exists()
    full = project.call(
        "sh", "-c", '"$0" init --list >/dev/full', GPUBUILD, status=1, env={"PYTHONUNBUFFERED": ""}
    )
    assert full.stderr == "error: cannot write the output: No space left on device\n"


def test_the_compiler_may_be_a_script_in_the_project_and_what_steers_it_is_in_the_key(project):
    def version(**env):
        listed = project.gpubuild("doctor", env={"CC": "./wrap"} | env).stdout
        return next(line for line in listed.splitlines() if line.startswith("cc "))

    project.write("wrap", '#!/bin/sh\nexec cc "$@"\n').chmod(0o755)
    plain = version()
    assert version(LD_RUN_PATH="/opt/lib") != plain
    project.write("wrap", '#!/bin/sh\nexec cc -fno-plt "$@"\n')
    assert version() != plain
    assert version(CC=" ")

    library(project)
    project.write("src/a.mlir", setter("a"))
    assert "$CC" in project.gpubuild("check", status=2, env={"CC": '"cc'}).stderr


def test_only_the_prefix_check_is_matched(project):
    project.write("a.mlir", prints(5) + "// RUN: echo CHECK: 6\n// CUDA-CHECK: 7\n")
    assert "1 passed" in project.gpubuild("test", "a.mlir", "--device=cpu").stderr


def test_a_bundle_that_is_written_again_keeps_no_old_program(project):
    for name in "ab":
        project.write(f"{name}.mlir", prints(5))
        project.gpubuild("test", f"{name}.mlir", "--bundle=made", "--target=cpu")
    assert [path.name for path in (project / "made/programs").iterdir()] == ["0-b"]


def test_a_library_cannot_take_the_prefix_of_its_runtime(project):
    assert "`gb_`" in project.compile(setter("call"), output="libgb.so", status=1).stderr


def test_a_check_line_in_a_code_page_is_refused(project):
    project.write("t.mlir", f"// Größe\n// CHECK-NOT: Größe\n{prints(1)}".encode("cp1252"))
    said = project.gpubuild("test", "t.mlir", "--target=cpu", "--device=cpu", status=1).stderr
    assert "t.mlir:2:17: error: this is not valid UTF-8" in said
