"""Sources, tools and plugins that change, between builds or during one."""

import os
import shutil

from support.faults import outputs, write_library
from support.programs import setter
from support.projects import ROOT

EDITOR = """
import os, shutil
from gpubuild.api import hookimpl

def edit(source):
    if source.path == "src/a.mlir" and os.path.exists("next"):
        os.replace("next", os.environ["EDITED"])

@hookimpl
def gpubuild_transform(steps):
    steps.add("edit", edit)
"""
STAMPER = """
from gpubuild.api import hookimpl

def stamp(artifact):
    with open(__file__) as code:  # as a module that is imported late would
        artifact.outputs["header"] += code.readlines()[-1].encode()

@hookimpl
def gpubuild_link(steps):
    steps.add("stamp", stamp, after="link")
# one
"""


def rewrite_unnoticeably(path, old, new):
    before = path.stat()
    path.write_text(path.read_text().replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size


def test_a_source_that_is_edited_during_a_build_is_built_by_the_next(clean, cached):
    cached.write("editor.py", EDITOR)
    write_library(cached, extra='plugins = ["editor.py"]')
    (cached / "src/z.mlir").rename(cached / "next")
    cached.write("src/z.mlir", setter("z", 7))
    cached.gpubuild("build", env={"EDITED": "src/z.mlir"})
    assert outputs(cached) != clean.outputs[1]
    clean.check(cached)

    rewrite_unnoticeably(cached / "src/z.mlir", "1 : i32", "7 : i32")
    cached.gpubuild("build")
    assert outputs(cached) != clean.outputs[1]


def test_a_plugin_that_changes_during_a_build_leaves_nothing_under_its_old_key(cached):
    cached.write("editor.py", EDITOR)
    cached.write("stamper.py", STAMPER)
    cached.write("next", STAMPER.replace("# one", "# two"))
    write_library(cached, extra='plugins = ["editor.py", "stamper.py"]')
    done = cached.gpubuild("build", env={"EDITED": "stamper.py"})
    assert "stamper.py changed during the build" in done.stderr
    assert outputs(cached)["k.h"].endswith(b"# two\n")
    cached.write("stamper.py", STAMPER)
    assert "warning" not in cached.gpubuild("build").stderr
    assert outputs(cached)["k.h"].endswith(b"# one\n")


def test_a_new_linker_is_a_new_tool(clean, cached):
    """`check` shows it without compiling the runtime again."""
    cached.env["PATH"] = f"{cached / 'bin'}:{os.environ['PATH']}"
    cached.gpubuild("check")
    cached.write("bin/ld", f'#!/bin/sh\nexec {shutil.which("ld")} "$@" -rpath /one\n').chmod(0o755)
    assert "changed: tool cc" in cached.gpubuild("check", "--explain").stderr
    rewrite_unnoticeably(cached / "bin/ld", "/one", "/two")
    assert "changed: tool cc" in cached.gpubuild("check", "--explain").stderr
    (cached / "bin/ld").unlink()
    clean.check(cached)


def test_a_new_package_or_built_in_runs_its_jobs_again(clean, cached, tmp_path):
    site = tmp_path / "site"
    shutil.copytree(ROOT / "plugins/gpubuild_link", site / "gpubuild_link")
    metadata = site / "llvmlite-0.0.1.dist-info"
    metadata.mkdir()
    cached.env["PYTHONPATH"] = os.pathsep.join([str(site), os.environ.get("PYTHONPATH", "")])
    clean.check(cached)
    metadata.rename(site / "llvmlite-0.0.2.dist-info")
    assert "changed: tool llvmlite" in clean.check(cached, "--explain").stderr
    with (site / "gpubuild_link/linker.py").open("a") as code:
        code.write('_LIBRARIES += ("-Wl,-rpath,/upgraded",)\n')
    cached.gpubuild("build")
    assert b"/upgraded" in outputs(cached)["libk.so"]


def test_an_archive_that_the_linker_finds_by_name_is_linked_again(cached):
    flags = 'libraries = ["mine"]\nlink-flags = ["-Llib", "-Wl,-u,text,--no-gc-sections"]\n'
    cached.write("gpubuild.toml", (cached / "gpubuild.toml").read_text() + flags)
    for text in ("the first text", "the other text"):
        cached.write("lib/mine.c", f'const char text[] = "{text}";')
        cached.call("sh", "-c", "cd lib && cc -fPIC -c mine.c && ar rcsD libmine.a mine.o")
        cached.gpubuild("build")
        assert text.encode() in outputs(cached)["libk.so"]
