import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support.programs import library, setter
from support.projects import GPUBUILD

SLEEPER = """
func.func private @sleep(i32) -> i32
func.func @main() {
  %seconds = arith.constant 100 : i32
  %left = call @sleep(%seconds) : (i32) -> i32
  return
}
"""
SLOW_LINKER = """
import time
from gpubuild.api import hookimpl

def dawdle(artifact):
    with artifact.cc.folder({"busy": b""}):
        time.sleep(100)

@hookimpl
def gpubuild_link(steps):
    steps.add("dawdle", dawdle)
"""


def programs_from(folder):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            found += [process] if (process / "exe").readlink().is_relative_to(folder) else []
        except OSError:
            continue
    return found


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def interrupt(project, scratch, arguments, number, is_busy):
    scratch.mkdir()
    environment = os.environ | {"TMPDIR": str(scratch)}
    with subprocess.Popen([GPUBUILD, *arguments], cwd=project.root, env=environment) as driver:
        try:
            wait_until(is_busy)
        finally:
            driver.send_signal(number)
    assert driver.returncode == 128 + number
    assert not list(scratch.iterdir())


@pytest.mark.parametrize(("command", "number"), [("test", signal.SIGTERM), ("run", signal.SIGHUP)])
def test_a_signal_ends_the_program_too(project, tmp_path, command, number):
    project.write("a.mlir", SLEEPER)
    scratch = tmp_path / "scratch"
    arguments = [command, "a.mlir", "--device=cpu"]
    interrupt(project, scratch, arguments, number, lambda: programs_from(scratch))
    wait_until(lambda: not programs_from(scratch))


def test_an_interrupted_build_leaves_no_temporary_file(project, tmp_path):
    library(project, 'plugins = ["slow.py"]')
    project.write("slow.py", SLOW_LINKER)
    project.write("src/a.mlir", setter("a"))
    scratch = tmp_path / "scratch"

    def is_busy():
        return any("busy" in files for _, _, files in os.walk(scratch))

    interrupt(project, scratch, ["build"], signal.SIGTERM, is_busy)
