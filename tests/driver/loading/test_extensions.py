"""Source kinds, targets, commands and reporters, each added through the public API."""

import json
import sys

import pytest

from support.programs import library, prints, setter, unique

SUMS = '''
from gpubuild.api import BuildError, Position, hookimpl

def translate(source):
    """Each line is an op of `arith` and two numbers, and prints its result."""
    body = []
    for number, line in enumerate(source.data.decode().splitlines(), 1):
        if len(line.split()) != 3:
            raise BuildError("expected an op and two numbers", at=Position(source.path, number, 1))
        op, a, b = line.split()
        at = f'loc("{source.path}":{number}:1)'
        body += [
            f"%a{number} = arith.constant {a} : i32 {at}",
            f"%b{number} = arith.constant {b} : i32 {at}",
            f"%r{number} = arith.{op} %a{number}, %b{number} : i32 {at}",
            f"vector.print %r{number} : i32 {at}",
        ]
    source.data = "\\n".join(["func.func @main() {", *body, "return }"]).encode()

@hookimpl
def gpubuild_read(steps):
    steps.add("sums", translate, before="parse", only=".sums")
'''


def test_a_plugin_adds_a_kind_of_source(project):
    project.plugins = [project.write("sums.py", SUMS).name]
    project.write("a.sums", "addi 1 2\nmuli 3 4\n")
    assert project.gpubuild("run", "a.sums", "--device=cpu").stdout == "3\n12\n"
    for wrong, said in [("addi 1", "expected an op"), ("addf 1 2", "'arith.addf' op")]:
        project.write("a.sums", f"addi 1 2\n{wrong}\n")
        stderr = project.gpubuild("run", "a.sums", "--device=cpu", status=1).stderr
        assert f"a.sums:2:1: error: {said}" in stderr

    library(project, targets='["cpu"]')
    project.write("src/a.mlir", setter("a"))
    project.rebuilt()
    project.write("sums.py", f"{SUMS}# {unique(project.root)}\n")
    assert project.rebuilt() == {}


def test_a_plugin_adds_targets_to_existing_platforms(project):
    plugin = """
        from gpubuild.api import hookimpl

        @hookimpl
        def gpubuild_register(registry):
            registry.add_target("board", like="sm_87", threads=64)
            registry.add_target("small-cpu", like="cpu", threads=64)

        @hookimpl
        def gpubuild_schedule(steps):
            steps.add("note", lambda code: code.warn("for the board"), only="board")
    """
    project.plugins = [project.write("boards.py", plugin).name]
    assert "for the board" in project.compile(prints(7), targets=["board", "small-cpu"]).stderr
    assert project.execute().stdout == "7\n"
    project.compile(prints(7), output="k.ptx", targets=["board"])
    assert ".target sm_87" in (project / "k.ptx").read_text()

    wide = prints(7).replace("%sx = %c1", "%sx = %c128")
    wide = wide.replace("  %value =", "  %c128 = arith.constant 128 : index\n  %value =", 1)
    assert "small-cpu allows" in project.compile(wide, targets=["small-cpu"], status=1).stderr
    assert "both for cpu" in project.compile(wide, targets=["small-cpu", "cpu"], status=2).stderr


def test_a_plugin_adds_a_platform_of_its_own(project):
    plugin = """
        from gpubuild.api import KernelFormat, Limits, Platform, Target, hookimpl

        LIMITS = Limits((9, 9, 9), (9, 9, 9), 9, 1, 0, 0, 1024, 0)
        TARGETS = tuple(Target(name, "paper", "paper", LIMITS) for name in ("a4", "a5"))
        FORMAT = KernelFormat(".sheets", True, lambda target: target.name)

        def write(code):
            code.code = " ".join(kernel.name for kernel in code.kernels).encode()

        def head(image):
            image.data = image.target.name.encode() + b": " + image.code

        def staple(blob):
            blob.data = b"\\n".join(data for _, data in blob.images)

        @hookimpl
        def gpubuild_register(registry):
            registry.add_platform(Platform("paper", TARGETS, list, formats=(FORMAT,)))

        @hookimpl
        def gpubuild_lower(steps):
            steps.add("write", write, after="expand", only="paper")

        @hookimpl
        def gpubuild_serialize(steps, packing):
            steps.add("head", head, only="paper")
            packing.add("staple", staple, only="paper")
    """
    project.plugins = [project.write("paper.py", plugin).name]
    project.compile(setter("f"), output="k.sheets", targets=["a5", "a4"])
    assert (project / "k.sheets").read_text() == "a4: f_kernel\na5: f_kernel"


COMMAND = """
from gpubuild.api import Command, hookimpl

def add_flags(parser):
    parser.add_argument("--most", type=int, default=255, help="registers allowed")

def run(invocation):
    result = invocation.build()
    rows = [
        {"file": artifact.files["binary"].name, "name": built.kernel.name,
         "fits": variant.usage.registers <= invocation.flags.most}
        for artifact in result.artifacts for built in artifact.kernels for variant in built.variants
    ]
    invocation.show("fit", rows)
    return result.status or (0 if all(row["fits"] for row in rows) else 9)

@hookimpl
def gpubuild_commands():
    yield Command("fits", "check registers", run, add_flags)
    yield Command("oops", "", lambda _: 1 / 0)
"""


def test_a_plugin_adds_a_command_that_builds_and_reads_the_result(project):
    project.write("fits.py", COMMAND)
    project.write("src/a.mlir", setter("a"))
    library(project, 'plugins = ["fits.py"]')
    assert "check registers" in project.gpubuild("--help").stdout
    assert "check registers" in project.gpubuild("plugins").stdout
    assert "registers allowed" in project.gpubuild("fits", "--help").stdout
    assert "did you mean `fits`" in project.gpubuild("fist", status=2).stderr
    lines = project.gpubuild("fits", "-C", "src", "--message-format=json").stdout.splitlines()
    row = {"event": "fit", "file": "libk.so", "name": "a_kernel", "fits": True}
    assert row.items() <= json.loads(lines[-2]).items()
    project.gpubuild("fits", "--most=1", status=9)
    said = "error: the plugin fits.py raised ZeroDivisionError while running `oops`"
    assert said in project.gpubuild("oops", status=1).stderr

    project.write("fits.py", COMMAND.replace('"--most"', '"--most", dest="command"'))
    assert "adds `command`, which every" in project.gpubuild("fits", status=2).stderr
    project.write("fits.py", COMMAND.replace('"oops"', '"build"'))
    assert "which gpubuild already has" in project.gpubuild("fits", status=2).stderr


REPORTER = """
from gpubuild.api import events, hookimpl

@hookimpl
def gpubuild_reporter():
    def hear(event):
        if isinstance(event, events.ArtifactReady):
            print("ready", event.name)
        elif isinstance(event, events.Diagnostic):
            print(event.severity, event.position.line)
        elif isinstance(event, events.BuildFinished):
            print("finished", event.succeeded)
    return hear
"""
IDLE = """
from gpubuild.api import hookimpl
print("idle is loaded")

@hookimpl
def gpubuild_link(steps): pass
"""


def test_a_reporter_also_hears_a_recorded_build_which_loads_no_other_plugin(project):
    project.write("reporter.py", REPORTER)
    project.write("idle.py", IDLE + f"# {unique(project.root)}\n")
    project.write("src/a.mlir", "func.func @f(%t: !gpu.async.token) {\n  return\n}\n")
    library(project, 'plugins = ["reporter.py", "idle.py"]')
    command = [sys.executable, "-B", "-X", "importtime", "-m", "gpubuild", "build"]
    first, second = project.call(*command), project.call(*command)
    assert second.stdout.startswith("warning 1\n")
    assert second.stdout.endswith("ready k\nfinished True\n")
    assert first.stdout == "idle is loaded\n" + second.stdout
    assert not [name for name in (" mlir", " gpubuild_") if name in second.stderr]

    library(project, 'plugins = ["idle.py"]')
    project.call(*command)
    again = project.call(*command)
    assert again.stdout == ""
    assert not [name for name in (" pluggy", " gpubuild.api") if name in again.stderr]


@pytest.mark.parametrize("fault", ["event.nothing", "__import__('sys').exit(0)"])
def test_a_reporter_that_fails_is_named(project, fault):
    project.write("reporter.py", REPORTER.replace("event.name", fault))
    project.write("src/a.mlir", setter("a"))
    library(project, 'plugins = ["reporter.py"]')
    stderr = project.gpubuild("build", status=1).stderr
    assert "reporter.py:7:" in stderr
    assert "while hearing of ArtifactReady" in stderr
