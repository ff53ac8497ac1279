"""Calls into a library leave the process as large as it was. LEAK_CALLS=34000 makes a million."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from support.fake_cuda import FakeCuda
from support.projects import Project

CALLS = int(os.environ.get("LEAK_CALLS", "300"))
# Then glibc counts exactly the bytes that are in use, Python's objects among them.
EXACT = {
    "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0:glibc.malloc.arena_max=1",
    "PYTHONMALLOC": "malloc",
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("leaks"))
    for file in Path(__file__).parent.glob("leaks.*"):
        shutil.copy(file, project.root)
    source, flags = (project / "leaks.mlir").read_text(), ("--header=k.h", "--python=k.py")
    project.compile(source, *flags, output="libk.so", targets=("sm_90", "cpu"))
    flags = ("-std=c11", "-D_GNU_SOURCE", "-Wall", "-Wextra", "-Werror", "-Wl,-rpath,$ORIGIN")
    project.call("cc", *flags, "leaks.c", "libk.so", "-pthread", "-o", "program")
    return project


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("command", [["./program"], [sys.executable, "leaks.py"]], ids=["c", "py"])
def test_no_kind_of_call_leaks(built, tmp_path, command, device):
    env = EXACT | {"GPUBUILD_DEVICE": device}
    if device == "cuda":
        env |= FakeCuda(tmp_path).environment | {"FAKE_CUDA_LOG": os.devnull}
    rows = [line.split() for line in built.call(*command, CALLS, env=env).stdout.splitlines()]
    assert len(rows) >= 20
    for first, second in zip(rows[::2], rows[1::2], strict=True):
        # A leak shows in both rounds, and what is set up once in one at most.
        heap, mapped, files = map(min, map(int, first[1:]), map(int, second[1:]))
        # The stand-in never uses an address twice, but has a record on the heap for each block.
        is_level = mapped <= 0 or device == "cuda"
        assert heap < 4 * CALLS and is_level and files <= 0, (first, second)
