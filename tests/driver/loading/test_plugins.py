import json
import re

import pytest

from support.programs import prints, unique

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
    # It has the name of a built-in plugin, whose place it must not take.
    project.write(f"{info}/entry_points.txt", "[gpubuild.plugins]\nread = gpubuild_add\n")
    monkeypatch.setenv("PYTHONPATH", str(project / "site"), prepend=":")
    program(project, [])
    assert project.gpubuild("run").stdout == "10\n"
    program(project, ["gpubuild-add"])
    assert project.gpubuild("run").stdout == "11\n"


def test_editing_a_local_plugin_rebuilds_only_what_it_touched(project):
    plugin = """
        import {0}_words
        from pathlib import Path
        from gpubuild.api import hookimpl

        @hookimpl
        def gpubuild_{0}(steps):
            steps.add("idle", lambda unit: None, inputs=[Path(__file__).with_name("{0}.txt")])
    """
    program(project, ["tools/read.py", "tools/link.py"])
    for stage in ("read", "link"):
        project.write(f"tools/{stage}.py", plugin.format(stage))
        project.write(f"tools/{stage}_words.py", "")
        project.write(f"tools/{stage}.txt", "")
    project.rebuilt()
    for file, jobs in {
        "read.py": {"outline main.mlir": "changed: plugin tools/read.py"},
        "link_words.py": {"link app": "changed: plugin tools/link.py"},
        "link.txt": {"link app": "changed: files of step link.idle"},
    }.items():
        with (project / "tools" / file).open("a") as edited:
            edited.write(f"# {unique(project.root)}\n")
        assert project.rebuilt() == jobs


def test_every_step_of_every_stage_can_be_wrapped(project):
    events = map(
        json.loads, project.gpubuild("plugins", "--message-format=json").stdout.splitlines()
    )
    wrapped = {}
    for step in (event for event in events if event["event"] == "step"):
        wrapped.setdefault(step["stage"].replace("-", "_"), []).append(step["step"])
    plugin = f"""
from gpubuild.api import hookimpl
# {unique(project.root)}
def around(name):
    def run(unit, proceed):
        proceed()
        print("wrapped", name)
    return run
"""
    for stage in (stage for stage in wrapped if stage not in ("lower", "serialize", "link")):
        plugin += f"""
@hookimpl
def gpubuild_{stage}(steps):
    for name in {wrapped[stage]}:
        steps.wrap(name, around(name))
"""
    plugin += """
@hookimpl
def gpubuild_lower(steps, foreign):
    steps.wrap("emit-ptx", around("emit-ptx"))
    foreign.wrap("load-cuda", around("load-cuda"))
@hookimpl
def gpubuild_serialize(steps, packing):
    steps.wrap("translate", around("translate"))
    packing.wrap("host-blob", around("host-blob"))
@hookimpl
def gpubuild_link(interface, steps):
    interface.wrap("entry-points", around("entry-points"))
    steps.wrap("link", around("link"))
"""
    project.write("around.py", plugin)
    project.plugins = ["around.py"]
    said = project.compile(prints(10), targets=["cpu", "sm_80"]).stderr
    expected = {"parse", "detach", "emit-ptx", "translate", "host-blob", "entry-points", "link"}
    assert expected <= set(re.findall(r"wrapped (\S+)", said))
    assert project.execute().stdout == "10\n"


def test_a_plugin_moves_replaces_and_skips_the_steps_of_another(project):
    first = (
        ADD
        + """
    steps.add("double", lambda source: scale(source, 2), after="add")

def scale(source, factor):
    for op in rewrite.find(source.module.operation, "arith.constant"):
        if str(op.result.type) == "i32":
            add(source, Options(op.attributes["value"].value * (factor - 1)))
"""
    )
    project.write("first.py", first)
    program(project, ["first.py", "second.py"])
    second = """
        from first import Options, scale
        from gpubuild.api import hookimpl

        def times(source, proceed, options):
            for _ in range(options.offset):
                proceed()

        @hookimpl
        def gpubuild_transform(steps):
            {}
    """
    for line, flags, printed in [
        ('steps.move("add", after="double")', [], 21),
        ('steps.replace("double", lambda source: scale(source, 3))', [], 33),
        ('steps.wrap("double", times, options=Options)', ["--set=stage.transform.offset=2"], 48),
    ]:
        project.write("second.py", second.format(line))
        assert project.gpubuild("run", *flags).stdout == f"{printed}\n"


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("def broken(:\n", "SyntaxError"),
        ("GPUBUILD_API = 99\n", "version 99"),
        ("import sys\nsys.exit(0)\n", "bad.py:2:1: error: the plugin bad.py called exit(0)"),
        (
            ADD + "    raise KeyError('k')\n",
            "bad.py:19:5: error: the plugin bad.py raised KeyError",
        ),
        (ADD.replace('option(1, "What to add.")', "1"), "option(default, help)"),
        (ADD.replace("Options)", 'Options, only="cuda")'), "the stage transform knows nothing"),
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
