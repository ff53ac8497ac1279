import json
import os
import shutil
import sys
from xml.etree import ElementTree

from support.fake_cuda import FakeCuda
from support.programs import library, prints, setter


def test_a_new_project_runs_passes_its_test_and_cleans_up(project):
    listed = project.gpubuild("init", "--list").stdout.splitlines()
    assert "executable" in [line.split()[0] for line in listed]
    project.gpubuild("init", "my-app")
    assert project.gpubuild("run", "-C", "my-app").stdout.endswith("= 999000\n")
    assert "1 passed, 0 failed" in project.gpubuild("test", "-C", "my-app").stderr
    assert "already exists" in project.gpubuild("init", "my-app", status=2).stderr

    project.write("my-app/build/release/notes.txt", "mine")
    project.gpubuild("clean", "-C", "my-app")
    assert [path.name for path in (project / "my-app/build").rglob("*")] == ["release", "notes.txt"]
    shutil.rmtree(project / "my-app/build")
    project.gpubuild("build", "-C", "my-app")
    project.gpubuild("clean", "-C", "my-app")
    assert not (project / "my-app/build").exists()


def test_run_takes_a_file_leaves_nothing_and_passes_on_the_status(project):
    project.write(
        "a.mlir", "func.func @main() -> i32 {\n %s = arith.constant 42 : i32\n return %s : i32\n}"
    )
    project.gpubuild("run", "a.mlir", status=42)
    assert os.listdir(project.root) == ["a.mlir"]


def test_run_adds_the_target_of_its_device(project):
    project.write("a.mlir", prints(3))
    assert project.gpubuild("run", "a.mlir", "--target=sm_80", "--device=cpu").stdout == "3\n"
    assert "cuda:9" in project.gpubuild("run", "a.mlir", "--device=cuda:9", status=3).stderr
    assert ", cuda," in project.gpubuild("run", "a.mlir", "--device=cdua", status=2).stderr


def test_tests_are_matched_with_their_check_lines(project):
    project.write("good.mlir", prints(5) + "// RUN: false\n// CHECK: 5\n")
    project.write("wrong <&>.mlir", "// CHECK: 6\n" + prints(5))
    project.write("broken.mlir", "oops")
    files = ["good.mlir", "wrong <&>.mlir", "broken.mlir"]
    stderr = project.gpubuild("test", *files, "--device=cpu", "--junit=out.xml", status=1).stderr
    assert "wrong <&>.mlir:1:11: error: CHECK: expected string not found" in stderr
    assert "1 passed, 2 failed" in stderr
    cases = ElementTree.parse(project / "out.xml").iter("testcase")
    assert {case.get("name"): len(case) for case in cases} == dict(
        zip(files, (0, 1, 1), strict=True)
    )


def test_a_bundle_needs_only_python_and_insists_on_its_gpu(project, tmp_path):
    project.write("a.mlir", prints(5) + "// CHECK: {{^}}5{{$}}\n")
    project.write("b.mlir", setter("set") + "func.func @main() {\n return\n}")
    project.gpubuild("test", "a.mlir", "b.mlir", "--bundle", "made")
    shutil.copytree(project / "made", tmp_path / "copy", copy_function=shutil.copyfile)
    shutil.rmtree(project / "made")
    assert sum(path.stat().st_size for path in (tmp_path / "copy").rglob("*")) < 3 * 2**20
    runner = [sys.executable, "-I", "-S", tmp_path / "copy/run.py"]
    assert "2 passed, 0 failed" in project.call(*runner, "--device=cpu", env={"PATH": ""}).stdout

    cuda = FakeCuda(tmp_path, devices=[80])  # which runs no kernel, so nothing stores the 5
    assert "FAILED a.mlir on cuda" in project.call(*runner, status=1, env=cuda.environment).stdout
    assert len(cuda.launches()) == 1


def test_check_writes_nothing_and_inspect_lists_each_kernel_for_each_target(project):
    library(project, targets='["sm_80", "sm_90"]')
    project.write("src/a.mlir", setter("a"))
    project.gpubuild("check")
    lines = project.gpubuild("inspect", "--message-format=json").stdout.splitlines()
    rows = [row for row in map(json.loads, lines) if row["event"] == "kernel"]
    assert [(row["kernel"], row["target"]) for row in rows] == [
        ("a_kernel", "sm_80"),
        ("a_kernel", "sm_90"),
    ]
    assert all(row["registers"] > 0 and row["occupancy"] == 0.5 for row in rows)
    assert not (project / "build").exists()


def test_inspect_gives_the_configuration_of_a_derived_kernel_as_data(project):
    project.write("a.mlir", setter("by_hand") + """
        func.func @derived(%x: memref<4096xf32>, %y: memref<4096xf32>) {
          linalg.exp ins(%x : memref<4096xf32>) outs(%y : memref<4096xf32>)
          return
        }""")  # fmt: skip
    done = project.gpubuild("inspect", "a.mlir", "--target=cpu", "--message-format=json")
    by_hand, derived = (r for r in map(json.loads, done.stdout.splitlines()) if "block" in r)
    assert by_hand["configuration"] is None
    assert derived["block"] == f"{derived['configuration']['threads']}x1x1"
    shown = project.gpubuild("inspect", "a.mlir", "--target=cpu").stdout
    assert "configuration" not in shown
    head, row = (line.split() for line in shown.split("\n\n")[1].splitlines())
    assert head[3:] == ["schedule", "threads", "tile", "subtile", "stages", "instruction"]
    assert row[1:] == ["derived_exp", "cpu", "elementwise", "256", "1024", "4", "1", "-"]


def test_check_takes_files_that_are_each_a_program(project):
    project.write("a.mlir", prints(1))
    project.write("b.mlir", prints(2))
    project.write("c.mlir", "func.func @main() {}")
    project.gpubuild("check", "a.mlir", "b.mlir", "--target=cpu")
    assert "c.mlir:1:" in project.gpubuild("check", "c.mlir", status=1).stderr
    assert not (project / "build").exists()


def test_a_new_project_avoids_the_names_that_its_tools_have(project):
    for folder, template in [("kernels", "cmake"), ("json", "python"), ("emit", "executable")]:
        said = project.gpubuild("init", folder, "--template", template).stderr
        assert f"`project_{folder}`" in said


def test_emit_keeps_what_each_stage_made(project):
    library(project)
    project.write("src/a.mlir", setter("a"))
    project.gpubuild("build", "--emit=outline", "--emit=lower", "--profile=debug")
    emitted = project / "build/debug/emit/src"
    assert "gpu.func @a_kernel" in (emitted / "a.mlir.outline.mlir").read_text()
    assert ".entry a_kernel" in (emitted / "a.mlir.a_kernel.nvidia.lower.ptx").read_text()


def test_a_depfile_makes_make_rebuild_after_an_edit_and_only_then(project):
    source = project.write("a $b#.mlir", setter("a"))
    project.gpubuild("compile", source.name, "-o", "k.ptx", "--depfile", "k.d")
    project.write("Makefile", "k.ptx:\n\ttrue\n-include k.d\n")
    project.call("make", "-q")
    os.utime(project / "k.ptx", (0, 0))
    project.call("make", "-q", status=1)
    project.gpubuild("compile", source.name, "-o", "k.ptx")
    project.call("make", "-q")


def test_run_hands_the_program_what_follows_two_dashes(project):
    project.write("src/a.mlir", setter("a"))
    echo = "int main(int n, char **words) { while (--n) puts(*++words); }"
    project.write("src/main.c", f"#include <stdio.h>\n{echo}\n")
    project.write("gpubuild.toml", '[executable.echo]\nsources = ["src/*"]\n')
    done = project.gpubuild("run", "--device=cpu", "--target=cpu", "--", "-q", "a b", "--")
    assert done.stdout == "-q\na b\n--\n"
