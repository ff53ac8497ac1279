"""Each file in a plugin's `steps` folder shows what one step does."""

from pathlib import Path

import pytest

from gpubuild.loading.catalog import Catalog
from gpubuild.manifest.document import Document
from gpubuild.manifest.project import Choices, Project
from gpubuild.testing.step_tests import StepTest
from support import fake_hip
from support.projects import ROOT

FILES = sorted(Path(__file__).parent.glob("plugins/*/steps/*.mlir"))
EMPTY = "// STEP: outline:sink\nfunc.func @f() { return }\n"


def case(path):
    marks = [fake_hip.needs_linker] if "// REQUIRES: ld.lld" in path.read_text() else []
    return pytest.param(path, marks=marks, id=f"{path.parents[1].name}/{path.stem}")


@pytest.mark.parametrize("path", [*map(case, FILES)])
def test_step(project, path):
    project.check_step(path)


def test_every_built_in_step_has_a_file_in_its_plugins_folder():
    catalog = Catalog(Project(Document(ROOT), Choices()).request([]))
    steps = {(step.plugin.replace("-", "_"), phase, step.name) for phase, step in catalog.layers}
    shown = {(path.parents[1].name, (t := StepTest(path)).phase, t.step) for path in FILES}
    # A file sees each device module by itself, so plugins/lower/test_groups.py shows this one.
    assert steps - shown == {("lower", "lower", "merge")}


def test_checks_that_the_output_lacks_fail(project):
    path = project.write("test.txt", EMPTY + "// CHECK: func.func @absent\n")
    with pytest.raises(AssertionError, match="expected string not found"):
        project.check_step(path)


def test_checks_that_show_no_change_fail(project):
    text = EMPTY + "// CHECK: func.func @f\n"
    with pytest.raises(AssertionError, match="input passes its checks too"):
        project.check_step(project.write("test.txt", text))
