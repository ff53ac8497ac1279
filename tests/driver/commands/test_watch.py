import json
import os
import signal
import subprocess
import threading

import numpy as np
import pytest

from support.elementwise import evaluate, mapping, scalar
from support.foreign import manifest
from support.programs import library, printer, setter, unique
from support.projects import GPUBUILD

PLUGIN = """
from gpubuild.api import hookimpl
from words import WORD

@hookimpl
def gpubuild_transform(steps):
    steps.add("talk", lambda source: print(WORD))
"""


@pytest.fixture
def watching(project):
    """Starts `watch` from another folder. Each call gives its events until it is idle again."""
    command = [GPUBUILD, "watch", "-C", project.root.name, "--message-format=json"]
    started = []

    def until_idle(*arguments):
        if not started:
            process = subprocess.Popen(
                [*command, *arguments], cwd=project.root.parent, stdout=subprocess.PIPE
            )
            started.extend([process, threading.Timer(200, process.terminate)])
            started[1].start()
        events = []
        while not events or events[-1]["event"] != "watching":
            events.append(json.loads(started[0].stdout.readline()))
        return events

    yield until_idle
    process, watchdog = started
    process.send_signal(signal.SIGINT)
    rest, _ = process.communicate()
    watchdog.cancel()
    assert (process.returncode, json.loads(rest)["event"]) == (0, "finished")


def save(project, name, text):
    """All at once, so that no build can see half of it."""
    os.replace(project.write(".saving", text), project / name)


def of(events, kind, field):
    return [event[field] for event in events if event["event"] == kind]


def test_it_follows_sources_and_the_manifest_through_errors(project, watching):
    number = unique(project.root)
    project.write("gpubuild.toml", "[project")
    project.write("src/a.mlir", setter("a"))
    assert watching()[-1]["status"] == 2
    library(project)
    assert of(watching(), "artifact-ready", "kernels") == [1]

    save(project, "src/b.mlir", setter("b", number))
    events = watching()
    assert of(events, "notice", "subject") == ["src/b.mlir"]
    assert of(events, "artifact-ready", "kernels") == [2]
    assert not [job for job in of(events, "job-started", "job") if "a.mlir" in job]

    save(project, "src/b.mlir", "wrong")
    assert of(watching(), "diagnostic", "path") == ["src/b.mlir"]
    (project / "src/b.mlir").unlink()
    assert of(watching(), "artifact-ready", "kernels") == [1]
    (project / "src/a.mlir").unlink()
    assert "matches no file" in of(watching(), "diagnostic", "message")[0]
    save(project, "src/c.mlir", setter("c", number))
    assert watching()[-1]["status"] == 0

    library(project, targets='["sm_90"]')
    assert of(watching(), "artifact-ready", "targets") == [["sm_90"]]
    watched = (project / "build/release/libk.so").read_bytes()
    project.gpubuild("compile", "src/c.mlir", "-o", "libk.so", "--target=sm_90")
    assert (project / "libk.so").read_bytes() == watched


def test_it_runs_a_plugins_new_code(project, watching):
    library(project, 'plugins = ["tools/talk.py"]')
    project.write("src/a.mlir", setter("a", unique(project.root)))
    project.write("tools/talk.py", PLUGIN)
    project.write("tools/words.py", "WORD = 'one'")
    assert "one\n" in of(watching(), "job-finished", "output")
    save(project, "tools/words.py", "WORD = (")
    assert watching()[-1]["status"] == 2
    save(project, "tools/words.py", "WORD = 'two'")
    assert "two\n" in of(watching(), "job-finished", "output")


def test_what_it_built_is_in_the_cache_once_it_is_idle(project, watching):
    library(project)
    project.write("src/a.mlir", setter("a", unique(project.root)))
    assert of(watching(), "job-started", "job")
    assert project.rebuilt() == {}


READER = """
import functools, glob
from gpubuild.api import hookimpl

@functools.cache
def words():
    return [open(name).read() for name in sorted(glob.glob("words/*"))]

@hookimpl
def gpubuild_transform(steps):
    steps.add("talk", lambda source: print(*words()))
"""


def test_it_follows_what_a_plugin_has_read_and_keeps_in_memory(project, watching):
    library(project, 'plugins = ["reader.py"]')
    project.write("src/a.mlir", setter("a"))
    project.write("reader.py", READER)
    project.write("words/a", "one")
    assert "one\n" in of(watching(), "job-finished", "output")
    save(project, "words/a", "two")
    assert "two\n" in of(watching(), "job-finished", "output")
    save(project, "words/b", "three")
    assert "two three\n" in of(watching(), "job-finished", "output")


def test_it_tests_again_when_the_code_a_test_or_its_data_changes(project, watching):
    tests = '[test]\nsources = ["t/*.mlir"]\ncases = [{ entry = "a", data = "t/*.npz" }]'
    library(project, tests, targets='["cpu"]')
    project.write("src/a.mlir", setter("a", 1))
    project.write("t/one.mlir", printer("a") + "// CHECK: 1")
    project.write("t/other.mlir", "wrong")
    np.savez(project / "t/one.npz", in0=np.int32(0), out0=np.int32(1))
    events = watching("test", "-k", "one", "--device=cpu", "--junit=report.xml")
    assert of(events, "test-finished", "name") == ["t/one.mlir", "@a t/one.npz"]
    assert events[-1]["status"] == 0

    save(project, "src/a.mlir", setter("a", 2))
    events = watching()
    assert (of(events, "test-finished", "status"), events[-1]["status"]) == (["failed"] * 2, 1)
    save(project, "t/one.mlir", printer("a") + "// CHECK: 2")
    assert of(watching(), "test-finished", "status") == ["passed", "failed"]
    np.savez(project / "new.npz", in0=np.int32(0), out0=np.int32(2))
    os.replace(project / "new.npz", project / "t/one.npz")
    assert of(watching(), "test-finished", "status") == ["passed", "passed"]
    save(project, "t/one_more.mlir", printer("a") + "// CHECK: 2")
    assert of(watching(), "test-finished", "status") == ["passed"] * 3
    assert 'tests="3"' in (project / "report.xml").read_text()


def test_the_flags_of_tests_are_refused_for_builds(project):
    assert "-k is for `gpubuild watch test`" in project.gpubuild("watch", "-ka", status=2).stderr


def test_it_follows_a_dependency_from_before_it_exists(project, watching):
    manifest = 'project.targets = ["cpu"]\nlibrary.k.sources = ["*.mlir"]\n'
    uses = 'library.k.depends = ["near"]\ndependencies.near.path = "../near"\n'
    project.write("gpubuild.toml", manifest + uses)
    project.write("f.mlir", mapping("f", "triple"))
    assert watching()[-1]["status"] == 2
    project.write("../near/triple.mlir", scalar("triple", "mulf", 3.0))
    save(project, "../near/gpubuild.toml", manifest)
    assert watching()[-1]["status"] == 0
    save(project, "../near/triple.mlir", scalar("triple", "mulf", 4.0))
    assert watching()[-1]["status"] == 0 and evaluate(project, "k.f(x)")[0] == [4, 8]
    save(project, "../near/new.mlir", scalar("triple", "mulf", 5.0))
    assert watching()[-1]["status"] == 1


def test_it_follows_the_headers_of_a_cuda_source(project, watching):
    project.write("k.cu", '#include "parts/k.cuh"\n')
    manifest(project, "k.cu")
    assert of(watching(), "diagnostic", "path") == ["k.cu"]
    (project / "parts").mkdir()
    save(project, "parts/k.cuh", 'extern "C" __global__ void k() { wrong; }\n')
    assert of(watching(), "diagnostic", "path") == ["parts/k.cuh"]
