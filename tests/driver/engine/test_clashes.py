"""No output replaces an input or another output, and a refusal leaves every file as it was."""

import os

import pytest

ONE = "func.func @one() -> i32 {\n %c = arith.constant 1 : i32\n return %c : i32\n}"
COMPILE = "compile one.mlir glue.c --target=cpu -o libone.so"
REFUSED = {
    f"{COMPILE} --header linked.h": "also the input tuning.h",
    f"{COMPILE} --depfile hard.h": "also the input tuning.h",
    f"{COMPILE} --python folder/../plugin.py --set project.plugins=['plugin.py']": "an input",
    f"{COMPILE} --header folder/pyproject.toml": "name of a manifest",
    f"{COMPILE} --header tuning.h --depfile hard.h": "two outputs",
    f"{COMPILE} --header new.h --depfile dangling.h": "two outputs",
    f"{COMPILE} --depfile tune.sed": "an input",
    f"{COMPILE} --depfile table.txt": "an input",
    "test tests/a.mlir --junit tests/other.mlir": "an input",
    "test tests/a.mlir --junit tuning.h": "what is no report",
    "test tests/a.mlir --timings --junit build/release/timings.json": "two outputs",
    "test --data old/calls/0.npz --bundle old": "an input",
    "bench --data data.json --save data.json": "an input",
}


def contents(project):
    return {path: path.is_file() and path.read_bytes() for path in project.root.rglob("*")}


@pytest.mark.parametrize("command", REFUSED)
def test_a_clash_is_refused_before_anything_is_written(project, command):
    project.write("gpubuild.toml", """
        project.targets = ["cpu"]
        library.one.sources = ["one.mlir", "glue.c"]
        test.sources = ["tests/*.mlir"]
        [[stage.transform.steps]]
        name = "tune"
        command = ["sed", "--file=tune.sed"]
        inputs = ["table.txt"]""")  # fmt: skip
    project.write("one.mlir", ONE)
    project.write("glue.c", '#include "tuning.h"')
    hook = "@hookimpl\ndef gpubuild_read(steps): pass"
    project.write("plugin.py", f"from gpubuild.api import hookimpl\n{hook}")
    for name in ("tests/a.mlir", "tests/other.mlir"):
        project.write(name, "func.func @main() { return }")
    for name in ("tuning.h", "folder/x", "data.json", "old/bundle.json", "old/calls/0.npz"):
        project.write(name, "// mine")
    for name in ("tune.sed", "table.txt"):
        project.write(name, "# mine")
    os.link(project / "tuning.h", project / "hard.h")
    (project / "linked.h").symlink_to("tuning.h")
    (project / "dangling.h").symlink_to("new.h")
    before = contents(project)
    assert REFUSED[command] in project.gpubuild(*command.split(), status=2).stderr
    assert contents(project) == before
