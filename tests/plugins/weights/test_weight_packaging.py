"""The weight file follows its library through CMake and into a wheel."""

import sys
import zipfile
from pathlib import Path

from support.weights import layer

TOOLS = Path(sys.executable).parent


def test_cmake_puts_the_file_beside_the_library_and_renews_it(project):
    project.write("net.mlir", layer(1)[0])
    lists = """
        cmake_minimum_required(VERSION 3.21)
        project(p LANGUAGES C)
        find_package(gpubuild REQUIRED)
        gpubuild_add_library(m SHARED SOURCES net.mlir TARGETS cpu
                             OPTIONS stage.link.weights=safetensors)
        set_target_properties(m PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/my lib")
        """
    project.write("CMakeLists.txt", lists)
    project.call(
        *(TOOLS / "cmake", "-B", "out", "-G", "Ninja", f"-DCMAKE_MAKE_PROGRAM={TOOLS / 'ninja'}"),
        f"-Dgpubuild_DIR={project.gpubuild('cmake-dir').stdout.strip()}",
        f"-Dgpubuild_EXECUTABLE={TOOLS / 'gpubuild'}",
    )
    project.call(TOOLS / "cmake", "--build", "out")
    script = "import ctypes; assert ctypes.CDLL('out/my lib/libm.so').m_rt_warm_up() == 0"
    project.call(sys.executable, "-c", script, env={"GPUBUILD_DEVICE": "cpu"})
    before = (project / "out/my lib/m.safetensors").read_bytes()
    project.write("net.mlir", layer(2)[0])
    project.call(TOOLS / "cmake", "--build", "out")
    assert (project / "out/my lib/m.safetensors").read_bytes() != before


def test_a_wheel_has_the_file_only_while_the_option_is_set(project):
    project.write("net.mlir", layer(1)[0])
    settings = """
        [project]
        name = "net"
        version = "1"
        [tool.hatch.build.targets.wheel]
        bypass-selection = true
        hooks.gpubuild = {}
        [tool.gpubuild]
        project = { name = "net", targets = ["cpu"] }
        library.net = { sources = ["net.mlir"], stage.link.weights = "%s" }
        """
    for place in ("safetensors", "embedded"):
        project.write("pyproject.toml", settings % place)
        project.call(sys.executable, "-m", "hatchling", "build", "--target=wheel")
        with zipfile.ZipFile(next((project / "dist").iterdir())) as archive:
            assert "net/libnet.so" in archive.namelist()
            assert ("net/libnet.safetensors" in archive.namelist()) == (place == "safetensors")
