import json
import os
import pty
import re
import subprocess

import numpy as np
import pytest

from gpubuild.commands.cli.parser import COMMANDS
from support.programs import prints, setter
from support.projects import GPUBUILD, ROOT

MANIFEST = """
[project]
name = "p"
targets = ["cpu"]
plugins = ["chatty.py"]
[executable.p]
sources = ["main.mlir"]
[test]
sources = ["main.mlir"]
"""
CHATTY = """
from gpubuild.api import hookimpl

print("loading")

@hookimpl
def gpubuild_transform(steps):
    steps.add("talk", lambda source: print("talking"))
"""
ARGUMENTS = {
    "init": ["other"],
    "compile": ["main.mlir", "-o", "out", "--target=cpu"],
    "completion": ["bash"],
    "install": ["--prefix=prefix"],
    "cache": ["stats"],
}


def events_of(project, *arguments, status=0):
    done = project.gpubuild(*arguments, "--message-format", "json", status=status)
    stream = done.stderr if arguments[0] == "run" else done.stdout
    *events, last = map(json.loads, stream.splitlines())
    assert last == {"version": 1, "event": "finished", "status": status}
    assert events and all(event["version"] == 1 for event in events)
    return events


@pytest.fixture
def chatty(project):
    project.write("gpubuild.toml", MANIFEST)
    project.write("chatty.py", CHATTY)
    project.write("main.mlir", prints(7))
    return project


def test_every_command_prints_json_lines_that_the_docs_describe(chatty):
    page = (ROOT / "docs/commands.md").read_text().partition("## JSON lines")[2]
    for command in [name for name in COMMANDS if name != "watch"]:
        for event in events_of(chatty, command, *ARGUMENTS.get(command, [])):
            row = re.search(rf"^\| `{event['event']}` \|.*", page, re.MULTILINE)
            assert row, f"docs/commands.md lacks {event}"
            fields = event.keys() - {"version", "event"}
            assert not [name for name in fields if f"`{name}`" not in row[0]], event


@pytest.mark.parametrize(
    "wrong", [["biuld"], ["build", "--no"], ["run", "-j0"], ["compile"], ["build", "-C", "gone"]]
)
def test_a_wrong_call_is_json_too(project, wrong):
    (event,) = events_of(project, *wrong, status=2)
    assert (event["event"], event["severity"]) == ("diagnostic", "error")


def test_what_a_program_prints_on_stderr_becomes_events(chatty):
    failing = '%no = arith.constant false\n  cf.assert %no, "oh dear"\n  vector.print'
    chatty.write("main.mlir", prints(7).replace("vector.print", failing))
    texts = [event["text"] for event in events_of(chatty, "run", status=1) if "text" in event]
    assert "loading" in texts
    assert any("oh dear" in text for text in texts)


def test_annotations_name_files_from_the_top_of_the_repository(project):
    (project / ".git").mkdir()
    project.write("gpu/gpubuild.toml", '[project]\ntargets = ["cpu"]\n[test]\nsources = ["t/*"]')
    project.write("gpu/t/broken.mlir", "// Two.\n  wrong")
    project.write("gpu/t/unequal.mlir", "// Eight.\n// CHECK: 8" + prints(7))
    failing = '%no = arith.constant false\n  cf.assert %no, "oh dear"\n  return'
    project.write("gpu/t/asserts.mlir", f"// Three.\nfunc.func @main() {{\n{failing}\n}}")
    exits = "func.func @main() -> i32 {\n%s = arith.constant 4 : i32\nreturn %s : i32\n}"
    project.write("gpu/t/exits.mlir", f"// Four.\n\n{exits}")
    project.write("gpu/f.mlir", "// One.\n// Two.\n" + setter("f"))
    np.savez(project / "gpu/f.npz", in0=np.int32(0), out0=np.int32(2))
    case = '--set=test.cases=[{source = "f.mlir", data = "f.npz"}]'
    done = project.gpubuild("test", "-C", "gpu/t", case, "--message-format=github", status=1)
    assert sorted(line.split("::")[1] for line in done.stdout.splitlines()) == [
        "error file=gpu/f.mlir,line=4",
        "error file=gpu/t/asserts.mlir,line=4",
        "error file=gpu/t/broken.mlir,line=2,col=3",
        "error file=gpu/t/exits.mlir,line=3",
        "error file=gpu/t/unequal.mlir,line=2,col=11",
    ]
    done = project.gpubuild("build", "-C", "gpu", "no", "--message-format=github", status=2)
    assert done.stdout.startswith("::error file=gpu/gpubuild.toml,line=1::")


@pytest.mark.parametrize(
    ("no_color", "flags", "coloured"), [("", [], True), ("1", [], False), ("1", ["--color"], True)]
)
def test_no_color_holds_on_a_terminal_unless_colour_is_asked_for(
    project, no_color, flags, coloured
):
    ours, theirs = pty.openpty()
    env = os.environ | {"TERM": "xterm", "NO_COLOR": no_color}
    subprocess.run([GPUBUILD, "build", *flags], cwd=project.root, stderr=theirs, env=env)
    screen = os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert (b"error" in screen, b"\x1b" in screen) == (True, coloured)
