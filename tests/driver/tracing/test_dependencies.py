"""An edit of anything that a job has read reaches the next build, whoever has listed it."""

import os
import sys

import pytest

MAIN = """
func.func @main() {
  %v = arith.constant 12345 : i32
  vector.print %v : i32
  return
}"""
CALLER = """
func.func private @value() -> i32
func.func @main() {
  %v = func.call @value() : () -> i32
  vector.print %v : i32
  return
}"""
HEAD = 'project.targets = ["cpu"]\n'
PLUGIN = """
import functools, os, subprocess, sys
from pathlib import Path
from gpubuild.api import hookimpl
HERE = Path(__file__).parent
{top}

def tune(source):
    source.data = source.data.replace(b"12345", str({value}).strip().encode())

@hookimpl
def gpubuild_read(steps):
    steps.add("tune", tune, before="parse")
"""


def printed(project):
    project.gpubuild("build")
    return project.call(project / "build/release/app").stdout.strip()


def with_c(project, keys):
    app = f'[executable.app]\nsources = ["main.mlir", "value.c"]\n{keys}'
    project.write("gpubuild.toml", HEAD + app)
    project.write("main.mlir", CALLER)


def with_step(project, step):
    app = 'executable.app.sources = ["main.mlir"]\n'
    project.write("gpubuild.toml", f"{HEAD}{app}{step}")
    project.write("main.mlir", MAIN)


def test_every_way_to_a_header_is_followed(project):
    with_c(project, 'c-flags = ["-isystem", "vendor", "@outer.rsp", "-Inew", "-Ilink"]')
    project.env["CPATH"] = str(project / "path")
    project.write("outer.rsp", "@inner.rsp -include forced.h")
    project.write("value.c", """
        #include <a.h>
        #include <b.h>
        #include <e.h>
        #if __has_include("maybe.h")
        #include "maybe.h"
        #else
        #define F 1
        #endif
        int value(void) { return A + 10 * (B + 10 * (C + 10 * (D + 10 * (E + 10 * F)))); }
        """)  # fmt: skip
    edits = {
        "vendor/a.h": "#define A {}",
        "path/b.h": "#define B {}",
        "inner.rsp": "-DC={}",
        "forced.h": "#define D {}",
        "one/e.h": "#define E {}",
    }
    for name, text in edits.items():
        project.write(name, text.format(1))
    (project / "link").symlink_to("one")
    assert printed(project) == "111111"
    for done, (name, text) in enumerate({**edits, "maybe.h": "#define F {}"}.items(), 1):
        project.write(name, text.format(2))
        assert printed(project) == ("2" * done).rjust(6, "1"), name
    project.write("new/a.h", "#define A 3")
    assert "new" in project.rebuilt()["compile value.c"]
    project.write("two/e.h", "#define E 4")
    (project / "link").unlink()
    (project / "link").symlink_to("two")
    assert printed(project) == "242223"
    assert not project.rebuilt()


def test_what_the_linker_reaches_through_other_files_is_followed(project):
    with_c(project, 'link-flags = ["-Wl,@link.rsp"]')
    project.write("value.c", "int inner(void); int value(void) { return inner(); }")
    project.write("link.rsp", f"-L{project / 'lib'} -louter")
    project.write("lib/libouter.so", "INPUT(-lone)")

    def archive(name, value):
        project.write("lib/x.c", f"int inner(void) {{ return {value}; }}")
        project.call("sh", "-c", f"cd lib && cc -c x.c && ar rcsD lib{name}.a x.o")

    for value in ("1", "2"):
        archive("one", value)
        assert printed(project) == value
    archive("two", 3)
    project.write("lib/libouter.so", "INPUT(-ltwo)")
    assert printed(project) == "3"
    project.write("link.rsp", f"-L{project / 'lib'} -lone")
    assert printed(project) == "2"


@pytest.mark.parametrize(
    ("command", "file", "text"),
    [
        ('"sed", "-ftuning.sed"', "tuning.sed", "s/12345/{}/"),
        ('"sh", "tools/run.sh"', "tuning.sed", "s/12345/{}/"),
        (f'"{sys.executable}", "tools/tune.py"', "tools/numbers_.py", "N = '{}'"),
    ],
    ids=["argument", "child", "import"],
)
def test_what_a_program_reads_is_followed(project, command, file, text):
    step = f'[[stage.read.steps]]\nname = "tune"\ncommand = [{command}]\nbefore = ["parse"]'
    with_step(project, step)
    project.write("tools/run.sh", "exec sed -f tuning.sed")
    code = "import sys, numbers_\nprint(sys.stdin.read().replace('12345', numbers_.N))"
    project.write("tools/tune.py", code)
    for value in ("11", "22"):
        project.write(file, text.format(value))
        assert printed(project) == value
    assert not project.rebuilt()


def test_a_script_runs_again_for_the_variables_that_it_spells_and_the_programs_on_path(project):
    command = '["sh", "-c", "sed s/12345/$A$(sh run.sh)/"]'
    with_step(project, f'[[stage.read.steps]]\nname = "t"\ncommand = {command}\nbefore = ["parse"]')
    project.write("run.sh", 'cd "$PWD"; echo "${B:-1}$(env digit)"')
    for folder, digit in (("old", 1), ("new", 2)):
        project.write(f"{folder}/digit", f"#!/bin/sh\necho {digit}")
        (project / folder / "digit").chmod(0o755)
    project.env |= {"A": "1", "PATH": f"{project / 'old'}:{os.environ['PATH']}"}
    assert printed(project) == "111"
    new = f"{project / 'new'}:{project.env['PATH']}"
    for name, value, wanted in (("A", "2", "211"), ("B", "2", "221"), ("PATH", new, "222")):
        project.env[name] = value
        assert printed(project) == wanted
    project.env |= {"OTHER": "1", "PWD": "/", "PATH": f"{new}:/nowhere"}
    assert not project.rebuilt()


def test_a_library_that_a_pass_names_is_followed(project):
    passes = '"transform-preload-library{transform-library-paths=s.mlir}", "transform-interpreter"'
    with_step(project, f'[[stage.transform.steps]]\nname = "tag"\npasses = [{passes}]')
    for word in ("first", "second"):
        project.write("s.mlir", f"""
            module attributes {{transform.with_named_sequence}} {{
              transform.named_sequence @__transform_main(%root: !transform.any_op) {{
                transform.annotate %root "test.{word}" : !transform.any_op
                transform.yield
              }}
            }}""")  # fmt: skip
        project.gpubuild("check", "--emit=transform")
        assert word in (project / "build/release/emit/main.mlir.transform.mlir").read_text()


PLUGINS = {
    "at import": ("N = (HERE / 'n.txt').read_text()", "N", "tools/n.txt"),
    "and rewrites": ("N = HERE / 'n.txt'", "N.write_text(n := N.read_text()) and n", "tools/n.txt"),
    "if it exists": ("", "open('n.txt').read() if os.path.exists('n.txt') else 11", "n.txt"),
    "by a pattern": ("", "max([11, *(int(f.read_text()) for f in HERE.glob('*.n'))])", "tools/a.n"),
    "in a program": ("", "subprocess.check_output(['cat', 'n.txt'], text=True)", "n.txt"),
    "a far module": ("sys.path.append('far')", "__import__('far_').__doc__", "far/far_.py"),
}


@pytest.mark.parametrize("way", PLUGINS)
def test_what_a_plugin_reads_is_followed(project, way):
    top, value, file = PLUGINS[way]
    with_step(project, 'project.plugins = ["tools/tune.py"]')
    project.write("tools/tune.py", PLUGIN.format(top=top, value=value))
    text = "'{}'" if file.endswith(".py") else "{}"
    if way not in ("if it exists", "by a pattern"):
        project.write(file, text.format(11))
    assert printed(project) == "11"
    project.write(file, text.format(22))
    assert printed(project) == "22"
    assert not project.rebuilt()


def test_what_a_plugin_has_read_for_one_job_counts_for_the_next(project):
    top = "number = functools.cache(lambda: (HERE / 'n.txt').read_text() + os.environ['DIGIT'])"
    project.write("tune.py", PLUGIN.format(top=top, value="number()"))
    apps = "".join(f'executable.{name}.sources = ["{name}.mlir"]\n' for name in "ab")
    project.write("gpubuild.toml", f'{HEAD}project.plugins = ["tune.py"]\n{apps}')
    for name in "ab":
        project.write(f"{name}.mlir", MAIN)
    for number, digit in ("10", "20", "21"):
        project.write("n.txt", number)
        project.gpubuild("build", "-j1", env={"DIGIT": digit})
        for name in "ab":
            assert project.call(project / "build/release" / name).stdout == f"{number}{digit}\n"


def test_a_copy_of_a_project_reads_its_own_files(project, tmp_path):
    with_step(project, 'project.plugins = ["a/tune.py"]')
    value = "(HERE.resolve().parents[1] / 'n.txt').read_text()"
    project.write("a/tune.py", PLUGIN.format(top="", value=value))
    (tmp_path / "n.txt").write_text("11")
    assert printed(project) == "11"
    (tmp_path / "other").mkdir()
    (tmp_path / "other/n.txt").write_text("22")
    os.rename(project.root, root := tmp_path / "other/project")
    project.root = root
    assert printed(project) == "22"


def test_an_artifact_that_links_another_gets_its_new_code_in_the_same_build(project):
    library = '[library.k]\nsources = ["k.c"]\nkind = "static"\n'
    project.write("gpubuild.toml", HEAD + library)
    project.write("k.c", "int inner(void) { return 1; }")
    project.gpubuild("build")
    with_c(project, f'libraries = ["build/release/libk.a"]\n{library}')
    project.write("value.c", "int inner(void); int value(void) { return inner(); }")
    project.write("k.c", "int inner(void) { return 2; }")
    assert printed(project) == "2"
