import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support.faults import start, survivors, write_library
from support.waiting import wait_until

PLUGIN = """
import os, resource, signal, subprocess, time
from gpubuild.api import hookimpl

def misbehave(code):
    if os.environ.get("FAULT") and code.kernels[0].name == "z_kernel":
        {action}

@hookimpl
def gpubuild_schedule(steps):
    steps.add("misbehave", misbehave)
"""
# A short limit would also end other jobs on a busy machine, so each stalled step moves the clock.
LEAPING_CLOCK = """
LATE, clock = os.path.abspath("late"), time.perf_counter
time.perf_counter = lambda: clock() + 1000 * (os.path.exists(LATE) and os.path.getsize(LATE))
"""
STALLS = r"""
llvm.mlir.global private constant @name("stalled\00")
llvm.func @creat(!llvm.ptr, i32) -> i32
llvm.func @sleep(i32) -> i32
func.func @main() {
  %name = llvm.mlir.addressof @name : !llvm.ptr
  %hundred = arith.constant 100 : i32
  %file = llvm.call @creat(%name, %hundred) : (!llvm.ptr, i32) -> i32
  %left = llvm.call @sleep(%hundred) : (i32) -> i32
  return
}
"""


def misbehave(project, action):
    project.write("plugin.py", PLUGIN.format(action=action))
    write_library(project, extra='plugins = ["plugin.py"]')
    project.env["FAULT"] = "1"


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_no_worker_and_no_program_of_one_outlives_the_driver(clean, cached, number):
    deaf = "trap '' INT TERM HUP; touch $TMPDIR/junk stalled; sleep 100"
    misbehave(cached, f"subprocess.run({deaf!r}, shell=True)")
    with start(cached, "build", "-j3") as driver:
        wait_until((cached / "stalled").exists)
        assert len(survivors(driver)) >= 4
        os.killpg(driver.pid, number)  # as a terminal does
        assert driver.wait(20) == (130 if number == signal.SIGINT else -number)
        wait_until(lambda: not survivors(driver), 20)
        assert "Traceback" not in driver.stderr.read()
    assert bool(os.listdir(cached.env["TMPDIR"])) == (number == signal.SIGKILL)
    del cached.env["FAULT"]
    clean.check(cached)


def test_each_of_many_kills_leaves_a_cache_that_the_next_build_can_use(clean, unbuilt):
    for lines in (1, 3, 4, 4):
        with start(unbuilt, "build", "--explain") as driver:
            for _ in range(lines):
                driver.stderr.readline()
            driver.kill()
        wait_until(lambda: not survivors(driver), 20)
    clean.check(unbuilt)
    unbuilt.gpubuild("cache", "verify")


def test_a_kill_between_two_outputs_is_made_good(clean, cached):
    dies = "import os; os.replace = lambda a, b, move=os.replace: "
    dies += "os.kill(os.getpid(), 9) if str(b).endswith('.so') else move(a, b); "
    cached.call(sys.executable, "-c", dies + "import gpubuild.__main__", "build", status=-9)
    assert (cached / "build/release/k.h").exists()
    assert list((cached / "build/release").glob(".*"))
    clean.check(cached)


@pytest.mark.parametrize(
    ("action", "said"),
    [
        ("assert signal.alarm(1); os.fork(); time.sleep(100)", "ran out of time"),
        (
            "print(file=open(LATE, 'a'), flush=True); os.kill(os.getpid(), signal.SIGSTOP)",
            "ran out of time",
        ),
        ("os.kill(os.getpid(), signal.SIGKILL)", "perhaps for lack of memory"),
        ("resource.setrlimit(resource.RLIMIT_DATA, (1 << 30,) * 2); b'x' * 2**31", "MemoryError"),
    ],
)
def test_a_worker_that_hangs_or_lacks_memory_leaves_a_reproducer(clean, cached, action, said):
    misbehave(cached, action)
    cached.write("plugin.py", (cached / "plugin.py").read_text() + LEAPING_CLOCK)
    with start(cached, "build") as driver:
        assert driver.wait(60) == 1
        stderr = driver.stderr.read()
    wait_until(lambda: not survivors(driver), 20)
    assert said in stderr
    assert any(Path(f, "before.mlir").exists() for f in re.findall("reproducer is in (.*)", stderr))
    del cached.env["FAULT"]
    clean.check(cached)


def test_ctrl_c_in_a_finalizer_is_not_lost(cached):
    finalizer = "class Doomed:\n    def __del__(self): os.kill(os.getpid(), signal.SIGINT); id(0)\n"
    misbehave(cached, "time.sleep(100)")
    cached.write("plugin.py", (cached / "plugin.py").read_text() + finalizer + "Doomed()\n")
    assert "KeyboardInterrupt" not in cached.gpubuild("build", status=130).stderr


def test_a_program_dies_with_a_driver_that_dies_as_it_starts(project):
    dying = """
        import os, signal, subprocess
        from gpubuild.harness.runner import tethered
        subprocess.Popen.__enter__ = lambda self: os.kill(os.getpid(), signal.SIGKILL)
        with tethered(["sleep", "100"]):
            pass
    """
    script = project.write("dying.py", dying)
    with subprocess.Popen([sys.executable, script], start_new_session=True) as driver:
        assert driver.wait(60) == -signal.SIGKILL
    wait_until(lambda: not survivors(driver), 20)


@pytest.mark.parametrize("command", ["run", "test", "bench"])
def test_no_program_outlives_the_driver(project, command):
    project.write("stall.mlir", STALLS)
    with start(project, command, "stall.mlir", "--device=cpu", "--target=cpu") as driver:
        wait_until((project / "stalled").exists)
        driver.kill()
    wait_until(lambda: not survivors(driver), 20)
