import json
import os
import sys

import pytest

MANIFEST = '[project]\ntargets = ["cpu"]\n[library.k]\nsources = ["gen/k.py"]\n'
FOLLOWED = """
import glob, os, sys
from parts.names import NAME
try:
    from optional import SUFFIX
except ImportError:
    SUFFIX = ""
words = [NAME, SUFFIX, os.environ.get("GENERATED_" + "WORD", "")]
words += [open(path).read() for path in sorted(glob.glob("words/*"))]
print("made", *filter(None, words), file=sys.stderr)
print("func.func @f() { return }")
"""
BINDINGS = """
import sys
from mlir import ir
from mlir.dialects import arith, func, vector

with ir.Context(), ir.Location.file(__file__, 5, 1):
    module = ir.Module.create()
    with ir.InsertionPoint(module.body):
        main = func.FuncOp("main", ([], []))
    with ir.InsertionPoint(main.add_entry_block()):
        vector.print_(source=arith.constant(ir.IntegerType.get_signless(32), 42))
        func.ReturnOp([])
    print(module.operation.get_asm(enable_debug_info=True))
"""


def check(project, status=0, env=None):
    done = project.gpubuild("check", "--message-format=json", status=status, env=env)
    return list(map(json.loads, done.stdout.splitlines()))


def made(project, env=None):
    """What the generator said; nothing if it did not run."""
    return "".join(event.get("output", "") for event in check(project, env=env)).strip()


def test_it_runs_again_for_what_it_imports_opens_lists_or_looks_up_and_for_no_more(project):
    project.write("gpubuild.toml", MANIFEST)
    project.write("gen/k.py", FOLLOWED)
    names = project.write("gen/parts/names.py", "NAME = 'a'")
    project.write("words/1", "b")
    project.call(sys.executable, "-m", "compileall", "gen/parts")
    assert made(project) == "made a b"
    project.write("gen/unrelated.py", "")
    assert made(project) == ""

    times = names.stat()  # which make the bytecode look current
    names.write_text("NAME = 'A'")
    os.utime(names, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert made(project) == "made A b"
    project.write("words/1", "B")
    assert made(project) == "made A B"
    project.write("words/2", "c")
    assert made(project) == "made A B c"
    project.write("gen/optional.py", "SUFFIX = 'd'")
    assert made(project) == "made A d B c"
    assert made(project, {"GENERATED_WORD": "e"}) == "made A d e B c"


def test_it_may_use_mlirs_bindings_and_be_saved_in_utf_16(project):
    project.write("my gen/k.py", BINDINGS.lstrip().replace("\n", "\r\n").encode("utf-16"))
    flags = ["--target=cpu", "--emit=read", "--depfile=k.d"]
    project.gpubuild("compile", "my gen/k.py", "-o", "program", *flags)
    assert project.execute().stdout == "42\n"
    assert str(project.root).encode() not in (project / "program").read_bytes()


@pytest.mark.parametrize(
    ("code", "place", "words"),
    [
        ("import taps\ntaps.read()", "gen/taps.py:3", ["JSONDecodeError", "gen/k.py:2:1: called"]),
        ("print(1)\nx = (", "gen/k.py:2", ["SyntaxError"]),
        ("import sys\nsys.exit('no such size')", "gen/k.py:2", ["no such size"]),
        ("import os\nos.abort()", "gen/k.py:0", ["crashed (SIGABRT)"]),
        ("x = 1", "gen/k.py:0", ["printed nothing"]),
        ("print('// a')\nprint('wrong')", "gen/k.py:0", ["line 2 of its output is: wrong"]),
    ],
)
def test_a_failure_is_a_diagnostic(project, code, place, words):
    project.write("gpubuild.toml", MANIFEST)
    project.write("gen/k.py", code)
    project.write("gen/taps.py", "import json\ndef read():\n    return json.loads('five')")
    (error,) = [event for event in check(project, status=1) if "severity" in event]
    assert f"{error['path']}:{error['line']}" == place
    assert not [word for word in words if word not in " ".join([error["message"], *error["notes"]])]


def test_steps_get_its_output_unless_they_are_for_python_sources(project):
    step = '[[stage.read.steps]]\nname = "own"\nbefore = ["parse"]\n'
    step += 'command = ["sed", "s/HERE/func.func @f() { return }/"]\n'
    project.write("gpubuild.toml", MANIFEST + step)
    project.write("gen/k.py", "print('HE' + 'RE')")
    check(project)
    project.write("gpubuild.toml", MANIFEST + step + 'only = ".py"')
    project.write("gen/k.py", "HERE")
    check(project)


def test_a_generated_test_is_held_to_the_checks_that_it_prints(project):
    project.write("t.py", BINDINGS + 'print("// CH" + f"ECK: {open(\'n.txt\').read()}")')
    for number, status in ((42, 0), (43, 1)):
        project.write("n.txt", str(number))
        project.gpubuild("test", "t.py", "--device=cpu", "--target=cpu", status=status)
