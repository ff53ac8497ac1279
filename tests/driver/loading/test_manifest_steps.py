import json
import os
import re
import sys

import pytest

from support.needs import MLIR_OPT, needs
from support.programs import prints, unique

# It has the manners of an `*-opt`, and `acme.answer` is the whole of its dialect.
ACME_OPT = f"""#!{sys.executable}
import re, sys
print("// A heading, so that no line stays where it was.")
for number, line in enumerate(sys.stdin, 1):
    if "acme.old" in line:
        print(f"<stdin>:{{number}}:3: warning: acme.old is old\\n{{line}}  ^", file=sys.stderr)
    if "acme.wrong" in line:
        sys.exit(f"<stdin>:{{number}}:3: error: acme.wrong is wrong\\n<stdin>:1:1: note: in here")
    line = re.sub(r"acme\\.(answer|old)", "arith.constant " + open("answer.txt").read(), line)
    is_op = line.startswith("  ")
    print(line.rstrip() + (f' loc("<stdin>":{{number}}:3)' if is_op else ""))
"""
ACME = "func.func @main() {\n  %x = acme.answer : i32\n  vector.print %x : i32\n  return\n}\n"

UNROLL = """
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %loop = transform.structured.match ops{["scf.for"]} in %root
      : (!transform.any_op) -> !transform.any_op
    transform.loop.unroll %loop {factor = 2} : !transform.any_op
    transform.yield
  }
}
"""
LOOP = """
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  scf.for %i = %c0 to %c8 step %c1 {
    vector.print %i : index
  }
  return
}
"""


def declare(project, source, stage, *tables):
    project.write("main.mlir", source)
    text = 'project.targets = ["cpu"]\nexecutable.app.sources = ["*.mlir"]\n'
    for table in tables:
        text += f"[[stage.{stage}.steps]]\n"
        for key, value in ({"name": "mine"} | table).items():
            text += f"{key} = {json.dumps(value)}\n"
    project.write("gpubuild.toml", text)


def emitted(project, stage="transform"):
    project.gpubuild("check", "--emit", stage)
    return (project / f"build/release/emit/main.mlir.{stage}.mlir").read_text()


def acme(project, source=ACME):
    project.write("tools/acme-opt", ACME_OPT).chmod(0o755)
    project.write("answer.txt", "42")
    step = {"command": ["tools/acme-opt"], "inputs": ["answer.txt"], "before": ["parse"]}
    declare(project, source, "read", step)
    return step


def test_passes_are_a_step_and_may_replace_one(project):
    unused = "func.func private @unused() {\n  return\n}\n"
    steps = [
        {"passes": ["builtin.module(inline)"]},
        {"name": "simplify", "replace": True, "passes": []},
    ]
    declare(project, prints(10), "transform", steps[0])
    assert "call" not in emitted(project)
    declare(project, prints(10) + unused, "transform", steps[1])
    assert "@unused" in emitted(project)
    declare(project, LOOP, "transform", {"passes": ["affine-loop-unroll"]})
    assert "`func.func(PASS)`" in project.gpubuild("check", status=2).stderr


def test_a_script_is_a_step_whose_edit_is_seen_and_whose_errors_are_in_it(project):
    declare(project, LOOP, "transform", {"script": "scripts/unroll.mlir"})
    project.write("scripts/unroll.mlir", UNROLL)
    assert emitted(project).count("vector.print") == 2
    project.write("scripts/unroll.mlir", UNROLL.replace("factor = 2", "factor = 4"))
    assert emitted(project).count("vector.print") == 4
    assert project.gpubuild("run").stdout.split() == list("01234567")
    project.write("scripts/unroll.mlir", UNROLL.replace("scf.for", "vector.print"))
    assert "scripts/unroll.mlir:5:5: error" in project.gpubuild("check", status=1).stderr


def test_a_program_lets_a_private_dialect_in_and_an_edit_rebuilds_what_it_touched(project):
    declare(project, ACME, "read")
    assert "[[stage.read.steps]]" in project.gpubuild("build", status=1).stderr
    step = acme(project)
    assert project.gpubuild("run").stdout == "42\n"
    project.write("answer.txt", "43")
    assert project.gpubuild("run").stdout == "43\n"
    project.rebuilt()
    project.write("tools/acme-opt", f"{ACME_OPT}# {unique(project.root)}\n")
    assert project.rebuilt() == {"read main.mlir": "changed: files of step read.mine"}

    table = ", ".join(f"{k} = {json.dumps(v)}" for k, v in ({"name": "mine"} | step).items())
    project.compile(ACME, "--depfile=deps", f"--set=stage.read.steps=[{{{table}}}]")
    assert (project / "deps").read_text().startswith("program: main.mlir tools/acme-opt answer.txt")


@pytest.mark.parametrize(
    ("old", "new", "status", "said"),
    [
        ("answer", "old", 0, r"main.mlir:2:3: warning: acme.old is old"),
        ("answer", "wrong", 1, r"main.mlir:2:3: error: acme.wrong is wrong(.*\n)+.*:1:1: in here"),
        ("vector.print %x : i32", "gpu.barrier", 1, r"main.mlir:3:3: error: .*gpu.barrier"),
        ("  return", "  return %x : i32", 1, r"main.mlir:4:3: error: 'func.return' op"),
        ("answer", "other", 1, r"main.mlir: error: unknown dialect(.*\n)+.*%x = acme.other"),
    ],
)
def test_diagnostics_point_into_the_file_that_the_program_read(project, old, new, status, said):
    acme(project, ACME.replace(old, new))
    assert re.search(said, project.gpubuild("check", status=status).stderr)


def test_a_program_filters_the_ir_of_kernels_for_one_platform(project):
    edit = {"command": ["sed", "s/constant 10 : i32/constant 11 : i32/"], "before": ["merge"]}
    declare(project, prints(10), "lower", edit | {"only": "cpu"})
    assert project.gpubuild("run").stdout == "11\n"
    declare(project, prints(10), "lower", edit | {"only": "cuda"})
    assert project.gpubuild("run").stdout == "11\n"  # the cpu device runs the code that ships
    declare(project, prints(10), "lower", edit | {"only": "rocm"})
    assert project.gpubuild("run").stdout == "10\n"


def test_the_program_that_path_finds_is_the_one_that_runs(project):
    declare(project, prints(10), "transform", {"command": ["acme-filter"]})
    for value in (20, 30):
        script = f"#!/bin/sh\nexec sed 's/constant 10 : i32/constant {value} : i32/'\n"
        project.write(f"{value}/acme-filter", script).chmod(0o755)
    for value in (20, 30):
        path = {"PATH": f"{project / str(value)}:{os.environ['PATH']}"}
        assert project.gpubuild("run", env=path).stdout == f"{value}\n"


@pytest.mark.parametrize(
    ("code", "said"),
    [
        (
            "n = ['print' in line for line in sys.stdin].index(True) + 1\n"
            "sys.exit(f'<stdin>:{n}:1: error: no printing')",
            r"main.mlir:6:5: error: no printing",
        ),
        ("sys.exit('out of ideas')", r"mine of the manifest failed.*status 1\n.*out of ideas"),
        ("print('no IR')", r"printed IR that is not valid(.*\n)+.*before.mlir"),
        ("pass", r"printed nothing"),
    ],
)
def test_a_program_that_fails_on_ir_is_reported(project, code, said):
    project.write("filter.py", f"import sys\n{code}\n")
    declare(project, LOOP, "transform", {"command": [sys.executable, "filter.py"]})
    assert re.search(said, project.gpubuild("check", status=1).stderr)


@needs(MLIR_OPT)
@pytest.mark.parametrize("stage", ["read", "memref"])
def test_a_real_opt_keeps_locations_or_is_told_how_to(project, stage):
    wrong = LOOP.replace("vector.print %i : index", "gpu.barrier")
    declare(project, wrong, stage, {"command": [MLIR_OPT, "--cse", "--mlir-print-debuginfo"]})
    assert "main.mlir:6:5: error" in project.gpubuild("check", status=1).stderr
    declare(project, LOOP, stage, {"command": [MLIR_OPT, "--cse"]})
    assert "--mlir-print-debuginfo" in project.gpubuild("check").stderr


@pytest.mark.parametrize(
    ("stage", "table", "status", "place", "said"),
    [
        (
            "transform",
            {"passes": ["cse", "cannonicalize"]},
            2,
            "5:19",
            "cannot run `cannonicalize`",
        ),
        ("transform", {"command": ["no-such-opt"]}, 3, "5:13", "is not on PATH"),
        ("transform", {"script": "none.mlir"}, 2, "5:11", "there is no file none.mlir"),
        ("transform", {"passes": [], "after": ["fuze"]}, 2, "6:11", "did you mean `fuse`"),
        ("transform", {"passes": [], "script": "x"}, 2, "6:1", "exactly one of"),
        ("transform", {"name": "fuse", "passes": []}, 2, "4:1", "replace = true"),
        ("lower", {"passes": [], "only": "cdua"}, 2, "6:1", "did you mean `cuda`"),
        ("read", {"passes": ["cse"]}, 2, "4:1", 'after = ["parse"]'),
    ],
)
def test_a_wrong_step_is_reported_at_its_line(project, stage, table, status, place, said):
    declare(project, LOOP, stage, table)
    stderr = project.gpubuild("check", "-q", status=status).stderr
    assert stderr.startswith(f"gpubuild.toml:{place}: error: "), stderr
    assert said in stderr
