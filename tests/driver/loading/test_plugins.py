import pytest

from support.programs import prints

ADD = """
from dataclasses import dataclass
from mlir import ir
from gpubuild.api import hookimpl, option, rewrite

@dataclass(frozen=True)
class Options:
    offset: int = option(1, "What to add.")

def add(source, options):
    "Add to every i32 constant."
    for op in rewrite.find(source.module.operation, "arith.constant"):
        if str(op.result.type) == "i32":
            value = op.attributes["value"].value + options.offset
            op.attributes["value"] = ir.IntegerAttr.get(op.result.type, value)

@hookimpl
def gpubuild_transform(steps):
    steps.add("add", add, options=Options)
"""


def program(project, plugins):
    project.write("main.mlir", prints(10))
    project.write(
        "gpubuild.toml",
        f'project.plugins = {plugins!r}\nproject.targets = ["cpu"]\n'
        'executable.app.sources = ["main.mlir"]\n',
    )


def test_a_local_plugin_adds_a_step_and_its_code_and_options_are_in_the_key(project):
    program(project, ["tools/add.py"])
    project.write("tools/add.py", ADD)
    assert project.gpubuild("run").stdout == "11\n"
    assert project.gpubuild("run", "--set", "stage.transform.offset=5").stdout == "15\n"
    project.write("tools/add.py", ADD.replace(".value + ", ".value - "))
    assert project.gpubuild("run").stdout == "9\n"
    listing = project.gpubuild("plugins").stdout
    assert "Add to every i32 constant." in listing
    assert "stage.transform.offset" in listing


def test_an_installed_plugin_is_loaded_only_when_the_manifest_names_it(project, monkeypatch):
    project.write("site/gpubuild_add.py", ADD)
    info = "site/gpubuild_add-1.0.dist-info"
    project.write(f"{info}/METADATA", "Metadata-Version: 2.1\nName: gpubuild-add\nVersion: 1.0\n")
    project.write(f"{info}/entry_points.txt", "[gpubuild.plugins]\nadd = gpubuild_add\n")
    monkeypatch.setenv("PYTHONPATH", str(project / "site"), prepend=":")
    program(project, [])
    assert project.gpubuild("run").stdout == "10\n"
    program(project, ["gpubuild-add"])
    assert project.gpubuild("run").stdout == "11\n"


def test_the_manifest_adds_a_step_of_passes(project):
    program(project, [])
    with (project / "gpubuild.toml").open("a") as manifest:
        manifest.write('[[stage.transform.steps]]\nname = "inline"\npasses = ["inline"]\n')
    assert project.gpubuild("run", "--emit", "transform").stdout == "10\n"
    assert "call" not in (project / "build/release/emit/main.mlir.transform.mlir").read_text()


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("def broken(:\n", "SyntaxError"),
        ("GPUBUILD_API = 99\n", "version 99"),
        ("x = 1\n", "answers no hook"),
        (ADD.replace("gpubuild_transform", "gpubuild_transfrom"), "`gpubuild_transform`"),
    ],
)
def test_a_plugin_that_cannot_load_is_named(project, code, said):
    program(project, ["bad.py"])
    project.write("bad.py", code)
    stderr = project.gpubuild("build", status=2).stderr
    assert "bad.py" in stderr
    assert said in stderr


@pytest.mark.parametrize(
    ("last", "said"),
    [
        ('passes = ["cse", "nope"]', "'nope' does not refer to a registered pass"),
        ('passes = ["cse{oops=1}"]', "cannot run `cse{oops=1}`"),
        ('passes = ["cse"]\nafter = ["simplfy"]', "did you mean `simplify`?"),
    ],
)
def test_a_wrong_step_of_passes_is_reported_once_at_its_line(project, last, said):
    program(project, [])
    with (project / "gpubuild.toml").open("a") as manifest:
        manifest.write('[library.other]\nsources = ["other.mlir"]\n')
        manifest.write(f'[[stage.transform.steps]]\nname = "mine"\n{last}\n')
    project.write("other.mlir", "func.func @f() {\n  return\n}\n")
    line = (project / "gpubuild.toml").read_text().count("\n")
    stderr = project.gpubuild("check", status=2).stderr
    assert stderr.count("error:") == 1
    assert f"gpubuild.toml:{line}:" in stderr
    assert said in stderr
