import shutil
from pathlib import Path

import pytest

from support.modules import load_on_cpu
from support.projects import Project

MANIFEST = """
project.targets = ["sm_90", "cpu"]

[library.kernels]
sources = ["kernels.mlir"]
function.saxpy.arguments = ["a", "x", "y"]
function.swap.results = ["scale", "flag", "pair"]
function.tuple.arguments = ["in", "int"]
"""


@pytest.fixture(scope="session")
def load():
    return load_on_cpu


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """A project whose folder holds the module and the library of kernels.mlir, and no more."""
    project = Project(tmp_path_factory.mktemp("python"))
    project.write("gpubuild.toml", MANIFEST)
    shutil.copy(Path(__file__).with_name("kernels.mlir"), project.root)
    project.gpubuild("build")
    moved = Project(tmp_path_factory.mktemp("moved"))
    for name in ("kernels.py", "libkernels.so"):
        shutil.move(project / "build/release" / name, moved / name)
    return moved


@pytest.fixture(scope="session")
def kernels(built, load):
    return load(built / "kernels.py")
