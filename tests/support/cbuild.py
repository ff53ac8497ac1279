"""Compiles C test programs against the runtime, optionally under sanitizers.

    program = build([HERE / "streams.c", HERE / "program.c"], sanitizer="address")
    done = run(program, "two_streams_overlap", GPUBUILD_DEVICE="cpu")
    assert done.returncode == 0, done.stderr

A program that links the runtime defines `gb_this_program`. Each object and program is built once
in a process.
"""

import atexit
import functools
import os
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

RUNTIME = Path(__file__).parents[2] / "plugins" / "gpubuild_runtime"
INCLUDE = RUNTIME / "include"
SCENARIOS = Path(__file__).with_name("driver") / "scenarios.c"

FLAGS = ("-std=c11", "-D_GNU_SOURCE", "-fPIC", "-fvisibility=hidden", "-ffunction-sections")
WARNINGS = ("-Wall", "-Wextra", "-Werror")
SANITIZER_FLAGS = {
    None: ("-O2",),
    "address": ("-O0", "-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"),
    "thread": ("-O0", "-g", "-fsanitize=thread"),
}
SANITIZERS = tuple(SANITIZER_FLAGS)


def sources_of(folder, mlir=False):
    """A part of the runtime, without sparse products; with `mlir`, with MLIR's own names too."""
    left_out = {"sparse"} if mlir else {"sparse", "mlir"}
    found = sorted(folder.rglob("*.c"))
    return [path for path in found if left_out.isdisjoint(path.relative_to(folder).parts)]


def build(sources, *, sanitizer=None, flags=(), runtime=True, mlir=False, shared=False):
    """Links `sources` and, unless told not to, the runtime. Returns the output's path.

    `sanitizer` is one of SANITIZERS; "address" checks undefined behaviour too. `flags` go to the
    compiles of `sources` and to the link.
    """
    flags = tuple(map(str, flags))
    units = [(Path(source), flags) for source in sources]
    if runtime:
        units += [(source, ()) for source in sources_of(RUNTIME / "c", mlir)]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        objects = tuple(pool.map(lambda unit: compile_object(*unit, sanitizer), units))
    return _link(objects, flags, sanitizer, shared)


def build_driver(platform, folder, sources, sanitizer=None):
    """Links `sources` with the driver in `folder` and driver/rig.c, but none of the runtime."""
    rig = SCENARIOS.with_name("rig.c")
    flags = ["-I", rig.parent, f"-DDRIVER=gb_driver_{platform}"]
    files = [*sources, rig, *sources_of(folder)]
    return build(files, sanitizer=sanitizer, flags=flags, runtime=False)


def run(program, *arguments, timeout=120, **environment):
    """Runs a program with no GPUBUILD_ variables but those given, and captures its output."""
    inherited = {name: text for name, text in os.environ.items() if "GPUBUILD_" not in name}
    options = {"ASAN_OPTIONS": "allocator_may_return_null=1"}
    options["TSAN_OPTIONS"] = "allocator_may_return_null=1:halt_on_error=1"
    return subprocess.run(
        [program, *map(str, arguments)],
        env=inherited | options | {name: str(value) for name, value in environment.items()},
        capture_output=True,
        text=True,
        timeout=timeout,
        check=False,
    )


def _output(name):
    folder = Path(tempfile.mkdtemp(prefix="gpubuild-cbuild-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder / name


def _cc(*arguments):
    done = subprocess.run(["cc", *arguments], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


@functools.cache
def compile_object(source, flags, sanitizer):
    output = _output(f"{source.stem}.o")
    options = (*FLAGS, *WARNINGS, *SANITIZER_FLAGS[sanitizer], "-I", INCLUDE, *flags)
    _cc(*options, "-c", source, "-o", output)
    return output


@functools.cache
def _link(objects, flags, sanitizer, shared):
    output = _output("library.so" if shared else "program")
    options = (*SANITIZER_FLAGS[sanitizer], "-shared" if shared else "-Wl,--gc-sections")
    _cc(*options, *objects, *flags, "-lm", "-ldl", "-lpthread", "-o", output)
    return output
