"""A manifest's libraries in other builds: from a prefix that has moved, and built by CMake."""

import shlex
import shutil
import sys
from pathlib import Path

import pytest

from support.needs import needs
from support.programs import printer, setter
from support.projects import GPUBUILD, Project

TOOLS = Path(sys.executable).parent
CMAKE = TOOLS / "cmake"
NINJA = ("-G", "Ninja", f"-DCMAKE_MAKE_PROGRAM={TOOLS / 'ninja'}")
MANIFEST = """
[project]
name = "demo"
targets = ["sm_80", "cpu"]

[dependencies]
base = { path = "../base" }

[stage.link]
weights = "safetensors"

[library.dynamic]
sources = ["src/*.mlir"]
depends = ["base"]

[library.fixed]
kind = "static"
sources = ["src/*.mlir"]
depends = ["base"]

[executable.app]
sources = ["src/*.mlir", "main.mlir"]
depends = ["base"]
"""
BASE = '[library.base]\nsources = ["gen/*.py"]\nlibraries = ["vendor/libthree.so"]'
GENERATOR = """
print('''func.func private @three() -> i32
func.func @offset() -> i32 {
  %three = call @three() : () -> i32
  %more = arith.constant''', open("more.txt").read(), ''': i32
  %sum = arith.addi %three, %more : i32
  return %sum : i32
}''')
"""
WEIGHTED = f"""
memref.global "private" constant @table : memref<2000xi32> = dense<{list(range(2000))}>
func.func private @offset() -> i32
func.func @look(%at: index) -> i32 {{
  %table = memref.get_global @table : memref<2000xi32>
  %entry = memref.load %table[%at] : memref<2000xi32>
  %offset = call @offset() : () -> i32
  %sum = arith.addi %entry, %offset : i32
  return %sum : i32
}}
"""
CALLER = """
#include <stdio.h>
#include "NAME.h"
int main(void) {
  int32_t found = 0, set = 0;
  NAME_memref_0d_i32 cell = {&set};
  if (NAME_look(1500, &found) || NAME_set(&cell)) return puts(NAME_rt_error());
  printf("%d %d\\n", found, set);
}
"""
LIBRARIES = ("dynamic", "fixed")


def write_project(project):
    project.write("p q/gpubuild.toml", MANIFEST)
    project.write("p q/src/look.mlir", WEIGHTED)
    project.write("p q/src/set.mlir", setter("set", 7))
    project.write("base/gpubuild.toml", BASE)
    project.write("base/gen/offset.py", GENERATOR)
    project.write("base/more.txt", "0")
    project.write("p q/main.mlir", printer("set"))
    project.write("base/vendor/three.c", "int three(void) { return 3; }")
    library = ["-o", "base/vendor/libthree.so.1", "-Wl,-soname,libthree.so.1"]
    project.call("cc", "-shared", "-fPIC", "base/vendor/three.c", *library)
    (project / "base/vendor/libthree.so").symlink_to("libthree.so.1")
    for name in LIBRARIES:
        project.write(f"{name}.c", CALLER.replace("NAME", name))


def configure(project, folder, finding, *flags):
    """A CMake project with a program for each library. Those are far from the weights."""
    lines = ["cmake_minimum_required(VERSION 3.21)", "project(user C)", finding]
    lines.append("set(CMAKE_RUNTIME_OUTPUT_DIRECTORY bin)")
    for name in LIBRARIES:
        lines.append(f"add_executable(use_{name} ../{name}.c)")
        lines.append(f"target_link_libraries(use_{name} PRIVATE demo::{name})")
    project.write(f"{folder}/CMakeLists.txt", "\n".join(lines))
    project.call(CMAKE, "-S", folder, "-B", f"{folder}/out", *flags)


def outputs(project, folder):
    project.call(CMAKE, "--build", f"{folder}/out")
    return {project.execute(f"{folder}/out/bin/use_{name}").stdout for name in LIBRARIES}


@pytest.fixture(scope="module")
def moved(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("install"))
    write_project(project)
    project.gpubuild("install", "-C", "p q", "--prefix", project / "first")
    for folder in ("p q", "base"):
        shutil.rmtree(project / folder)
    (project / "first").rename(project / "new place")
    return project


def test_the_prefix_names_no_path_and_its_program_runs(moved):
    files = [file for file in (moved / "new place").rglob("*") if file.is_file()]
    assert not [file for file in files if str(moved.root).encode() in file.read_bytes()]
    assert moved.execute("new place/bin/app").stdout == "7\n"


def test_cmake_finds_both_kinds_with_their_weights(moved):
    finding = "find_package(demo REQUIRED COMPONENTS fixed)\nfind_package(demo REQUIRED)"
    configure(moved, "found", finding, *NINJA, f"-DCMAKE_PREFIX_PATH={moved / 'new place'}")
    assert outputs(moved, "found") == {"1503 7\n"}


@needs("pkg-config")
@pytest.mark.parametrize("name", LIBRARIES)
def test_pkg_config_finds_it_with_its_weights(moved, name):
    lib = moved / "new place/lib"
    env = {"PKG_CONFIG_PATH": f"{lib}/pkgconfig"}
    flags = shlex.split(moved.call("pkg-config", "--cflags", "--libs", name, env=env).stdout)
    moved.call("cc", f"{name}.c", "-o", name, *flags)
    env = {"LD_LIBRARY_PATH": str(lib)} if name == "dynamic" else {}
    assert moved.execute(name, env=env).stdout == "1503 7\n"


def test_it_replaces_its_own_earlier_files_and_writes_nothing_if_it_fails(project):
    manifest = 'project = { name = "k", targets = ["sm_80"] }\n[library.k]\nsources = ["a.mlir"]'
    project.write("gpubuild.toml", manifest)
    project.write("a.mlir", setter("a"))
    install = ("install", "--prefix=prefix")
    assert "its budget" in project.gpubuild(*install, "--set=budget.registers=1", status=1).stderr
    assert "`a b`" in project.gpubuild(*install, "--set=project.name=a b", status=2).stderr
    assert not (project / "prefix").exists()
    project.gpubuild(*install)
    project.gpubuild(*install, "--set=library.k.kind=static")
    assert [file.name for file in project.root.glob("prefix/lib/lib*")] == ["libk.a"]


@pytest.mark.parametrize("generator", [NINJA, ("-G", "Unix Makefiles")], ids=["ninja", "make"])
def test_cmake_builds_a_manifest_as_it_says_and_exports_it(project, generator):
    write_project(project)
    importing = """
        find_package(gpubuild REQUIRED)
        gpubuild_import_project("../p q")
        set_target_properties(dynamic PROPERTIES INSTALL_RPATH_USE_LINK_PATH TRUE)
        install(TARGETS dynamic fixed EXPORT all RESOURCE DESTINATION lib)
        install(EXPORT all NAMESPACE demo:: FILE demoConfig.cmake DESTINATION lib/cmake/demo)"""
    package = project.gpubuild("cmake-dir").stdout.strip()
    ours = (f"-Dgpubuild_DIR={package}", f"-Dgpubuild_EXECUTABLE={GPUBUILD}")
    configure(project, "user", importing, *generator, *ours)
    assert outputs(project, "user") == {"1503 7\n"}
    assert "Building" not in project.call(CMAKE, "--build", "user/out").stdout
    assert not (project / "p q/build").exists()

    project.write("base/more.txt", "10")
    assert outputs(project, "user") == {"1513 7\n"}
    project.write("p q/src/new.mlir", setter("new"))
    project.call(CMAKE, "--build", "user/out")
    listed = project.gpubuild("inspect", "user/out/libdynamic.so").stdout
    assert "new_kernel  sm_80" in listed and "compute_80" not in listed
    project.call(CMAKE, "--install", "user/out", "--prefix", project / "first")
    project.write("p q/gpubuild.toml", MANIFEST + "[budget]\nregisters = 1")
    failed = project.call(CMAKE, "--build", "user/out", status=None)
    assert failed.returncode and "its budget is 1" in failed.stdout + failed.stderr

    shutil.rmtree(project / "user")
    prefix = (project / "first").rename(project / "moved")
    finding = "find_package(demo REQUIRED)"
    configure(project, "found", finding, *generator, f"-DCMAKE_PREFIX_PATH={prefix}")
    assert outputs(project, "found") == {"1513 7\n"}
