from gpubuild.cache.store import Store
from gpubuild.toolchain.cc import SystemCompiler


def test_a_relative_compiler_with_debug_info_gives_the_same_object_each_time(project, monkeypatch):
    project.write("wrap", '#!/bin/sh\nexec cc "$@"\n').chmod(0o755)
    monkeypatch.chdir(project.root)
    monkeypatch.setenv("CC", "./wrap -g")
    first, second = (
        SystemCompiler({}, Store(project / cache), "1").compile("a.c", "int f(void) { return 1; }")
        for cache in ("one", "two")
    )
    assert b".debug_info" in first
    assert first == second


def test_our_objects_are_machine_code_with_no_temporary_path(monkeypatch, tmp_path):
    monkeypatch.setenv("CC", "cc -flto -g")
    made = SystemCompiler({}, Store(str(tmp_path)), "").compile("a.c", "int f(void) { return 1; }")
    assert made.startswith(b"\x7fELF") and b".gnu.lto" not in made and b"/gpubuild-" not in made
