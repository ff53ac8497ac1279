import json
import re
import shlex
from pathlib import Path

import pytest

from support.programs import ONE_THREAD, library, setter

PLUGIN = """
import os, signal, time
from gpubuild.api import hookimpl, rewrite

def misbehave(code):
    if code.kernels[0].name == "bad_kernel":
        {action}

@hookimpl
def gpubuild_schedule(steps):
    steps.add("misbehave", misbehave)
"""


@pytest.mark.parametrize(
    ("action", "said"),
    [
        ("os.abort()", "crashed (SIGABRT)"),
        ("assert 0 < signal.alarm(1) <= 200; time.sleep(60)", "ran out of time"),
        ("raise KeyError('oops')", "raised KeyError"),
        ("code.code = 'text'", "set `code` to str, which must be bytes"),
        ("rewrite.declare(code.module.operation, 'oops')", "wrote MLIR that does not parse"),
        ("raise SystemExit(0)", "called exit(0)"),
        ("rewrite.find(code.module.operation, 'gpu.return')[0].erase()", "not valid"),
    ],
)
def test_a_step_that_breaks_down_is_named_at_its_kernel_with_a_reproducer(project, action, said):
    project.write("plugin.py", PLUGIN.format(action=action))
    project.write("src/a.mlir", setter("good") + setter("bad"))
    library(project, 'plugins = ["plugin.py"]\njob-timeout = 200')
    stderr = project.gpubuild("check", status=1).stderr
    (line, message), *others = re.findall(r"src/a\.mlir:(\d+):\d+: error: (.*)", stderr)
    assert int(line) > setter("good").count("\n")
    assert "misbehave of plugin.py" in message
    assert said in message
    assert not others
    reproducer = Path(re.search(r"a reproducer is in (.*)", stderr)[1])
    assert json.loads((reproducer / "job.json").read_text())["failed"]["step"] == "misbehave"
    assert (reproducer / "input-0.mlirbc").stat().st_size > 0
    before = (reproducer / "before.mlir").read_text()
    assert "@bad_kernel" in before and "gpu.return" in before and '"src/a.mlir":' in before
    if "KeyError" in action:
        assert "plugin.py:6:9: it came from here" in stderr
        again = shlex.split(re.search(r"to run it again: (.*)", stderr)[1])
        assert "KeyError: 'oops'" in project.call(*again, status=1).stderr
        project.write("plugin.py", PLUGIN.format(action="pass"))
        assert project.call(*again).stderr.endswith(": done\n")


def test_one_build_reports_every_failing_source_and_keeps_the_last_artifact(project):
    library(project)
    project.write("src/good.mlir", setter("good"))
    project.gpubuild("build")
    before = (project / "build/release/libk.so").read_bytes()
    project.write("src/syntax.mlir", "func.func @f() {\n  %x = arith.constant oops\n}\n")
    project.write(
        "src/host.mlir",
        "func.func @g() {\n  %t = gpu.thread_id x\n  vector.print %t : index\n return }",
    )
    project.write("src/device.mlir", setter("h").replace("1 : index", "4096 : index"))
    stderr = project.gpubuild("build", status=1).stderr
    places = set(re.findall(r"^(\S+:\d+):\d+: error", stderr, re.MULTILINE))
    assert places == {"src/syntax.mlir:2", "src/host.mlir:2", "src/device.mlir:4"}
    assert (project / "build/release/libk.so").read_bytes() == before


def test_a_leftover_op_is_reported_with_its_line_and_its_stage(project):
    source = f"""
        func.func @f(%out: memref<i32>) {{
          %c1 = arith.constant 1 : index
          {ONE_THREAD} {{
            %x = emitc.call_opaque "f"() : () -> i32  // HERE
            memref.store %x, %out[] : memref<i32>
            gpu.terminator
          }}
          return
        }}
    """
    assert "emitc.call_opaque" in project.refusal(source, output="f.ptx", targets=["sm_80"])
    stderr = project.compile(source, output="f.so", targets=["sm_80", "cpu"], status=1).stderr
    assert stderr.count("error:") == 1
    assert re.search(r"\|\s+%x = emitc.*\n\s+\|\s+\^\n  stage: lower", stderr)


def test_a_missing_compiler_has_status_three(project):
    library(project)
    project.write("src/a.mlir", setter("a"))
    assert "no-such-cc" in project.gpubuild("build", status=3, env={"CC": "no-such-cc"}).stderr
    assert "missing" in project.gpubuild("doctor", status=3, env={"CC": "no-such-cc"}).stdout
