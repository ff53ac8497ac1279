import platform
import sys
import venv
import zipfile
from pathlib import Path

import numpy

from support.programs import setter

PIP_WHEEL = ("python", "-m", "pip", "wheel", "--no-build-isolation", "--no-deps", "--no-index")
PIP_WHEEL += ("--no-cache-dir", "--verbose", "--wheel-dir=dist", ".")


def build_wheel(project):
    done = project.call(*PIP_WHEEL)
    (wheel,) = (project / "dist").iterdir()
    return wheel, done.stdout + done.stderr


def test_the_python_template_makes_a_wheel_that_needs_only_numpy(installation, tmp_path):
    project = installation.project(tmp_path / "norms")
    project.gpubuild("init", "--template=python")
    project.gpubuild("test", "--device=cpu")
    wheel, _ = build_wheel(project)
    assert wheel.name == f"norms-0.1.0-py3-none-linux_{platform.machine()}.whl"
    with zipfile.ZipFile(wheel) as archive:
        assert "Root-Is-Purelib: false" in archive.read("norms-0.1.0.dist-info/WHEEL").decode()
        names = {name for name in archive.namelist() if "dist-info" not in name}
    assert names == {"norms/__init__.py", "norms/libnorms.so", "norms/py.typed"}

    first, library = wheel.read_bytes(), project / "build/release/libnorms.so"
    written = library.stat().st_mtime_ns
    project.write("notes.txt", "no part of the build")
    assert (build_wheel(project)[0].read_bytes(), library.stat().st_mtime_ns) == (first, written)
    source = project / "src/normalize.mlir"
    source.write_text(source.read_text().replace("arith.divf", "arith.mulf"))
    build_wheel(project)

    venv.create(tmp_path / "bare")
    python = tmp_path / "bare/bin/python"
    project.call(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", wheel)
    (site,) = tmp_path.glob("bare/lib/*/site-packages")
    for folder in Path(numpy.__file__).parents[1].glob("numpy*"):
        (site / folder.name).symlink_to(folder)
    project.call(python, "-c", "import gpubuild", status=1)
    assert (
        project.call(python, "use.py", env={"GPUBUILD_DEVICE": "cpu"}).stdout == "5.0 [15. 20.]\n"
    )


PYPROJECT = """
build-system = { requires = [], build-backend = "hatchling.build" }
project = { name = "mine", version = "1" }
tool.gpubuild.project.targets = ["cpu"]
tool.gpubuild.library.%s.sources = ["k.mlir"]
[tool.hatch.build.hooks.gpubuild]
%s
"""


def test_a_library_can_join_a_package_but_never_replaces_one(installed):
    installed.write("mine/__init__.py", "")
    installed.write("k.mlir", setter("set"))
    hatchling = ("python", "-m", "hatchling", "build", "--target=wheel")
    installed.write("pyproject.toml", PYPROJECT % ("mine", ""))
    assert "would replace the package mine" in installed.call(*hatchling, status=1).stderr
    installed.write("pyproject.toml", PYPROJECT % ("_k", 'package = "mine"'))
    installed.call(*hatchling)
    with zipfile.ZipFile(next((installed / "dist").iterdir())) as archive:
        assert {"mine/__init__.py", "mine/_k.py", "mine/lib_k.so"} < set(archive.namelist())
    installed.write("k.mlir", "wrong")
    assert "k.mlir:1:1: error" in installed.call(*hatchling, status=1).stderr
