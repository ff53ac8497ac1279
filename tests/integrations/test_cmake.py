"""CMake with each generator, from the installed wheel, in folders with spaces in their names."""

import shutil
import sys
from pathlib import Path

import pytest

from support.needs import needs
from support.programs import setter

TOOLS = Path(sys.executable).parent
CMAKE = TOOLS / "cmake"
NINJA = ("-G", "Ninja", f"-DCMAKE_MAKE_PROGRAM={TOOLS / 'ninja'}")
PLUGIN = """
from gpubuild.api import hookimpl

@hookimpl
def gpubuild_transform(steps):
    steps.add("nothing", lambda source: None)
"""


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def steps(project):
    """Build, and say which kinds of step ran."""
    done = project.call(CMAKE, "--build", "out dir", "-j2")
    assert "warning" not in done.stdout + done.stderr
    kinds = ("Building GPU", "Building C", "Linking")
    return [kind for kind in kinds if kind in done.stdout]


@pytest.mark.parametrize(
    ("generator", "kind"), [(NINJA, "SHARED"), (("-G", "Unix Makefiles"), "STATIC")]
)
def test_the_template_builds_rebuilds_and_installs(installation, tmp_path, generator, kind):
    project = installation.project(tmp_path / "my app")
    project.gpubuild("init", "--template", "cmake")
    project.write("my tools/plugin.py", PLUGIN)
    edit(
        project / "CMakeLists.txt", "kernels SHARED", f'kernels {kind} PLUGINS "my tools/plugin.py"'
    )
    project.call(CMAKE, "-B", "out dir", *generator)
    assert str(installation.bin / "gpubuild") in (project / "out dir/CMakeCache.txt").read_text()
    assert steps(project) == ["Building GPU", "Building C", "Linking"]
    project.call(TOOLS / "ctest", "--test-dir", "out dir", env={"GPUBUILD_DEVICE": "cpu"})
    assert steps(project) == []

    edit(project / "src/saxpy.mlir", "math.fma %a, %xi, %yi", "math.fma %a, %yi, %xi")
    assert steps(project) == ["Building GPU", "Linking"]
    assert project.execute("out dir/my_app").stdout == "21 42 63 84\n"
    edit(project / "my tools/plugin.py", "nothing", "little")
    assert "Building GPU" in steps(project)
    with (project / "src/saxpy.mlir").open("a") as source:
        source.write(setter("more"))
    assert steps(project) == ["Building GPU", "Building C", "Linking"]
    assert steps(project) == []

    project.call(CMAKE, "--install", "out dir", "--prefix", project / "first")
    shutil.rmtree(project / "out dir")
    (project / "first").rename(project / "moved")
    assert "kernels_more(" in (project / "moved/include/kernels.h").read_text()
    assert list(project.root.glob(f"moved/lib*/libkernels.{'so' if kind == 'SHARED' else 'a'}"))
    assert project.execute("moved/bin/my_app").stdout == "21 42 63 84\n"


@needs("c++")
def test_cmake_dir_names_the_package_and_options_reach_the_compiler(project):
    project.write("a.mlir", setter("a"))
    lists = """
        cmake_minimum_required(VERSION 3.21)
        project(p LANGUAGES CXX)
        find_package(gpubuild ${WANTED} REQUIRED)
        gpubuild_add_library(k SOURCES a.mlir TARGETS sm_90 OPTIONS budget.registers=1)
        """
    project.write("CMakeLists.txt", lists)
    folder = project.gpubuild("cmake-dir").stdout.strip()
    program = f"-Dgpubuild_EXECUTABLE={TOOLS / 'gpubuild'}"
    configure = (CMAKE, "-B", "out", *NINJA, f"-Dgpubuild_DIR={folder}", program)
    assert "version: 0." in project.call(*configure, "-DWANTED=99", status=1).stderr
    project.call(*configure, "-DWANTED=0.1")
    printed = project.call(CMAKE, "--build", "out", status=1).stdout
    assert f"{project / 'a.mlir'}:4:3: error: kernel a_kernel uses" in printed
    assert "on sm_90; its budget is 1" in printed
