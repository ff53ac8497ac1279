"""Each file in a plugin's `steps` folder shows what one step does."""

from pathlib import Path

import pytest

from support import fake_hip

FILES = sorted(Path(__file__).parent.glob("plugins/*/steps/*.mlir"))
EMPTY = "// STEP: outline:sink\nfunc.func @f() { return }\n"


def case(path):
    marks = [fake_hip.needs_linker] if "// REQUIRES: ld.lld" in path.read_text() else []
    return pytest.param(path, marks=marks, id=f"{path.parents[1].name}/{path.stem}")


@pytest.mark.parametrize("path", [*map(case, FILES)])
def test_step(project, path):
    project.check_step(path)


def test_checks_that_the_output_lacks_fail(project):
    path = project.write("test.txt", EMPTY + "// CHECK: func.func @absent\n")
    with pytest.raises(AssertionError, match="expected string not found"):
        project.check_step(path)


def test_checks_that_show_no_change_fail(project):
    text = EMPTY + "// CHECK: func.func @f\n"
    with pytest.raises(AssertionError, match="input passes its checks too"):
        project.check_step(project.write("test.txt", text))
